// SPDX-License-Identifier: GPL-2.0
#include "session/pipeline.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/duration.h"
#include "target/proc.h"

static struct pipeline *pipeline_of(struct namer *namer)
{
	return container_of(namer, struct pipeline, namer);
}

static const struct stack *name_stack(struct namer *namer, int32_t pid,
				      const struct raw_stack *raw)
{
	return naming_stack(pipeline_of(namer)->naming, pid, raw);
}

static int name_thread(struct namer *namer, struct thread *thread,
		       const struct thread *creator)
{
	return naming_identity(pipeline_of(namer)->naming, thread, creator);
}

static int name_cgroup(struct namer *namer, struct thread *thread,
		       uint64_t cgroup_id)
{
	return naming_moved(pipeline_of(namer)->naming, thread, cgroup_id);
}

static int name_object(struct namer *namer, struct sleep *sleep,
		       const struct syscall_args *args)
{
	return objects_name(pipeline_of(namer)->objects, sleep, args);
}

/* No record tells when an outsider's tid is reused, so names go stale. */
static const char *name_outsider(struct namer *namer, int32_t tid)
{
	struct pipeline *pipeline = pipeline_of(namer);
	struct outsider *outsider = &pipeline->outsiders[tid % OUTSIDER_COUNT];
	uint64_t now_ns = target_now(pipeline->ops);
	struct proc_stat stat;

	if (outsider->tid == tid && now_ns - outsider->read_ns < NS_PER_S)
		return outsider->comm;
	*outsider = (struct outsider){ .tid = tid, .read_ns = now_ns };
	if (!proc_read_stat(pipeline->ops, tid, &stat))
		outsider->comm = pool_string(pipeline->info->pool, stat.comm);
	return outsider->comm;
}

static int gate_put(struct sink *gate, const struct item *item)
{
	struct pipeline *pipeline = container_of(gate, struct pipeline, gate);
	const char *note;

	if (item->type == ITEM_SLEEP)
		naming_stack_used(pipeline->naming, item->sleep->stack);
	if (pipeline->begun)
		return pipeline->sink->put(pipeline->sink, item);
	if (item->type != ITEM_NOTE)
		return 0;
	note = pool_string(pipeline->info->pool, item->note);
	return note ? array_push(&pipeline->early_notes, note) : -ENOMEM;
}

int pipeline_init(struct pipeline *pipeline,
		  const struct tracker_config *config,
		  const struct naming_options *options, struct target_ops *ops,
		  bool live)
{
	struct tracker_config wired = *config;
	struct pool *pool = config->info->pool;
	int error;

	*pipeline = (struct pipeline){
		.ops = ops,
		.info = config->info,
		.namer = { .stack = name_stack,
			   .identity = name_thread,
			   .moved = name_cgroup },
		.gate = { .put = gate_put },
		.sink = config->sink,
	};
	error = naming_create(options, pool, ops, live, &pipeline->gate,
			      &pipeline->naming);
	if (error)
		return error;
	if (live) {
		pipeline->objects = objects_create(ops, pool, pipeline->naming);
		if (!pipeline->objects)
			return -ENOMEM;
		pipeline->namer.object = name_object;
		pipeline->namer.outsider = name_outsider;
	}
	wired.namer = &pipeline->namer;
	wired.sink = &pipeline->gate;
	pipeline->tracker = tracker_create(&wired);
	return pipeline->tracker ? 0 : -ENOMEM;
}

void pipeline_deinit(struct pipeline *pipeline)
{
	tracker_destroyp(&pipeline->tracker);
	objects_destroyp(&pipeline->objects);
	naming_destroyp(&pipeline->naming);
	array_deinit(&pipeline->early_notes);
}

int pipeline_begin(struct pipeline *pipeline)
{
	struct item item = { .type = ITEM_BEGIN, .info = pipeline->info };
	int error;

	pipeline->begun = true;
	error = gate_put(&pipeline->gate, &item);
	for (size_t i = 0; !error && i < pipeline->early_notes.count; i++)
		error = sink_note(&pipeline->gate, "%s",
				  pipeline->early_notes.items[i]);
	return error;
}

static bool is_about_a_task(enum record_type type)
{
	return type == RECORD_FORK || type == RECORD_EXIT ||
	       type == RECORD_COMM || type == RECORD_MMAP ||
	       type == RECORD_NAMESPACES || type == RECORD_CGROUP ||
	       type == RECORD_FOUND;
}

int pipeline_record(struct pipeline *pipeline, const struct record *record)
{
	int error;

	if (!is_about_a_task(record->type))
		return tracker_record(pipeline->tracker, record);
	error = naming_record(pipeline->naming, record) ?:
			tracker_record(pipeline->tracker, record);
	if (error || !pipeline->objects ||
	    !tracker_knows(pipeline->tracker, record->tid))
		return error;
	return objects_record(pipeline->objects, record);
}

static int put_cut(struct pipeline *pipeline, const struct item *item)
{
	int result;

	pool_age(pipeline->info->pool);
	tracker_keep(pipeline->tracker);
	naming_keep(pipeline->naming);
	memset(pipeline->outsiders, 0, sizeof(pipeline->outsiders));
	result = gate_put(&pipeline->gate, item);
	return (pipeline->objects ? objects_cut(pipeline->objects) : 0) ?:
									  result;
}

int pipeline_mark(struct pipeline *pipeline, enum item_type type,
		  const struct progress *facts)
{
	struct tracker *tracker = pipeline->tracker;
	struct progress progress;
	struct item item = { .type = type, .progress = &progress };
	int error;

	if (type == ITEM_END)
		tracker_close_window(tracker, facts->time_ns);
	if (type == ITEM_TICK)
		error = tracker_tick(tracker, facts->time_ns);
	else
		error = tracker_cut(tracker, facts->time_ns) ?:
				naming_settle(pipeline->naming,
					      type == ITEM_END);
	if (error)
		return error;

	progress = *tracker_progress(tracker);
	progress.time_ns = facts->time_ns;
	progress.lost_records = facts->lost_records;
	progress.incomplete = facts->incomplete;
	return type == ITEM_CUT ? put_cut(pipeline, &item) :
				  gate_put(&pipeline->gate, &item);
}
