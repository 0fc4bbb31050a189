// SPDX-License-Identifier: GPL-2.0
/* Kernels whose disabled groups write no records are found out. */
#include "target/group_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "suite.h"
#include "target/live.h"

static int open_no_members(struct target_ops *ops, struct perf_event_attr *attr,
			   int pid, int cpu, int leader, unsigned long flags)
{
	return leader < 0 ? dup(STDERR_FILENO) : -EINVAL;
}

/* An event whose ring can be mapped, and stays empty. */
static int open_silent(struct target_ops *ops, struct perf_event_attr *attr,
		       int pid, int cpu, int leader, unsigned long flags)
{
	return open("/dev/zero", O_RDWR | O_CLOEXEC);
}

START_TEST(kernel_that_passes_no_records_is_found_out)
{
	struct target_ops *ops;

	ck_assert(!live_target_create(&ops));
	ops->perf_event_open = _i ? open_silent : open_no_members;
	ck_assert(!disabled_group_writes_records(ops));
	live_target_destroy(ops);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, kernel_that_passes_no_records_is_found_out,
			    0, 2);
}
