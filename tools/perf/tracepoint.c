// SPDX-License-Identifier: GPL-2.0
#include "perf/tracepoint.h"

#include <event-parse.h>

#include "base/cleanup.h"

#define FORMAT_SIZE_MAX 8192

DEFINE_CLEANUP(struct tep_handle *, tep_free)

static struct raw_field field_of(struct tep_event *event, const char *name)
{
	struct tep_format_field *field = name ? tep_find_field(event, name) :
						NULL;

	if (!field)
		return (struct raw_field){};
	return (struct raw_field){ .offset = field->offset,
				   .size = field->size };
}

static struct tracepoint tracepoint_read(struct target_ops *ops,
					 struct tep_handle *tep,
					 const char *name, const char *state,
					 const char *tid)
{
	char format[FORMAT_SIZE_MAX];
	int size = target_query(ops, QUERY_TRACEPOINT, format, sizeof(format),
				"sched/%s", name);
	struct tep_event *event;

	/* A print format that the library cannot parse is no loss to us. */
	if (size > 0)
		tep_parse_event(tep, format, size, "sched");
	event = tep_find_event_by_name(tep, "sched", name);
	if (!event)
		return (struct tracepoint){};
	return (struct tracepoint){ .id = event->id,
				    .state = field_of(event, state),
				    .tid = field_of(event, tid) };
}

void tracepoints_read(struct target_ops *ops, struct tracepoints *tracepoints)
{
	__cleanup(tep_freep) struct tep_handle *tep = tep_alloc();

	*tracepoints = (struct tracepoints){};
	if (!tep)
		return;
	tep_set_loglevel(TEP_LOG_NONE);
	tracepoints->sched_switch = tracepoint_read(ops, tep, "sched_switch",
						    "prev_state", "prev_pid");
	tracepoints->sched_waking =
		tracepoint_read(ops, tep, "sched_waking", NULL, "pid");
}
