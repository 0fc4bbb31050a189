// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "attributes.h"
#include "calls.h"
#include "hooks.h"
#include "snapshot.h"

static int __init sleepprof_init(void)
{
	int err;

	calls_init();
	err = hooks_init();
	if (err)
		goto deinit_calls;
	err = attributes_init();
	if (err)
		goto deinit_calls;
	/* Last, since a failed load would free the code under an open file. */
	err = snapshot_init();
	if (err)
		goto deinit_attributes;
	calls_admit_perf();
	return 0;

deinit_attributes:
	attributes_deinit();
deinit_calls:
	calls_deinit();
	return err;
}

static void __exit sleepprof_exit(void)
{
	snapshot_deinit();
	attributes_deinit();
	calls_deinit();
}

module_init(sleepprof_init);
module_exit(sleepprof_exit);

MODULE_DESCRIPTION("Trace events for the end of a sleep, for off-CPU profiling");
MODULE_LICENSE("GPL");
