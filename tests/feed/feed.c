// SPDX-License-Identifier: GPL-2.0
/*
 * feed [OPTIONS] < ITEMS
 *
 * Writes the report of a made-up stream, which tests/harness/stream.py gives as
 * one JSON object on each line. Members are named as the stream's fields are,
 * and missing ones are zero. Strings are percent-encoded, to hold any bytes.
 */
#include <jansson.h>
#include <string.h>

#include "base/macros.h"
#include "cmd/view.h"

struct feed {
	struct pool *pool;
	struct sink *sink;
	ARRAY(struct thread) threads;
	ARRAY(const struct frame *) frames;
};

static uint64_t number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static const char *text(struct feed *feed, const json_t *object,
			const char *name)
{
	const char *from = json_string_value(json_object_get(object, name));
	__cleanup(freep) char *bytes = from ? strdup(from) : NULL;
	size_t size = 0;

	if (!bytes)
		return NULL;
	for (; *from; from++) {
		if (*from == '%') {
			const char digits[] = { from[1], from[2], '\0' };

			bytes[size++] = (char)strtol(digits, NULL, 16);
			from += 2;
		} else {
			bytes[size++] = *from;
		}
	}
	return pool_string_n(feed->pool, bytes, size);
}

static struct frame frame_from(struct feed *feed, const json_t *json)
{
	return (struct frame){ .name = text(feed, json, "name"),
			       .object = text(feed, json, "object"),
			       .source = text(feed, json, "source"),
			       .offset = number(json, "offset"),
			       .line = number(json, "line"),
			       .flags = number(json, "flags") };
}

/* From a list of the numbers of earlier frames. */
static const struct stack *stack_from(struct feed *feed, const json_t *list)
{
	size_t count = json_array_size(list);
	__cleanup(freep) const struct frame **frames =
		calloc(count + 1, sizeof(const struct frame *));

	if (!count || !frames)
		return NULL;
	for (size_t i = 0; i < count; i++)
		frames[i] = feed->frames.items[json_integer_value(
			json_array_get(list, i))];
	return pool_stack(feed->pool, frames, count,
			  frames[0]->flags & FRAME_MARKER ? 0 : STACK_WHOLE);
}

static int put(struct feed *feed, struct item item)
{
	return feed->sink->put(feed->sink, &item);
}

static int feed_begin(struct feed *feed, const json_t *json)
{
	struct run_info info = {
		.pool = feed->pool,
		.backend = number(json, "backend"),
		.target = TARGET_PROCESSES,
		.title = text(feed, json, "title"),
		.knows = number(json, "knows"),
		.selection.states = BIT(STATE_COUNT) - 1,
		.start_ns = number(json, "start_ns"),
	};

	return put(feed, (struct item){ ITEM_BEGIN, .info = &info });
}

static int feed_frame(struct feed *feed, const json_t *json)
{
	struct frame like = frame_from(feed, json);

	return array_push(&feed->frames, pool_frame(feed->pool, &like));
}

static int feed_rename(struct feed *feed, const json_t *json)
{
	const struct frame *frame = feed->frames.items[number(json, "frame")];
	struct frame like = frame_from(feed, json);

	frame_rename(frame, &like);
	return put(feed, (struct item){ ITEM_RENAME, .frame = frame });
}

static int feed_thread(struct feed *feed, const json_t *json)
{
	uint32_t id = number(json, "id");

	if (array_reserve(&feed->threads, (size_t)id + 1))
		return -ENOMEM;
	feed->threads.items[id] = (struct thread){
		.id = id,
		.version = feed->threads.items[id].version + 1,
		.pid = (int32_t)number(json, "pid"),
		.tid = (int32_t)number(json, "tid"),
		.parent_pid = (int32_t)number(json, "parent_pid"),
		.inner_pid = (int32_t)number(json, "inner_pid"),
		.inner_tid = (int32_t)number(json, "inner_tid"),
		.comm = text(feed, json, "comm"),
		.command = text(feed, json, "command"),
		.cgroup = text(feed, json, "cgroup"),
		.container = text(feed, json, "container"),
	};
	return 0;
}

static struct waker waker_from(struct feed *feed, const json_t *json)
{
	struct waker waker = {
		.kind = number(json, "waker_kind"),
		.thread_id = number(json, "waker"),
		.stack = stack_from(feed, json_object_get(json, "waker_stack")),
	};

	if (waker.thread_id) {
		const struct thread *thread =
			&feed->threads.items[waker.thread_id];

		waker.pid = thread->pid;
		waker.tid = thread->tid;
		waker.comm = thread->comm;
	}
	return waker;
}

static int feed_sleep(struct feed *feed, const json_t *json)
{
	struct sleep sleep = {
		.thread = &feed->threads.items[number(json, "thread")],
		.stack = stack_from(feed, json_object_get(json, "stack")),
		.kind = number(json, "kind"),
		.state = number(json, "state"),
		.flags = number(json, "flags"),
		.start_ns = number(json, "start_ns"),
		.end_ns = number(json, "start_ns") + number(json, "length_ns"),
		.length_ns = number(json, "length_ns"),
		.time_ns = number(json, "time_ns"),
		.count = number(json, "count"),
		.error_ns = number(json, "error_ns"),
		.runqueue_ns = number(json, "runqueue_ns"),
		.waker = waker_from(feed, json),
		.object.name = text(feed, json, "object"),
	};
	uint64_t repeats = number(json, "repeats");
	int error = 0;

	for (uint64_t i = 0; !error && i <= repeats; i++) {
		error = put(feed, (struct item){ ITEM_SLEEP, .sleep = &sleep });
		sleep.start_ns += number(json, "period_ns");
		sleep.end_ns += number(json, "period_ns");
	}
	return error;
}

static int feed_ledger(struct feed *feed, const json_t *json)
{
	const json_t *states = json_object_get(json, "blocked_ns");
	struct ledger ledger = {
		.thread = &feed->threads.items[number(json, "thread")],
		.from_ns = number(json, "from_ns"),
		.to_ns = number(json, "to_ns"),
		.on_cpu_ns = number(json, "on_cpu_ns"),
		.preempted_ns = number(json, "preempted_ns"),
		.iowait_ns = number(json, "iowait_ns"),
		.runqueue_ns = number(json, "runqueue_ns"),
		.sleeps = number(json, "sleeps"),
		.lost_ns = number(json, "lost_ns"),
		.filtered_ns = (int64_t)number(json, "filtered_ns"),
	};

	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		ledger.blocked_ns[state] =
			json_integer_value(json_array_get(states, state));
	return put(feed, (struct item){ ITEM_LEDGER, .ledger = &ledger });
}

static int feed_note(struct feed *feed, const json_t *json)
{
	return put(feed, (struct item){ ITEM_NOTE,
					.note = text(feed, json, "text") });
}

static int feed_end(struct feed *feed, const json_t *json)
{
	struct progress progress = {
		.time_ns = number(json, "time_ns"),
		.threshold_ns = number(json, "threshold_ns"),
		.lost_records = number(json, "lost_records"),
		.anomalies = number(json, "anomalies"),
		.paired = number(json, "paired"),
		.incomplete = number(json, "incomplete"),
	};

	return put(feed, (struct item){ ITEM_END, .progress = &progress });
}

static int feed_line(struct feed *feed, const char *line)
{
	static const struct {
		const char *type;
		int (*take)(struct feed *feed, const json_t *json);
	} takers[] = {
		{ "begin", feed_begin },   { "frame", feed_frame },
		{ "rename", feed_rename }, { "thread", feed_thread },
		{ "sleep", feed_sleep },   { "ledger", feed_ledger },
		{ "note", feed_note },	   { "end", feed_end },
	};
	json_auto_t *json = json_loads(line, 0, NULL);
	const char *type = json_string_value(json_object_get(json, "type"));

	for (size_t i = 0; type && i < ARRAY_SIZE(takers); i++)
		if (!strcmp(type, takers[i].type))
			return takers[i].take(feed, json);
	return -EINVAL;
}

static int feed_all(struct pool *pool, const struct view_options *options)
{
	__cleanup(view_destroyp) struct view *view = NULL;
	__cleanup(freep) char *line = NULL;
	struct feed feed = { .pool = pool };
	int error = view_create(options, &view);
	size_t size = 0;

	if (error)
		return error;
	feed.sink = view_sink(view);
	while (!error && getline(&line, &size, stdin) > 0)
		error = feed_line(&feed, line);
	array_deinit(&feed.threads);
	array_deinit(&feed.frames);
	return error;
}

int main(int argc, char **argv)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	struct view_options options = {};
	const struct option_group groups[] = {
		{ "Filters", filter_option_specs, &options.filter },
		{ "Narrowing", narrowing_option_specs, &options },
		{ "Output", view_option_specs, &options },
	};
	const struct usage usage = { "feed", "feed [OPTIONS] < ITEMS\n", "",
				     groups, ARRAY_SIZE(groups),	 false };
	int first;

	return !pool || options_parse(&usage, argc, argv, &first) ||
	       feed_all(pool, &options);
}
