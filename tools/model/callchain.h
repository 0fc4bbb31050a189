/* SPDX-License-Identifier: GPL-2.0 */
/* The frames of a stack while it is being resolved. */
#ifndef MODEL_CALLCHAIN_H
#define MODEL_CALLCHAIN_H

#include <stdbool.h>

#include "model/stack.h"

#define TRAIL_MAX 8192

/* Frames are found leaf first, so they fill the array from its end. */
struct trail {
	uint32_t count;
	const struct frame *frames[TRAIL_MAX];
};

/* The last place is kept for the marker of a stack that is cut short. */
static inline bool trail_has_room(const struct trail *trail, uint32_t count)
{
	return trail->count + count < TRAIL_MAX;
}

static inline void trail_push(struct trail *trail, const struct frame *frame)
{
	trail->frames[TRAIL_MAX - ++trail->count] = frame;
}

static inline const struct frame *const *trail_root(const struct trail *trail)
{
	return trail->frames + TRAIL_MAX - trail->count;
}

/* Interns the name, and then the frame. NULL when out of memory. */
static inline const struct frame *
frame_named(struct pool *pool, const char *name, struct frame like)
{
	like.name = pool_string(pool, name);
	return like.name ? pool_frame(pool, &like) : NULL;
}

#endif
