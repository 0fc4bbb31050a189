// SPDX-License-Identifier: GPL-2.0
#include "request/meter.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/redact.h"
#include "request/conversation.h"

#define RECENT_SOCKETS 1024
#define RECENT_CALLS 4096
/*
 * An upstream may have been restarted, so after this long a new connection makes us
 * look for its process again.
 */
#define PEER_STALE_NS (60 * NS_PER_S)

struct known_socket {
	UT_hash_handle hh;
	struct conversation conversation;
	bool is_listener;
	bool has_drops;
	uint32_t backlog, drops;
	/* The value of meter.repeats when the log last described this socket. */
	uint32_t repeats;
};

struct meter {
	struct meter_config config;
	struct log_reader log;
	struct endpoints endpoints;
	struct tallier tallier;
	struct known_socket *sockets;
	struct known_socket *recent[RECENT_SOCKETS];
	/* A request ends after its calls, whose sockets may have been closed by then. */
	struct recent_call {
		uint32_t serial;
		const struct live_endpoint *endpoint;
	} calls[RECENT_CALLS];
	uint64_t now_ns, ticked_ns;
	/*
	 * How many sweeps made the kernel log every socket again, and log.lost before
	 * the latest of them.
	 */
	uint32_t repeats;
	uint64_t lost_at_repeat;
	bool is_repeating;
	/* The losses that notes have already reported. */
	uint64_t noted_lost;
	uint32_t noted_overflows;
	bool peers_are_due;
};

/* Serial numbers are always odd. */
static size_t serial_index(uint32_t serial, size_t count)
{
	return serial / 2 % count;
}

static struct known_socket *socket_find(const struct meter *meter,
					uint32_t serial)
{
	return hash_find(meter->sockets, serial);
}

static const char *upstream_of(const void *context, uint32_t serial)
{
	const struct meter *meter = context;
	const struct known_socket *socket = socket_find(meter, serial);
	const struct recent_call *call =
		&meter->calls[serial_index(serial, RECENT_CALLS)];

	if (socket)
		return socket->conversation.endpoint->shown.address;
	return call->serial == serial ? call->endpoint->shown.address : NULL;
}

struct meter *meter_create(const struct meter_config *config, uint64_t now_ns)
{
	struct meter *meter = calloc(1, sizeof(*meter));

	if (!meter)
		return NULL;
	meter->config = *config;
	log_reader_init(&meter->log, &config->logs);
	meter->endpoints.info = config->info;
	meter->endpoints.sink = config->sink;
	meter->endpoints.since_ns = now_ns;
	meter->tallier = (struct tallier){
		.endpoints = &meter->endpoints,
		.source = { .log = &meter->log,
			    .tasks = &meter->config.tasks,
			    .upstream = upstream_of,
			    .context = meter,
			    .credit = PATH_STEPS_A_SECOND },
		.seed = now_ns,
	};
	meter->now_ns = meter->ticked_ns = now_ns;
	meter->noted_overflows = log_overflows(&meter->log);
	/* Another sleepprof may have filled the module's table before us. */
	meter->lost_at_repeat = UINT64_MAX;
	return meter;
}

static void socket_destroy(struct known_socket *socket)
{
	conversation_deinit(&socket->conversation);
	free(socket);
}

void meter_destroy(struct meter *meter)
{
	hash_clear(meter->sockets, socket_destroy);
	endpoints_deinit(&meter->endpoints);
	array_deinit(&meter->tallier.source.list.steps);
	free(meter);
}

static void socket_forget(struct meter *meter, struct known_socket *socket)
{
	const struct conversation *conversation = &socket->conversation;
	uint32_t serial = conversation->serial;

	if (!conversation->serves)
		meter->calls[serial_index(serial, RECENT_CALLS)] =
			(struct recent_call){ serial, conversation->endpoint };
	meter->recent[serial_index(serial, RECENT_SOCKETS)] = NULL;
	conversation->endpoint->sockets--;
	conversation->endpoint->used_ns = meter->now_ns;
	HASH_DEL(meter->sockets, socket);
	socket_destroy(socket);
}

/* Leaves *endpoint NULL if the record's owner is not the target's. */
static int endpoint_of_owner(struct meter *meter,
			     const struct request_record *record,
			     struct live_endpoint **endpoint)
{
	const struct meter_config *config = &meter->config;
	struct server_address address = address_of(record);
	struct address_text text = address_format(&address);
	struct endpoint process = { .address = text.text };

	*endpoint = NULL;
	if (!config->find_process(config->tasks.context, record->owner,
				  &process))
		return 0;
	if (address.is_unix && config->info->arguments_filtered)
		redact_tokens(text.text);
	*endpoint = endpoints_get(&meter->endpoints, &address,
				  record->role == ROLE_CLIENT, &process,
				  meter->now_ns);
	return *endpoint ? 0 : -ENOMEM;
}

int meter_add_listener(struct meter *meter,
		       const struct request_record *listener)
{
	struct live_endpoint *endpoint;

	/* listen() has yet to choose its port. */
	if (!(listener->flags & SOCKET_IS_UNIX) && !listener->address.port)
		return 0;
	return endpoint_of_owner(meter, listener, &endpoint);
}

void meter_set_joined(struct meter *meter, uint64_t time_ns)
{
	meter->endpoints.joined_ns = time_ns;
}

/*
 * If the target has no listener for the socket, the socket was passed to it. The
 * socket's own address then names the endpoint.
 */
static int find_listener(struct meter *meter,
			 const struct request_record *record,
			 struct live_endpoint **endpoint)
{
	const struct meter_config *config = &meter->config;
	struct server_address address = address_of(record);
	struct endpoint process;
	int error;

	*endpoint = endpoints_match(&meter->endpoints, &address);
	if ((*endpoint && (*endpoint)->is_served) || !record->owner ||
	    !config->find_process(config->tasks.context, record->owner,
				  &process))
		return 0;
	if (*endpoint) {
		(*endpoint)->is_served = true;
		return endpoint_set_process(*endpoint, &process);
	}
	error = config->find_listeners(config->tasks.context, process.pid);
	*endpoint = endpoints_match(&meter->endpoints, &address);
	return error || *endpoint ? error :
				    endpoint_of_owner(meter, record, endpoint);
}

static int find_upstream(struct meter *meter,
			 const struct request_record *record,
			 struct live_endpoint **endpoint)
{
	int error = endpoint_of_owner(meter, record, endpoint);
	struct live_endpoint *found = *endpoint;

	if (!found || (found->peer_sought_ns &&
		       meter->now_ns - found->peer_sought_ns < PEER_STALE_NS))
		return error;
	found->peer_sought_ns = meter->now_ns;
	found->peer_is_due = record->flags &
				     (SOCKET_IS_UNIX | SOCKET_IS_LOCAL) ||
			     address_is_loopback(&found->key.address);
	meter->peers_are_due |= found->peer_is_due;
	return 0;
}

static int take_socket(struct meter *meter, const struct request_record *record)
{
	struct known_socket *socket = socket_find(meter, record->serial);
	struct live_endpoint *endpoint = NULL;
	int error = 0;

	if (record->role == ROLE_SERVER)
		error = find_listener(meter, record, &endpoint);
	else if (record->role == ROLE_CLIENT)
		error = find_upstream(meter, record, &endpoint);
	else if (record->flags & SOCKET_IS_UNIX || record->address.port)
		error = endpoint_of_owner(meter, record, &endpoint);
	if (!socket && endpoint && record->serial) {
		socket = hash_create(meter->sockets, conversation.serial,
				     record->serial);
		if (!socket)
			return -ENOMEM;
		socket->is_listener = record->role == ROLE_LISTENER;
		socket->conversation.endpoint = endpoint;
		socket->conversation.serves = record->role != ROLE_CLIENT;
		socket->conversation.joined = record->flags & SOCKET_JOINED;
		socket->conversation.may_be_older = meter->repeats == 1 &&
						    meter->is_repeating;
		endpoint->sockets++;
	}
	if (socket) {
		socket->conversation.owner = socket->conversation.owner ?:
						     record->owner;
		socket->repeats = meter->repeats;
	}
	return error;
}

static int take_backlog(struct meter *meter, struct known_socket *socket,
			const struct request_record *record)
{
	/*
	 * Drops with an empty backlog are not an overflow: TCP_DEFER_ACCEPT drops a
	 * bare ACK.
	 */
	bool overflows = socket->has_drops &&
			 (socket->backlog || record->backlog);
	uint32_t drops = overflows ? record->drops - socket->drops : 0;

	socket->has_drops = true;
	socket->drops = record->drops;
	socket->backlog = record->backlog;
	return tally_count(&meter->tallier, socket->conversation.endpoint,
			   TALLY_DROPPED, drops, meter->now_ns);
}

static __noinline int take_other(struct meter *meter,
				 struct known_socket *socket,
				 const struct request_record *record)
{
	int error = 0;

	if (record->kind == REQUEST_BACKLOG)
		return take_backlog(meter, socket, record);
	/*
	 * A process outside the target shares the listener, and has read this
	 * connection.
	 */
	if (!socket->conversation.owner && record->turn.asked_ns &&
	    !(record->turn.flags & TURN_BEGAN_EARLIER)) {
		socket_forget(meter, socket);
		return 0;
	}
	if (!socket->is_listener)
		error = conversation_take(&meter->tallier,
					  &socket->conversation, record);
	if (record->kind == REQUEST_CLOSE)
		socket_forget(meter, socket);
	return error;
}

static int take_record(struct meter *meter, const struct request_record *record)
{
	struct known_socket **recent =
		&meter->recent[serial_index(record->serial, RECENT_SOCKETS)];

	if (record->kind == REQUEST_SOCKET)
		return take_socket(meter, record);
	if (!*recent || (*recent)->conversation.serial != record->serial)
		*recent = socket_find(meter, record->serial);
	if (!*recent || !record->kind)
		return 0;
	if (record->kind != REQUEST_TURN || !(*recent)->conversation.owner)
		return take_other(meter, *recent, record);
	return conversation_take(&meter->tallier, &(*recent)->conversation,
				 record);
}

bool meter_find_end(const struct meter *meter, uint32_t *end)
{
	*end = log_end(&meter->log);
	return *end != meter->log.next;
}

int meter_read(struct meter *meter, uint32_t end, uint64_t now_ns)
{
	struct request_record record;
	int error = 0;

	meter->now_ns = now_ns;
	while (!error && log_next(&meter->log, end, &record))
		error = take_record(meter, &record);
	for (struct live_endpoint *endpoint = meter->endpoints.table;
	     endpoint && !error; endpoint = endpoint->hh.next)
		if (endpoint->early.count && login_is_known(&endpoint->login))
			error = tally_release(&meter->tallier, endpoint);
	return error;
}

uint32_t meter_begin_sweep(struct meter *meter)
{
	meter->is_repeating = meter->lost_at_repeat != meter->log.lost;
	meter->lost_at_repeat = meter->log.lost;
	meter->repeats += meter->is_repeating;
	return meter->is_repeating ? REQUEST_REPEAT : 0;
}

static int survey_sockets(struct meter *meter, enum item_type mark,
			  uint64_t now_ns)
{
	bool is_complete = meter->is_repeating &&
			   meter->lost_at_repeat == meter->log.lost;
	struct known_socket *socket, *next;
	int error = 0;

	for (socket = meter->sockets; socket && !error; socket = next) {
		next = socket->hh.next;
		/* The record of this socket's close was lost. */
		if (is_complete && socket->repeats != meter->repeats)
			socket_forget(meter, socket);
		else if (socket->is_listener)
			socket->conversation.endpoint->backlog +=
				socket->backlog;
		else
			error = conversation_survey(&meter->tallier,
						    &socket->conversation, mark,
						    now_ns);
	}
	return error;
}

static int note_losses(struct meter *meter)
{
	uint32_t overflows = log_overflows(&meter->log);
	struct sink *sink = meter->config.sink;
	int error = 0;

	if (meter->log.lost != meter->noted_lost)
		error = sink_note(
			sink,
			"sleepprof fell behind, and lost %" PRIu64
			" records of requests and calls. Those on connections that it knew are counted without their times; the rest are missing.",
			meter->log.lost - meter->noted_lost);
	if (!error && overflows != meter->noted_overflows)
		error = sink_note(
			sink,
			"The table of sockets was full, so the requests and calls of some connections are missing. It is sized at the start: attach once the connections exist.");
	meter->noted_lost = meter->log.lost;
	meter->noted_overflows = overflows;
	return error;
}

int meter_end_sweep(struct meter *meter, enum item_type mark, uint64_t now_ns)
{
	size_t endpoint_count = HASH_COUNT(meter->endpoints.table);
	bool is_cut = mark != ITEM_TICK;
	int error = survey_sockets(meter, mark, now_ns);

	for (struct live_endpoint *endpoint = meter->endpoints.table;
	     endpoint && !error; endpoint = endpoint->hh.next) {
		if (is_cut || endpoint_is_unused(endpoint, now_ns))
			error = tally_release(&meter->tallier, endpoint);
		if (is_cut && !error)
			error = tally_open(&meter->tallier, endpoint, now_ns);
	}
	meter->is_repeating = false;
	if (is_cut)
		meter->tallier.stacks = (struct call_stacks){};
	if (!error && is_cut)
		error = endpoints_send_slices(&meter->endpoints, now_ns, true) ?:
				note_losses(meter);
	error = error ?:
			endpoints_send_gauges(&meter->endpoints, now_ns,
					      is_cut);
	if (HASH_COUNT(meter->endpoints.table) != endpoint_count)
		memset(meter->calls, 0, sizeof(meter->calls));
	return error;
}

bool meter_choose_calls(const struct meter *meter, struct call_choice *choice)
{
	return calls_choose(&meter->endpoints, choice);
}

void meter_add_call_stack(struct meter *meter, uint32_t serial,
			  uint64_t call_ns, const struct stack *stack)
{
	call_stacks_add(&meter->tallier.stacks,
			(struct call_stack){ call_ns, serial, stack });
}

int meter_tick(struct meter *meter, uint64_t now_ns)
{
	for (struct live_endpoint *endpoint = meter->endpoints.table; endpoint;
	     endpoint = endpoint->hh.next)
		tally_age(endpoint, time_since(meter->ticked_ns, now_ns));
	path_source_earn(&meter->tallier.source,
			 time_since(meter->ticked_ns, now_ns));
	meter->ticked_ns = now_ns;
	return endpoints_send_slices(&meter->endpoints, now_ns, false);
}

bool meter_begin_peer_search(struct meter *meter)
{
	if (!meter->peers_are_due)
		return false;
	meter->peers_are_due = false;
	for (struct live_endpoint *endpoint = meter->endpoints.table; endpoint;
	     endpoint = endpoint->hh.next) {
		endpoint->wants_peer = endpoint->peer_is_due;
		endpoint->peer_is_due = false;
	}
	return true;
}

int meter_offer_peer(struct meter *meter, const struct request_record *listener,
		     int32_t pid, const char *name)
{
	struct server_address address = address_of(listener);

	return endpoints_offer_peer(&meter->endpoints, &address, pid, name);
}

bool meter_has_peers(const struct meter *meter)
{
	for (const struct live_endpoint *endpoint = meter->endpoints.table;
	     endpoint; endpoint = endpoint->hh.next)
		if (endpoint->wants_peer)
			return false;
	return true;
}
