/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory of the socket hooks: a table of sockets, and the logs of
 * request_log.h. Nothing here allocates or waits, so any context may use it.
 */
#ifndef RULES_WATCH_H
#define RULES_WATCH_H

#include <rules/state.h>
#include <rules/request_log.h>

#define BUCKET_WAYS 16
/* A key that has been removed. A search goes on past it, and stops at a 0. */
#define KEY_FREED 1
#define FILTER_BITS 65536

/* The keys are the sockets' addresses. */
struct socket_bucket {
	__u64 keys[BUCKET_WAYS];
};

/* Tells a socket from the next at its address. A 0 is not known, and fits any. */
struct socket_identity {
	__u32 own; /* its inode, or for TCP both its ports */
	__u32 peer; /* the inode of a Unix socket's peer */
};

/* The state of one socket. All zeroes is a free one. */
struct connection {
	/* Nobody waits for this lock: whoever fails to take it gives up. */
	__u32 busy;
	__u32 serial;
	struct socket_identity identity;
	/* An arrival writes these four, and @swept, without the lock. */
	__u64 arrived_ns; /* the first since the last read, or 0 */
	__u64 latest_ns;
	__u32 arrived_bytes;
	__u32 written_at_arrival;
	/* Counts of bytes that wrap, as TCP's sequence numbers do. */
	__u32 read;
	__u32 written;
	__s32 owner;
	__u8 role;
	__u8 flags; /* SOCKET_* */
	bool connecting;
	bool described; /* the log has its REQUEST_SOCKET */
	bool swept; /* the log has its present state */
	bool leftover; /* the last read left data behind */
	/* These three and @closed_ns are set without the lock. */
	bool damaged;
	bool sent_fin;
	bool received_fin;
	__u8 reserved;
	__u16 call_key;
	__u64 born_ns;
	__u64 closed_ns;
	struct turn turn;
};

/* A followed task's links into the log of steps. */
struct step_chain {
	__u32 latest;
	__u32 waker; /* its waker's latest, at the wake-up */
};

/* The current task. @chain is NULL unless it is followed. */
struct watch_task {
	struct step_chain *chain;
	__s32 tid;
};

/* BPF has maps in place of this, and its own versions of these functions. */
#ifndef __bpf__
struct watch {
	struct request_sizes sizes;
	struct socket_bucket *buckets;
	struct connection *connections;
	struct request_record *records;
	struct request_step *steps;
	struct call_choice choice;
	__u8 filter[FILTER_BITS];
};

static inline const struct request_sizes *watch_sizes(struct watch *watch)
{
	return &watch->sizes;
}

static inline struct socket_bucket *watch_bucket(struct watch *watch,
						 __u32 index)
{
	return &watch->buckets[index];
}

static inline struct connection *watch_connection(struct watch *watch,
						  __u32 slot)
{
	return &watch->connections[slot];
}

static inline struct request_record *watch_record(struct watch *watch,
						  __u32 index)
{
	return &watch->records[index];
}

static inline struct request_step *watch_step(struct watch *watch, __u32 index)
{
	return &watch->steps[index];
}

static inline struct call_choice *watch_choice(struct watch *watch)
{
	return &watch->choice;
}

static inline __u8 *watch_filter(struct watch *watch, __u16 value)
{
	return &watch->filter[value];
}
#endif

#endif
