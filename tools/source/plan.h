/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which events a capture opens. A filter can be set only once, so there is an
 * event for every level of detail, and the level is changed by enabling some
 * and disabling others.
 */
#ifndef SOURCE_PLAN_H
#define SOURCE_PLAN_H

#include "source/event.h"
#include "source/machine.h"
#include "source/proc.h"

#define PLAN_LEVEL_MAX 6
#define PLAN_EVENT_MAX 16
#define PLAN_FILTER_MAX 2048
/* The most that the kernel's 16-bit record size leaves for a user stack. */
#define STACK_SIZE_MAX 63488
#define STACK_SIZE_MIN 256

/* The stock back end has no thresholds, and goes round the last three. */
enum stock_level {
	LEVEL_EXACT,
	/* Switch records only. */
	LEVEL_SHUT,
	/* A short window in which stacks are taken. */
	LEVEL_OPEN,
	/* Its sleeps are ending: their wakers are still noted. */
	LEVEL_CLOSING,
};

enum reach {
	/* A command that waits to exec, and all that it starts. */
	REACH_COMMAND,
	/* The threads given, and the threads that they start. */
	REACH_PROCESSES,
	REACH_THREADS,
	REACH_CPUS,
};

struct wishes {
	bool module;
	enum reach reach;
	/* SLEEPPROF_STATE_* bits. PREEMPTED stands for RUNNING too. */
	uint32_t states;
	uint64_t min_ns;
	uint64_t max_ns;
	bool exact;
	bool wakers;
	bool on_cpu;
	uint32_t stack_size; /* 0 to choose */
	/* With the module and REACH_CPUS: only these, by their global ids. */
	const struct id_list *tgids;
	/* With REACH_CPUS: not this process, by its global id; or 0. */
	int32_t own_tgid;
};

struct event_plan {
	const char *name;
	struct perf_event_attr attr;
	struct event_layout layout;
	enum ring_kind ring;
	uint32_t levels; /* a bit for each level at which it is enabled */
	bool gated; /* a member of the gate's group */
	char filter[PLAN_FILTER_MAX];
};

struct plan {
	/*
	 * The first reports the tasks and their mappings, unless it is the gate
	 * of gate.h, which only a command gets.
	 */
	struct event_plan events[PLAN_EVENT_MAX];
	size_t count;
	/* The module's thresholds, from 0 up. The stock back end has one. */
	uint64_t thresholds_ns[PLAN_LEVEL_MAX];
	int threshold_count;
	uint32_t stack_size; /* the largest */
	bool has_gate;
	bool has_stacks;
	bool has_states;
	bool has_wakers;
};

/* ring_size is that of a ring for stacks. */
void plan_make(struct plan *plan, const struct machine *machine,
	       const struct wishes *wishes, uint64_t ring_size);

#endif
