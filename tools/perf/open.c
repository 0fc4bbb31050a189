// SPDX-License-Identifier: GPL-2.0
#include "perf/open.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

/* Says whether attr has the feature, and gives it the value of on. */
#define DEFINE_FLAG(field)                                              \
	static bool swap_##field(struct perf_event_attr *attr, bool on) \
	{                                                               \
		bool was = attr->field;                                 \
		attr->field = on;                                       \
		return was;                                             \
	}

DEFINE_FLAG(cgroup)
DEFINE_FLAG(namespaces)
DEFINE_FLAG(inherit_thread)

static bool swap_count_lost(struct perf_event_attr *attr, bool on)
{
	bool was = attr->read_format & PERF_FORMAT_LOST;

	attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	attr->read_format |= on ? PERF_FORMAT_LOST : 0;
	return was;
}

static bool (*const features[])(struct perf_event_attr *attr, bool on) = {
	[PERF_FEATURE_CGROUP] = swap_cgroup, /* Linux 5.7 */
	[PERF_FEATURE_NAMESPACES] = swap_namespaces, /* needs CAP_PERFMON */
	[PERF_FEATURE_INHERIT_THREAD] = swap_inherit_thread, /* 5.13 */
	[PERF_FEATURE_COUNT_LOST] = swap_count_lost, /* 6.0 */
};

struct perf_event_attr perf_dummy_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		/* Events that share a ring must share its clock. */
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

/*
 * A kernel with a shorter attr takes ours if the excess is zero, and a longer
 * one fills in zeroes. Otherwise it answers E2BIG and its own size. Only
 * optional fields lie beyond the clock's, so those are dropped.
 */
static int open_sized(struct perf_kernel *kernel, struct perf_event_attr attr,
		      struct perf_scope scope, int cpu)
{
	unsigned long flags = 0;
	int pid = scope.tid;
	int fd;

	if (scope.cgroup_fd >= 0) {
		flags |= PERF_FLAG_PID_CGROUP;
		pid = scope.cgroup_fd;
	}
	attr.size = sizeof(attr);
	fd = kernel->ops->perf_event_open(kernel->ops, &attr, pid, cpu, flags);
	if (fd != -E2BIG || attr.size < PERF_ATTR_SIZE_VER3 ||
	    attr.size >= sizeof(attr))
		return fd;
	memset((char *)&attr + attr.size, 0, sizeof(attr) - attr.size);
	return kernel->ops->perf_event_open(kernel->ops, &attr, pid, cpu,
					    flags);
}

/* An unknown bit gives only EINVAL, so each is tried alone, on first need. */
bool perf_has_feature(struct perf_kernel *kernel,
		      enum perf_attr_feature feature)
{
	if (!(kernel->probed & BIT(feature))) {
		struct perf_event_attr attr = perf_dummy_attr();
		int fd;

		attr.inherit = 1;
		/* A kernel can have the records and not the ids, which we need too. */
		if (feature == PERF_FEATURE_CGROUP)
			attr.sample_type = PERF_SAMPLE_CGROUP;
		features[feature](&attr, true);
		fd = open_sized(kernel, attr, PERF_SCOPE_SELF, -1);
		kernel->probed |= BIT(feature);
		if (fd < 0)
			kernel->missing |= BIT(feature);
		else
			kernel->ops->close(kernel->ops, fd);
	}
	return !(kernel->missing & BIT(feature));
}

int perf_open(struct perf_kernel *kernel, const struct perf_event_attr *wanted,
	      struct perf_scope scope, int cpu)
{
	struct perf_event_attr attr = *wanted;

	for (enum perf_attr_feature i = 0; i < PERF_FEATURE_COUNT; i++)
		if (features[i](&attr, false))
			features[i](&attr, perf_has_feature(kernel, i));
	return open_sized(kernel, attr, scope, cpu);
}

int perf_try(struct perf_kernel *kernel, const struct perf_event_attr *attr,
	     struct perf_scope scope, int cpu)
{
	int fd = perf_open(kernel, attr, scope, cpu);

	if (fd < 0)
		return fd;
	kernel->ops->close(kernel->ops, fd);
	return 0;
}
