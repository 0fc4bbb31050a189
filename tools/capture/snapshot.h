/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A look at a thread from outside. A signal or a ptrace stop would make some
 * system calls return early, so only /proc, process_vm_readv() and the module
 * are used. The thread may move meanwhile: the records tell whether it did.
 */
#ifndef CAPTURE_SNAPSHOT_H
#define CAPTURE_SNAPSHOT_H

#include <uapi/sleepprof.h>

#include "base/duration.h"
#include "capture/capture.h"

#define SNAPSHOT_FRAME_MAX 64
/* A sleep this long gets a snapshot, if it has no sample. */
#define SNAPSHOT_THRESHOLD_NS (20 * NS_PER_MS)

struct snapshot {
	/* Set once: how much user memory to read, or 0 for all that fits. */
	uint32_t limit;
	uint32_t state; /* SLEEPPROF_STATE_* */
	/* Where the kernel keeps totals. It may have the registers too. */
	struct sleepprof_snapshot totals;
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

/* Reads the stack of a thread that was off the CPU a moment ago. */
void snapshot_read_stack(struct target_ops *ops, struct snapshot *snapshot,
			 int32_t tid, enum snapshot_depth depth);

#endif
