// SPDX-License-Identifier: GPL-2.0
#include "store/requests.h"

#include <errno.h>

/* Limits on what is read. No real endpoint's name or count comes near them. */
#define NAME_SIZE_MAX 4096
#define VALUE_MAX (1ULL << 62)

static Recording__Endpoint *endpoint_message(struct request_message *message,
					     const struct endpoint *endpoint)
{
	Recording__Endpoint *to = &message->endpoint;

	recording__endpoint__init(to);
	to->address = bytes_of(endpoint->address);
	to->upstream = endpoint->is_upstream;
	to->network = endpoint->network;
	to->pid = endpoint->pid;
	to->inner_pid = endpoint->inner_pid;
	to->name = bytes_of(endpoint->name);
	to->program = bytes_of(endpoint->program);
	to->cgroup = bytes_of(endpoint->cgroup);
	to->container = bytes_of(endpoint->container);
	to->peer_pid = endpoint->peer_pid;
	to->peer_name = bytes_of(endpoint->peer_name);
	return to;
}

static int slice_message(struct request_message *message,
			 const struct request_slice *slice)
{
	const struct request_sums *sums = &slice->sums;
	Recording__RequestSlice *to = &message->slice;
	size_t count = sums->buckets.count;
	uint32_t index = 0;

	message->buckets =
		calloc(count + 1, sizeof(uint64_t) + sizeof(uint32_t));
	if (!message->buckets)
		return -ENOMEM;
	message->kind = RECORDING__ENTRY__KIND_REQUEST_SLICE;
	recording__request_slice__init(to);
	to->endpoint = endpoint_message(message, &slice->endpoint);
	to->to = slice->to_ns;
	to->span = slice->to_ns - slice->from_ns;
	to->tallies = (uint64_t *)sums->tallies;
	to->n_tallies = TALLY_COUNT;
	to->longest = sums->longest_ns;
	to->bucket_counts = message->buckets;
	to->bucket_indexes = (uint32_t *)(to->bucket_counts + count);
	to->n_bucket_counts = to->n_bucket_indexes = count;
	for (size_t i = 0; i < count; index = sums->buckets.items[i++].index) {
		to->bucket_indexes[i] = sums->buckets.items[i].index - index;
		to->bucket_counts[i] = sums->buckets.items[i].count;
	}
	return 0;
}

static void gauge_message(struct request_message *message,
			  const struct request_gauge *gauge)
{
	Recording__RequestGauge *to = &message->gauge;

	message->kind = RECORDING__ENTRY__KIND_REQUEST_GAUGE;
	recording__request_gauge__init(to);
	to->endpoint = endpoint_message(message, &gauge->endpoint);
	to->time = gauge->time_ns;
	to->since = gauge->since_ns;
	to->open = gauge->open;
	to->unread = gauge->unread;
	to->oldest = gauge->oldest_ns;
}

static void chosen_message(struct request_message *message,
			   const struct chosen_request *request)
{
	Recording__Request *to = &message->request;

	message->kind = RECORDING__ENTRY__KIND_REQUEST;
	recording__request__init(to);
	to->endpoint = endpoint_message(message, &request->endpoint);
	to->start = request->start_ns;
	to->time = request->time_ns;
	to->weight = exchange_with_zero(request->weight_ns, request->time_ns);
	to->unfinished = request->unfinished;
	to->shared = request->shared;
	to->parts = message->part_list;
	to->n_parts = request->part_count;
	for (uint32_t i = 0; i < request->part_count; i++) {
		const struct request_part *own = &request->parts[i];
		Recording__RequestPart *part = &message->parts[i];

		recording__request_part__init(part);
		part->kind = own->kind;
		part->time = own->time_ns;
		part->upstream = bytes_of(own->upstream);
		part->tid = own->tid;
		part->more = own->count - 1;
		part->from = own->from_ns;
		part->gaps = own->to_ns - own->from_ns - own->time_ns;
		message->part_list[i] = part;
	}
}

int request_message_init(struct request_message *message,
			 const struct item *item)
{
	message->buckets = NULL;
	if (item->type == ITEM_REQUEST_SLICE)
		return slice_message(message, item->slice);
	if (item->type == ITEM_REQUEST_GAUGE)
		gauge_message(message, item->gauge);
	else
		chosen_message(message, item->request);
	return 0;
}

void request_message_deinit(struct request_message *message)
{
	free(message->buckets);
}

/* An empty text is NULL. */
static int read_text(struct pool *pool, ProtobufCBinaryData bytes,
		     const char **text)
{
	const char *start = (const char *)bytes.data;

	if (!bytes.len)
		return 0;
	*text = pool_string_n(pool, start,
			      strnlen(start, MIN(bytes.len, NAME_SIZE_MAX)));
	return *text ? 0 : -ENOMEM;
}

static int read_endpoint(struct pool *pool, const Recording__Endpoint *from,
			 struct endpoint *to)
{
	if (!from)
		return -EBADMSG;
	*to = (struct endpoint){ .address = "",
				 .is_upstream = from->upstream,
				 .network = from->network,
				 .pid = from->pid,
				 .inner_pid = from->inner_pid,
				 .name = "",
				 .peer_pid = from->peer_pid };
	return read_text(pool, from->address, &to->address)		?:
		       read_text(pool, from->name, &to->name)		?:
		       read_text(pool, from->program, &to->program)	?:
		       read_text(pool, from->cgroup, &to->cgroup)	?:
		       read_text(pool, from->container, &to->container) ?:
		       read_text(pool, from->peer_name, &to->peer_name);
}

static int read_slice(struct pool *pool, const Recording__RequestSlice *from,
		      struct request_slice *to)
{
	uint64_t index = 0;

	if (from->span > from->to || from->to > VALUE_MAX ||
	    from->n_bucket_counts != from->n_bucket_indexes)
		return -EBADMSG;
	to->to_ns = from->to;
	to->from_ns = from->to - from->span;
	to->sums.longest_ns = from->longest;
	for (size_t i = 0; i < MIN(from->n_tallies, TALLY_COUNT); i++)
		to->sums.tallies[i] = from->tallies[i];
	for (size_t i = 0; i < from->n_bucket_counts; i++) {
		index += from->bucket_indexes[i];
		if (index >= LATENCY_BUCKET_COUNT)
			return -EBADMSG;
		if (request_sums_count(&to->sums,
				       (struct latency_bucket){
					       index, from->bucket_counts[i] }))
			return -ENOMEM;
	}
	return read_endpoint(pool, from->endpoint, &to->endpoint);
}

static int read_gauge(struct pool *pool, const Recording__RequestGauge *from,
		      struct request_gauge *to)
{
	*to = (struct request_gauge){ .time_ns = from->time,
				      .since_ns = from->since,
				      .open = from->open,
				      .unread = from->unread,
				      .oldest_ns = from->oldest };
	return from->time > VALUE_MAX ?
		       -EBADMSG :
		       read_endpoint(pool, from->endpoint, &to->endpoint);
}

/* A later release's kinds of part are unattributed. */
static int read_part(struct pool *pool, const Recording__RequestPart *from,
		     struct request_part *to)
{
	if (from->time > VALUE_MAX || from->from > VALUE_MAX ||
	    from->gaps > VALUE_MAX)
		return -EBADMSG;
	*to = (struct request_part){
		.kind = from->kind < PART_KIND_COUNT ? from->kind :
						       PART_UNATTRIBUTED,
		.tid = from->tid,
		.count = from->more + 1,
		.from_ns = from->from,
		.to_ns = from->from + from->time + from->gaps,
		.time_ns = from->time,
	};
	return read_text(pool, from->upstream, &to->upstream);
}

static int read_request(struct pool *pool, const Recording__Request *from,
			struct chosen_request *to)
{
	int error = 0;

	if (from->start > VALUE_MAX || from->time > VALUE_MAX ||
	    from->n_parts > REQUEST_PART_MAX)
		return -EBADMSG;
	to->start_ns = from->start;
	to->time_ns = from->time;
	to->weight_ns = exchange_with_zero(from->weight, from->time);
	to->unfinished = from->unfinished;
	to->shared = from->shared;
	to->part_count = from->n_parts;
	for (size_t i = 0; i < from->n_parts && !error; i++)
		error = read_part(pool, from->parts[i], &to->parts[i]);
	return error ?: read_endpoint(pool, from->endpoint, &to->endpoint);
}

int request_item_init(struct request_item *read, const Recording__Entry *entry,
		      struct pool *pool)
{
	if (entry->kind_case == RECORDING__ENTRY__KIND_REQUEST_SLICE) {
		read->item = (struct item){ ITEM_REQUEST_SLICE,
					    .slice = &read->slice };
		return read_slice(pool, entry->request_slice, &read->slice);
	}
	if (entry->kind_case == RECORDING__ENTRY__KIND_REQUEST_GAUGE) {
		read->item = (struct item){ ITEM_REQUEST_GAUGE,
					    .gauge = &read->gauge };
		return read_gauge(pool, entry->request_gauge, &read->gauge);
	}
	read->item = (struct item){ ITEM_REQUEST, .request = &read->request };
	return read_request(pool, entry->request, &read->request);
}

void request_item_deinit(struct request_item *read)
{
	request_sums_deinit(&read->slice.sums);
}
