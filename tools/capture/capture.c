// SPDX-License-Identifier: GPL-2.0
#include "capture/capture.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>

#include "base/log.h"
#include "capture/attach.h"
#include "capture/hotplug.h"
#include "capture/level.h"
#include "capture/widen.h"

static const struct capture_backend *const backends[] = { &module_backend,
							  &bpf_backend,
							  &stock_backend };

const char *capture_backend_name(size_t index)
{
	return index < ARRAY_SIZE(backends) ? backends[index]->name : NULL;
}

static bool needs_cpu_wide(const struct target *target)
{
	return target->kind == TARGET_CGROUP || target->kind == TARGET_ALL;
}

void capture_drop_backend(struct capture *capture)
{
	if (capture->own && capture->backend->close)
		capture->backend->close(capture);
	free(take_pointer(capture->own));
}

int capture_try_backend(struct capture *capture,
			const struct capture_backend *backend,
			struct advice *why)
{
	bool cpu_wide = needs_cpu_wide(capture->target);
	enum access needed = backend->access[cpu_wide];
	int error;

	capture_drop_backend(capture);
	capture->backend = backend;
	capture->capabilities = backend->capabilities;
	capture->own = calloc(1, backend->size);
	if (!capture->own)
		return -ENOMEM;
	error = backend->probe ? backend->probe(capture, why) : 0;
	if (error || capture->features.access >= needed)
		return error;
	snprintf(why->text, sizeof(why->text), "cannot profile%s: %.200s",
		 cpu_wide ? " whole CPUs" : "",
		 features_advise_access(&capture->features,
					MAX(needed, ACCESS_STACKS))
			 .text);
	return -EACCES;
}

static int backend_choose(struct capture *capture)
{
	const char *wanted = capture->config->backend;
	struct advice why = {};
	int error = -ENODEV;

	for (size_t i = 0;
	     error && error != -ENOMEM && i < ARRAY_SIZE(backends); i++) {
		if (wanted && strcmp(wanted, backends[i]->name) != 0)
			continue;
		error = capture_try_backend(capture, backends[i], &why);
		/* Whoever was given CAP_PERFMON can be given what else it takes. */
		if (error && error != -ENODEV &&
		    (error != -EACCES ||
		     capture->features.capabilities & BIT(CAP_PERFMON)))
			capture->passed_over = why;
	}
	return error && error != -ENOMEM ? log_fail(error, "%s", why.text) :
					   error;
}

static int adjust(struct capture *capture)
{
	if (capture->config->exact || !capture->plan->has_stacks ||
	    capture->stopped)
		return 0;
	return capture->backend->adjust(capture, target_now(capture->ops));
}

static __noinline int count_and_handle(struct capture *capture,
				       const struct record *record)
{
	int error = 0;

	rate_limiter_count(&capture->limiter, record);
	if (record->type == RECORD_SAMPLE && capture->backend->see_sample)
		capture->backend->see_sample(capture, record);
	/* With a backlog of stacks, the end of the round would be too late. */
	if (record->type == RECORD_SAMPLE && record->sample.has_stack)
		error = adjust(capture);
	return error ?: capture->handle(capture->context, record);
}

/* A storm brings two switch records for each sleep, so they take a short cut. */
static int handle_record(void *context, const struct record *record)
{
	struct capture *capture = context;

	if (record->type == RECORD_SWITCH_OUT)
		rate_limiter_count_switch(&capture->limiter, record);
	else if (record->type != RECORD_SWITCH_IN)
		return count_and_handle(capture, record);
	return capture->handle(capture->context, record);
}

static int open_cgroup(struct capture *capture)
{
	const struct target *target = capture->target;

	if (target->kind != TARGET_CGROUP)
		return 0;
	capture->cgroup_fd =
		capture->ops->open(capture->ops, target->cgroup.text);
	if (capture->cgroup_fd >= 0)
		return 0;
	return log_fail(capture->cgroup_fd, "--cgroup: %s: %s",
			target->options->cgroup, strerror(-capture->cgroup_fd));
}

static void learn_facts(struct capture *capture)
{
	const struct plan *plan = capture->plan;
	uint32_t capabilities = CAPABILITY_CPU_TIME | capture->capabilities;

	if (plan->has_states)
		capabilities |= CAPABILITY_STATES;
	if (plan->has_wakers)
		capabilities |=
			CAPABILITY_WAKERS |
			(capture->config->wakers ? CAPABILITY_WAKER_STACKS : 0);
	capture->facts = (struct capture_facts){
		.backend = capture->backend->name,
		.kernel = capture->features.release,
		.capabilities = capabilities,
		.cpu_wide = plan->scope == SCOPE_CPUS,
		.may_become_cpu_wide = capture->facts.may_become_cpu_wide,
		.global_ids = capture->features.global_ids,
		.restricted = !plan->has_wakers &&
			      capture->features.access < ACCESS_FIELDS,
	};
}

int capture_create(const struct capture_config *config,
		   const struct target *target, record_handler *handle,
		   void *context, struct capture **created)
{
	__cleanup(capture_destroyp) struct capture *capture =
		calloc(1, sizeof(*capture));
	struct features *features;
	int error;

	if (!capture)
		return -ENOMEM;
	features = &capture->features;
	capture->config = config;
	capture->target = target;
	capture->ops = target->ops;
	capture->plan = capture->plans;
	capture->cgroup_fd = -1;
	capture->handle = handle;
	capture->context = context;
	capture->snapshot.limit = config->stack_size;
	capture->events = (struct events){ .features = features,
					   .plan = capture->plan,
					   .rings = &capture->rings };

	error = features_init(capture->ops, features) ?:
			backend_choose(capture)	      ?:
							open_cgroup(capture);
	error = error ?: rings_init(&capture->rings, &features->perf, features->cpus.items, features->cpus.count, features->access >= ACCESS_CPU_WIDE) ?: capture->backend->open(capture);
	if (error)
		return error;
	rings_set_stack_size(&capture->rings, capture->plan->stack_size);
	learn_facts(capture);
	capture->decoder = decoder_create(false);
	if (capture->decoder)
		capture->drain =
			drain_create(capture->ops, capture->rings.rings,
				     capture->rings.count, capture->decoder,
				     handle_record, capture);
	if (!capture->drain)
		return -ENOMEM;
	*created = take_pointer(capture);
	return 0;
}

void capture_destroy(struct capture *capture)
{
	events_deinit(&capture->events);
	capture_drop_backend(capture);
	drain_destroyp(&capture->drain);
	decoder_destroyp(&capture->decoder);
	rings_deinit(&capture->rings);
	target_close(capture->ops, &capture->cgroup_fd);
	features_deinit(&capture->features);
	free(capture);
}

const struct capture_facts *capture_facts(const struct capture *capture)
{
	return &capture->facts;
}

int capture_attach(struct capture *capture)
{
	int error = capture_confirm(capture) ?: attach_events(capture);

	/* A command's exec enables its events. */
	if (!error && capture->plan->scope != SCOPE_COMMAND) {
		events_select(&capture->events, BIT(0));
		attach_await_forks(capture);
		events_confirm(&capture->events);
	}
	if (!error && capture->backend->attached)
		error = capture->backend->attached(capture);
	return error;
}

int capture_start(struct capture *capture)
{
	const struct plan *plan = capture->plan;

	rate_limiter_init(&capture->limiter,
			  !(capture->capabilities & CAPABILITY_TOTALS),
			  target_now(capture->ops));
	level_select(capture, 0);
	/* With no samples at all, what stacks there are come from snapshots. */
	return plan->has_stacks ?
		       0 :
		       level_announce(capture, SNAPSHOT_THRESHOLD_NS);
}

void capture_stop(struct capture *capture)
{
	capture->stopped = true;
	events_select(&capture->events, 0);
}

bool capture_wait(struct capture *capture, uint64_t deadline_ns)
{
	return capture->asked_to_end ||
	       rings_wait(&capture->rings, deadline_ns);
}

int capture_drain(struct capture *capture, uint64_t until_ns)
{
	return drain_until(capture->drain, until_ns);
}

int capture_schedule(struct capture *capture, const struct record *record)
{
	return drain_schedule(capture->drain, record);
}

int capture_adjust(struct capture *capture, uint64_t cpu_ns)
{
	rate_limiter_count_cpu(&capture->limiter, cpu_ns,
			       target_now(capture->ops));
	return adjust(capture);
}

int capture_confirm(struct capture *capture)
{
	events_confirm(&capture->events);
	if (capture->plan->scope == SCOPE_CPUS)
		return hotplug_follow(capture);
	widen_if_busy(capture);
	return 0;
}

bool capture_snapshot(struct capture *capture, enum snapshot_depth depth,
		      struct record *record)
{
	struct snapshot *snapshot = &capture->snapshot;
	uint64_t began_ns = target_now(capture->ops);
	struct schedstat before = {};

	snapshot->has_stack = snapshot->put_off = snapshot->denied = false;
	snapshot->totals.flags = 0;
	if (depth != SNAPSHOT_STATE)
		target_read_schedstat(capture->ops, record->tid, &before);
	if (capture->backend->snapshot(capture, record->tid, depth))
		return false;
	capture->snapshot_denied |= snapshot->denied;
	snapshot->stack.tid = record->tid;
	snapshot->stack.runs = before.runs;
	snapshot->stack.time_ns = record->time_ns = target_now(capture->ops);
	record->snapshot = (struct snapshot_record){
		.began_ns = began_ns,
		.state = snapshot->state,
		.totals = capture->facts.capabilities & CAPABILITY_TOTALS ?
				  &snapshot->totals :
				  NULL,
		.put_off = snapshot->put_off,
		.has_stack = snapshot->has_stack,
		.stack = snapshot->stack,
	};
	return true;
}

uint64_t capture_lost_count(const struct capture *capture)
{
	uint64_t told = drain_lost_count(capture->drain);
	uint64_t counted =
		capture->stopped ? events_lost_count(&capture->events) : 0;

	return MAX(told, capture->lost_earlier + counted);
}

int capture_notes_at_start(struct capture *capture, struct sink *sink)
{
	uint32_t size = capture->plan->stack_size;
	int error = 0;

	if (*capture->passed_over.text)
		error = sink_note(sink, "The %s back end was used: %s",
				  capture->backend->name,
				  capture->passed_over.text);
	if (!error && capture->backend->notes_at_start)
		error = capture->backend->notes_at_start(capture, sink);
	if (!error && capture->events.unfiltered)
		error = sink_note(
			sink,
			"The kernel takes no filters from this user, so every switch pays for a stack; %s.",
			ADVISE_CAPABILITY(CAP_PERFMON));
	if (!error && size && size < (capture->config->stack_size & ~7U))
		error = sink_note(
			sink,
			"Locked memory allows --stack-size %u at most; raise it with: ulimit -l 8192",
			size);
	return error;
}

static int note_missed_samples(struct capture *capture, struct sink *sink)
{
	uint32_t program = events_find_program(&capture->events);

	if (program)
		return sink_note(
			sink,
			"Samples went missing: BPF program %u, on the same tracepoint, can drop them for every listener. Stop it ('bpftool perf show' names its process), or use --backend bpf.",
			program);
	return sink_note(
		sink,
		"Samples went missing, though no ring overflowed; their time is under [stack lost].");
}

int capture_notes_at_end(struct capture *capture, bool missed_samples,
			 struct sink *sink)
{
	int error = capture->backend->notes_at_end ?
			    capture->backend->notes_at_end(capture, sink) :
			    0;

	if (!error && missed_samples)
		error = note_missed_samples(capture, sink);
	/* What follows may take long, and the machine should not pay for it. */
	capture_drop_backend(capture);

	if (error || !capture->snapshot_denied)
		return error;
	return sink_note(
		sink,
		"For lack of ptrace rights, some threads show no user frames; %s, or for your own programs: sudo sysctl kernel.yama.ptrace_scope=0",
		ADVISE_CAPABILITY(CAP_SYS_PTRACE));
}
