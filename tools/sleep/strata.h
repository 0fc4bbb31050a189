/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Under load the stock back end times every sleep but has stacks for few. The
 * time of the others is shared out among the stacks that the same thread showed
 * for sleeps of about the same length, so the totals stay exact.
 */
#ifndef SLEEP_STRATA_H
#define SLEEP_STRATA_H

#include "sleep/deliver.h"

struct strata;

/* Both take NULL too. */
void strata_destroy(struct strata *strata);

void strata_keep(const struct strata *strata, struct pool *pool);

/* Takes a sleep with no stack. */
int strata_add_time(struct task *task, enum sleep_kind kind,
		    const struct part *part);

/* Takes a delivered sleep as an example of its kind. */
int strata_add_example(struct tracker *tracker, struct task *task,
		       const struct sleep *sleep);

/* Delivers the time that has new examples, or with all set, all of it. */
int strata_flush(struct tracker *tracker, struct task *task, bool all);

/* Whether much time waits for an example. Says so once for that time. */
bool strata_take_hunger(struct strata *strata);

#endif
