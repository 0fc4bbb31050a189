/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads a target's memory in bounded time. Any read takes the target's mmap lock, and
 * no signal ends that wait. Among thousands of threads, the lock's holder may itself
 * wait most of a second for a CPU. On a hung file system it may wait for ever. So a
 * helper thread does the waiting, at the price of two context switches. Failures are
 * silent.
 */
#ifndef TARGET_MEMORY_H
#define TARGET_MEMORY_H

#include "target/pages.h"
#include "model/target_ops.h"

/* All zeroes, but for the ops, to begin with. */
struct memory_reader {
	/* For its files and its notes. */
	struct target_ops *ops;
	struct page_reader pages;
	/* NULL until it is needed. */
	struct memory_helper *helper;
	/* The helpers that timed out, and are still blocked. */
	struct memory_helper *stuck;
	/* The last process or thread whose mmap lock was free, and when. */
	int32_t free_id;
	uint64_t free_ns;
};

/* Does not wait for a read that was given up on. */
void memory_reader_deinit(struct memory_reader *reader);

/* As read_memory() of struct target_ops. */
ssize_t memory_reader_read(struct memory_reader *reader,
			   struct memory_range range, void *to, bool may_wait);

/* Call it before anything else that takes the lock. False: that would hang. */
bool memory_await_lock(struct memory_reader *reader, int32_t tid);

#endif
