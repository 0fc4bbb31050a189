// SPDX-License-Identifier: GPL-2.0
/*
 * A snapshot shows nothing that a sample of one of our events would not, so an
 * open perf event is the proof of access. That follows perf_event_paranoid, the
 * ptrace rules and any security module without repeating them.
 */
#include <linux/capability.h>
#include <linux/rculist.h>

#include "access.h"
#include "calls.h"
#include "compat.h"

/*
 * Asks the task's context, not hw.target: related tasks swap contexts as they
 * switch, and a setuid exec empties the one that the task has at that moment.
 */
static bool access_by_task_event(struct task_struct *task)
{
	struct perf_event_context *context;
	struct perf_event *event;
	bool found = false;

	/* RCU frees contexts and events, though the pointer is not marked so. */
	rcu_read_lock();
	context = READ_ONCE(compat_perf_context(task));
	if (!context)
		goto unlock;
	list_for_each_entry_rcu(event, &context->event_list, event_entry)
	{
		const struct perf_event *opened = READ_ONCE(event->parent) ?:
							  event;

		found = READ_ONCE(opened->owner) == current &&
			call_is_ours(opened->tp_event);
		if (found)
			break;
	}
unlock:
	rcu_read_unlock();
	return found;
}

static bool access_by_cpu_event(void)
{
	struct perf_event *event;
	bool found = false;

	mutex_lock(&current->perf_event_mutex);
	list_for_each_entry(event, &current->perf_event_list, owner_entry) {
		found = !event->hw.target && call_is_ours(event->tp_event);
		if (found)
			break;
	}
	mutex_unlock(&current->perf_event_mutex);
	return found;
}

/* The capability comes last, because a refusal of it is audited. */
bool access_is_allowed(struct task_struct *task)
{
	return access_by_task_event(task) || access_by_cpu_event() ||
	       perfmon_capable();
}
