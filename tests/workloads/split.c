// SPDX-License-Identifier: GPL-2.0
/*
 * split [ROUNDS [SPIN_MS [PAUSE_MS]]]
 *
 * Waits 10 ms in nanosleep() and 40 ms in select(), with spinning in between:
 * a 20/80 split of the blocked time. A pause can come before the first round.
 */
#include <stdlib.h>
#include <sys/select.h>

#include "workload.h"

static FRAME void short_wait(void)
{
	nap(10 * MS);
}

static FRAME void long_wait(void)
{
	struct timeval time = { .tv_usec = 40000 };

	select(0, NULL, NULL, NULL, &time);
}

static FRAME void busy_work(uint64_t ns)
{
	spin(ns);
}

/* A site's clock leaves out its CPU time. */
struct wait {
	struct site site;
	uint64_t elapsed_ns;
	/* On a busy machine a timer can expire before the thread has slept. */
	long slept;
};

#define MEASURED(wait, statement)                      \
	do {                                           \
		(wait)->elapsed_ns -= now();           \
		(wait)->slept -= voluntary_switches(); \
		OFF_CPU(&(wait)->site, statement);     \
		(wait)->slept += voluntary_switches(); \
		(wait)->elapsed_ns += now();           \
	} while (0)

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 20;
	uint64_t busy = (argc > 2 ? atoi(argv[2]) : 50) * MS;
	struct wait waits[] = { { .site.name = "short_wait" },
				{ .site.name = "long_wait" } };

	if (argc > 3)
		nap(atoi(argv[3]) * MS);
	for (int i = 0; i < rounds; i++) {
		MEASURED(&waits[0], short_wait());
		busy_work(busy);
		MEASURED(&waits[1], long_wait());
		busy_work(busy);
	}
	for (int i = 0; i < 2; i++) {
		site_print(&waits[i].site);
		printf("slept %s %ld times within %llu ns\n",
		       waits[i].site.name, waits[i].slept,
		       (unsigned long long)waits[i].elapsed_ns);
	}
	return 0;
}
