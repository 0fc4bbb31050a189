// SPDX-License-Identifier: GPL-2.0
#include "request/endpoints.h"

#include <errno.h>
#include <string.h>

#include "base/duration.h"

#define SLICE_NS (100 * NS_PER_MS)
/* Long enough for a client that connects anew each time to keep its login known. */
#define UNUSED_NS (30 * NS_PER_S)
/* Network namespaces come and go with containers. Past this many, numbers are reused. */
#define NETWORKS_MAX 4096

static void free_process(struct endpoint *shown)
{
	free((char *)shown->name);
	free((char *)shown->program);
	free((char *)shown->cgroup);
	free((char *)shown->container);
}

static void endpoint_destroy(struct live_endpoint *endpoint)
{
	free_process(&endpoint->shown);
	free((char *)endpoint->shown.address);
	free((char *)endpoint->shown.peer_name);
	array_deinit(&endpoint->early);
	array_for_each(slice, &endpoint->slices)
		request_sums_deinit(&slice->sums);
	array_deinit(&endpoint->slices);
	free(endpoint);
}

void endpoints_deinit(struct endpoints *endpoints)
{
	hash_clear(endpoints->table, endpoint_destroy);
	array_deinit(&endpoints->networks);
}

struct live_endpoint *endpoints_match(const struct endpoints *endpoints,
				      const struct server_address *address)
{
	struct live_endpoint *found = NULL;
	struct endpoint_key key = {};

	for (int form = 0; !found && address_widen(address, form, &key.address);
	     form++)
		found = hash_find(endpoints->table, key);
	return found;
}

/* Gives false when out of memory. */
static bool copy_text(const char **to, const char *from)
{
	*to = from ? strdup(from) : NULL;
	return *to || !from;
}

int endpoint_set_process(struct live_endpoint *endpoint,
			 const struct endpoint *process)
{
	struct endpoint *shown = &endpoint->shown;
	bool copied;

	free_process(shown);
	shown->pid = process->pid;
	shown->inner_pid = process->inner_pid;
	copied = copy_text(&shown->name, process->name);
	copied &= copy_text(&shown->program, process->program);
	copied &= copy_text(&shown->cgroup, process->cgroup);
	copied &= copy_text(&shown->container, process->container);
	return copied ? 0 : -ENOMEM;
}

/*
 * Gives a network namespace a small number. The kernel's value for it is part of a
 * kernel address, which must not reach a recording.
 */
static int number_network(struct endpoints *endpoints, uint32_t space,
			  uint32_t *number)
{
	for (*number = 1; *number <= endpoints->networks.count; ++*number)
		if (endpoints->networks.items[*number - 1] == space)
			return 0;
	if (endpoints->networks.count < NETWORKS_MAX)
		return array_push(&endpoints->networks, space);
	*number = 1 + space % NETWORKS_MAX;
	return 0;
}

static uint32_t caller_hash(const struct endpoint *process)
{
	const char *cgroup = process->cgroup ?: "";

	return XXH3_64bits_withSeed(process->name, strlen(process->name),
				    XXH3_64bits(cgroup, strlen(cgroup))) |
	       1;
}

struct live_endpoint *
endpoints_get(struct endpoints *endpoints, const struct server_address *address,
	      bool is_upstream, const struct endpoint *process, uint64_t now_ns)
{
	struct endpoint_key key = { *address,
				    is_upstream ? caller_hash(process) : 0 };
	struct live_endpoint *endpoint = hash_find(endpoints->table, key);

	if (endpoint)
		return endpoint;
	endpoint = hash_create(endpoints->table, key, key);
	if (!endpoint)
		return NULL;
	endpoint->since_ns = endpoints->joined_ns ?: endpoints->since_ns;
	endpoint->used_ns = now_ns;
	endpoint->gauge_due = true;
	endpoint->shown.is_upstream = is_upstream;
	if (!copy_text(&endpoint->shown.address, process->address) ||
	    endpoint_set_process(endpoint, process) ||
	    (!address->is_unix && number_network(endpoints, address->at.space,
						 &endpoint->shown.network)))
		return NULL;
	return endpoint;
}

static bool takes_calls_to(const struct server_address *listener,
			   const struct server_address *called)
{
	struct server_address wider;

	for (int form = 0; address_widen(called, form, &wider); form++)
		if (wider.is_unix == listener->is_unix &&
		    wider.at.space == listener->at.space &&
		    !memcmp(wider.at.path, listener->at.path,
			    sizeof(wider.at.path)))
			return true;
	return false;
}

int endpoints_offer_peer(struct endpoints *endpoints,
			 const struct server_address *listener, int32_t pid,
			 const char *name)
{
	for (struct live_endpoint *endpoint = endpoints->table; endpoint;
	     endpoint = endpoint->hh.next) {
		if (!endpoint->wants_peer ||
		    !takes_calls_to(listener, &endpoint->key.address))
			continue;
		/* init keeps a copy of each socket that it has passed to a service. */
		endpoint->wants_peer = pid == 1;
		endpoint->gauge_due = true;
		endpoint->shown.peer_pid = pid;
		free((char *)endpoint->shown.peer_name);
		if (!copy_text(&endpoint->shown.peer_name, name))
			return -ENOMEM;
	}
	return 0;
}

struct request_sums *endpoint_sums(const struct endpoints *endpoints,
				   struct live_endpoint *endpoint,
				   uint64_t time_ns)
{
	uint64_t start_ns = endpoints->info->start_ns;
	struct request_slice new;

	time_ns = MAX(time_ns, start_ns);
	for (size_t i = endpoint->slices.count; i--;) {
		struct request_slice *slice = &endpoint->slices.items[i];

		if (time_ns - slice->from_ns < SLICE_NS)
			return &slice->sums;
	}
	time_ns -= (time_ns - start_ns) % SLICE_NS;
	new = (struct request_slice){ .from_ns = time_ns,
				      .to_ns = time_ns + SLICE_NS };
	if (array_push(&endpoint->slices, new))
		return NULL;
	return &endpoint->slices.items[endpoint->slices.count - 1].sums;
}

bool endpoint_is_unused(const struct live_endpoint *endpoint, uint64_t now_ns)
{
	return !endpoint->sockets &&
	       time_since(endpoint->used_ns, now_ns) >= UNUSED_NS;
}

void endpoint_add_open(struct live_endpoint *endpoint, struct open_request open)
{
	endpoint->gauge.open++;
	endpoint->gauge.unread += !open.taken_ns;
	for (int i = 0; i < OLDEST_COUNT && open.start_ns; i++) {
		struct open_request there = endpoint->oldest[i];

		if (there.start_ns && there.start_ns <= open.start_ns)
			continue;
		endpoint->oldest[i] = open;
		open = there;
	}
}

static int send_slices(struct sink *sink, struct live_endpoint *endpoint,
		       uint64_t now_ns, bool is_cut)
{
	size_t left = 0;
	int error = 0;

	array_for_each(slice, &endpoint->slices) {
		if (!is_cut && slice->to_ns > now_ns) {
			endpoint->slices.items[left++] = *slice;
			continue;
		}
		slice->endpoint = endpoint->shown;
		slice->to_ns = MIN(slice->to_ns, now_ns);
		slice->from_ns = MIN(slice->from_ns, slice->to_ns);
		error = error ?:
				sink->put(sink,
					  &(struct item){ ITEM_REQUEST_SLICE,
							  .slice = slice });
		request_sums_deinit(&slice->sums);
	}
	endpoint->slices.count = left;
	return error;
}

int endpoints_send_slices(struct endpoints *endpoints, uint64_t now_ns,
			  bool is_cut)
{
	int error = 0;

	for (struct live_endpoint *endpoint = endpoints->table;
	     endpoint && !error; endpoint = endpoint->hh.next)
		error = send_slices(endpoints->sink, endpoint, now_ns, is_cut);
	return error;
}

static int send_gauge(struct sink *sink, struct live_endpoint *endpoint,
		      uint64_t now_ns, bool is_cut)
{
	struct request_gauge *gauge = &endpoint->gauge;
	bool is_listed = is_cut && !endpoint->shown.is_upstream;
	int error = 0;

	/*
	 * A connection in the backlog is not in the kernel's table of sockets if it
	 * came before the hooks, or has sent nothing.
	 */
	if (endpoint->backlog > gauge->unread) {
		gauge->open += endpoint->backlog - gauge->unread;
		gauge->unread = endpoint->backlog;
	}
	gauge->endpoint = endpoint->shown;
	gauge->time_ns = now_ns;
	if (endpoint->oldest->start_ns)
		gauge->oldest_ns =
			time_since(endpoint->oldest->start_ns, now_ns);
	if (gauge->open || endpoint->gauge_due ||
	    (is_listed && endpoint->sockets))
		error = sink->put(sink, &(struct item){ ITEM_REQUEST_GAUGE,
							.gauge = gauge });
	endpoint->gauge_due = gauge->open;
	endpoint->backlog = 0;
	*gauge = (struct request_gauge){};
	memset(endpoint->oldest, 0, sizeof(endpoint->oldest));
	return error;
}

int endpoints_send_gauges(struct endpoints *endpoints, uint64_t now_ns,
			  bool is_cut)
{
	struct live_endpoint *endpoint, *next;
	int error = 0;

	for (endpoint = endpoints->table; endpoint && !error; endpoint = next) {
		next = endpoint->hh.next;
		endpoint->gauge.since_ns = MIN(endpoint->since_ns, now_ns);
		error = send_gauge(endpoints->sink, endpoint, now_ns, is_cut);
		if (!endpoint_is_unused(endpoint, now_ns) ||
		    endpoint->slices.count || endpoint->early.count)
			continue;
		HASH_DEL(endpoints->table, endpoint);
		endpoint_destroy(endpoint);
	}
	return error;
}
