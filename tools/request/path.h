/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads the stretches of one request's time out of the kernel's log of steps: its
 * calls, its sleeps and its waits for a CPU. What each sleep was for is left to span/,
 * which has the stacks.
 */
#ifndef REQUEST_PATH_H
#define REQUEST_PATH_H

#include "request/log.h"
#include "request/tasks.h"

/* The budget for reading steps. It comes to about 1% of one CPU. */
#define PATH_STEPS_A_SECOND 100000

struct path_source {
	const struct log_reader *log;
	const struct task_lookup *tasks;
	/* The address that the socket with this serial calls, or NULL. */
	const char *(*upstream)(const void *context, uint32_t serial);
	const void *context;
	/*
	 * Steps that may still be read. It can go negative, as a request that has
	 * been begun is always finished.
	 */
	int64_t credit;
	/* Room for one request's steps. */
	struct step_list list;
};

/* Adds to the budget for the time that has passed. */
void path_source_earn(struct path_source *source, uint64_t elapsed_ns);

/* Fills in the parts of a request that has its start and its length. 0 or -ENOMEM. */
int path_explain(struct path_source *source, uint32_t serial,
		 const struct turn *turn, uint64_t queued_ns,
		 struct chosen_request *request);

#endif
