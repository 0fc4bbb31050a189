// SPDX-License-Identifier: GPL-2.0
/* A thread that is not the leader calls exec, and the new program sleeps. */
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

static FRAME void before_exec(void)
{
	nap(300 * MS);
}

static FRAME void after_exec(void)
{
	nap(200 * MS);
}

static void *usurp(void *path)
{
	struct site site = { .name = "before_exec" };

	OFF_CPU(&site, before_exec());
	site_print(&site);
	execl(path, path, "again", NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	struct site site = { .name = "after_exec" };
	pthread_t thread;

	if (argc == 1) {
		pthread_create(&thread, NULL, usurp, argv[0]);
		pthread_join(thread, NULL);
		return 1;
	}
	OFF_CPU(&site, after_exec());
	site_print(&site);
	return 0;
}
