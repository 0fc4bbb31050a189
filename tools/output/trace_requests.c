// SPDX-License-Identifier: GPL-2.0
/*
 * Each request is an async slice of its listener's process, with its steps nested in it.
 * A viewer puts the slices of one name, and so of one listener, on one track.
 */
#include "output/trace_requests.h"

#include <errno.h>

#include "output/json_value.h"
#include "output/request_text.h"
#include "output/requests_json.h"

struct request_tracer {
	FILE *out;
	const struct report *report;
	const struct waterfall *request;
	bool begun;
};

static json_int_t request_number(const struct request_tracer *tracer,
				 const struct waterfall *request)
{
	return request - tracer->report->diagnosis->waterfalls.items + 1;
}

/* What lies before the window is drawn at its start. It takes args over. */
static int put_edge(struct request_tracer *tracer, char phase,
		    uint64_t offset_ns, const char *name, json_t *args)
{
	const struct waterfall *request = tracer->request;
	int32_t pid = request->listener->endpoint.pid;
	int error;

	fprintf(tracer->out,
		"%s\n{\"ph\":\"%c\",\"cat\":\"request\",\"pid\":%d,\"tid\":%d,\"id2\":{\"local\":\"0x%llx\"},",
		tracer->begun ? "," : "", phase, pid, pid,
		request_number(tracer, request));
	tracer->begun = true;
	trace_put_time(tracer->out, "ts",
		       MAX((int64_t)((uint64_t)request->start_ns + offset_ns),
			   0));
	error = json_write_members(tracer->out,
				   json_pack("{so, so}", "name",
					     json_text(name), "args", args));
	fputc('}', tracer->out);
	return error;
}

/* A sum of several stretches, or a share of one, is not known to lie at any one moment. */
static bool step_has_place(const struct waterfall_step *step)
{
	return step->time_ns + 1 >= step->to_ns - step->from_ns;
}

static const struct time_part *part_of(const struct request_tracer *tracer,
				       uint32_t activity)
{
	return &tracer->report->diagnosis->activities.items[activity].part;
}

static json_t *json_tid(const struct request_tracer *tracer, uint32_t id)
{
	const struct profile_thread *own =
		profile_find_thread(tracer->report->profile, id);

	return json_id(own ? own->thread.tid : 0);
}

static json_t *json_awaited(const struct request_tracer *tracer,
			    const struct waterfall_step *step)
{
	return json_pack(
		"{so, so, so}", "tid", json_tid(tracer, step->awaited_id),
		"text",
		json_text(part_of(tracer, step->awaited_activity)->text),
		"time_ns", json_u64(step->awaited_ns));
}

static json_t *json_step(const struct request_tracer *tracer,
			 const struct waterfall_step *step)
{
	const struct json_member members[] = {
		{ "time_ns", json_u64(step->time_ns) },
		{ "tid", json_tid(tracer, step->thread_id) },
		{ "awaited",
		  step->awaited_ns ? json_awaited(tracer, step) : json_null() },
		{ "callee",
		  step->callee ?
			  json_integer(request_number(tracer, step->callee)) :
			  json_null() },
		{}
	};
	json_t *args = json_time_part(part_of(tracer, step->activity));

	json_object_del(args, "share");
	if (json_object_update_new(args, json_record(members)))
		json_decref(take_pointer(args));
	return args;
}

static json_t *json_request_args(const struct request_tracer *tracer)
{
	const struct waterfall *request = tracer->request;
	json_t *summed = json_array();

	for_each_waterfall_step(step, tracer->report->diagnosis, request)
		if (!step_has_place(step))
			json_push(&summed, json_step(tracer, step));
	return json_pack("{sI, so, sb, so}", "request",
			 request_number(tracer, request), "time_ns",
			 json_u64(request->time_ns), "unfinished",
			 request->unfinished, "summed_steps", summed);
}

static int put_request(struct request_tracer *tracer)
{
	const struct waterfall *request = tracer->request;
	struct label title = request_title(&request->listener->endpoint);

	if (put_edge(tracer, 'b', 0, title.text, json_request_args(tracer)))
		return -ENOMEM;
	for_each_waterfall_step(step, tracer->report->diagnosis, request) {
		const char *name = part_of(tracer, step->activity)->text;

		if (step_has_place(step) &&
		    (put_edge(tracer, 'b', step->from_ns, name,
			      json_step(tracer, step)) ||
		     put_edge(tracer, 'e', step->to_ns, name, json_object())))
			return -ENOMEM;
	}
	return put_edge(tracer, 'e', request->time_ns, title.text,
			json_object());
}

int trace_put_requests(FILE *out, const struct report *report, bool begun)
{
	struct request_tracer tracer = { .out = out,
					 .report = report,
					 .begun = begun };

	array_for_each(request, &report->diagnosis->waterfalls) {
		tracer.request = request;
		if (put_request(&tracer))
			return -ENOMEM;
	}
	return 0;
}
