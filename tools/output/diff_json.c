// SPDX-License-Identifier: GPL-2.0
#include "output/diff_json.h"

#include <math.h>

#include "output/json_value.h"
#include "output/request_diff.h"
#include "output/request_text.h"
#include "output/requests_json.h"

#define DIFF_SCHEMA 1

static json_t *json_endpoint_side(const struct endpoint_sum *sum)
{
	if (!sum)
		return json_null();
	return json_endpoint_sum(
		sum, json_pack("{so, so}", "address",
			       json_text(sum->endpoint.address),
			       sum->endpoint.is_upstream ? "calls" : "requests",
			       json_u64(request_sums_total(&sum->sums))));
}

static json_t *json_part_change(const struct part_change *change)
{
	json_t *part = json_time_part(change->part);

	/* A share is of one run. */
	json_object_del(part, "share");
	if (json_object_update_new(
		    part, json_pack("{so, so, sb}", "before_ns",
				    json_u64(change->before_ns), "after_ns",
				    json_u64(change->after_ns), "estimated",
				    change->estimated)))
		json_decref(take_pointer(part));
	return part;
}

static json_t *json_endpoint_changes(const struct endpoint_changes *changes)
{
	json_t *list = json_array();

	array_for_each(pair, &changes->pairs) {
		json_t *parts = json_array();

		array_for_each(part, &pair->parts)
			json_push(&parts, json_part_change(part));
		json_push(&list,
			  json_pack("{so, so, so, so}", "title",
				    json_text(request_title(
						      endpoint_of_change(pair))
						      .text),
				    "before", json_endpoint_side(pair->before),
				    "after", json_endpoint_side(pair->after),
				    "parts", parts));
	}
	return list;
}

json_t *request_diff_json(const struct report *before,
			  const struct report *after)
{
	__cleanup(request_diff_deinit) struct request_diff diff = {};

	if (request_diff_init(&diff, before, after))
		return NULL;
	return json_pack("{so, so}", "endpoints",
			 json_endpoint_changes(&diff.listeners), "upstreams",
			 json_endpoint_changes(&diff.upstreams));
}

static json_t *json_run(const struct profile *profile)
{
	return json_pack("{so, so, sb}", "title",
			 json_text(profile->info.title), "window_ns",
			 json_u64(profile->window_ns), "incomplete",
			 profile->progress.incomplete);
}

static json_t *json_times(const struct change *change)
{
	return json_pack(
		"{so, so, so, sb}", "before_ns",
		json_u64(change->before.time_ns), "after_ns",
		json_u64(change->after.time_ns), "error_ns",
		json_u64((uint64_t)fmin(ceil(change_error(change)), 0x1p62)),
		"within_error", change_is_noise(change));
}

static json_t *json_wait_change(const struct change *change)
{
	const struct entry *entry = change->entry;
	json_t *frames = json_array(), *wait;

	for (uint32_t i = 0; i < call_site_depth(entry->stack); i++)
		json_push(&frames, json_frame(entry->stack->frames[i]));
	wait = json_pack("{so, ss, ss#, ss, ss, so}", "comm",
			 json_text(entry->key.comm), "kind",
			 sleep_kind_name(entry->key.kind), "state",
			 &STATE_LETTERS[entry->key.state], 1, "wait",
			 wait_class(entry->wait.kind)->name, "verdict",
			 verdict_name(entry->verdict), "frames", frames);
	if (json_object_update_new(wait, json_times(change)))
		json_decref(take_pointer(wait));
	return wait;
}

/* One at a time, as there may be very many. */
static int put_waits(FILE *out, const char *name,
		     const struct comparison *comparison)
{
	fprintf(out, ",\n\"%s\":[", name);
	array_for_each(change, &comparison->changes) {
		fputs(change == comparison->changes.items ? "\n" : ",\n", out);
		if (json_write(out, json_wait_change(change)))
			return -ENOMEM;
	}
	fputc(']', out);
	return 0;
}

int diff_json_write(FILE *out, const struct comparison *comparison,
		    const struct report *before, const struct report *after)
{
	__cleanup(comparison_deinit) struct comparison tasks = {};

	if (comparison_init_tasks(&tasks, before->profile, after->profile))
		return -ENOMEM;
	fputc('{', out);
	if (json_write_members(
		    out, json_pack("{si, so, so, so}", "schema", DIFF_SCHEMA,
				   "before", json_run(before->profile), "after",
				   json_run(after->profile), "total",
				   json_times(&comparison->total))))
		return -ENOMEM;
	fputs(",\n", out);
	if (json_write_members(out, request_diff_json(before, after)) ||
	    put_waits(out, "waits", comparison) ||
	    put_waits(out, "tasks", &tasks))
		return -ENOMEM;
	fputs("}\n", out);
	return 0;
}
