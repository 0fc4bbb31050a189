/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads a target's memory. That takes its mmap lock, and no signal ends the
 * wait. In a crowd of threads the holder may itself wait most of a second for a
 * CPU, and the rings would overflow. So a helper thread can do the waiting.
 */
#ifndef SOURCE_REMOTE_H
#define SOURCE_REMOTE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Stops at the first page that is not mapped. Gives the size or a silent errno. */
ssize_t remote_read(int32_t tid, uint64_t address, void *to, size_t size);

/*
 * The same, but while we are impatient it reads at most 64 KiB, and gives
 * -EBUSY if it takes long or an earlier one is still waiting.
 */
ssize_t remote_try_read(int32_t tid, uint64_t address, void *to, size_t size);

/* It costs two context switches a read, so it is off at first. */
void remote_set_impatient(bool impatient);

#endif
