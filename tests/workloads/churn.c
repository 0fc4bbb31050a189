// SPDX-License-Identifier: GPL-2.0
/*
 * A relay of threads: each starts the next, and sleeps twice for 20 ms. After a
 * line on standard input, 30 more are born and print "life TID SLEEPS". Then the
 * program prints "done" and waits to be killed.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "workload.h"

#define COUNTED 30

static atomic_bool counting;
static sem_t finished;

static FRAME void leg(void)
{
	nap(20 * MS);
}

static void *run(void *argument);

/* The threads that count are numbered from 1, and the earlier ones 0. */
static void start(long number)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, (void *)number);
	pthread_detach(thread);
}

static void *run(void *argument)
{
	long number = (long)argument, slept;

	nap(5 * MS);
	if (number < COUNTED)
		start(number + counting);
	slept = -voluntary_switches();
	leg();
	leg();
	slept += voluntary_switches();
	if (number) {
		dprintf(STDOUT_FILENO, "life %d %ld\n", gettid(), slept);
		sem_post(&finished);
	}
	return NULL;
}

int main(void)
{
	sem_init(&finished, 0, 0);
	start(0);
	dprintf(STDOUT_FILENO, "ready\n");
	getchar();
	counting = true;
	for (int i = 0; i < COUNTED; i++)
		sem_wait(&finished);
	dprintf(STDOUT_FILENO, "done\n");
	pause();
	return 0;
}
