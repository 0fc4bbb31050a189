/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads a target's memory. That takes its mmap lock, and no signal ends the
 * wait. In a crowd of threads the holder may itself wait most of a second for a
 * CPU, and the rings would overflow. So a helper thread can do the waiting, at
 * the price of two context switches a read.
 */
#ifndef TARGET_MEMORY_H
#define TARGET_MEMORY_H

#include <stdint.h>
#include <sys/types.h>

struct memory_reader;

/* Stops at the first page that is not mapped. Gives the size or a silent errno. */
ssize_t memory_read_now(int32_t tid, uint64_t address, void *to, size_t size);

/*
 * The same, but it reads at most 64 KiB, and gives -EBUSY if it takes long or an
 * earlier one is still waiting. *reader is NULL to begin with.
 */
ssize_t memory_try_read(struct memory_reader **reader, int32_t tid,
			uint64_t address, void *to, size_t size);

/* Does not wait for a read that was given up on. */
void memory_reader_destroy(struct memory_reader *reader);

#endif
