/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A look at a thread from outside. A signal or a ptrace stop would make some
 * system calls return early, so only /proc, process_vm_readv() and the module
 * are used. The thread may move meanwhile: the records tell whether it did.
 */
#ifndef SOURCE_SNAPSHOT_H
#define SOURCE_SNAPSHOT_H

#include "source/module.h"
#include "source/plan.h"

#define SNAPSHOT_FRAME_MAX 64

struct snapshot {
	/* Set once: how much user memory to read, or 0 for all that fits. */
	uint32_t limit;
	uint32_t state; /* SLEEPPROF_STATE_* */
	struct sleepprof_snapshot module;
	bool has_stack;
	struct raw_stack stack;
	/* The mmap lock was in the way, so the stack is worth another look. */
	bool put_off;
	/* Its user part could not be read for lack of ptrace rights. */
	bool denied;
	/* What the stack points into. */
	const char *names[SNAPSHOT_FRAME_MAX];
	char text[8192];
	uint64_t memory[STACK_SIZE_MAX / sizeof(uint64_t)];
};

enum snapshot_depth {
	SNAPSHOT_STATE,
	/* See memory.h. Only the module can tell of the lock beforehand. */
	SNAPSHOT_STACK_UNLESS_LOCKED,
	SNAPSHOT_STACK,
};

/* device is from module_open(), or negative. Gives 0 or a silent errno. */
int snapshot_take(struct snapshot *snapshot, int device, int32_t tid,
		  enum snapshot_depth depth);

#endif
