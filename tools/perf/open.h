/* SPDX-License-Identifier: GPL-2.0 */
/* perf_event_open(), agreed with kernels older and newer than our headers. */
#ifndef PERF_OPEN_H
#define PERF_OPEN_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/target_ops.h"

/* Where an event counts: a thread, a cgroup, or everything on the CPU. */
struct perf_scope {
	int32_t tid; /* 0 for ourselves, -1 for none */
	int cgroup_fd; /* or -1 */
};

#define PERF_SCOPE_SELF ((struct perf_scope){ .tid = 0, .cgroup_fd = -1 })
#define PERF_SCOPE_ALL ((struct perf_scope){ .tid = -1, .cgroup_fd = -1 })

/* What we can do without, and leave out where the kernel refuses it. */
enum perf_attr_feature {
	PERF_FEATURE_CGROUP,
	PERF_FEATURE_NAMESPACES,
	PERF_FEATURE_INHERIT_THREAD,
	PERF_FEATURE_COUNT_LOST,
	PERF_FEATURE_COUNT,
};

struct perf_kernel {
	struct target_ops *ops;
	/* Bits by enum perf_feature: those tried so far, and those refused. */
	uint32_t probed;
	uint32_t missing;
};

/* A disabled event that counts nothing, and that any permitted user may open. */
struct perf_event_attr perf_dummy_attr(void);

bool perf_has_feature(struct perf_kernel *kernel,
		      enum perf_attr_feature feature);

/* Gives a close-on-exec descriptor or, silently, a negative errno. */
int perf_open(struct perf_kernel *kernel, const struct perf_event_attr *wanted,
	      struct perf_scope scope, int cpu);

/* perf_open(), closed again: 0 or a negative errno. */
int perf_try(struct perf_kernel *kernel, const struct perf_event_attr *attr,
	     struct perf_scope scope, int cpu);

#endif
