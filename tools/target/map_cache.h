/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the mapping that an address lies in. /proc/PID/maps is too slow to read for
 * each stack of thousands of threads, so an answer may be a little out of date.
 */
#ifndef TARGET_MAP_CACHE_H
#define TARGET_MAP_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

#define MAP_CACHE_PROCESSES 16

enum area_kind {
	AREA_ANONYMOUS,
	/* A private mapping of a file, as a program's is. */
	AREA_FILE,
	/* MAP_SHARED with MAP_ANONYMOUS, in huge pages or not. */
	AREA_SHARED_ANONYMOUS,
	/* Other shared memory and huge pages, a device. */
	AREA_OTHER,
};

/* A mapping that can be read. */
struct area {
	uint64_t start;
	uint64_t end;
	enum area_kind kind;
};

/* All zeroes to begin with. It uses no target_ops, so any thread may have one. */
struct map_cache {
	struct cached_map {
		int32_t pid;
		/* The highest tid that the list has been read for. */
		int32_t newest_tid;
		uint64_t expires_ns;
		/* The same, for threads up to newest_tid. */
		uint64_t known_until_ns;
		ARRAY(struct area) areas;
	} maps[MAP_CACHE_PROCESSES];
};

void map_cache_deinit(struct map_cache *cache);

/*
 * NULL if there is none. Set is_mapped if there must be one: a miss then has the
 * file read again at once. tid is a live thread of pid.
 */
const struct area *map_cache_find(struct map_cache *cache, int32_t pid,
				  int32_t tid, uint64_t address,
				  bool is_mapped);

#endif
