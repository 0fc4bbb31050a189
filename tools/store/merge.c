// SPDX-License-Identifier: GPL-2.0
#include "store/merge.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"

struct part {
	const char *name;
	uint64_t start_ns;
	/* Real time less monotonic time, as read once when the run began. */
	uint64_t run;
	/* When the earliest part of the run began. */
	uint64_t run_realtime_ns;
};

struct merge {
	struct sink sink;
	struct sink *out;
	ARRAY(struct part) parts;
	size_t started;
	struct run_info info;
	bool titles_differ;
	bool selections_differ;
	/* Of the streams that have ended; time_ns is on the merged clock. */
	struct progress total;
	/* Added to the times and the thread ids of the stream that plays. */
	uint64_t shift_ns;
	uint32_t id_base;
	uint32_t highest_id;
};

static bool selection_equal(const struct selection *a,
			    const struct selection *b)
{
	return a->states == b->states && a->min_ns == b->min_ns &&
	       a->max_ns == b->max_ns && a->on_cpu == b->on_cpu;
}

/* The merged run has only the capabilities and the selection that all its parts have. */
static void narrow(struct merge *merge, const struct run_info *info)
{
	struct run_info *whole = &merge->info;
	struct selection *kept = &whole->selection;

	merge->titles_differ |= !!strcmp(whole->title, info->title);
	merge->selections_differ |= !selection_equal(kept, &info->selection);
	/* The merged run is named after the back end with fewer capabilities. */
	if (whole->capabilities & ~info->capabilities & CAPABILITY_TOTALS)
		whole->backend = pool_string(info->pool, info->backend) ?:
					 whole->backend;
	if (info->command_pid != whole->command_pid)
		whole->command_pid = 0;
	if (info->cpu_count != whole->cpu_count)
		whole->cpu_count = 0;
	if (whole->kernel &&
	    (!info->kernel || strcmp(whole->kernel, info->kernel)))
		whole->kernel = NULL;
	whole->capabilities &= info->capabilities;
	whole->restricted |= info->restricted;
	whole->arguments_filtered &= info->arguments_filtered;
	if (info->stall_least_ns != whole->stall_least_ns)
		whole->stall_least_ns = 0;
	kept->states &= info->selection.states;
	kept->on_cpu &= info->selection.on_cpu;
	selection_narrow_lengths(kept, &info->selection);
}

static int adopt(struct merge *merge, const struct run_info *info)
{
	merge->info = *info;
	merge->info.title = pool_string(info->pool, info->title);
	merge->info.kernel =
		info->kernel ? pool_string(info->pool, info->kernel) : NULL;
	merge->info.backend = pool_string(info->pool, info->backend);
	return merge->info.title && merge->info.backend ? 0 : -ENOMEM;
}

int merge_add(struct merge *merge, const char *name,
	      const struct run_info *info)
{
	struct part part = {
		.name = name,
		.start_ns = info->start_ns,
		.run = info->start_realtime_ns - info->start_ns,
		.run_realtime_ns = info->start_realtime_ns,
	};

	if (merge->parts.count)
		narrow(merge, info);
	else if (adopt(merge, info))
		return -ENOMEM;
	return array_push(&merge->parts, part);
}

static int compare_by_run(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare_numbers(a->run, b->run) ?:
		       compare_numbers(a->start_ns, b->start_ns);
}

static int compare_by_age(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare_numbers(a->run_realtime_ns, b->run_realtime_ns) ?:
		       compare_by_run(a, b);
}

/* Oldest run first, with the parts of each together and in order. */
static void sort_parts(struct merge *merge)
{
	struct part *parts = merge->parts.items;

	qsort(parts, merge->parts.count, sizeof(*parts), compare_by_run);
	for (size_t i = 1; i < merge->parts.count; i++)
		if (parts[i].run == parts[i - 1].run)
			parts[i].run_realtime_ns = parts[i - 1].run_realtime_ns;
	qsort(parts, merge->parts.count, sizeof(*parts), compare_by_age);
}

const char *merge_next(struct merge *merge)
{
	if (merge->started == merge->parts.count)
		return NULL;
	if (!merge->started)
		sort_parts(merge);
	return merge->parts.items[merge->started++].name;
}

static int pass(struct merge *merge, struct item item)
{
	return merge->out->put(merge->out, &item);
}

static int begin_whole(struct merge *merge, const struct run_info *first)
{
	__cleanup(freep) char *title = NULL;
	struct run_info *info = &merge->info;
	int error;

	if (asprintf(&title, "%s%s (%zu recordings)", info->title,
		     merge->titles_differ ? " and others" : "",
		     merge->parts.count) < 0) {
		title = NULL;
		return -ENOMEM;
	}
	info->title = pool_string(info->pool, title);
	if (!info->title)
		return -ENOMEM;
	info->start_ns = first->start_ns;
	info->start_realtime_ns = first->start_realtime_ns;
	error = pass(merge, (struct item){ ITEM_BEGIN, .info = info });
	if (error || !merge->selections_differ)
		return error;
	return pass(
		merge,
		(struct item){
			ITEM_NOTE,
			.note = "The recordings were made with different filters, so some lack time that others hold." });
}

static int begin_part(struct merge *merge, const struct run_info *info)
{
	const struct part *part = &merge->parts.items[merge->started - 1];
	struct progress tick;

	if (merge->started == 1)
		return begin_whole(merge, info);
	if (part->run != part[-1].run)
		merge->id_base = merge->highest_id;
	else if (info->start_ns < merge->total.time_ns - merge->shift_ns)
		return log_fail(
			-EINVAL,
			"%s and %s cover the same time of one run, which would count twice; leave one out",
			part[-1].name, part->name);
	merge->shift_ns = merge->total.time_ns - info->start_ns;
	merge->total.skipped_ns =
		(int64_t)(info->start_realtime_ns -
			  merge->info.start_realtime_ns -
			  (merge->total.time_ns - merge->info.start_ns));
	tick = merge->total;
	tick.incomplete = false;
	return pass(merge, (struct item){ ITEM_TICK, .progress = &tick });
}

static uint32_t move_id(struct merge *merge, uint32_t id)
{
	if (!id)
		return 0;
	id += merge->id_base;
	merge->highest_id = MAX(merge->highest_id, id);
	return id;
}

/* Keeps 0, which means never, and what lies before this part's window. */
static uint64_t move_moment(const struct merge *merge, uint64_t time_ns)
{
	uint64_t start_ns = merge->parts.items[merge->started - 1].start_ns;
	uint64_t moved_ns = time_ns + merge->shift_ns;

	if (!time_ns || (time_ns < start_ns &&
			 (int64_t)(moved_ns - merge->info.start_ns) < 0))
		return 0;
	return moved_ns;
}

static struct thread move_thread(struct merge *merge, const struct thread *from)
{
	struct thread thread = *from;

	thread.id = move_id(merge, from->id);
	thread.creator_id = move_id(merge, from->creator_id);
	thread.born_ns = move_moment(merge, from->born_ns);
	thread.exit_ns = move_moment(merge, from->exit_ns);
	return thread;
}

static int pass_sleep(struct merge *merge, const struct item *item)
{
	struct thread thread = move_thread(merge, item->sleep->thread);
	struct sleep sleep = *item->sleep;

	sleep.thread = &thread;
	sleep.start_ns += merge->shift_ns;
	sleep.end_ns += merge->shift_ns;
	sleep.waker.thread_id = move_id(merge, sleep.waker.thread_id);
	return pass(merge, (struct item){ item->type, .sleep = &sleep });
}

static int pass_thread_times(struct merge *merge,
			     const struct thread_times *from)
{
	struct thread thread = move_thread(merge, from->thread);
	struct thread_times thread_times = *from;

	thread_times.thread = &thread;
	thread_times.from_ns += merge->shift_ns;
	thread_times.to_ns += merge->shift_ns;
	return pass(merge, (struct item){ ITEM_THREAD_TIMES,
					  .thread_times = &thread_times });
}

static int pass_slice(struct merge *merge, struct request_slice slice)
{
	slice.from_ns += merge->shift_ns;
	slice.to_ns += merge->shift_ns;
	return pass(merge,
		    (struct item){ ITEM_REQUEST_SLICE, .slice = &slice });
}

static int pass_gauge(struct merge *merge, struct request_gauge gauge)
{
	gauge.time_ns += merge->shift_ns;
	gauge.since_ns = move_moment(merge, gauge.since_ns);
	return pass(merge,
		    (struct item){ ITEM_REQUEST_GAUGE, .gauge = &gauge });
}

static int pass_request(struct merge *merge, struct chosen_request request)
{
	request.start_ns += merge->shift_ns;
	return pass(merge, (struct item){ ITEM_REQUEST, .request = &request });
}

static int pass_progress(struct merge *merge, const struct item *item)
{
	struct progress sum = progress_after(&merge->total, *item->progress);
	enum item_type type = item->type;

	sum.time_ns += merge->shift_ns;
	sum.skipped_ns = merge->total.skipped_ns;
	if (type == ITEM_END) {
		merge->total = sum;
		if (merge->started < merge->parts.count)
			type = ITEM_CUT;
	}
	sum.incomplete &= type == ITEM_END;
	return pass(merge, (struct item){ type, .progress = &sum });
}

static int merge_put(struct sink *sink, const struct item *item)
{
	struct merge *merge = container_of(sink, struct merge, sink);

	switch (item->type) {
	case ITEM_BEGIN:
		return begin_part(merge, item->info);
	case ITEM_SLEEP:
	case ITEM_WAKEUP_EDGE:
		return pass_sleep(merge, item);
	case ITEM_THREAD_TIMES:
		return pass_thread_times(merge, item->thread_times);
	case ITEM_REQUEST_SLICE:
		return pass_slice(merge, *item->slice);
	case ITEM_REQUEST_GAUGE:
		return pass_gauge(merge, *item->gauge);
	case ITEM_REQUEST:
		return pass_request(merge, *item->request);
	case ITEM_TICK:
	case ITEM_CUT:
	case ITEM_END:
		return pass_progress(merge, item);
	default:
		return pass(merge, *item);
	}
}

struct merge *merge_create(struct sink *out)
{
	struct merge *merge = calloc(1, sizeof(*merge));

	if (!merge)
		return NULL;
	merge->sink.put = merge_put;
	merge->out = out;
	return merge;
}

void merge_destroy(struct merge *merge)
{
	array_deinit(&merge->parts);
	free(merge);
}

struct sink *merge_sink(struct merge *merge)
{
	return &merge->sink;
}
