/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The critical path, kept going forwards so that it needs no log: each thread
 * carries the sums of the path that leads to where it is now. A new thread
 * starts with its creator's, and a thread that is woken takes its waker's.
 */
#ifndef CAUSE_PATH_H
#define CAUSE_PATH_H

#include "cause/model.h"

/* The smallest legs make way, so their sum may fall short of the whole. */
#define PATH_LEG_LIMIT 24

struct leg {
	struct model_task *task;
	struct wait_site *wait_site;
	double time_ns;
	/* What it replaced had this much. It gives a newcomer time to grow. */
	double credit_ns;
	uint64_t first_ns;
};

struct critical_path {
	/* Later than the start of the window if its beginning is not known. */
	uint64_t from_ns;
	uint64_t until_ns;
	unsigned int count;
	struct leg legs[PATH_LEG_LIMIT];
};

/* Takes a sleep that has its place in time. */
int path_add_sleep(struct model *model, struct model_task *task,
		   const struct sleep_entry *sleep_entry);

/* Takes time that was spent asleep at some unknown points before now_ns. */
int path_add_estimate(struct model *model, struct model_task *task,
		      struct wait_site *wait_site, uint64_t now_ns,
		      uint64_t time_ns);

/* The path to the end of the launched command; empty if there is none. */
void path_finish(struct model *model, struct critical_path *path);

#endif
