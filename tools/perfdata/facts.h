/* SPDX-License-Identifier: GPL-2.0 */
/* What the description of a perf.data file says. Any part may be absent. */
#ifndef PERFDATA_FACTS_H
#define PERFDATA_FACTS_H

#include "model/event.h"
#include "perfdata/format.h"

/* Gives -EPROTO if the event is one of the module's, with another layout. */
int perf_event_layout(const struct perf_description *description,
		      const struct perf_event_attr *attr,
		      struct event_layout *layout);

/* Of a feature that is one string; NULL if there is none. */
const char *perf_feature_text(const struct perf_description *description,
			      enum perf_feature feature);

/* perf's own arguments, each ending in a NUL, from malloc(). *size may be 0. */
char *perf_command_line(const struct perf_description *description,
			size_t *size);

struct build_id_entry;

/* All zeroes is the empty table. It points into the description. */
struct build_id_table {
	struct build_id_entry *entries;
};

int build_id_table_init(struct build_id_table *table,
			const struct perf_description *description);
void build_id_table_deinit(struct build_id_table *table);
/* By the path in a record of a mapping; NULL if it has none. */
const uint8_t *build_id_table_find(const struct build_id_table *table,
				   const char *path, uint8_t *size);

#endif
