// SPDX-License-Identifier: GPL-2.0
/*
 * The BPF back end. The programs of bpf/ keep each thread's totals and choose the
 * sleeps, and write the module's events to CPU-wide BPF output events.
 */
#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "capture/level.h"
#include "capture/requests.h"
#include "capture/totals.h"

/* 168 bytes of kernel memory each. */
#define SLOTS_LEAST (1U << 15)
#define SLOTS_MOST (1U << 22)

#define REQUEST(capture, name, argument)                                   \
	((capture)->ops->bpf((capture)->ops, BPF_REQUEST_##name, argument, \
			     sizeof(*(argument))))

/* Four times the machine's threads, by the fourth field of /proc/loadavg. */
static uint32_t choose_slots(struct target_ops *ops)
{
	uint32_t slots = SLOTS_LEAST;
	char text[128];

	target_read_text(ops, text, sizeof(text), "/proc/loadavg");
	while (slots < SLOTS_MOST &&
	       slots / 4 < strtoul(strchrnul(text, '/') + !!strchr(text, '/'),
				   NULL, 10))
		slots *= 2;
	return slots;
}

static struct bpf_settings settings_of(const struct capture *capture)
{
	struct bpf_settings settings = {
		.selection = totals_selection(capture->config, 0),
		.follow = totals_follow_bits(capture->target),
		.slots = choose_slots(capture->ops),
		.poll = { SYS_ppoll, -1 },
		.select = { SYS_pselect6, -1 },
		.epoll = { SYS_epoll_pwait, SYS_epoll_pwait2, -1 },
	};

	if (!capture->config->no_requests)
		settings.request_sizes = requests_choose_sizes(capture->ops);
#ifdef SYS_poll
	settings.poll[1] = SYS_poll;
	settings.select[1] = SYS_select;
	settings.epoll[2] = SYS_epoll_wait;
#endif
	return settings;
}

static bool may_load(const struct features *features)
{
	uint64_t both = BIT(CAP_BPF) | BIT(CAP_PERFMON);

	return features->capabilities & BIT(CAP_SYS_ADMIN) ||
	       (features->capabilities & both) == both;
}

static int refuse(struct advice *why, int error, const char *reason)
{
	snprintf(why->text, sizeof(why->text), "BPF cannot run: %s", reason);
	return error;
}

static int bpf_probe(struct capture *capture, struct advice *why)
{
	struct bpf_load load = { .settings = settings_of(capture) };
	struct target_ops *ops = capture->ops;
	const char *lockdown = features_lockdown(ops);
	struct target_node node;
	int error;

	if (ops->read(ops, QUERY_STAT, "/sys/kernel/btf/vmlinux", &node,
		      sizeof(node)) < 0)
		return refuse(
			why, -ENODEV,
			"there is no BTF at /sys/kernel/btf/vmlinux; it takes a kernel with CONFIG_DEBUG_INFO_BTF=y, and /sys mounted");
	if (capture->features.in_user_namespace)
		return refuse(
			why, -EACCES,
			"capabilities in a user namespace do not count; run outside it");
	if (!may_load(&capture->features) &&
	    capture->features.capabilities & BIT(CAP_PERFMON))
		return refuse(why, -EACCES, "it also needs CAP_BPF");
	if (!may_load(&capture->features))
		return refuse(
			why, -EACCES,
			geteuid() ?
				"it needs CAP_BPF and CAP_PERFMON; run under sudo" :
				"it needs CAP_BPF and CAP_PERFMON; run with both");
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		return refuse(
			why, -EPERM,
			"lockdown is in confidentiality mode; boot with lockdown=integrity");
	error = REQUEST(capture, LOAD, &load);
	/* TCP's insides change more often than the scheduler's, and need not cost us both. */
	if (load.failed_to_verify && load.settings.request_sizes.buckets) {
		load.settings.request_sizes = (struct request_sizes){};
		error = REQUEST(capture, LOAD, &load);
	}
	if (!error)
		return 0;
	snprintf(
		why->text, sizeof(why->text),
		"BPF cannot run: the kernel refuses %s (%s); SLEEPPROF_BPF_LOG=1 shows more",
		load.refused, strerror(-error));
	/* The verifier says EACCES, which here would mean a lack of rights. */
	return -EOPNOTSUPP;
}

static struct event_plan *add_output(struct plan *plan, enum bpf_output output,
				     enum event_role role)
{
	struct event_plan *event =
		plan_add_event(plan, "BPF output", role,
			       output == OUTPUT_FINISH ? BIT(0) : ALL_LEVELS);

	event->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	event->attr.sample_type |= PERF_SAMPLE_RAW;
	event->output = output;
	event->layout.budgeted = !plan->config->exact;
	if (output == OUTPUT_FINISH || output == OUTPUT_SAMPLED ||
	    output == OUTPUT_WAKE || output == OUTPUT_RUNNING ||
	    output == OUTPUT_CALL)
		plan_take_stack(plan, event);
	/* The programs choose among them, so no change of level can lose a sleep. */
	event->levels = ALL_LEVELS;
	return event;
}

static void bpf_plan(struct capture *capture)
{
	struct plan *plan = capture->plan;

	plan->has_states = true;
	plan->has_wakers = true;
	plan_report_tasks(add_output(plan, OUTPUT_TOTALS, EVENT_TOTALS));
	add_output(plan, OUTPUT_FINISH, EVENT_FINISH);
	add_output(plan, OUTPUT_SAMPLED, EVENT_FINISH);
	add_output(plan, OUTPUT_MISSED, EVENT_FINISH)->ring = RING_STACKS;
	add_output(plan, OUTPUT_RECORD, EVENT_LONG_SLEEP);
	add_output(plan, OUTPUT_FRAMES, EVENT_HEAP_FRAMES)->ring = RING_STACKS;
	if (capture->config->wakers) {
		add_output(plan, OUTPUT_EDGE, EVENT_WAKEUP_EDGE);
		add_output(plan, OUTPUT_WAKE, EVENT_WAKE);
	}
	if (!capture->config->no_requests)
		add_output(plan, OUTPUT_CALL, EVENT_CALL);
	if (plan->cpu_period_ns)
		add_output(plan, OUTPUT_RUNNING, EVENT_CPU_CLOCK)
			->attr.sample_period = plan->cpu_period_ns;
}

static int bpf_open(struct capture *capture)
{
	capture_plan(capture, SCOPE_CPUS);
	return 0;
}

static void bpf_close(struct capture *capture)
{
	capture->ops->bpf(capture->ops, BPF_REQUEST_UNLOAD, NULL, 0);
}

static int bpf_attached(struct capture *capture)
{
	array_for_each(open, &capture->events.open) {
		bool is_clock = open->plan->attr.config ==
				PERF_COUNT_SW_CPU_CLOCK;
		struct bpf_event event = { open->fd, open->cpu,
					   is_clock ? OUTPUT_COUNT :
						      open->plan->output };
		int error = REQUEST(capture, CONNECT, &event);

		/* When one CPU comes back, the others' clocks still have their program. */
		if (error && !(is_clock && error == -EEXIST))
			return log_fail(error, "cannot connect %s to BPF: %s",
					open->plan->name, strerror(-error));
	}
	return totals_follow_target(capture);
}

static void bpf_set_threshold(struct capture *capture, uint64_t threshold_ns)
{
	REQUEST(capture, THRESHOLD, &threshold_ns);
}

static int bpf_read_totals(struct capture *capture, int32_t tid,
			   struct sleepprof_snapshot *totals)
{
	*totals = (struct sleepprof_snapshot){ .tid = tid };
	return target_is_ours(capture->ops, tid) ?
		       -ESRCH :
		       REQUEST(capture, SNAPSHOT, totals);
}

static int bpf_control_requests(struct capture *capture,
				struct request_control *control)
{
	return REQUEST(capture, SOCKETS, control);
}

static int bpf_map_request_logs(struct capture *capture,
				struct request_logs *logs)
{
	return REQUEST(capture, SOCKET_LOGS, logs);
}

static int bpf_notes_at_end(struct capture *capture, struct sink *sink)
{
	uint64_t overflows = 0;

	REQUEST(capture, OVERFLOWS, &overflows);
	if (!overflows)
		return 0;
	return sink_note(
		sink,
		"BPF's table of threads was full %" PRIu64
		" times, and such time is unaccounted; it is sized at the start, so attach once the threads exist.",
		overflows);
}

const struct capture_backend bpf_backend = {
	.name = "bpf",
	.capabilities = CAPABILITY_TOTALS | CAPABILITY_IOWAIT |
			CAPABILITY_RUNQUEUE | CAPABILITY_FILES |
			CAPABILITY_LATE_EXIT,
	.size = 1,
	.access = { ACCESS_CPU_WIDE, ACCESS_CPU_WIDE },
	.probe = bpf_probe,
	.open = bpf_open,
	.close = bpf_close,
	.plan = bpf_plan,
	.attached = bpf_attached,
	.set_threshold = bpf_set_threshold,
	.adjust = level_follow_limiter,
	.read_totals = bpf_read_totals,
	.snapshot = totals_snapshot,
	.control_requests = bpf_control_requests,
	.map_request_logs = bpf_map_request_logs,
	.notes_at_end = bpf_notes_at_end,
};
