// SPDX-License-Identifier: GPL-2.0
#include "target/map_cache.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/duration.h"
#include "base/pattern.h"
#include "target/maps.h"
#include "target/query.h"

/*
 * A list is fresh for this many times as long as it took to read, so a process costs
 * 1% of a CPU at most. For an ordinary process that is a few milliseconds.
 */
#define LIFE_PER_COST 100
/*
 * A list stays valid longer for threads that existed when it was read, as their stacks
 * do not move: by a second, or by this many times its cost if that is more.
 */
#define KNOWN_THREAD_NS NS_PER_S
#define KNOWN_THREAD_PER_COST 2000

void map_cache_deinit(struct map_cache *cache)
{
	for (size_t i = 0; i < MAP_CACHE_PROCESSES; i++)
		array_deinit(&cache->maps[i].areas);
}

static enum area_kind kind_of(const struct proc_mapping *mapping)
{
	if (mapping->shared)
		return list_has("/dev/zero* /anon_hugepage* [anon_shmem:*",
				span_of(mapping->path)) ?
			       AREA_SHARED_ANONYMOUS :
			       AREA_OTHER;
	if (!mapping->inode)
		return AREA_ANONYMOUS;
	return proc_mapping_has_file(mapping) ? AREA_FILE : AREA_OTHER;
}

static void map_read(struct cached_map *map, int32_t pid, int32_t tid)
{
	uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID), cost_ns;
	__cleanup(freep) char *text = NULL;
	char path[32], *rest;
	size_t size;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	rest = text = query_read_all(NULL, QUERY_FILE, path, SIZE_MAX, &size);
	map->newest_tid = MAX(map->pid == pid ? map->newest_tid : 0, tid);
	map->pid = pid;
	map->areas.count = 0;
	while (rest) {
		struct proc_mapping mapping;

		/* Without the memory to list it, a mapping is merely not read. */
		if (!proc_parse_mapping(strsep(&rest, "\n"), &mapping) &&
		    mapping.readable)
			array_push(&map->areas,
				   ((struct area){ mapping.start, mapping.end,
						   kind_of(&mapping) }));
	}
	cost_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	map->expires_ns = clock_now() + cost_ns * LIFE_PER_COST;
	map->known_until_ns =
		map->expires_ns +
		MAX(KNOWN_THREAD_NS, cost_ns * KNOWN_THREAD_PER_COST);
}

static int compare_with_area(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct area *area = element;

	return address < area->start ? -1 : address >= area->end;
}

static const struct area *area_at(const struct cached_map *map,
				  uint64_t address)
{
	if (!map->areas.count)
		return NULL;
	return bsearch(&address, map->areas.items, map->areas.count,
		       sizeof(struct area), compare_with_area);
}

/* That of the process, or else the one that expires first. */
static struct cached_map *map_for(struct map_cache *cache, int32_t pid)
{
	struct cached_map *first = cache->maps;

	for (size_t i = 0; i < MAP_CACHE_PROCESSES; i++) {
		if (cache->maps[i].pid == pid)
			return &cache->maps[i];
		if (cache->maps[i].expires_ns < first->expires_ns)
			first = &cache->maps[i];
	}
	return first;
}

const struct area *map_cache_find(struct map_cache *cache, int32_t pid,
				  int32_t tid, uint64_t address, bool is_mapped)
{
	struct cached_map *map = map_for(cache, pid);
	uint64_t now_ns = clock_now();

	if (map->pid == pid) {
		const struct area *area = area_at(map, address);

		if (now_ns < map->expires_ns && (area || !is_mapped))
			return area;
		/* Ids go up, so a thread with a lower one is older. */
		if (area && tid <= map->newest_tid &&
		    now_ns < map->known_until_ns)
			return area;
	}
	map_read(map, pid, tid);
	return area_at(map, address);
}
