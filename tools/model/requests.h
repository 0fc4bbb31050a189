/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Requests to a target's listeners, and its calls to upstreams, as the stream has
 * them. One set of sums serves both. Strings are valid until put() returns.
 */
#ifndef MODEL_REQUESTS_H
#define MODEL_REQUESTS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "model/stack.h"

/* A listener of the target, or an address that it calls. */
struct endpoint {
	const char *address; /* "127.0.0.1:80", or a path; never NULL */
	bool is_upstream;
	/* Numbers the network namespaces of one run; 0 for a Unix socket. */
	uint32_t network;
	/* The process that serves the requests, or makes the calls. */
	int32_t pid;
	int32_t inner_pid;
	const char *name; /* never NULL */
	const char *program; /* the first word of its command line */
	const char *cgroup;
	const char *container;
	/* The process that listens at an upstream on this machine, or 0 and NULL. */
	int32_t peer_pid;
	const char *peer_name;
};

/* Why a turn's length may not be a request's latency. Recordings hold these values. */
enum doubt {
	DOUBT_NONE,
	/* Messages were on their way in both directions at once. */
	DOUBT_OVERLAP,
	/* A message may have taken no answer, and joined the next. */
	DOUBT_NO_ANSWER,
	/* The server goes on writing, asked or not. */
	DOUBT_STREAM,
	/* It has the sizes of HTTP/2's control frames. */
	DOUBT_CONTROL,
	DOUBT_COUNT,
};

/* Recordings hold these values, and a reader ignores those that it does not know. */
enum tally {
	/* All that were answered, on connections that take turns. */
	TALLY_ANSWERED,
	/* Those of them that have a latency, and its sum and its part before the first read. */
	TALLY_TIMED,
	TALLY_TIME_NS,
	TALLY_QUEUED_NS,
	/* The connection ended after a wait, with no answer. */
	TALLY_UNANSWERED,
	/* Packets that a listener dropped, as it does when its backlog is full. */
	TALLY_DROPPED,
	/* Connections that began with a handshake or a login, and the time of those. */
	TALLY_HANDSHAKES,
	TALLY_HANDSHAKE_NS,
	TALLY_HANDSHAKE_QUEUED_NS,
	/* Turns on connections that do not take turns. They are not among the answered. */
	TALLY_IRREGULAR,
	/* By enum doubt: those turns, and the answered that were too doubtful to time. */
	TALLY_DOUBTS,
	TALLY_COUNT = TALLY_DOUBTS + DOUBT_COUNT,
};

/* Latencies within a 64th of an octave of each other. */
struct latency_bucket {
	uint32_t index;
	uint64_t count;
};

/* All zeroes is the empty sum. */
struct request_sums {
	uint64_t tallies[TALLY_COUNT];
	uint64_t longest_ns;
	/* Only those in use, shortest first. */
	ARRAY(struct latency_bucket) buckets;
	size_t recent; /* the place of the last that was added to */
};

#define LATENCY_BUCKET_COUNT (64 * 59)

uint32_t latency_bucket_index(uint64_t ns);
/* The middle of the bucket, which is within 0.8% of all its latencies. */
uint64_t latency_bucket_ns(uint32_t index);

void request_sums_deinit(struct request_sums *sums);
/* These give 0 or -ENOMEM. */
int request_sums_count(struct request_sums *sums, struct latency_bucket added);
int request_sums_merge(struct request_sums *sums,
		       const struct request_sums *other);

/* The latency that this share of the timed requests, 0 to 1, does not exceed. */
uint64_t request_sums_percentile(const struct request_sums *sums, double share);
/* DOUBT_NONE if the times can be given; otherwise the main reason why not. */
enum doubt request_sums_withheld(const struct request_sums *sums);
/* The requests, or if their times are withheld all the turns. */
uint64_t request_sums_total(const struct request_sums *sums);
/* A clause: "requests overlap on one connection, as ...". NULL for DOUBT_NONE. */
const char *doubt_text(enum doubt doubt);

/* What ended between two moments, about 100 ms apart. Several may cover one stretch. */
struct request_slice {
	struct endpoint endpoint;
	uint64_t from_ns;
	uint64_t to_ns;
	struct request_sums sums;
};

/*
 * What is open at one moment. Gauges of one address and one moment add up. There
 * is one for every listener at a cut and at the end, and otherwise while it is not 0.
 */
struct request_gauge {
	struct endpoint endpoint;
	uint64_t time_ns;
	/* When the watch on sockets began. */
	uint64_t since_ns;
	uint32_t open;
	/* Those of them that no thread has read, or even accepted. */
	uint32_t unread;
	uint64_t oldest_ns; /* the longest that one has been open; 0 if unknown */
};

/* A listener's requests by the time at which they ended, from the start of the window. */
struct request_course {
	/* The length of a column. It doubles as often as it takes to keep them few. */
	uint64_t grain_ns;
	ARRAY(struct request_sums) columns;
};

void request_course_deinit(struct request_course *course);
/* Gives 0 or -ENOMEM. */
int request_course_add(struct request_course *course, uint64_t at_ns,
		       const struct request_sums *sums);

/* All that a report has of one listener, or of one upstream. */
struct endpoint_sum {
	/* Of an upstream, the process is one of its callers. */
	struct endpoint endpoint;
	struct request_sums sums;
	/* At the end of the report's time range. */
	uint32_t open, unread;
	uint64_t oldest_ns;
	/* How much of that range it was watched for. */
	uint64_t watched_ns;
	/* An upstream's calls from programs that serve requests, and those requests. */
	uint64_t served_calls, callers_requests;
	/* It has columns only for a listener, and in a profile with a timeline. */
	const struct request_course *course;
};

/* Recordings hold these values. */
enum part_kind {
	/* No thread has read the request yet, or no worker has taken it from the reader. */
	PART_QUEUE,
	PART_RUNNING,
	PART_CPU,
	PART_CALL,
	PART_SLEEP,
	/* The log does not show what the request waited for. */
	PART_UNATTRIBUTED,
	/* The log had been overwritten, or reading it was over the budget. */
	PART_UNREAD,
	/* As PART_SLEEP, but a timeout is what let the request go on. */
	PART_TIMEOUT,
	/* It called the upstream only once another request's call there had ended. */
	PART_POOL,
	PART_KIND_COUNT,
};

/* A stretch of one request's time, or the sum of several that are alike. */
struct request_part {
	enum part_kind kind;
	/* The thread whose sleeps tell more about the stretch, or 0. */
	int32_t tid;
	uint32_t count;
	/* From the request's arrival to the first stretch's start, and to the last's end. */
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t time_ns;
	const char *upstream; /* the address, if it is known */
	/* Of the write that began the call, or ended the wait for a pool; or NULL. */
	const struct stack *stack;
};

#define REQUEST_PART_MAX 128

/*
 * One request, chosen by its length as a sleep is.
 *
 * One that is unfinished has a PART_QUEUE until its first read, and then a PART_SLEEP
 * with the thread that read it. If that read came before the window, it has a
 * PART_UNATTRIBUTED instead, with some thread of the process that has the connection.
 */
struct chosen_request {
	struct endpoint endpoint;
	uint64_t start_ns; /* may be before the window */
	uint64_t time_ns;
	/* The requests' time that it stands for. */
	uint64_t weight_ns;
	/* It was open at a cut or at the end, and may come again. */
	bool unfinished;
	/*
	 * Its threads served other requests meanwhile, or handed it on, so its parts are
	 * an estimate. For an unfinished one: its process also takes new connections.
	 */
	bool shared;
	/* In order of time. They add up to time_ns. */
	uint32_t part_count;
	struct request_part parts[REQUEST_PART_MAX];
};

#endif
