// SPDX-License-Identifier: GPL-2.0
/*
 * The stock back end, for any kernel with perf events. A switch record at each
 * end times every sleep. Under load, the kernel takes a stack at one switch in so many.
 */
#include <errno.h>
#include <string.h>
#include <uapi/sleepprof.h>

#include "capture/level.h"
#include "target/tracepoint.h"

/* No thread is still on its way into a disabled event after this long. */
#define DISABLING_NS (5 * NS_PER_MS)

struct stock_capture {
	struct tracepoints known;
	/* The sched_waking event that takes stacks, as a bit by its index in the plan. */
	uint32_t waker_event;
	uint64_t changed_ns;
	bool wakers_closed;
};

static struct event_plan *add_tracepoint(struct plan *plan, const char *name,
					 const struct tracepoint *tracepoint,
					 enum event_role role, uint32_t levels)
{
	struct event_plan *event =
		plan_add_tracepoint(plan, name, tracepoint->id, role, levels);

	event->layout.state = tracepoint->state;
	event->layout.tid = tracepoint->tid;
	return event;
}

static void plan_stacks(struct plan *plan, const struct tracepoints *known,
			int level)
{
	uint32_t ignored = SLEEPPROF_STATE_DEAD | SLEEPPROF_STATE_ZOMBIE;
	struct event_plan *event;

	if (plan->has_states) {
		event = add_tracepoint(plan, "sched:sched_switch",
				       &known->sched_switch, EVENT_SWITCH,
				       BIT(level));
		/* Only a sample tells a sleep's state, so the unwanted ones need one too. */
		filter_add_states(&event->filter, "prev_state",
				  plan->states |
					  ((SLEEPPROF_STATE_PREEMPTED - 1) &
					   ~ignored));
	} else {
		event = plan_add_event(plan, "context-switches", EVENT_SWITCH,
				       BIT(level));
		event->attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	}
	/* With PERIOD, a software event has a sample for every hit. */
	event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	event->attr.sample_period = level_period(level);
	plan_take_stack(plan, event);
}

static void stock_plan(struct capture *capture)
{
	struct stock_capture *stock = capture->own;
	const struct tracepoints *known = &stock->known;
	struct plan *plan = capture->plan;

	plan->has_states = plan->features->access >= ACCESS_FIELDS &&
			   known->sched_switch.state.size;
	plan->has_wakers = plan->has_states && known->sched_waking.tid.size;
	plan_report_tasks(
		plan_add_event(plan, "task records", EVENT_OTHER, ALL_LEVELS));
	plan_add_event(plan, "switch records", EVENT_OTHER, ALL_LEVELS)
		->attr.context_switch = 1;
	if (!plan->has_stacks)
		return;

	for (int level = 0; level < (plan->config->exact ? 1 : PERIOD_COUNT);
	     level++)
		plan_stacks(plan, known, level);
	if (!plan->has_wakers)
		return;
	add_tracepoint(plan, "sched:sched_waking", &known->sched_waking,
		       EVENT_WAKING,
		       plan->config->wakers ? ALL_LEVELS : BIT(0));
	if (!plan->config->wakers)
		return;
	stock->waker_event = BIT(plan->count);
	plan_take_stack(plan, add_tracepoint(plan, "sched:sched_waking",
					     &known->sched_waking, EVENT_WAKING,
					     BIT(0)));
}

/*
 * CPU-wide events cannot be filtered by process here. If the target has a
 * cgroup, as a service does, the rest of the machine is spared.
 */
static void narrow_to_cgroup(struct capture *capture)
{
	__cleanup(id_list_deinit) struct id_list list = {};
	const struct id_list *tids = &list;
	struct perf_event_attr attr = perf_dummy_attr();
	struct target_ops *ops = capture->ops;
	struct cgroup_path shared, other;

	if (capture->target->options->follow ||
	    target_list_threads(capture->target, &list) || !list.ids.count ||
	    cgroup_of_thread(ops, list.ids.items[0], &shared))
		return;
	array_for_each(tid, &tids->ids)
		if (!cgroup_of_thread(ops, *tid, &other) &&
		    strcmp(other.text, shared.text) != 0)
			return;
	capture->cgroup_fd = ops->open(ops, shared.text);
	if (perf_try(&capture->features.perf, &attr,
		     (struct perf_scope){ -1, capture->cgroup_fd },
		     capture->features.cpus.items[0]))
		target_close(ops, &capture->cgroup_fd);
}

static int stock_open(struct capture *capture)
{
	enum target_kind kind = capture->target->kind;
	int crowded;

	if (capture->features.access >= ACCESS_FIELDS)
		tracepoints_read(
			capture->ops,
			&((struct stock_capture *)capture->own)->known);
	if (kind == TARGET_PROCESSES || kind == TARGET_THREADS) {
		crowded = capture_plan_threads(capture);
		if (crowded <= 0)
			return crowded;
		narrow_to_cgroup(capture);
	}
	capture_plan(capture,
		     kind == TARGET_COMMAND ? SCOPE_COMMAND : SCOPE_CPUS);
	return 0;
}

/*
 * Before March 2026 the kernel gave a woken task's sched_waking event its samples
 * even while it was disabled. In a storm each would be a whole stack.
 */
static void stock_see_sample(struct capture *capture,
			     const struct record *record)
{
	struct stock_capture *stock = capture->own;

	if (record->sample.event->role != EVENT_WAKING ||
	    !record->sample.has_stack || !capture->level ||
	    record->time_ns < stock->changed_ns + DISABLING_NS)
		return;
	events_close(&capture->events, stock->waker_event);
	stock->wakers_closed = true;
}

static int stock_notes_at_end(struct capture *capture, struct sink *sink)
{
	const struct stock_capture *stock = capture->own;

	return stock->wakers_closed ?
		       sink_note(
			       sink,
			       "This kernel cannot pause the stacks of wakers, so none was taken after the first storm of sleeps; use the BPF or the module back end.") :
		       0;
}

static int stock_adjust(struct capture *capture, uint64_t now_ns)
{
	int level = rate_limiter_decide(&capture->limiter, now_ns);
	struct stock_capture *stock = capture->own;
	int error;

	if (level == capture->level)
		return 0;
	error = level_change(capture, level, level ? SNAPSHOT_THRESHOLD_NS : 0);
	stock->changed_ns = target_now(capture->ops);
	return error;
}

static int stock_snapshot(struct capture *capture, int32_t tid,
			  enum snapshot_depth depth)
{
	struct proc_stat stat;
	int error = proc_read_stat(capture->ops, tid, &stat);

	if (error)
		return error;
	if (stat.state & (SLEEPPROF_STATE_DEAD | SLEEPPROF_STATE_ZOMBIE))
		return -ESRCH;
	capture->snapshot.state = stat.state;
	if (depth != SNAPSHOT_STATE && stat.state != SLEEPPROF_STATE_RUNNING)
		snapshot_read_stack(capture->ops, &capture->snapshot, tid,
				    depth);
	return 0;
}

static int stock_notes(struct capture *capture, struct sink *sink)
{
	const struct capture_config *config = capture->config;
	const char *remedy = ADVISE_CAPABILITY(CAP_PERFMON);
	const struct features *features = &capture->features;
	uint32_t usual = BIT(STATE_S) | BIT(STATE_D);
	const struct plan *plan = capture->plan;

	if (!plan->has_stacks)
		return sink_note(
			sink,
			"The times are exact, but only long sleeps have stacks, read from /proc: %s",
			features_advise_access(features, ACCESS_STACKS).text);
	if (features->access >= ACCESS_FIELDS)
		remedy = "run: sudo mount -t tracefs nodev /sys/kernel/tracing";
	if (!plan->has_wakers && config->wakers)
		return sink_note(
			sink,
			"Wakers and states are not known; load the sleepprof module, or %s.",
			remedy);
	if (!plan->has_states && (config->selection.states & usual) != usual)
		return sink_note(
			sink,
			"States are not known, so --state keeps every sleep; load the sleepprof module, or %s.",
			remedy);
	if (config->wakers && plan->scope != SCOPE_CPUS)
		return sink_note(
			sink,
			"On the stock back end, only wakers within the target are seen.");
	return 0;
}

const struct capture_backend stock_backend = {
	.name = "stock",
	.size = sizeof(struct stock_capture),
	.access = { ACCESS_TIMES, ACCESS_CPU_WIDE },
	.open = stock_open,
	.plan = stock_plan,
	.adjust = stock_adjust,
	.snapshot = stock_snapshot,
	.see_sample = stock_see_sample,
	.notes_at_start = stock_notes,
	.notes_at_end = stock_notes_at_end,
};
