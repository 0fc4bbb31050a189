/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the binary behind a mapping, and keeps it for as long as it is of use. */
#ifndef SYMBOLS_DSO_CACHE_H
#define SYMBOLS_DSO_CACHE_H

#include "symbols/binary.h"

/* All zeroes, but for the context, to begin with. */
struct dso_cache {
	struct stack_context *context;
	struct binary *binaries;
	/* Loaded, and mapped by nobody: the oldest first. */
	struct binary *idle;
	unsigned int idle_count;
};

void dso_cache_deinit(struct dso_cache *dso_cache);

/*
 * Opens the file at once, while the process and the file are still there.
 * *binary is held for the caller, or is NULL for code that no file holds.
 * mapped_ns is when it was mapped, or 0 if that is not known.
 */
int dso_cache_get(struct dso_cache *dso_cache, int32_t pid,
		  const struct mmap_record *mapping, uint64_t mapped_ns,
		  struct binary **binary);

/* Both take NULL. */
void dso_cache_hold(struct dso_cache *dso_cache, struct binary *binary);
void dso_cache_put(struct dso_cache *dso_cache, struct binary *binary);

#endif
