// SPDX-License-Identifier: GPL-2.0
/*
 * Chrome's trace format, which Perfetto reads: a slice for each sleep, and an
 * arrow to its end from the thread that woke it. Requests have tracks of their own.
 */
#include <inttypes.h>

#include "output/boilerplate.h"
#include "output/json_value.h"
#include "output/outline.h"
#include "output/trace_requests.h"

struct tracer {
	FILE *out;
	const struct report *report;
	/* By entry id: the members that all slices of an entry share. */
	ARRAY(char *) shared;
	uint64_t arrows;
	bool begun;
};

static void tracer_deinit(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->shared.capacity; i++)
		free(tracer->shared.items[i]);
	array_deinit(&tracer->shared);
}

/* Up to its own members. */
static void begin_event(struct tracer *tracer, const char *phase,
			const struct profile_thread *thread, uint64_t time_ns)
{
	uint64_t start_ns = tracer->report->profile->info.start_ns;

	fprintf(tracer->out, "%s\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,",
		tracer->begun ? "," : "", phase, thread->thread.pid,
		thread->thread.tid);
	tracer->begun = true;
	trace_put_time(tracer->out, "ts", time_ns - MIN(time_ns, start_ns));
}

static int put_name(struct tracer *tracer, const struct profile_thread *thread,
		    const char *kind, const char *name)
{
	begin_event(tracer, "M", thread, 0);
	if (json_write_members(tracer->out,
			       json_pack("{ss s{so}}", "name", kind, "args",
					 "name", json_text(name))))
		return -ENOMEM;
	fputc('}', tracer->out);
	return 0;
}

static int put_names(struct tracer *tracer, const struct profile_thread *own)
{
	const struct thread *thread = &own->thread;
	const char *command = thread->command;

	if (thread->pid == thread->tid &&
	    put_name(tracer, own, "process_name",
		     command && *command ? command : thread->comm))
		return -ENOMEM;
	return put_name(tracer, own, "thread_name", thread->comm);
}

static json_t *json_stack(const struct stack *stack)
{
	json_t *frames = json_array();

	for (uint32_t i = 0; i < stack->count; i++)
		json_push(&frames,
			  json_text(label_frame(stack->frames[i]).text));
	return frames;
}

/* "fsync() on wal.log in flush" */
static struct label label_slice(const struct entry *entry)
{
	struct essence part = stack_essence(entry->stack);
	struct label label = label_call(entry);

	if (entry->key.object)
		label_append(&label, " on %s", entry->key.object->text);
	if (part.program < part.program_end)
		label_append(&label, " in %s",
			     entry->stack->frames[part.program_end - 1]->name);
	return label;
}

static const char *shared_members(struct tracer *tracer,
				  const struct entry *entry)
{
	json_auto_t *members = NULL;
	char **text;

	if (array_reserve(&tracer->shared, (size_t)entry->id + 1))
		return NULL;
	text = &tracer->shared.items[entry->id];
	if (*text)
		return *text;
	members = json_pack(
		"{so, ss, s{ss#, ss, ss, so, so*}}", "name",
		json_text(label_slice(entry).text), "cat",
		sleep_kind_name(entry->key.kind), "args", "state",
		&STATE_LETTERS[entry->key.state], 1, "wait",
		wait_class(entry->wait.kind)->name, "verdict",
		verdict_name(entry->verdict), "stack", json_stack(entry->stack),
		"waker_stack",
		entry->waker_stack ? json_stack(entry->waker_stack) : NULL);
	*text = json_dumps(members, JSON_COMPACT | JSON_EMBED);
	return *text;
}

/* An arrow must start inside a slice, so the waker gets one of no length. */
static void put_arrow(struct tracer *tracer, const struct span *span)
{
	const struct profile_thread *waker =
		profile_find_thread(tracer->report->profile, span->waker_id);
	uint64_t length_ns = span->end_ns - span->start_ns;
	uint64_t woken_ns = span->end_ns - MIN(span->runqueue_ns, length_ns);
	static const char arrow[] = "\"name\":\"wake-up\",\"cat\":\"wakeup\"";
	FILE *out = tracer->out;

	if (!waker || span->flags & SLEEP_UNFINISHED)
		return;
	tracer->arrows++;
	begin_event(tracer, "X", waker, woken_ns);
	fprintf(out, "\"dur\":0,%s}", arrow);
	begin_event(tracer, "s", waker, woken_ns);
	fprintf(out, "\"id\":%" PRIu64 ",%s}", tracer->arrows, arrow);
	begin_event(tracer, "X", span->entry->key.thread, span->end_ns);
	fprintf(out,
		"\"dur\":0,\"name\":\"running again\",\"cat\":\"wakeup\"}");
	begin_event(tracer, "f", span->entry->key.thread, span->end_ns);
	fprintf(out, "\"id\":%" PRIu64 ",\"bp\":\"e\",%s}", tracer->arrows,
		arrow);
}

static int put_span(struct tracer *tracer, const struct span *span)
{
	const char *members = shared_members(tracer, span->entry);

	if (!members)
		return -ENOMEM;
	begin_event(tracer, "X", span->entry->key.thread, span->start_ns);
	trace_put_time(tracer->out, "dur", span->end_ns - span->start_ns);
	fprintf(tracer->out, "%s}", members);

	put_arrow(tracer, span);
	return 0;
}

/*
 * An on-CPU sample stands for time that may have had sleeps in it, and slices of
 * one thread must not overlap.
 */
static bool has_place(const struct span *span)
{
	return span->entry->shown && !(span->flags & SLEEP_AGGREGATE) &&
	       span->entry->key.kind != SLEEP_ON_CPU;
}

static int trace_write(FILE *out, const struct report *report)
{
	__cleanup(tracer_deinit) struct tracer tracer = { .out = out,
							  .report = report };
	const struct profile *profile = report->profile;

	fputs("{\"traceEvents\":[", out);
	array_for_each(thread, &profile->threads)
		if (put_names(&tracer, *thread))
			return -ENOMEM;
	array_for_each(span, &profile->timeline.spans)
		if (has_place(span) && put_span(&tracer, span))
			return -ENOMEM;
	if (trace_put_requests(out, report, tracer.begun))
		return -ENOMEM;
	fputs("],\n\"displayTimeUnit\":\"ms\",\"otherData\":", out);
	if (json_write(out,
		       json_pack("{so, so}", "title",
				 json_text(profile->info.title), "threshold_ns",
				 json_u64(profile->progress.threshold_ns))))
		return -ENOMEM;
	fputs("}\n", out);
	return 0;
}

const struct format trace_format = {
	.name = "trace",
	.extensions = { ".trace.json", ".trace" },
	.timeline = TIMELINE_SLEEPS,
	.write = trace_write,
};
