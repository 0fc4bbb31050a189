/* SPDX-License-Identifier: GPL-2.0 */
/* Names what the sleeps of a live run wait on. */
#ifndef SESSION_OBJECTS_H
#define SESSION_OBJECTS_H

#include "session/resolvers.h"

struct objects;

struct objects *objects_create(struct target_ops *ops, struct pool *pool,
			       struct resolvers *resolvers);
void objects_destroy(struct objects *objects);
DEFINE_CLEANUP(struct objects *, objects_destroy)

/* Call it after each ITEM_CUT, at which the pool may have been swept. */
int objects_cut(struct objects *objects);

/* Takes each record about a task of the target. */
int objects_record(struct objects *objects, const struct record *record);

/* Called every 15 to 60 ms, between rounds of records. */
int objects_tick(struct objects *objects, uint64_t now_ns);

/*
 * Looks at one descriptor that went unnamed, if any did. Call it at a moment
 * when a sleep under way is likely to have a stack.
 */
int objects_seek_proof(struct objects *objects);

/* As in struct resolver_ops. */
int objects_name(struct objects *objects, struct sleep *sleep,
		 const struct syscall_args *args);

#endif
