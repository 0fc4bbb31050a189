// SPDX-License-Identifier: GPL-2.0
/*
 * unmounter FOLDER LIBRARY
 *
 * Sleeps in a library on the mount at FOLDER, and waits for a line. Then it
 * unloads the library and unmounts at once.
 */
#include <dlfcn.h>
#include <err.h>
#include <sys/mount.h>

#include "workload.h"

FRAME static void await_line(void)
{
	static int calls;

	if (calls++)
		return;
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	void *library = dlopen(argv[2], RTLD_NOW);
	void (*enter)(void (*function)(void));

	if (!library)
		errx(1, "%s", dlerror());
	enter = dlsym(library, "enter");
	enter(await_line);
	dlclose(library);
	if (umount(argv[1]))
		err(1, "umount");
	return 0;
}
