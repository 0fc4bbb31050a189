// SPDX-License-Identifier: GPL-2.0
/*
 * woken_once THREADS
 *
 * Threads that are all asleep at "ready". After a line on standard input they
 * are woken at intervals, and exit.
 */
#include <pthread.h>
#include <semaphore.h>

#include "asleep.h"

static sem_t turn;

static void *run(void *unused)
{
	sem_wait(&turn);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	sem_init(&turn, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, run, NULL))
			return 1;
	announce_when_asleep();
	getchar();
	for (int i = 0; i < count; i++) {
		nap(500 * US);
		sem_post(&turn);
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
