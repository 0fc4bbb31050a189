/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The switch-in record is written at the end of a context switch, but the kernel
 * charges the incoming thread from its start. That is a microsecond or more,
 * which in a storm is a good part of a thread's CPU time. So each busy thread's
 * skew is measured against the kernel's own count, and its switch-ins are dated
 * back by that much.
 *
 * The same readings show stolen time: a hypervisor, or on some kernels an
 * interrupt, had the CPU between two switches, and the kernel did not charge it.
 */
#ifndef SLEEP_SKEW_H
#define SLEEP_SKEW_H

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a thread of which nothing is known. */
struct skew {
	/* Our count of its CPU time is comparable with the kernel's. */
	bool aligned;
	uint64_t counted_ns;
	/* Since the last reading: runs, switch-ins, and their dating back. */
	uint64_t ran_ns;
	uint64_t switches;
	uint64_t given_ns;
	uint64_t read_ns;
	/* What we were short by at that reading, and what is left of it. */
	int64_t debt_ns;
	int64_t owed_ns;
	int64_t each_ns;
};

/* Gives how far to date a switch-in back, room_ns at the most. */
uint64_t skew_take(struct skew *skew, uint64_t room_ns);

static inline void skew_count_run(struct skew *skew, uint64_t length_ns)
{
	skew->counted_ns += length_ns;
	skew->ran_ns += length_ns;
}

/* Whether to read the kernel's count now, as one of so many threads. */
bool skew_is_due(struct skew *skew, bool off_cpu, uint64_t now_ns,
		 uint64_t thread_count);

/* Gives the time that was stolen since the last reading. */
uint64_t skew_measure(struct skew *skew, uint64_t kernel_ns);

#endif
