// SPDX-License-Identifier: GPL-2.0
#include "source/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/duration.h"
#include "base/macros.h"

#define ALL_LEVELS UINT32_MAX
#define UNLESS_SHUT (~(uint32_t)BIT(LEVEL_SHUT))
/* Enough for most runtimes; rare samples can afford STACK_SIZE_MAX. */
#define FREQUENT_STACK_SIZE 32768
/* A ring must hold a burst of this many stacks. */
#define STACKS_PER_RING 16
#define FIRST_THRESHOLD_NS (250 * NS_PER_US)
#define THRESHOLD_STEP 8
/* Shorter links would cost a storm more than they add to its chains. */
#define LINK_THRESHOLD_NS (50 * NS_PER_US)
/* Of cpu-clock samples on each CPU, for up to this many CPUs. */
#define CPU_PERIOD_NS (2 * NS_PER_MS)
#define CPU_PERIOD_CPUS 4
/* More would not fit in a filter, and are told apart in user space. */
#define FILTER_TGID_MAX 64

struct planner {
	struct plan *plan;
	const struct machine *machine;
	const struct wishes *wishes;
	uint32_t rare_stack_size;
	uint32_t frequent_stack_size;
};

static struct event_plan *add_event(const struct planner *planner,
				    const char *name, enum event_role role,
				    uint32_t levels)
{
	struct event_plan *event =
		&planner->plan->events[planner->plan->count++];
	struct perf_event_attr *attr = &event->attr;
	enum reach reach = planner->wishes->reach;

	event->name = name;
	event->layout.role = role;
	event->ring = RING_SWITCHES;
	event->levels = levels;
	*attr = perf_dummy_attr();
	attr->exclude_kernel = planner->machine->access < ACCESS_STACKS;
	attr->sample_period = 1;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
			    PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_LOST;
	attr->inherit = reach == REACH_COMMAND || reach == REACH_PROCESSES;
	attr->inherit_thread = reach == REACH_PROCESSES;
	attr->enable_on_exec = reach == REACH_COMMAND && (levels & BIT(0));
	return event;
}

static struct event_plan *add_tracepoint(const struct planner *planner,
					 const char *name, uint64_t id,
					 enum event_role role, uint32_t levels)
{
	struct event_plan *event = add_event(planner, name, role, levels);

	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = id;
	/* Without PERIOD, each nanosecond of a finish event would be a sample. */
	event->attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	return event;
}

static void take_stack(const struct planner *planner, struct event_plan *event)
{
	struct perf_event_attr *attr = &event->attr;
	bool rare = event->levels == BIT(0) && !planner->wishes->exact;

	event->ring = RING_STACKS;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			     PERF_SAMPLE_STACK_USER;
	if (planner->machine->has_cgroup_ids)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	/* With a longer callchain the record's size would pass 16 bits. */
	attr->sample_max_stack =
		MIN(planner->machine->max_stack, PERF_MAX_STACK_DEPTH);
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = ARCH_REG_MASK;
	attr->sample_stack_user = rare ? planner->rare_stack_size :
					 planner->frequent_stack_size;
	planner->plan->stack_size =
		MAX(planner->plan->stack_size, attr->sample_stack_user);
}

static void report_tasks(struct event_plan *event)
{
	struct perf_event_attr *attr = &event->attr;

	event->ring = RING_TASKS;
	attr->task = 1;
	attr->comm = 1;
	attr->comm_exec = 1;
	attr->mmap = 1;
	attr->mmap2 = 1;
	/*
	 * Not build_id: before a fix of September 2026 the kernel left that flag in
	 * the records of the next listener, and so corrupted perf's.
	 */
	attr->namespaces = 1;
	attr->cgroup = 1;
}

__printf(2, 3) static void filter_append(struct event_plan *event,
					 const char *format, ...)
{
	size_t used = strlen(event->filter);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event->filter + used, sizeof(event->filter) - used, format,
		  arguments);
	va_end(arguments);
}

static void filter_and(struct event_plan *event)
{
	if (*event->filter)
		filter_append(event, " && ");
}

static void filter_states(struct event_plan *event, const char *field,
			  uint32_t states)
{
	filter_and(event);
	if (states & SLEEPPROF_STATE_PREEMPTED)
		filter_append(event, "(%s & %#x || %s == 0)", field, states,
			      field);
	else
		filter_append(event, "%s & %#x", field, states);
}

/* Put first, as it is what turns most sleeps away. */
static void filter_rank(struct event_plan *event, uint64_t threshold_ns)
{
	if (threshold_ns)
		filter_append(event, "rank >= %llu",
			      (unsigned long long)threshold_ns);
}

static void filter_lengths(struct event_plan *event,
			   const struct wishes *wishes)
{
	if (wishes->min_ns) {
		/* One that began before arming is longer than it says. */
		filter_and(event);
		filter_append(event, "(blocked_ns >= %llu || state == %#x)",
			      (unsigned long long)wishes->min_ns,
			      SLEEPPROF_STATE_UNKNOWN);
	}
	if (wishes->max_ns) {
		filter_and(event);
		filter_append(event, "blocked_ns <= %llu",
			      (unsigned long long)wishes->max_ns);
	}
}

static void filter_processes(struct event_plan *event,
			     const struct wishes *wishes)
{
	const struct id_list *tgids = wishes->tgids;

	if (tgids && tgids->ids.count <= FILTER_TGID_MAX) {
		filter_and(event);
		for (size_t i = 0; i < tgids->ids.count; i++)
			filter_append(event, "%stgid == %d", i ? " || " : "(",
				      tgids->ids.items[i]);
		filter_append(event, ")");
	} else if (wishes->own_tgid) {
		filter_and(event);
		filter_append(event, "tgid != %d", wishes->own_tgid);
	}
}

static void plan_module_level(const struct planner *planner, int level)
{
	const struct module_info *module = &planner->machine->module;
	uint64_t threshold_ns = planner->plan->thresholds_ns[level];
	const struct wishes *wishes = planner->wishes;
	struct event_plan *event;

	event = add_tracepoint(planner, "sched:sched_switch_finish",
			       module->finish_id, EVENT_FINISH, BIT(level));
	take_stack(planner, event);
	filter_rank(event, threshold_ns);
	filter_lengths(event, wishes);
	filter_states(event, "state", wishes->states | SLEEPPROF_STATE_UNKNOWN);
	filter_processes(event, wishes);
	if (!wishes->wakers)
		return;

	event = add_tracepoint(planner, "sched:sched_sleep_wake",
			       module->wake_id, EVENT_WAKE, BIT(level));
	take_stack(planner, event);
	filter_rank(event, MAX(threshold_ns, wishes->min_ns));
	/* Waking another user's task has no rank, and would flood the ring. */
	if (threshold_ns)
		filter_append(event, " && tgid != 0");
	filter_processes(event, wishes);
}

static void plan_module(const struct planner *planner)
{
	const struct module_info *module = &planner->machine->module;
	const struct wishes *wishes = planner->wishes;
	bool by_length = wishes->min_ns || wishes->max_ns;
	struct plan *plan = planner->plan;
	struct event_plan *event;

	plan->has_states = true;
	plan->has_wakers = true;
	event = add_tracepoint(planner, "sched:sched_task_totals",
			       module->totals_id, EVENT_TOTALS, ALL_LEVELS);
	report_tasks(event);
	filter_processes(event, wishes);

	for (uint64_t ns = FIRST_THRESHOLD_NS;
	     !wishes->exact && plan->threshold_count < PLAN_LEVEL_MAX;
	     ns *= THRESHOLD_STEP)
		plan->thresholds_ns[plan->threshold_count++] = ns;
	for (int level = 0; level < plan->threshold_count; level++)
		plan_module_level(planner, level);

	/* sched_switch can filter neither by length nor by process. */
	if (!by_length && wishes->reach != REACH_CPUS) {
		event = add_tracepoint(planner, "sched:sched_switch",
				       module->switch_id, EVENT_SWITCH, BIT(0));
		/* Its fields are for root alone, and the finish event has them. */
		event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
		filter_states(event, "prev_state", wishes->states);
	}
	if (wishes->wakers) {
		event = add_tracepoint(planner, "sched:sched_switch_finish",
				       module->finish_id, EVENT_LINK,
				       by_length ? ALL_LEVELS : ~1U);
		filter_rank(event, LINK_THRESHOLD_NS);
		filter_states(event, "state", SLEEPPROF_STATE_PREEMPTED - 1);
		filter_processes(event, wishes);
	}
}

static struct event_plan *
add_known_tracepoint(const struct planner *planner, const char *name,
		     const struct tracepoint *tracepoint, enum event_role role,
		     uint32_t levels)
{
	struct event_plan *event =
		add_tracepoint(planner, name, tracepoint->id, role, levels);

	event->layout.state = tracepoint->state;
	event->layout.tid = tracepoint->tid;
	return event;
}

static void plan_stock_stacks(const struct planner *planner,
			      enum stock_level level)
{
	const struct tracepoints *known = &planner->machine->tracepoints;
	uint32_t ignored = SLEEPPROF_STATE_DEAD | SLEEPPROF_STATE_ZOMBIE;
	struct event_plan *event;

	if (!planner->plan->has_states) {
		event = add_event(planner, "context-switches", EVENT_SWITCH,
				  BIT(level));
		event->attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		take_stack(planner, event);
		return;
	}

	/* Only a sample tells a sleep's state, so the unwanted ones need one too. */
	event = add_known_tracepoint(planner, "sched:sched_switch",
				     &known->sched_switch, EVENT_SWITCH,
				     BIT(level));
	take_stack(planner, event);
	filter_states(event, "prev_state",
		      planner->wishes->states |
			      ((SLEEPPROF_STATE_PREEMPTED - 1) & ~ignored));
	if (planner->plan->has_wakers && planner->wishes->wakers)
		take_stack(planner,
			   add_known_tracepoint(planner, "sched:sched_waking",
						&known->sched_waking,
						EVENT_WAKING, BIT(level)));
}

static void plan_stock(const struct planner *planner)
{
	const struct machine *machine = planner->machine;
	const struct tracepoints *known = &machine->tracepoints;
	uint32_t waking_levels = planner->wishes->wakers ?
					 ~(uint32_t)BIT(LEVEL_EXACT) :
					 UNLESS_SHUT;
	struct plan *plan = planner->plan;

	plan->has_states = machine->access >= ACCESS_FIELDS &&
			   known->sched_switch.state.size;
	plan->has_wakers = plan->has_states && known->sched_waking.tid.size;
	report_tasks(
		add_event(planner, "task records", EVENT_OTHER, ALL_LEVELS));
	add_event(planner, "switch records", EVENT_OTHER, ALL_LEVELS)
		->attr.context_switch = 1;
	if (!plan->has_stacks)
		return;

	plan_stock_stacks(planner, LEVEL_EXACT);
	if (!planner->wishes->exact)
		plan_stock_stacks(planner, LEVEL_OPEN);
	if (plan->has_wakers)
		add_known_tracepoint(planner, "sched:sched_waking",
				     &known->sched_waking, EVENT_WAKING,
				     waking_levels);
}

/*
 * An attached thread gets none: it would take a descriptor more for each CPU,
 * and a fork between two opens can leave the leader in the child's context.
 */
static bool wants_gate(const struct planner *planner)
{
	return planner->machine->has_gates && planner->plan->has_stacks &&
	       planner->wishes->reach == REACH_COMMAND &&
	       !planner->wishes->exact;
}

static void plan_gated_stock(const struct planner *planner)
{
	struct plan *plan = planner->plan;

	plan->has_gate = true;
	add_event(planner, "a group's leader", EVENT_OTHER, UNLESS_SHUT);
	plan_stock(planner);
	for (size_t i = 1; i < plan->count; i++) {
		struct event_plan *event = &plan->events[i];

		event->gated = event->layout.role == EVENT_OTHER ||
			       !(event->levels & BIT(LEVEL_SHUT));
		/* The gate turns it on and off. */
		if (event->levels == UNLESS_SHUT)
			event->levels = ALL_LEVELS;
	}
}

static void plan_cpu_clock(const struct planner *planner)
{
	struct event_plan *event =
		add_event(planner, "cpu-clock", EVENT_CPU_CLOCK, ALL_LEVELS);
	size_t cpus = MAX(planner->machine->cpus.count, CPU_PERIOD_CPUS);

	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	/* Not a round number, or it would keep step with a periodic program. */
	event->attr.sample_period =
		CPU_PERIOD_NS * cpus / CPU_PERIOD_CPUS + 3001;
	event->attr.exclude_idle = 1;
	take_stack(planner, event);
}

void plan_make(struct plan *plan, const struct machine *machine,
	       const struct wishes *wishes, uint64_t ring_size)
{
	uint32_t fitting = ring_size / STACKS_PER_RING;
	struct planner planner = { plan, machine, wishes,
				   MIN(STACK_SIZE_MAX, fitting),
				   MIN(FREQUENT_STACK_SIZE, fitting) };

	if (wishes->stack_size) {
		planner.rare_stack_size =
			MIN(wishes->stack_size, ring_size / 4) & ~7U;
		planner.frequent_stack_size = planner.rare_stack_size;
	}
	memset(plan, 0, sizeof(*plan));
	plan->threshold_count = 1;
	plan->has_stacks = machine->access >= ACCESS_STACKS;
	if (wishes->module)
		plan_module(&planner);
	else if (wants_gate(&planner))
		plan_gated_stock(&planner);
	else
		plan_stock(&planner);
	if (wishes->on_cpu)
		plan_cpu_clock(&planner);

	for (size_t i = 0; i < plan->count; i++) {
		struct event_plan *event = &plan->events[i];

		event->layout.sample_type = event->attr.sample_type;
		event->layout.regs_mask = event->attr.sample_regs_user;
		event->layout.period = event->attr.sample_period;
	}
}
