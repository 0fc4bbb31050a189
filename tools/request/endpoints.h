/* SPDX-License-Identifier: GPL-2.0 */
/* The listeners and upstreams of a live run, and their sums until those are sent. */
#ifndef REQUEST_ENDPOINTS_H
#define REQUEST_ENDPOINTS_H

#include "base/hash.h"
#include "model/stream.h"
#include "request/address.h"
#include "request/login.h"
#include "request/meaning.h"

/* Each workload that calls an address has its own entry, so filters can tell them apart. */
struct endpoint_key {
	struct server_address address;
	uint32_t caller; /* a hash of its name and cgroup; 0 for a listener */
};

/* A turn that is part of a login if the connection's first turns match one. */
struct early_turn {
	struct turn turn;
	struct meaning meaning;
	struct first_turns first;
	uint32_t serial;
	/* The connection is among the handshakes already. */
	bool is_counted;
};

#define OLDEST_COUNT 16

struct live_endpoint {
	UT_hash_handle hh;
	struct endpoint_key key;
	/* The endpoint as reports show it. This struct owns its strings. */
	struct endpoint shown;
	/*
	 * A process has served a connection, and is the one shown. Until then, the
	 * process that holds the listening socket is shown.
	 */
	bool is_served;
	uint32_t sockets;
	uint64_t since_ns, used_ns;

	/* Above 0 if its connections seem to begin with a TLS handshake. */
	int tls_odds;
	/* Of the latest TLS handshake. */
	uint32_t hello_bytes, finished_bytes;
	struct login login;
	/* Turns that wait to be judged until the login is known, or until an ITEM_CUT. */
	ARRAY(struct early_turn) early;
	/* The size of a question that has been seen to take no answer, or 0. */
	uint32_t one_way_bytes;
	/* The longest pause within any answer, for telling when an answer is over. */
	uint64_t longest_pause_ns;
	/* The time of recent requests, which sets the threshold for choosing them. */
	uint64_t recent_ns;
	/* For an upstream, how many calls that is the time of. */
	double recent_calls;

	ARRAY(struct request_slice) slices;
	struct request_gauge gauge;
	uint32_t backlog;
	struct open_request {
		uint64_t start_ns;
		uint64_t taken_ns; /* 0 if it is unread */
		/* Global ids: of the thread that read it, if known, and of its socket's owner. */
		int32_t reader, owner;
	} oldest[OLDEST_COUNT];
	/* The next gauge is sent even if it is 0. */
	bool gauge_due;

	/*
	 * The process behind this local upstream is to be looked for in the next
	 * search, or in the one under way.
	 */
	bool peer_is_due, wants_peer;
	uint64_t peer_sought_ns;
};

/* To start empty, set the first three members and leave the rest zero. */
struct endpoints {
	const struct run_info *info;
	struct sink *sink;
	uint64_t since_ns; /* when the hooks began */
	uint64_t joined_ns; /* as in meter_set_joined() */
	struct live_endpoint *table;
	/* socket_address.space, by endpoint.network less one. */
	ARRAY(uint32_t) networks;
};

void endpoints_deinit(struct endpoints *endpoints);

/* The listener that takes connections at that address, or NULL. */
struct live_endpoint *endpoints_match(const struct endpoints *endpoints,
				      const struct server_address *address);

/*
 * Finds or adds an endpoint. @process has the fields that describe its process. NULL
 * when out of memory.
 */
struct live_endpoint *endpoints_get(struct endpoints *endpoints,
				    const struct server_address *address,
				    bool is_upstream,
				    const struct endpoint *process,
				    uint64_t now_ns);
int endpoint_set_process(struct live_endpoint *endpoint,
			 const struct endpoint *process);

/* Makes this listener the peer of each upstream that calls its address and lacks one. */
int endpoints_offer_peer(struct endpoints *endpoints,
			 const struct server_address *listener, int32_t pid,
			 const char *name);

/* The sums for what ended then. NULL when out of memory. */
struct request_sums *endpoint_sums(const struct endpoints *endpoints,
				   struct live_endpoint *endpoint,
				   uint64_t time_ns);

/* Whether the endpoint has long had no socket. It is freed once its sums are sent. */
bool endpoint_is_unused(const struct live_endpoint *endpoint, uint64_t now_ns);

/* Counts a request or a call in the next gauge. */
void endpoint_add_open(struct live_endpoint *endpoint,
		       struct open_request open);

/* Sends the slices that have ended by now_ns, or with is_cut all of them. */
int endpoints_send_slices(struct endpoints *endpoints, uint64_t now_ns,
			  bool is_cut);
/* Sends the gauges, and empties them. */
int endpoints_send_gauges(struct endpoints *endpoints, uint64_t now_ns,
			  bool is_cut);

#endif
