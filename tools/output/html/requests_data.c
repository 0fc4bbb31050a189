// SPDX-License-Identifier: GPL-2.0
#include "output/html/requests_data.h"

#include <errno.h>
#include <inttypes.h>

#include "output/boilerplate.h"
#include "output/family.h"
#include "output/html/findings_data.h"
#include "output/json_value.h"
#include "output/request_text.h"
#include "wait/origin.h"

/* Queues have a colour of their own on the page, after those of the families. */
#define FAMILY_QUEUE FAMILY_COUNT

static int part_family(const struct time_part *part)
{
	static const int families[PART_KIND_COUNT] = {
		[PART_QUEUE] = FAMILY_QUEUE, [PART_POOL] = FAMILY_QUEUE,
		[PART_RUNNING] = FAMILY_CPU, [PART_CPU] = FAMILY_PREEMPTED,
		[PART_CALL] = FAMILY_IO,     [PART_TIMEOUT] = FAMILY_TIMER,
	};

	return part->kind == PART_SLEEP ?
		       (int)wait_family(part->step.wait.kind) :
		       families[part->kind];
}

static json_t *json_page_part(const struct time_part *part)
{
	return json_pack("{so, si, si, so, sI, sb, sf}", "text",
			 json_text(part->text), "kind", part->kind, "family",
			 part_family(part), "upstream",
			 json_text(part->upstream), "site",
			 (json_int_t)page_site(part->site), "estimated",
			 part->estimated, "share", part->share);
}

static json_t *json_breakdown(const struct time_parts *parts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < parts->count; i++)
		json_push(&list, json_page_part(&parts->items[i]));
	return list;
}

/* A latency and its count, and so on. */
static json_t *json_buckets(const struct request_sums *sums)
{
	json_t *list = json_array();

	array_for_each(bucket, &sums->buckets) {
		json_push(&list, json_u64(latency_bucket_ns(bucket->index)));
		json_push(&list, json_u64(bucket->count));
	}
	return list;
}

static json_t *json_course(const struct endpoint_sum *sum)
{
	json_t *columns = json_array();

	if (request_sums_withheld(&sum->sums))
		return columns;
	array_for_each(column, &sum->course->columns)
		json_push(&columns, json_buckets(column));
	return columns;
}

static json_t *json_page_listener(const struct listener_summary *listener)
{
	const struct endpoint_sum *sum = listener->sum;
	const struct request_sums *sums = &sum->sums;
	struct label title = request_title(&sum->endpoint);
	const struct json_member members[] = {
		{ "title", json_text(title.text) },
		{ "headline", json_text(request_headline(sum).text) },
		{ "remarks", json_text(request_remarks(sum).text) },
		{ "median", json_u64(request_sums_percentile(sums, 0.5)) },
		{ "p99", json_u64(request_sums_percentile(sums, 0.99)) },
		{ "mean", json_u64(sums->tallies[TALLY_TIME_NS] /
				   MAX(sums->tallies[TALLY_TIMED], 1)) },
		{ "slowFrom",
		  json_u64(listener->has_tail ? listener->slow_from_ns : 0) },
		{ "parts", json_breakdown(&listener->parts) },
		{ "slowParts", json_breakdown(&listener->slow_parts) },
		{ "usualParts", json_breakdown(&listener->usual_parts) },
		{ "grain", json_u64(sum->course->grain_ns) },
		{ "columns", json_course(sum) },
		{}
	};

	return json_record(members);
}

/* From the program's first function to its call into the C library: a name, and whether it is its own. */
static json_t *json_user_frames(const struct stack *stack, bool is_task)
{
	struct essence part = is_task ? task_essence(stack, NULL) :
					stack_essence(stack);
	json_t *frames = json_array();

	for (uint32_t i = part.program; i < part.program_end; i++)
		json_push(
			&frames,
			json_pack("[ob]",
				  json_text(label_frame(stack->frames[i]).text),
				  frame_is_own(stack->frames[i])));
	if (part.library_call)
		json_push(&frames,
			  json_pack("[ob]", json_text(part.library_call),
				    false));
	return frames;
}

static json_t *json_activity(const struct report *report,
			     const struct activity *activity)
{
	bool has_frames = activity->stack &&
			  !report->profile->config.no_user_frames;

	return json_pack("{so, so, si}", "part",
			 json_page_part(&activity->part), "frames",
			 has_frames ?
				 json_user_frames(activity->stack,
						  activity->part.site.is_task) :
				 json_array(),
			 "callee", page_listener(report, activity->callee));
}

static long thread_place(const struct profile *profile, uint32_t id)
{
	const struct profile_thread *thread = profile_find_thread(profile, id);

	return thread ? (long)thread->index : -1;
}

/* Its figures, and then those of each step. A place in a list is -1 for none. */
static void put_waterfall(FILE *out, const struct report *report,
			  const struct waterfall *request)
{
	const struct diagnosis *diagnosis = report->diagnosis;

	fprintf(out, "\n[%d,%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%d",
		page_listener(report, request->listener), request->start_ns,
		request->time_ns, request->weight_ns, request->unfinished);
	for_each_waterfall_step(step, diagnosis, request)
		fprintf(out,
			",%" PRIu32 ",%ld,%" PRIu32 ",%" PRIu64 ",%" PRIu64
			",%" PRIu64 ",%" PRIu64 ",%ld,%" PRIu32 ",%d,%td",
			step->activity,
			thread_place(report->profile, step->thread_id),
			step->count, step->from_ns, step->to_ns - step->from_ns,
			step->time_ns, step->awaited_ns,
			thread_place(report->profile, step->awaited_id),
			step->awaited_activity, step->awaited_others,
			step->callee ?
				step->callee - diagnosis->waterfalls.items :
				-1);
	fputc(']', out);
}

int requests_data_write(FILE *out, const struct report *report)
{
	const struct diagnosis *diagnosis = report->diagnosis;
	json_t *listeners = json_array(), *activities = json_array(),
	       *upstreams = json_array();

	array_for_each(listener, &diagnosis->listeners)
		json_push(&listeners, json_page_listener(listener));
	array_for_each(activity, &diagnosis->activities)
		json_push(&activities, json_activity(report, activity));
	array_for_each(sum, &report->profile->requests.upstreams)
		if (endpoint_sum_is_active(sum))
			json_push(&upstreams,
				  json_text(request_headline(sum).text));
	if (json_write_members(out, json_pack("{so, so, so}", "listeners",
					      listeners, "activities",
					      activities, "calls", upstreams)))
		return -ENOMEM;
	fputs(",\n\"requests\":[", out);
	array_for_each(request, &diagnosis->waterfalls) {
		if (request != diagnosis->waterfalls.items)
			fputc(',', out);
		put_waterfall(out, report, request);
	}
	fputc(']', out);
	return 0;
}
