/* SPDX-License-Identifier: GPL-2.0 */
/* Our trace events as the tracing core knows them. */
#ifndef SLEEPPROF_CALLS_H
#define SLEEPPROF_CALLS_H

#include <linux/trace_events.h>

enum call_index {
	CALL_FINISH,
	CALL_TOTALS,
	CALL_WAKE,
	CALL_COUNT
};

/* Lets ordinary users read the events of their own tasks. */
void calls_init(void);

/* Once the load can no longer fail. */
void calls_admit_perf(void);

/* Drops the listeners that remain, which disarms the hooks. */
void calls_deinit(void);

/* What perf_event_attr.config takes. */
int call_id(enum call_index index);

bool call_is_ours(const struct trace_event_call *call);

#endif
