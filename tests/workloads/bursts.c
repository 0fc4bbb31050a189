// SPDX-License-Identifier: GPL-2.0
/*
 * For each number on standard input, sleeps that many times as briefly as it
 * can, and prints "done". At the end of a burst "longest NS" gives the longest
 * call so far.
 */
#include <sys/prctl.h>

#include "workload.h"

static FRAME void brief_sleep(uint64_t ns)
{
	nap(ns);
}

int main(void)
{
	unsigned long long longest = 0;
	long count;

	prctl(PR_SET_TIMERSLACK, 1);
	puts("ready");
	fflush(stdout);
	while (scanf("%ld", &count) == 1) {
		long goal = voluntary_switches() + count;
		uint64_t ns = 5 * US;

		for (long slept = goal - count; slept < goal;) {
			struct site call = {};
			long before = slept;

			TIMED(&call, brief_sleep(ns));
			if (call.ns > longest)
				longest = call.ns;
			slept = voluntary_switches();
			/* The timer expired before the thread left the CPU. */
			if (slept == before)
				ns += US;
		}
		printf("longest %llu\ndone\n", longest);
		fflush(stdout);
	}
	return 0;
}
