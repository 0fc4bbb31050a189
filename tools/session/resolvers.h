/* SPDX-License-Identifier: GPL-2.0 */
/* Wires stack/ to the files and to /proc, as the namer of a run. */
#ifndef SESSION_RESOLVERS_H
#define SESSION_RESOLVERS_H

#include "model/resolver_ops.h"
#include "target/command_line.h"

/* All zeroes are the defaults. */
struct naming_options {
	enum arguments_kept arguments;
	bool lines;
};

struct naming;

/*
 * With live set the records describe processes of this moment, and /proc may be
 * asked about them. Notes and renames go to sink. Whatever is slow to load, such
 * as the kernel's symbols, is loaded here, before any ring fills.
 */
int naming_create(const struct naming_options *options, struct pool *pool,
		  struct target_ops *ops, bool live, struct sink *sink,
		  struct naming **naming);
void naming_destroy(struct naming *naming);
DEFINE_CLEANUP(struct naming *, naming_destroy)

/* Takes each record about a task or a mapping, before the tracker does. */
int naming_record(struct naming *naming, const struct record *record);

/* As in struct namer. */
const struct stack *naming_stack(struct naming *naming, int32_t pid,
				 const struct raw_stack *raw);
int naming_identity(struct naming *naming, struct thread *thread,
		    const struct thread *creator);
int naming_moved(struct naming *naming, struct thread *thread,
		 uint64_t cgroup_id);

/*
 * The variable at an address of pid ("cache_lock", "table+0x40"), or else its
 * mapping and the address. Pooled; NULL when out of memory.
 */
const char *naming_data(struct naming *naming, int32_t pid, uint64_t address);

/* As in unwind/resolver.h. */
void naming_stack_used(struct naming *naming, const struct stack *stack);
void naming_keep(struct naming *naming);

/* Before each ITEM_CUT, and before ITEM_END with last set: late names, notes. */
int naming_settle(struct naming *naming, bool last);

#endif
