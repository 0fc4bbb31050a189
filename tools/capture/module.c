// SPDX-License-Identifier: GPL-2.0
/*
 * The module back end. The kernel keeps each thread's totals, and perf's filters
 * choose among the finish events by their rank.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "capture/level.h"
#include "capture/module_info.h"
#include "capture/totals.h"

/* One filter serves this many levels. The declaration tells them apart. */
#define LEVELS_PER_EVENT 3

struct module_capture {
	struct module_info info;
	int device; /* or a negative errno */
	struct module_counters counters;
	/* The module knows what we want, and has files in its events. */
	bool declared;
	/* For CPU-wide events, by global ids: only these processes, or not ours. */
	struct id_list tgids;
	int32_t own_tgid;
	void *request_logs;
	size_t request_logs_size;
};

static int module_probe(struct capture *capture, struct advice *why)
{
	struct module_capture *module = capture->own;

	module->device = -ENODEV;
	return module_read_info(capture->ops, &module->info, why);
}

static void filter_processes(struct event_plan *event,
			     const struct module_capture *module)
{
	if (!filter_add_processes(&event->filter, module->tgids.ids.items,
				  module->tgids.ids.count) &&
	    module->own_tgid)
		filter_add(&event->filter, "tgid != %d", module->own_tgid);
}

static struct event_plan *plan_finish(struct plan *plan,
				      const struct module_capture *module,
				      enum event_role role, uint32_t levels)
{
	struct event_plan *event =
		plan_add_tracepoint(plan, "sched:sched_switch_finish",
				    module->info.finish_id, role, levels);

	event->layout.budgeted = !plan->config->exact;
	return event;
}

static void plan_level(struct plan *plan, const struct module_capture *module,
		       int level)
{
	uint32_t levels = level ? (BIT(LEVELS_PER_EVENT) - 1) << level : 1;
	struct sleep_selection selection =
		totals_selection(plan->config, level_threshold_ns(level));
	uint64_t least_ns = MAX(selection.threshold_ns, selection.min_ns);
	struct event_plan *event =
		plan_finish(plan, module, EVENT_FINISH, levels);

	plan_take_stack(plan, event);
	filter_add_samples(&event->filter, &selection);
	filter_processes(event, module);
	if (!plan->config->wakers)
		return;

	event = plan_add_tracepoint(plan, "sched:sched_sleep_wake",
				    module->info.wake_id, EVENT_WAKE, levels);
	plan_take_stack(plan, event);
	if (least_ns)
		filter_add(&event->filter, "rank >= %" PRIu64, least_ns);
	/* Waking another user's task has no rank, and would flood the ring. */
	if (selection.threshold_ns)
		filter_add(&event->filter, "tgid != 0");
	filter_processes(event, module);
}

/* It is CPU-wide, as each per-task event adds to the cost of a switch. */
static void plan_calls(struct plan *plan, const struct module_capture *module)
{
	struct event_plan *event = plan_add_tracepoint(
		plan, "sched:sched_task_totals", module->info.totals_id,
		EVENT_CALL, ALL_LEVELS);

	plan_take_stack(plan, event);
	event->on_every_cpu = plan->scope != SCOPE_CPUS;
	event->attr.inherit = event->attr.inherit_thread = 0;
	event->attr.enable_on_exec = 0;
	filter_add(&event->filter, "reason == %d", SLEEPPROF_TOTALS_CALL);
	filter_processes(event, module);
}

static void module_plan(struct capture *capture)
{
	const struct capture_config *config = capture->config;
	struct sleep_selection selection = totals_selection(config, 0);
	bool by_length = selection.min_ns || selection.max_ns;
	const struct module_capture *module = capture->own;
	struct plan *plan = capture->plan;
	struct event_plan *event;

	plan->has_states = true;
	plan->has_wakers = true;
	event = plan_add_tracepoint(plan, "sched:sched_task_totals",
				    module->info.totals_id, EVENT_TOTALS,
				    ALL_LEVELS);
	event->remedy =
		"the module cannot arm its hooks; see the reason with: sudo dmesg | grep sleepprof, or use --backend stock";
	plan_report_tasks(event);
	filter_processes(event, module);
	if (module->declared && !config->no_requests &&
	    plan->features->access >= ACCESS_FIELDS) {
		filter_add(&event->filter, "reason != %d",
			   SLEEPPROF_TOTALS_CALL);
		plan_calls(plan, module);
	}

	/* perf serves the events last to first, so a record follows its sample. */
	event = plan_finish(plan, module, EVENT_LONG_SLEEP, ALL_LEVELS);
	filter_add_records(&event->filter, &selection);
	filter_processes(event, module);

	plan_level(plan, module, 0);
	for (int level = 1; !config->exact && level < LEVEL_COUNT;
	     level += LEVELS_PER_EVENT)
		plan_level(plan, module, level);

	/* sched_switch can filter neither by length nor by process. */
	if (!by_length && plan->scope != SCOPE_CPUS) {
		event = plan_add_tracepoint(plan, "sched:sched_switch",
					    module->info.switch_id,
					    EVENT_SWITCH, BIT(0));
		/* Its fields are for root alone, and the finish event has them. */
		event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
		filter_add_states(&event->filter, "prev_state", plan->states);
	}
	if (config->wakers) {
		event = plan_finish(plan, module, EVENT_WAKEUP_EDGE,
				    by_length ? ALL_LEVELS : ~1U);
		filter_add_edges(&event->filter, &selection);
		filter_processes(event, module);
	}
	for (event = plan->events;
	     module->declared && event < plan->events + plan->count; event++)
		event->attr.config1 = SLEEPPROF_CONFIG_DECLARED;
}

static int read_totals(struct capture *capture, int32_t tid,
		       struct sleepprof_snapshot *totals)
{
	const struct module_capture *module = capture->own;

	*totals = (struct sleepprof_snapshot){ .size = sizeof(*totals),
					       .tid = tid };
	return module->device < 0 ?
		       module->device :
		       capture->ops->ioctl(capture->ops, module->device,
					   SLEEPPROF_IOC_SNAPSHOT, totals);
}

/* Filters compare global ids. In a pid namespace, only the module knows them. */
static int32_t global_pid(struct capture *capture, int32_t pid)
{
	struct sleepprof_snapshot totals;

	if (capture->features.global_ids)
		return pid;
	return read_totals(capture, pid, &totals) ? 0 : totals.global_tgid;
}

static int find_global_pids(struct capture *capture)
{
	struct perf_event_attr attr = perf_dummy_attr();
	struct module_capture *module = capture->own;
	struct features *features = &capture->features;
	/* Snapshots need the hooks armed, and a listener that sees the task. */
	int listener = -1, error = 0;

	if (!features->global_ids) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = module->info.totals_id;
		attr.exclude_kernel = 0;
		listener = perf_open(&features->perf, &attr, PERF_SCOPE_ALL,
				     features->cpus.items[0]);
	}
	module->own_tgid = global_pid(capture, capture->ops->own_pids[0]);
	array_for_each(pid, &capture->target->options->pids.ids)
		if (!error && capture->target->options->no_children)
			error = array_push(&module->tgids.ids,
					   global_pid(capture, *pid));
	if (id_list_has(&module->tgids, 0))
		module->tgids.ids.count = 0;
	target_close(capture->ops, &listener);
	return error;
}

static int declare(struct capture *capture, uint64_t threshold_ns)
{
	const struct module_capture *module = capture->own;
	struct sleep_selection selection =
		totals_selection(capture->config, threshold_ns);
	struct sleepprof_declaration declaration = {
		.threshold_ns = selection_least_rank(&selection),
		.follow = totals_follow_bits(capture->target),
	};

	if (module->device < 0)
		return module->device;
	return capture->ops->ioctl(capture->ops, module->device,
				   SLEEPPROF_IOC_DECLARE, &declaration);
}

static void module_set_threshold(struct capture *capture, uint64_t threshold_ns)
{
	const struct module_capture *module = capture->own;

	if (module->declared)
		declare(capture, threshold_ns);
}

static int module_attached(struct capture *capture)
{
	const struct module_capture *module = capture->own;

	if (!module->declared ||
	    totals_follow_bits(capture->target) == SLEEPPROF_FOLLOW_ALL)
		return 0;
	return totals_follow_target(capture);
}

static int module_open(struct capture *capture)
{
	struct module_capture *module = capture->own;
	enum target_kind kind = capture->target->kind;
	int result;

	module->device = capture->ops->open(capture->ops, SLEEPPROF_DEVICE);
	module->counters = module_read_counters(capture->ops);
	module->declared = !declare(capture, 0);
	if (module->declared)
		capture->capabilities |= CAPABILITY_FILES;
	if (kind == TARGET_COMMAND) {
		capture_plan(capture, SCOPE_COMMAND);
		/* Undeclared, the module would fire for every task on the machine. */
		capture->facts.may_become_cpu_wide =
			module->declared && !capture->config->exact &&
			capture->features.access >= ACCESS_FIELDS;
		return 0;
	}
	/* An attached task's own events are rescheduled at its every switch. */
	if (kind == TARGET_THREADS ||
	    capture->features.access < ACCESS_FIELDS ||
	    (kind == TARGET_PROCESSES && !module->declared &&
	     !capture->target->options->no_children)) {
		result = capture_plan_threads(capture);
		if (result <= 0)
			return result;
	}
	result = find_global_pids(capture);
	capture_plan(capture, SCOPE_CPUS);
	return result;
}

static int module_control_requests(struct capture *capture,
				   struct request_control *control)
{
	const struct module_capture *module = capture->own;

	return module->device < 0 ?
		       module->device :
		       capture->ops->ioctl(capture->ops, module->device,
					   SLEEPPROF_IOC_REQUESTS, control);
}

static int module_map_request_logs(struct capture *capture,
				   struct request_logs *logs)
{
	struct module_capture *module = capture->own;
	size_t records_size = request_records_size(&logs->sizes);
	size_t size =
		records_size + request_steps_size(&logs->sizes, logs->cpus);
	void *memory;
	int error = capture->ops->map_read_only(capture->ops, module->device,
						size, &memory);

	if (error)
		return error;
	module->request_logs = memory;
	module->request_logs_size = size;
	logs->records = memory;
	logs->steps = memory + records_size;
	return 0;
}

static void module_close(struct capture *capture)
{
	struct module_capture *module = capture->own;

	if (module->request_logs)
		capture->ops->unmap(capture->ops, module->request_logs,
				    module->request_logs_size);
	target_close(capture->ops, &module->device);
	id_list_deinit(&module->tgids);
}

static int module_notes_at_start(struct capture *capture, struct sink *sink)
{
	const struct module_capture *module = capture->own;

	if (module->device >= 0)
		return 0;
	return sink_note(
		sink,
		"Cannot open " SLEEPPROF_DEVICE
		" (%s), so sleeps that are under way at the start or the end may be left unaccounted.",
		strerror(-module->device));
}

static int module_notes_at_end(struct capture *capture, struct sink *sink)
{
	const struct module_capture *module = capture->own;
	struct module_counters now = module_read_counters(capture->ops);
	long long missed = now.missed - module->counters.missed;
	long long overflows = now.overflows - module->counters.overflows;
	int error = 0;

	if (missed > 0)
		error = sink_note(
			sink,
			"The module's hook missed %lld switches on this machine; the totals have them, but not the stacks.",
			missed);
	if (!error && overflows > 0)
		error = sink_note(
			sink,
			"The module's table was full %lld times, and such time is unaccounted; give it more: echo 262144 | sudo tee /sys/module/sleepprof/parameters/table_slots",
			overflows);
	return error;
}

const struct capture_backend module_backend = {
	.name = "module",
	.capabilities = CAPABILITY_TOTALS | CAPABILITY_IOWAIT |
			CAPABILITY_RUNQUEUE,
	.size = sizeof(struct module_capture),
	/* Its events are no use without their fields. */
	.access = { ACCESS_STACKS, ACCESS_FIELDS },
	.probe = module_probe,
	.open = module_open,
	.close = module_close,
	.plan = module_plan,
	.attached = module_attached,
	.set_threshold = module_set_threshold,
	.adjust = level_follow_limiter,
	.read_totals = read_totals,
	.snapshot = totals_snapshot,
	.control_requests = module_control_requests,
	.map_request_logs = module_map_request_logs,
	.notes_at_start = module_notes_at_start,
	.notes_at_end = module_notes_at_end,
};
