/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the listeners want between them. One that has declared nothing, such as
 * perf or tracefs, wants every event of every task.
 */
#ifndef MODULE_LISTENERS_H
#define MODULE_LISTENERS_H

#include <linux/types.h>
#include <uapi/sleepprof.h>

/* Each mask has a bit for each listener that has declared. */
struct listeners_summary {
	u64 threshold_ns; /* the lowest */
	unsigned long threads;
	unsigned long processes;
	bool everyone;
};

extern struct listeners_summary listeners_summary;

void listeners_add_undeclared(int count);

/* @bit is -1 for a new listener. Returns its bit, or a negative errno. */
int listener_declare(int bit, const struct sleepprof_declaration *declaration);
void listener_leave(int bit);

/* Whether anyone wants the events of a task that has those followers. */
static inline bool listeners_follow(unsigned long followers)
{
	return followers || READ_ONCE(listeners_summary.everyone);
}

static inline u64 listeners_threshold(void)
{
	return READ_ONCE(listeners_summary.threshold_ns);
}

#endif
