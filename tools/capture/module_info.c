// SPDX-License-Identifier: GPL-2.0
#include "capture/module_info.h"

#include <errno.h>
#include <stdio.h>
#include <uapi/sleepprof.h>

static bool read_value(struct target_ops *ops, const char *name,
		       long long *value)
{
	return !target_read_number(ops, value, SLEEPPROF_SYSFS "/%s", name);
}

static const char *advise_loading(struct target_ops *ops)
{
	struct target_node node;

	if (ops->read(ops, QUERY_STAT, "/proc/modules", &node, sizeof(node)) <
	    0)
		return "the sleepprof module is not loaded, and this kernel loads no modules; leave out --backend";
	return "the sleepprof module is not loaded; run: sudo modprobe sleepprof (or, from the source: make module && sudo insmod sleepprof.ko)";
}

int module_read_info(struct target_ops *ops, struct module_info *info,
		     struct advice *why)
{
	long long version;

	if (!read_value(ops, "layout_version", &version)) {
		snprintf(why->text, sizeof(why->text), "%s",
			 advise_loading(ops));
		return -ENODEV;
	}
	if (version == SLEEPPROF_LAYOUT_VERSION &&
	    read_value(ops, "finish_id", &info->finish_id) &&
	    read_value(ops, "totals_id", &info->totals_id) &&
	    read_value(ops, "wake_id", &info->wake_id) &&
	    read_value(ops, "sched_switch_id", &info->switch_id))
		return 0;
	snprintf(
		why->text, sizeof(why->text),
		"the loaded module has layout version %lld, and this tool needs %d; from this tool's source, run: make module && sudo rmmod sleepprof && sudo insmod sleepprof.ko",
		version, SLEEPPROF_LAYOUT_VERSION);
	return -EPROTO;
}

struct module_counters module_read_counters(struct target_ops *ops)
{
	struct module_counters counters = {};

	read_value(ops, "missed", &counters.missed);
	read_value(ops, "overflows", &counters.overflows);
	return counters;
}
