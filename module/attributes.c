// SPDX-License-Identifier: GPL-2.0
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "attributes.h"
#include "calls.h"
#include "tracker.h"

static struct kobject *directory;
static int switch_id;

#define NUMBER_ATTRIBUTE(name, value)                                     \
	static ssize_t name##_show(struct kobject *kobject,               \
				   struct kobj_attribute *attribute,      \
				   char *page)                            \
	{                                                                 \
		return sysfs_emit(page, "%lu\n", (unsigned long)(value)); \
	}                                                                 \
	static struct kobj_attribute name##_attribute = __ATTR_RO(name)

NUMBER_ATTRIBUTE(layout_version, SLEEPPROF_LAYOUT_VERSION);
NUMBER_ATTRIBUTE(finish_id, call_id(CALL_FINISH));
NUMBER_ATTRIBUTE(totals_id, call_id(CALL_TOTALS));
NUMBER_ATTRIBUTE(wake_id, call_id(CALL_WAKE));
NUMBER_ATTRIBUTE(sched_switch_id, switch_id);
NUMBER_ATTRIBUTE(missed, tracker_missed());
NUMBER_ATTRIBUTE(overflows, tracker_overflows());

static struct attribute *attributes[] = {
	&layout_version_attribute.attr,	 &finish_id_attribute.attr,
	&totals_id_attribute.attr,	 &wake_id_attribute.attr,
	&sched_switch_id_attribute.attr, &missed_attribute.attr,
	&overflows_attribute.attr,	 NULL,
};

static const struct attribute_group group = { .attrs = attributes };

int attributes_init(void)
{
	struct trace_event_file *file;
	int err;

	file = trace_get_event_file(NULL, "sched", "sched_switch");
	if (IS_ERR(file)) {
		pr_err("no sched:sched_switch event: is tracing locked down?\n");
		return -EOPNOTSUPP;
	}
	switch_id = file->event_call->event.type;
	trace_put_event_file(file);

	directory = kobject_create_and_add(KBUILD_MODNAME, kernel_kobj);
	if (!directory)
		return -ENOMEM;
	err = sysfs_create_group(directory, &group);
	if (err)
		kobject_put(directory);
	return err;
}

void attributes_deinit(void)
{
	sysfs_remove_group(directory, &group);
	kobject_put(directory);
}
