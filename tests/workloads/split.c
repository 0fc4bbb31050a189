// SPDX-License-Identifier: GPL-2.0
/*
 * split [ROUNDS [SPIN_MS]]
 *
 * Waits 10 ms in nanosleep() and 40 ms in select(), with spinning in between:
 * a 20/80 split of the blocked time.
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

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 20;
	uint64_t busy = (argc > 2 ? atoi(argv[2]) : 50) * MS;
	struct site first = { .name = "short_wait" };
	struct site second = { .name = "long_wait" };
	/* On a busy machine a timer can expire before the thread has slept. */
	long slept[2] = {};

	for (int i = 0; i < rounds; i++) {
		slept[0] -= voluntary_switches();
		OFF_CPU(&first, short_wait());
		slept[0] += voluntary_switches();
		busy_work(busy);
		slept[1] -= voluntary_switches();
		OFF_CPU(&second, long_wait());
		slept[1] += voluntary_switches();
		busy_work(busy);
	}
	site_print(&first);
	site_print(&second);
	printf("slept short_wait %ld\nslept long_wait %ld\n", slept[0],
	       slept[1]);
	return 0;
}
