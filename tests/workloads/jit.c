// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeps beneath generated code, once after each shell command that it is given
 * but the last. They find the code's $ADDRESS and the $MAP file to list it in.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stubs.h"
#include "workload.h"

FRAME static void callback(void)
{
	nap(200 * MS);
}

FRAME int main(int argc, char **argv)
{
	char *code = mmap(NULL, STUB_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char text[64];

	memcpy(code, with_pointer, STUB_SIZE);
	__builtin___clear_cache(code, code + STUB_SIZE);
	snprintf(text, sizeof(text), "%lx", (unsigned long)code);
	setenv("ADDRESS", text, 1);
	snprintf(text, sizeof(text), "/tmp/perf-%d.map", getpid());
	setenv("MAP", text, 1);
	puts(text);

	for (int i = 1; i < argc; i++) {
		if (system(argv[i]))
			return 1;
		if (i + 1 < argc)
			((void (*)(void (*)(void)))code)(callback);
	}
	return 0;
}
