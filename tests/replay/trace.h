/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A file of the answers that a capture got, each under a key that says what was
 * asked. An entry is a struct trace_header, the key with a NUL, and the data.
 */
#ifndef TESTS_REPLAY_TRACE_H
#define TESTS_REPLAY_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct trace_header {
	uint32_t key_size;
	uint32_t size;
	int64_t result;
};

struct trace_key {
	char text[4200];
};

struct answer {
	const char *key;
	int64_t result;
	const void *data;
	uint32_t size;
	bool given;
};

__printf(1, 2) struct trace_key trace_key(const char *format, ...);

void trace_create(const char *path);
void trace_write(const char *key, int64_t result, const void *data,
		 size_t size);

/* passed is called once for each entry, as the replay gets beyond it. */
void trace_load(const char *path, void (*passed)(const struct answer *answer));

/*
 * A trace is cut into steps at each "wait". The answer is the step's next under
 * that key, or else the latest before, so that a trace outlives small changes to
 * the tool. One that was never asked for is -ENOENT.
 */
const struct answer *trace_find(const char *key);

void trace_close(void);

#endif
