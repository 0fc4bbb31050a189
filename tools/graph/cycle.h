/* SPDX-License-Identifier: GPL-2.0 */
/* Threads whose last sleep never ended, and cycles of them. */
#ifndef GRAPH_CYCLE_H
#define GRAPH_CYCLE_H

#include "graph/graph.h"

/* Whether its latest sleep lasted to the end of the window, or of its life. */
bool task_never_resumed(const struct graph_task *task);

/* NULL unless the task ended up waiting for a mutex whose holder is known. */
struct graph_task *task_blocker(const struct graph *graph,
				const struct graph_task *task);

/* Calls visit() with one task of each cycle of task_blocker(). */
void graph_find_cycles(struct graph *graph,
		       void (*visit)(void *context,
				     const struct graph_task *task),
		       void *context);

#endif
