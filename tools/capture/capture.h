/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Gets a target's records out of the kernel, at a rate that it can afford. Which
 * back end does so is this folder's secret: others ask what is known.
 */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "model/request_logs.h"
#include "perf/drain.h"
#include "target/tasks.h"

/* All zeroes, but for the selection, are the defaults. */
struct capture_config {
	/* One of capture_backend_name()'s, or NULL for the best that can run. */
	const char *backend;
	struct selection selection;
	bool exact;
	bool wakers;
	bool no_requests;
	bool no_cpu_stacks;
	uint64_t stack_size; /* 0 to choose */
};

/* The most that the kernel's 16-bit record size leaves for a user stack. */
#define STACK_SIZE_MAX 63488
#define STACK_SIZE_MIN 256

/* The back ends, best first. NULL after the last. */
const char *capture_backend_name(size_t index);

struct capture_facts {
	const char *backend; /* only to be shown */
	const char *kernel;
	uint32_t capabilities; /* enum capability */
	/* Records of tasks outside the target come too. */
	bool cpu_wide;
	/* They may from any capture_confirm() on. */
	bool may_become_cpu_wide;
	/* Our pid namespace is the initial one. */
	bool global_ids;
	/* As run_info.restricted. */
	bool restricted;
};

struct capture;

/* Opens nothing on the target yet. config and target must outlive it. */
int capture_create(const struct capture_config *config,
		   const struct target *target, record_handler *handle,
		   void *context, struct capture **capture);
void capture_destroy(struct capture *capture);
DEFINE_CLEANUP(struct capture *, capture_destroy)

const struct capture_facts *capture_facts(const struct capture *capture);

/* Opens the events on the target. From here on, its forks and mappings come. */
int capture_attach(struct capture *capture);
/* From here on its sleeps come, at first all with their stacks. */
int capture_start(struct capture *capture);
/* Whether so many more threads could be added, for all that the descriptors say. */
bool capture_has_room(const struct capture *capture, size_t threads);
/*
 * Adds a running thread, and what it starts, to a capture that has been started.
 * Fails silently with -ESRCH, or with -EACCES if the user may not profile it.
 */
int capture_add_thread(struct capture *capture, int32_t tid);
void capture_stop(struct capture *capture);

/* Sleeps until there is work, or deadline_ns. Gives true as target_ops.wait() does. */
bool capture_wait(struct capture *capture, uint64_t deadline_ns);

/* As drain_until() and drain_schedule(). */
int capture_drain(struct capture *capture, uint64_t until_ns);
int capture_schedule(struct capture *capture, const struct record *record);

/* Follows the rate limiter. Call it often, with the target's CPU time so far. */
int capture_adjust(struct capture *capture, uint64_t cpu_ns);
/* Call it now and then: a fork can miss a change of level, and CPUs come and go. */
int capture_confirm(struct capture *capture);

enum snapshot_depth {
	SNAPSHOT_STATE,
	/* The stack is put off if the target's mmap lock is in the way. */
	SNAPSHOT_STACK_UNLESS_LOCKED,
	SNAPSHOT_STACK,
};

/*
 * Fills in the time and the snapshot of a record that has its tid, or gives
 * false. What it points to is valid until the next call.
 */
bool capture_snapshot(struct capture *capture, enum snapshot_depth depth,
		      struct record *record);

/* These two fail silently. The logs stay mapped until capture_notes_at_end(). */
int capture_control_requests(struct capture *capture,
			     struct request_control *control);
int capture_start_requests(struct capture *capture, struct request_logs *logs);
/* Says what such a failure means. */
int capture_note_no_requests(struct capture *capture, int error,
			     struct sink *sink);

/* The records known to be lost. After capture_stop(), that is all of them. */
uint64_t capture_lost_count(const struct capture *capture);

/* Tell the sink what this run cannot see, and what would let it. */
int capture_notes_at_start(struct capture *capture, struct sink *sink);
int capture_notes_at_end(struct capture *capture, bool missed_samples,
			 struct sink *sink);

#endif
