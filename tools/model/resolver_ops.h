/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What sleep/ asks of later stages, which cmd/ wires in. A raw stack is up to
 * 64 KiB that lie in a ring, so it is resolved on the spot and never copied.
 */
#ifndef MODEL_RESOLVER_OPS_H
#define MODEL_RESOLVER_OPS_H

#include "model/record.h"
#include "model/stream.h"

struct syscall_args {
	bool known;
	uint64_t values[SYSCALL_ARG_COUNT];
	/* From the finish event that is being handled, or NULL. */
	const struct sleepprof_file *file;
};

struct resolver_ops {
	/* In pid's address space as of the last record. NULL: out of memory. */
	const struct stack *(*stack)(struct resolver_ops *resolver, int32_t pid,
				     const struct raw_stack *raw);
	/*
	 * Fills in command, cgroup, container and the inner ids, after a fork
	 * (creator is then set), an exec, a change of namespace, or for a thread
	 * found in /proc. They hold the creator's or the earlier values to begin
	 * with, the inner ids apart. command is from malloc(), the thread's own,
	 * and may be replaced. Optional.
	 */
	int (*identity)(struct resolver_ops *resolver, struct thread *thread,
			const struct thread *creator);
	/* The same, for a thread that is now in this cgroup. Optional. */
	int (*moved)(struct resolver_ops *resolver, struct thread *thread,
		     uint64_t cgroup_id);
	/* The pooled comm of a waker outside the target, or NULL. Optional. */
	const char *(*external_waker)(struct resolver_ops *resolver,
				      int32_t tid);
	/* Fills in sleep->object, just before the sleep goes out. Optional. */
	int (*object)(struct resolver_ops *resolver, struct sleep *sleep,
		      const struct syscall_args *args);
};

#endif
