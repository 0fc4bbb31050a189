/* SPDX-License-Identifier: GPL-2.0 */
/* The frames of a stack while it is being resolved. */
#ifndef MODEL_CALLCHAIN_H
#define MODEL_CALLCHAIN_H

#include <stdbool.h>

#include "model/stack.h"

#define CALLCHAIN_MAX 8192

/* Frames are found leaf first, so they fill the array from its end. */
struct callchain {
	uint32_t count;
	const struct frame *frames[CALLCHAIN_MAX];
};

/* The last place is kept for the marker of a stack that is cut short. */
static inline bool callchain_has_room(const struct callchain *callchain,
				      uint32_t count)
{
	return callchain->count + count < CALLCHAIN_MAX;
}

static inline void callchain_push(struct callchain *callchain,
				  const struct frame *frame)
{
	callchain->frames[CALLCHAIN_MAX - ++callchain->count] = frame;
}

static inline const struct frame *const *
callchain_root(const struct callchain *callchain)
{
	return callchain->frames + CALLCHAIN_MAX - callchain->count;
}

/* Interns the name, and then the frame. NULL when out of memory. */
static inline const struct frame *
frame_named(struct pool *pool, const char *name, struct frame like)
{
	like.name = pool_string(pool, name);
	return like.name ? pool_frame(pool, &like) : NULL;
}

#endif
