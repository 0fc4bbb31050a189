/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Turns the kernel's log of sockets into the stream's requests. It does no I/O.
 * session/requests.c asks the kernel to scan a task's descriptors and to sweep the
 * table of sockets, and identifies the tasks.
 */
#ifndef REQUEST_METER_H
#define REQUEST_METER_H

#include "base/cleanup.h"
#include "model/request_logs.h"
#include "model/stream.h"
#include "request/tasks.h"

struct meter_config {
	const struct run_info *info;
	struct sink *sink;
	struct request_logs logs;
	/*
	 * Fills in the process of a task, by its global tid, or gives false if that is
	 * not the target's. The strings are valid until the next call.
	 */
	bool (*find_process)(void *context, int32_t tid,
			     struct endpoint *process);
	/* Has meter_add_listener() called for each of that process's listeners. */
	int (*find_listeners)(void *context, int32_t pid);
	/* Its context is also that of the two above. */
	struct task_lookup tasks;
};

struct meter;

/* It begins with what the kernel logs from now on. NULL when out of memory. */
struct meter *meter_create(const struct meter_config *config, uint64_t now_ns);
void meter_destroy(struct meter *meter);
DEFINE_CLEANUP(struct meter *, meter_destroy)

/* For a record that a scan of one of the target's tasks gave. */
int meter_add_listener(struct meter *meter,
		       const struct request_record *listener);

/* Endpoints that appear from now on were not watched before time_ns. 0 ends that. */
void meter_set_joined(struct meter *meter, uint64_t time_ns);

/* Where the log ends now. Gives false if there is nothing new. */
bool meter_find_end(const struct meter *meter, uint32_t *end);
/* Takes the records before end. Their tasks must be known by now. */
int meter_read(struct meter *meter, uint32_t end, uint64_t now_ns);

/* Gives the flags for the sweep. */
uint32_t meter_begin_sweep(struct meter *meter);
/*
 * When the whole table has been swept and read: sends the gauges. For ITEM_CUT or
 * ITEM_END it sends all else too; otherwise mark is ITEM_TICK.
 */
int meter_end_sweep(struct meter *meter, enum item_type mark, uint64_t now_ns);

/* Which calls are to have their stacks taken in the next 100 ms. False if none. */
bool meter_choose_calls(const struct meter *meter, struct call_choice *choice);
/*
 * Adds a call's stack, before meter_read() reaches that call. The stack is held until
 * the next ITEM_CUT.
 */
void meter_add_call_stack(struct meter *meter, uint32_t serial,
			  uint64_t call_ns, const struct stack *stack);

/* Sends the sums that are complete. */
int meter_tick(struct meter *meter, uint64_t now_ns);

/*
 * A search for the processes behind local upstreams. It begins if one is wanted, and
 * is offered every listener on the machine, in the order of their processes' ids.
 */
bool meter_begin_peer_search(struct meter *meter);
int meter_offer_peer(struct meter *meter, const struct request_record *listener,
		     int32_t pid, const char *name);
/* Whether the search can end early. */
bool meter_has_peers(const struct meter *meter);

#endif
