// SPDX-License-Identifier: GPL-2.0
/* Tells the report what this run could not see, and what would let it. */
#include <string.h>

#include "cmd/session.h"

static int note_backend(struct session *session)
{
	const struct machine *machine = &session->machine;
	struct pipeline *pipeline = &session->pipeline;

	if (session->wishes.module && session->device < 0)
		return pipeline_note(
			pipeline,
			"Cannot open " SLEEPPROF_DEVICE
			" (%s), so sleeps that are under way at the start or the end may be left unaccounted.",
			strerror(-session->device));
	if (machine->module.loaded && !machine->module.usable &&
	    session->options->backend == CHOOSE_AUTO)
		return pipeline_note(pipeline,
				     "The stock back end was used: %s",
				     machine_advise_module(machine).text);
	return 0;
}

static int note_access(struct session *session)
{
	const struct machine *machine = &session->machine;
	struct pipeline *pipeline = &session->pipeline;
	const struct plan *plan = &session->plan;
	uint32_t usual = BIT(STATE_S) | BIT(STATE_D);
	const char *remedy = ADVISE_CAPABILITY(CAP_PERFMON);

	if (!plan->has_stacks)
		return pipeline_note(
			pipeline,
			"The times are exact, but only long sleeps have stacks, read from /proc: %s",
			machine_advise_access(machine, ACCESS_STACKS).text);
	if (machine->access >= ACCESS_FIELDS)
		remedy = "run: sudo mount -t tracefs nodev /sys/kernel/tracing";
	if (!plan->has_wakers && session->wishes.wakers)
		return pipeline_note(
			pipeline,
			"Wakers and states are not known; load the sleepprof module, or %s.",
			remedy);
	if (!plan->has_states &&
	    (session->info.selection.states & usual) != usual)
		return pipeline_note(
			pipeline,
			"States are not known, so --state keeps every sleep; load the sleepprof module, or %s.",
			remedy);
	if (!session->wishes.module && session->wishes.wakers &&
	    session->wishes.reach != REACH_CPUS)
		return pipeline_note(
			pipeline,
			"Without the module, only wakers within the target are seen.");
	return 0;
}

int notes_at_start(struct session *session)
{
	uint32_t asked = session->wishes.stack_size & ~7U;
	int error = note_backend(session) ?: note_access(session);

	if (!error && session->events.unfiltered)
		error = pipeline_note(
			&session->pipeline,
			"The kernel takes no filters from this user, so every switch pays for a stack; %s.",
			ADVISE_CAPABILITY(CAP_PERFMON));
	if (!error && session->plan.stack_size &&
	    session->plan.stack_size < asked)
		error = pipeline_note(
			&session->pipeline,
			"Locked memory allows --stack-size %u at most; raise it with: ulimit -l 8192",
			session->plan.stack_size);
	return error;
}

static int note_counters(struct session *session)
{
	struct module_counters now = module_read_counters();
	long long missed = now.missed - session->counters.missed;
	long long overflows = now.overflows - session->counters.overflows;
	int error = 0;

	if (missed > 0)
		error = pipeline_note(
			&session->pipeline,
			"The module's hook missed %lld switches on this machine; the totals have them, but not the stacks.",
			missed);
	if (!error && overflows > 0)
		error = pipeline_note(
			&session->pipeline,
			"The module's table was full %lld times, and such time is unaccounted; give it more: echo 262144 | sudo tee /sys/module/sleepprof/parameters/table_slots",
			overflows);
	return error;
}

int notes_at_end(struct session *session)
{
	int error = session->wishes.module ? note_counters(session) : 0;

	if (!error && session->snapshot_denied)
		error = pipeline_note(
			&session->pipeline,
			"For lack of ptrace rights, a thread that does not wake shows no user frames; %s, or for your own programs: sudo sysctl kernel.yama.ptrace_scope=0",
			ADVISE_CAPABILITY(CAP_SYS_PTRACE));
	return error;
}

/* The kernel removes a task's events when it gains privileges, as if it died. */
int notes_check_exit(struct session *session, const struct record *exit)
{
	struct proc_stat stat;

	if (session->noted_setuid || session->wishes.reach == REACH_CPUS ||
	    exit->pid != exit->tid || proc_read_stat(exit->tid, &stat) ||
	    (stat.flags & PROC_EXITING))
		return 0;
	/* Otherwise another of its threads has called exec, and taken its tid. */
	if (!proc_is_privileged(exit->pid) &&
	    (session->info.target == TARGET_THREADS ||
	     tracker_has_sibling(session->pipeline.tracker, exit->pid,
				 exit->tid)))
		return 0;
	session->noted_setuid = true;
	return pipeline_note(
		&session->pipeline,
		"%s (pid %d) ran a setuid, setgid or unreadable program, at which the kernel removes its events. Only -a and --cgroup follow it further.",
		stat.comm, exit->pid);
}
