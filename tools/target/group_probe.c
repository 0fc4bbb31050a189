// SPDX-License-Identifier: GPL-2.0
#include "target/group_probe.h"

#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/duration.h"

/* A nap that ends before we have left the CPU makes no switch. */
#define NAP_NS (100 * NS_PER_US)
#define TRIES 3

static void rename_self(void)
{
	char name[16];

	if (!prctl(PR_GET_NAME, name))
		prctl(PR_SET_NAME, name);
}

static void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

static int open_dummy(struct target_ops *ops, struct perf_event_attr attr,
		      int leader)
{
	attr.size = PERF_ATTR_SIZE_VER3;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = 1;
	return ops->perf_event_open(ops, &attr, 0, -1, leader, 0);
}

/* Whether a member of the group writes anything when we do that. */
static bool member_reports(struct target_ops *ops, int leader,
			   struct perf_event_attr attr, void (*act)(void))
{
	__cleanup(closep) int fd = open_dummy(ops, attr, leader);
	size_t size = 2 * sysconf(_SC_PAGESIZE);
	struct perf_event_mmap_page *control;
	bool written = false;

	if (fd < 0 || ops->map(ops, fd, size, (void **)&control))
		return false;
	for (int i = 0; i < TRIES && !written; i++) {
		act();
		written =
			__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	}
	ops->unmap(ops, control, size);
	return written;
}

bool disabled_group_writes_records(struct target_ops *ops)
{
	__cleanup(closep) int leader =
		open_dummy(ops, (struct perf_event_attr){ .disabled = 1 }, -1);

	return leader >= 0 &&
	       member_reports(ops, leader,
			      (struct perf_event_attr){ .comm = 1 },
			      rename_self) &&
	       member_reports(ops, leader,
			      (struct perf_event_attr){ .context_switch = 1 },
			      nap);
}
