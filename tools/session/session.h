/* SPDX-License-Identifier: GPL-2.0 */
/* A live run: from a target to the stream of its sleeps. */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include "capture/capture.h"
#include "session/resolvers.h"

/* All zeroes, but for the target and the selection, are the defaults. */
struct session_config {
	struct target_options target;
	struct capture_config capture;
	struct resolver_options resolvers;
	uint64_t duration_ns;
	/* How often there is an ITEM_CUT; 0 for never. */
	uint64_t cut_interval_ns;
	/* The thread times also come every second, and not only at the end. */
	bool running_thread_times;
};

/* Beside 0 and a negative errno: the command's exec failed, which was reported. */
#define SESSION_CANNOT_RUN 126
#define SESSION_NOT_FOUND 127

/*
 * Runs to the end, with the whole stream going to sink, and stacks interned in
 * pool. If the command cannot be run, the sink gets nothing. A sink that fails
 * ends the capture.
 */
int session_run(const struct session_config *config, struct target_ops *ops,
		struct pool *pool, struct sink *sink);

#endif
