// SPDX-License-Identifier: GPL-2.0
#include "output/requests_json.h"

#include "output/json_value.h"
#include "output/request_text.h"

static bool has_times(const struct request_sums *sums)
{
	return sums->tallies[TALLY_TIMED] && !request_sums_withheld(sums);
}

static json_t *json_mean(const struct request_sums *sums, enum tally total)
{
	return json_u64_if(has_times(sums),
			   sums->tallies[total] /
				   MAX(sums->tallies[TALLY_TIMED], 1));
}

static json_t *json_handshakes(const uint64_t *tallies)
{
	uint64_t count = tallies[TALLY_HANDSHAKES];

	if (!count)
		return json_null();
	return json_pack("{so, so, so}", "connections", json_u64(count),
			 "mean_ns",
			 json_u64(tallies[TALLY_HANDSHAKE_NS] / count),
			 "queued_ns",
			 json_u64(tallies[TALLY_HANDSHAKE_QUEUED_NS] / count));
}

json_t *json_endpoint_sum(const struct endpoint_sum *sum, json_t *own)
{
	const struct request_sums *sums = &sum->sums;
	const uint64_t *tallies = sums->tallies;
	enum doubt withheld = request_sums_withheld(sums);
	bool timed = has_times(sums);
	const struct json_member members[] = {
		{ "open", json_u64(sum->open) },
		{ "oldest_open_ns",
		  json_u64_if(sum->oldest_ns, sum->oldest_ns) },
		{ "mean_ns", json_mean(sums, TALLY_TIME_NS) },
		{ "p50_ns",
		  json_u64_if(timed, request_sums_percentile(sums, 0.5)) },
		{ "p99_ns",
		  json_u64_if(timed, request_sums_percentile(sums, 0.99)) },
		{ "max_ns", json_u64_if(timed, sums->longest_ns) },
		{ "withheld", json_text(doubt_text(withheld)) },
		{ "timed", json_u64(timed ? tallies[TALLY_TIMED] : 0) },
		{ "left_out",
		  json_u64(withheld ? 0 : tallies[TALLY_IRREGULAR]) },
		{ "unanswered", json_u64(tallies[TALLY_UNANSWERED]) },
		{ "handshakes", json_handshakes(tallies) },
		{ "watched_ns", json_u64(sum->watched_ns) },
		{}
	};

	if (json_object_update_new(own, json_record(members)))
		json_decref(take_pointer(own));
	return own;
}

json_t *json_time_part(const struct time_part *part)
{
	static const char *const kinds[PART_KIND_COUNT] = {
		[PART_QUEUE] = "queue",
		[PART_RUNNING] = "running",
		[PART_CPU] = "cpu",
		[PART_CALL] = "call",
		[PART_UNATTRIBUTED] = "unattributed",
		[PART_UNREAD] = "unattributed",
		[PART_TIMEOUT] = "timer",
		[PART_POOL] = "queue",
	};
	const struct json_member members[] = {
		{ "kind",
		  json_string(kinds[part->kind] ?:
				      wait_class(part->step.wait.kind)->name) },
		{ "share", json_real(part->share) },
		{ "object", json_text(part->upstream ?: part->step.object) },
		{ "function", json_text(part->step.wait.function) },
		{ "text", json_text(part->text) },
		{ "estimated", json_boolean(part->estimated) },
		{}
	};

	return json_record(members);
}

static json_t *json_parts(const struct time_parts *parts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < parts->count; i++)
		json_push(&list, json_time_part(&parts->items[i]));
	return list;
}

static json_t *json_listener(const struct listener_summary *listener)
{
	const struct endpoint_sum *sum = listener->sum;
	const struct endpoint *endpoint = &sum->endpoint;
	const struct json_member members[] = {
		{ "address", json_text(endpoint->address) },
		{ "name", json_text(endpoint->name) },
		{ "pid", json_id(endpoint->pid) },
		{ "cgroup", json_text(endpoint->cgroup) },
		{ "container", json_text(endpoint->container) },
		{ "requests", json_u64(request_sums_total(&sum->sums)) },
		{ "queued_ns", json_mean(&sum->sums, TALLY_QUEUED_NS) },
		{ "unread", json_u64(sum->unread) },
		{ "stuck", json_u64(listener->stuck) },
		{ "parts", json_parts(&listener->parts) },
		{ "slow_parts", json_parts(&listener->slow_parts) },
		{ "dropped", json_u64(sum->sums.tallies[TALLY_DROPPED]) },
		{}
	};

	return json_endpoint_sum(sum, json_record(members));
}

static json_t *json_upstream(const struct endpoint_sum *sum)
{
	const struct endpoint *endpoint = &sum->endpoint;
	const struct json_member members[] = {
		{ "address", json_text(endpoint->address) },
		{ "peer", endpoint->peer_pid ?
				  json_pack("{so, si}", "name",
					    json_text(endpoint->peer_name),
					    "pid", endpoint->peer_pid) :
				  json_null() },
		{ "calls", json_u64(request_sums_total(&sum->sums)) },
		{ "calls_per_request",
		  sum->callers_requests && !request_sums_withheld(&sum->sums) ?
			  json_real((double)sum->served_calls /
				    (double)sum->callers_requests) :
			  json_null() },
		{}
	};

	return json_endpoint_sum(sum, json_record(members));
}

static json_t *json_request(const struct request_summary *request)
{
	return json_pack("{so, sI, so, sb, so}", "address",
			 json_text(request->endpoint->address), "start_ns",
			 (json_int_t)request->start_ns, "time_ns",
			 json_u64(request->time_ns), "unfinished",
			 request->unfinished, "steps",
			 json_parts(&request->steps));
}

json_t *requests_json(const struct report *report)
{
	json_t *listeners = json_array(), *upstreams = json_array();
	json_t *slowest = json_array();

	array_for_each(listener, &report->diagnosis->listeners)
		json_push(&listeners, json_listener(listener));
	array_for_each(sum, &report->profile->requests.upstreams)
		json_push(&upstreams, json_upstream(sum));
	array_for_each(request, &report->diagnosis->requests)
		json_push(&slowest, json_request(request));
	return json_pack("{so, so, so}", "endpoints", listeners, "upstreams",
			 upstreams, "requests", slowest);
}
