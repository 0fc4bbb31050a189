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

	for (int i = 0; i < rounds; i++) {
		TIMED(&first, short_wait());
		busy_work(busy);
		TIMED(&second, long_wait());
		busy_work(busy);
	}
	site_print(&first);
	site_print(&second);
	return 0;
}
