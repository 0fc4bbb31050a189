// SPDX-License-Identifier: GPL-2.0
#include "source/events.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/log.h"

void events_deinit(struct events *events)
{
	array_for_each(event, &events->open)
		close(event->fd);
	array_deinit(&events->open);
}

static int report_refusal(const struct event_plan *plan,
			  struct perf_scope scope, int error)
{
	bool denied = error == -EACCES || error == -EPERM;

	if (error == -ESRCH || error == -EMFILE)
		return error;
	/* The kernel adds the controller by itself, but only with some other. */
	if (error == -ENOENT && scope.cgroup_fd >= 0)
		return log_fail(
			error,
			"the cgroup has no perf_event controller; run: echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control");
	if (denied && scope.tid > 0)
		return log_fail(
			error,
			"may not watch thread %d with %s: it is another user's, or not dumpable; %s",
			scope.tid, plan->name, ADVISE_CAPABILITY(CAP_PERFMON));
	if (plan->layout.role == EVENT_TOTALS && !denied)
		return log_fail(
			error,
			"the module cannot arm its hooks (%s); see the reason with: sudo dmesg | grep sleepprof, or use --backend stock",
			strerror(-error));
	return log_fail(
		error,
		"cannot open %s (%s); 'sleepprof check' shows what this machine allows",
		plan->name, strerror(-error));
}

static int set_filter(struct events *events, const struct event_plan *plan,
		      int fd)
{
	if (!*plan->filter ||
	    !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, plan->filter))
		return 0;
	/* The tracker applies every filter again, so this only costs more. */
	if (errno != EPERM && errno != EACCES)
		return log_errno("%s refuses the filter '%s'", plan->name,
				 plan->filter);
	events->unfiltered = true;
	return 0;
}

/* A plan with a gate is opened on one scope, so the gates are the first events. */
static int leader_for(const struct events *events,
		      const struct event_plan *plan, size_t cpu_index)
{
	return plan->gated ? events->open.items[cpu_index].fd : -1;
}

static int open_one(struct events *events, const struct event_plan *plan,
		    struct perf_scope scope, size_t cpu_index)
{
	struct machine *machine = events->machine;
	__cleanup(closep) int fd =
		perf_open_member(&machine->perf, &plan->attr, scope,
				 machine->cpus.items[cpu_index],
				 leader_for(events, plan, cpu_index));
	struct open_event event = { .fd = fd, .plan = plan };
	int error;

	/* The CPU is offline. */
	if (fd == -ENODEV && scope.tid < 0)
		return 0;
	if (fd < 0)
		return report_refusal(plan, scope, fd);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &event.id) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
		  rings_fd(events->rings, plan->ring, cpu_index)))
		return errno == ENODEV ?
			       -ESRCH :
			       log_errno("cannot connect %s to its ring",
					 plan->name);
	error = set_filter(events, plan, fd) ?:
					       array_push(&events->open, event);
	if (!error)
		take_fd(&fd);
	return error;
}

int events_attach(struct events *events, struct perf_scope scope)
{
	const struct plan *plan = events->plan;

	for (size_t i = 0; i < plan->count; i++) {
		for (size_t cpu = 0; cpu < events->machine->cpus.count; cpu++) {
			int error =
				open_one(events, &plan->events[i], scope, cpu);

			if (error)
				return error;
		}
		/* The exec will do it. */
		if (plan->events[i].attr.enable_on_exec)
			events->enabled |= BIT(i);
	}
	return 0;
}

uint32_t events_of_level(const struct events *events, int level)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < events->plan->count; i++)
		if (events->plan->events[i].levels & BIT(level))
			mask |= BIT(i);
	return mask;
}

/* These reach inherited events too, and fail only for a thread that is gone. */
static void request(const struct events *events, uint32_t mask,
		    unsigned long command)
{
	if (!mask)
		return;
	array_for_each(event, &events->open)
		if (mask & BIT(event->plan - events->plan->events))
			ioctl(event->fd, command, 0);
}

/*
 * The gate goes last. A tracepoint that joins an open software group may not
 * fire until its thread has next been switched in.
 */
static void enable(const struct events *events, uint32_t mask)
{
	uint32_t gate = events->plan->has_gate ? BIT(0) : 0;

	request(events, mask & ~gate, PERF_EVENT_IOC_ENABLE);
	request(events, mask & gate, PERF_EVENT_IOC_ENABLE);
}

void events_select(struct events *events, uint32_t wanted)
{
	enable(events, wanted & ~events->enabled);
	request(events, events->enabled & ~wanted, PERF_EVENT_IOC_DISABLE);
	events->changed |= wanted ^ events->enabled;
	events->enabled = wanted;
}

void events_confirm(struct events *events)
{
	enable(events, events->changed & events->enabled);
	request(events, events->changed & ~events->enabled,
		PERF_EVENT_IOC_DISABLE);
	events->changed = 0;
}

uint64_t events_lost_count(const struct events *events)
{
	uint64_t lost = 0;

	array_for_each(event, &events->open)
		lost += perf_read_lost(event->fd);
	return lost;
}
