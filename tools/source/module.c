// SPDX-License-Identifier: GPL-2.0
#include "source/module.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/file.h"

static bool read_value(const char *name, long long *value)
{
	return !file_read_number(value, SLEEPPROF_SYSFS "/%s", name);
}

void module_read_info(struct module_info *info)
{
	*info = (struct module_info){};
	info->loaded = read_value("layout_version", &info->layout_version);
	info->usable = info->layout_version == SLEEPPROF_LAYOUT_VERSION &&
		       read_value("finish_id", &info->finish_id) &&
		       read_value("totals_id", &info->totals_id) &&
		       read_value("wake_id", &info->wake_id) &&
		       read_value("sched_switch_id", &info->switch_id);
}

struct module_counters module_read_counters(void)
{
	struct module_counters counters = {};

	read_value("missed", &counters.missed);
	read_value("overflows", &counters.overflows);
	return counters;
}

int module_open(void)
{
	int fd = open(SLEEPPROF_DEVICE, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int module_snapshot(int device, int32_t tid,
		    struct sleepprof_snapshot *snapshot)
{
	*snapshot = (struct sleepprof_snapshot){ .size = sizeof(*snapshot),
						 .tid = tid };
	return ioctl(device, SLEEPPROF_IOC_SNAPSHOT, snapshot) ? -errno : 0;
}
