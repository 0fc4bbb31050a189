/* SPDX-License-Identifier: GPL-2.0 */
/* What the sleepprof module publishes in sysfs. Failures are silent. */
#ifndef CAPTURE_MODULE_INFO_H
#define CAPTURE_MODULE_INFO_H

#include <stdbool.h>
#include <stdint.h>
#include <uapi/sleepprof.h>

#include "capture/features.h"

struct module_info {
	long long finish_id;
	long long totals_id;
	long long wake_id;
	long long switch_id;
};

/* Counted since the module was loaded. */
struct module_counters {
	long long missed;
	long long overflows;
};

/* Gives -ENODEV if it is not loaded, or -EPROTO if its layout is another. */
int module_read_info(struct target_ops *ops, struct module_info *info,
		     struct advice *why);
struct module_counters module_read_counters(struct target_ops *ops);

#endif
