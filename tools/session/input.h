/* SPDX-License-Identifier: GPL-2.0 */
/* The files that can be read: recordings and perf.data, told by their content. */
#ifndef SESSION_INPUT_H
#define SESSION_INPUT_H

#include "session/resolvers.h"

/* All zeroes is closed. */
struct input {
	FILE *stream; /* just after the magic */
	const char *name; /* for messages */
	bool is_perf;
};

/* "-" is standard input. The path must outlive the input. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Plays one file or more as one stream. The options apply to perf.data. */
int inputs_play(char *const *paths, size_t count,
		const struct resolver_options *options, struct pool *pool,
		struct sink *sink);

#endif
