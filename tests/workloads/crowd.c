// SPDX-License-Identifier: GPL-2.0
/*
 * crowd THREADS SLEEP_US MILLISECONDS [asleep]
 *
 * Many threads that each sleep for the same time, over and over. It prints
 * "ready" when they have all started or, with "asleep", when they all sleep.
 */
#include <pthread.h>
#include <stdlib.h>

#include "asleep.h"

static struct site total = { .name = "crowd_sleep" };
static uint64_t sleep_ns, end;

static FRAME void crowd_sleep(void)
{
	nap(sleep_ns);
}

static void *run(void *unused)
{
	struct site own = {};

	while (now() < end)
		TIMED(&own, crowd_sleep());
	__atomic_add_fetch(&total.ns, own.ns, __ATOMIC_RELAXED);
	__atomic_add_fetch(&total.count, own.count, __ATOMIC_RELAXED);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	sleep_ns = atol(argv[2]) * US;
	end = now() + atol(argv[3]) * MS;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, run, NULL))
			return 1;
	if (argc > 4)
		announce_when_asleep();
	else
		puts("ready");
	fflush(stdout);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	site_print(&total);
	return 0;
}
