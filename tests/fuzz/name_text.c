// SPDX-License-Identifier: GPL-2.0
/* The text that names come from: perf maps, kallsyms and symbols. */
#include <assert.h>
#include <string.h>

#include "fuzz.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_map.h"

static void perf_map_try(const char *text, size_t size)
{
	__cleanup(perf_map_deinit) struct perf_map map = {};

	if (perf_map_feed(&map, text, size / 2) ||
	    perf_map_feed(&map, text + size / 2, size - size / 2))
		return;
	array_for_each(entry, &map.entries) {
		assert(perf_map_find(&map, entry->start + entry->size - 1) >=
		       entry);
		assert(strlen(map.names.items + entry->name));
	}
}

static void kallsyms_try(const char *text)
{
	__cleanup(kallsyms_deinit) struct kallsyms table;

	if (kallsyms_init(&table, strdup(text)))
		return;
	array_for_each(symbol, &table.symbols) {
		assert(kallsyms_find(&table, symbol->address)->address ==
		       symbol->address);
		assert(kallsyms_find_name(&table, table.names + symbol->name));
	}
	kallsyms_find_object(&table, "ext4");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__cleanup(freep) char *text = strndup((const char *)data, size);
	__cleanup(pool_destroyp) struct pool *pool = pool_create();

	perf_map_try((const char *)data, size);
	kallsyms_try(text);
	assert(strlen(demangle(pool, text)) <= NAME_LENGTH_MAX);
	return 0;
}
