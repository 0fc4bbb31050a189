// SPDX-License-Identifier: GPL-2.0
/*
 * A relay of threads: each starts the next, sleeps five times for 20 ms, and
 * prints "life TID FROM TO" on CLOCK_REALTIME. It runs until it is killed.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

static FRAME void leg(void)
{
	nap(20 * MS);
}

static void *run(void *unused)
{
	unsigned long long from = read_clock(CLOCK_REALTIME);
	pthread_t next;

	nap(5 * MS);
	pthread_create(&next, NULL, run, NULL);
	pthread_detach(next);
	for (int i = 0; i < 5; i++)
		leg();
	dprintf(STDOUT_FILENO, "life %d %llu %llu\n", gettid(), from,
		(unsigned long long)read_clock(CLOCK_REALTIME));
	return NULL;
}

int main(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	run(NULL);
	pause();
	return 0;
}
