/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The switch-in record is written at the end of a context switch, but the kernel
 * charges the incoming thread from its start. That is a microsecond or more,
 * which in a storm is a good part of a thread's CPU time. So each busy thread's
 * lead is measured against the kernel's own count, and its switch-ins are dated
 * back by that much.
 */
#ifndef SLEEP_LEAD_H
#define SLEEP_LEAD_H

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a thread of which nothing is known. */
struct lead {
	/* Our count of its CPU time is comparable with the kernel's. */
	bool aligned;
	uint64_t counted_ns;
	/* Since the last reading: switch-ins, and what they were dated back by. */
	uint64_t switches;
	uint64_t given_ns;
	uint64_t read_ns;
	/* What we were short by at that reading, and what is left of it. */
	int64_t debt_ns;
	int64_t owed_ns;
	int64_t each_ns;
};

/* Gives how far to date a switch-in back, room_ns at the most. */
uint64_t lead_take(struct lead *lead, uint64_t room_ns);

/* Whether to read the kernel's count now, as one of so many threads. */
bool lead_is_due(struct lead *lead, uint64_t now_ns, uint64_t thread_count);
void lead_measure(struct lead *lead, uint64_t kernel_ns);

#endif
