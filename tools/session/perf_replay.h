/* SPDX-License-Identifier: GPL-2.0 */
/* Plays a perf.data file as a stream, through the stages of a live run. */
#ifndef SESSION_PERF_REPLAY_H
#define SESSION_PERF_REPLAY_H

#include "session/resolvers.h"

/* As recording_play(). Stacks are named from this machine's files. */
int perf_replay(FILE *stream, const char *name,
		const struct resolver_options *options, struct pool *pool,
		struct sink *sink);

#endif
