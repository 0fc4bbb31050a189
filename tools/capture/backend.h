/* SPDX-License-Identifier: GPL-2.0 */
/* What the back ends have in common, and how they differ. */
#ifndef CAPTURE_BACKEND_H
#define CAPTURE_BACKEND_H

#include "capture/capture.h"
#include "capture/rate_limiter.h"
#include "capture/events.h"
#include "capture/snapshot.h"

struct capture_backend {
	const char *name;
	/* What it always has, beyond the plan's states and wakers: enum capability. */
	uint32_t capabilities;
	/* Of its own state, at capture.own. */
	size_t size;

	/* The least that it needs for per-task events, and for CPU-wide ones. */
	enum access access[2];
	/*
	 * Gives 0 if the kernel has it, or else says why not. -ENODEV is plain
	 * absence, which needs no note. Optional.
	 */
	int (*probe)(struct capture *capture, struct advice *why);
	/* Chooses the scope, with capture_plan(). */
	int (*open)(struct capture *capture);
	void (*close)(struct capture *capture); /* optional */
	/* Adds its events to an empty plan. */
	void (*plan)(struct capture *capture);
	/* Optional: the plan's events have been opened. */
	int (*attached)(struct capture *capture);
	/* Optional: tells the kernel, where enabling other events does not. */
	void (*set_threshold)(struct capture *capture, uint64_t threshold_ns);
	/* Follows the rate limiter, unless there is only one level. */
	int (*adjust)(struct capture *capture, uint64_t now_ns);
	void (*see_sample)(struct capture *capture,
			   const struct record *record); /* optional */
	/* With CAPABILITY_TOTALS. The kernel follows the task from then on. */
	int (*read_totals)(struct capture *capture, int32_t tid,
			   struct sleepprof_snapshot *totals);
	/* Fills in capture.snapshot. Gives 0 or a silent errno. */
	int (*snapshot)(struct capture *capture, int32_t tid,
			enum snapshot_depth depth);
	/* Both or neither. The second fills in the pointers, after REQUEST_START. */
	int (*control_requests)(struct capture *capture,
				struct request_control *control);
	int (*map_request_logs)(struct capture *capture,
				struct request_logs *logs);
	int (*notes_at_start)(struct capture *capture,
			      struct sink *sink); /* optional */
	int (*notes_at_end)(struct capture *capture,
			    struct sink *sink); /* optional */
};

extern const struct capture_backend module_backend;
extern const struct capture_backend bpf_backend;
extern const struct capture_backend stock_backend;

struct capture {
	const struct capture_backend *backend;
	void *own;
	const struct capture_config *config;
	const struct target *target;
	struct target_ops *ops;
	struct capture_facts facts;
	/* The back end's, which open() may add to. */
	uint32_t capabilities;
	struct features features;
	/* Why a better back end that is there was passed over, or empty. */
	struct advice passed_over;

	/* The second is for widen_if_busy(). Records may still point into the first. */
	struct plan *plan, plans[2];
	int cgroup_fd; /* that CPU-wide events are limited to, or -1 */
	struct rings rings;
	struct events events;
	/* The records that were lost by events which have been closed. */
	uint64_t lost_earlier;
	struct decoder *decoder;
	struct drain *drain;
	record_handler *handle;
	void *context;
	struct snapshot snapshot;
	bool snapshot_denied;

	struct rate_limiter limiter;
	int level;
	/* For CPU-wide events: the list of the CPUs that are online, and when it was read. */
	char online[1024];
	uint64_t online_ns;
	/* A signal that came during the attach. */
	bool asked_to_end;
	bool stopped;
};

/* Gives 0 if that back end can run, and leaves it chosen; or else says why not. */
int capture_try_backend(struct capture *capture,
			const struct capture_backend *backend,
			struct advice *why);
void capture_drop_backend(struct capture *capture);

#endif
