// SPDX-License-Identifier: GPL-2.0
/* Chooses how to watch the target, and opens the events on it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "cmd/session.h"

/*
 * Per-task events spare the rest of the machine, but each change of level has
 * to visit them all. Past this many, CPU-wide ones are used where permitted.
 */
#define PER_TASK_EVENT_MAX 2048
/* Each round attaches the threads that were born during the last. */
#define ATTACH_ROUNDS 4

/* The module's events are no use without their fields. */
static enum access access_needed(bool module, bool cpu_wide)
{
	if (module)
		return cpu_wide ? ACCESS_FIELDS : ACCESS_STACKS;
	return cpu_wide ? ACCESS_CPU_WIDE : ACCESS_TIMES;
}

static int choose_backend(struct session *session)
{
	const struct live_options *options = session->options;
	const struct machine *machine = &session->machine;
	bool insisted = options->backend == CHOOSE_MODULE;
	bool cpu_wide = options->all || options->cgroup;
	enum access needed = access_needed(insisted, cpu_wide);

	if (insisted && !machine->module.usable)
		return log_fail(-ENODEV, "%s",
				machine_advise_module(machine).text);
	if (machine->access < needed)
		return log_fail(-EACCES, "cannot profile%s: %s",
				cpu_wide ? " whole CPUs" : "",
				machine_advise_access(
					machine, MAX(needed, ACCESS_STACKS))
					.text);

	session->wishes.module =
		options->backend != CHOOSE_STOCK && machine->module.usable &&
		machine->access >= access_needed(true, cpu_wide);
	session->info.backend = session->wishes.module ? BACKEND_MODULE :
							 BACKEND_STOCK;
	if (session->wishes.module) {
		session->device = module_open();
		session->counters = module_read_counters();
	}
	return 0;
}

static uint32_t kernel_states(uint32_t states)
{
	static const uint32_t bits[STATE_COUNT] = {
		[STATE_S] = SLEEPPROF_STATE_INTERRUPTIBLE,
		[STATE_D] = SLEEPPROF_STATE_UNINTERRUPTIBLE,
		[STATE_I] = SLEEPPROF_STATE_IDLE,
		[STATE_T] = SLEEPPROF_STATE_STOPPED | SLEEPPROF_STATE_TRACED |
			    SLEEPPROF_STATE_PARKED,
		[STATE_R] = SLEEPPROF_STATE_PREEMPTED,
	};
	uint32_t mask = 0;

	for (int state = 0; state < STATE_COUNT; state++)
		if (states & BIT(state))
			mask |= bits[state];
	return mask;
}

/* Filters compare global ids. In a pid namespace, only the module knows them. */
static int global_pid(struct session *session, int32_t pid, int32_t *global)
{
	struct sleepprof_snapshot snapshot;
	int error;

	*global = pid;
	if (session->machine.global_ids)
		return 0;
	error = module_snapshot(session->device, pid, &snapshot);
	*global = error ? 0 : snapshot.global_tgid;
	return error;
}

static int find_global_pids(struct session *session)
{
	struct perf_event_attr attr = perf_dummy_attr();
	/* Snapshots need the hooks armed, and a listener that sees the task. */
	__cleanup(closep) int listener = -1;
	int32_t global;

	if (!session->machine.global_ids) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = session->machine.module.totals_id;
		attr.exclude_kernel = 0;
		listener = perf_open(&session->machine.perf, &attr,
				     PERF_SCOPE_ALL,
				     session->machine.cpus.items[0]);
	}
	global_pid(session, getpid(), &session->wishes.own_tgid);
	array_for_each(pid, &session->options->pids.ids) {
		if (global_pid(session, *pid, &global))
			return 0;
		if (array_push(&session->global_pids.ids, global))
			return -ENOMEM;
	}
	if (session->global_pids.ids.count)
		session->wishes.tgids = &session->global_pids;
	return 0;
}

/*
 * The stock back end's CPU-wide events cannot be filtered by process. If the
 * target has a cgroup, as a service does, the rest of the machine is spared.
 */
static void narrow_to_cgroup(struct session *session,
			     const struct id_list *tids)
{
	struct perf_event_attr attr = perf_dummy_attr();
	struct cgroup_path *shared = &session->cgroup;
	struct cgroup_path other;

	if (!tids->ids.count || cgroup_of_thread(tids->ids.items[0], shared))
		return;
	array_for_each(tid, &tids->ids)
		if (cgroup_of_thread(*tid, &other) ||
		    strcmp(other.text, shared->text) != 0)
			return;
	session->cgroup_fd =
		open(shared->text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (perf_try(&session->machine.perf, &attr,
		     (struct perf_scope){ -1, session->cgroup_fd },
		     sched_getcpu()))
		closep(&session->cgroup_fd);
}

static size_t descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static void make_plan(struct session *session, enum reach reach)
{
	session->wishes.reach = reach;
	plan_make(&session->plan, &session->machine, &session->wishes,
		  rings_size(&session->rings, RING_STACKS));
}

static int plan_for_tasks(struct session *session, size_t descriptors)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	bool processes = session->info.target == TARGET_PROCESSES;
	int error = target_list_threads(session, &tids);
	size_t needed;

	make_plan(session, processes ? REACH_PROCESSES : REACH_THREADS);
	needed = tids.ids.count * session->plan.count *
		 session->machine.cpus.count;
	if (error || session->machine.access <
			     access_needed(session->wishes.module, true))
		return error;

	/* An attached task's own events are rescheduled at its every switch. */
	if (session->wishes.module && processes)
		error = find_global_pids(session);
	else if (needed > MIN(PER_TASK_EVENT_MAX, descriptors / 2))
		narrow_to_cgroup(session,
				 processes ? &session->options->pids : &tids);
	else
		return 0;
	make_plan(session, REACH_CPUS);
	return error;
}

static uint32_t knowledge_of(const struct session *session)
{
	uint32_t knows = KNOWS_CPU_TIME;

	if (session->plan.has_states)
		knows |= KNOWS_STATES;
	if (session->wishes.module)
		knows |= KNOWS_IOWAIT | KNOWS_RUNQUEUE;
	if (session->plan.has_wakers)
		knows |= KNOWS_WAKERS |
			 (session->wishes.wakers ? KNOWS_WAKER_STACKS : 0);
	return knows;
}

int capture_prepare(struct session *session)
{
	const struct live_options *options = session->options;
	size_t descriptors = descriptor_limit();
	int error;

	session->wishes = (struct wishes){
		.states = kernel_states(options->selection.states),
		.min_ns = options->selection.min_ns,
		.max_ns = options->selection.max_ns,
		.on_cpu = options->selection.on_cpu,
		.exact = options->exact,
		.wakers = options->wakers,
		.stack_size = options->stack_size,
	};
	error = choose_backend(session) ?:
			rings_init(&session->rings, &session->machine);
	if (error)
		return error;

	if (session->info.target == TARGET_COMMAND) {
		make_plan(session, REACH_COMMAND);
	} else if (options->all || options->cgroup) {
		if (session->wishes.module)
			error = find_global_pids(session);
		make_plan(session, REACH_CPUS);
	} else {
		error = plan_for_tasks(session, descriptors);
	}
	rings_set_stack_size(&session->rings, session->plan.stack_size);
	session->info.knows = knowledge_of(session);
	session->events = (struct events){ .machine = &session->machine,
					   .plan = &session->plan,
					   .rings = &session->rings };
	return error;
}

static int compare_ids(const void *a, const void *b)
{
	return *(const int32_t *)a - *(const int32_t *)b;
}

/*
 * A thread born meanwhile may have inherited all of its creator's events, some
 * or none. So it is attached in any case, and the tracker drops the duplicates.
 */
static int attach_new_threads(struct session *session, struct id_list *attached)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	size_t earlier = attached->ids.count;
	int error = target_list_threads(session, &tids);

	array_for_each(tid, &tids.ids) {
		if (error ||
		    (earlier && bsearch(tid, attached->ids.items, earlier,
					sizeof(*tid), compare_ids)))
			continue;
		error = events_attach(&session->events,
				      (struct perf_scope){ *tid, -1 });
		if (!error || error == -ESRCH)
			error = array_push(&attached->ids, *tid);
	}
	if (attached->ids.count)
		qsort(attached->ids.items, attached->ids.count, sizeof(int32_t),
		      compare_ids);
	return error;
}

static int attach_threads(struct session *session)
{
	__cleanup(id_list_deinit) struct id_list attached = {};
	size_t before = SIZE_MAX;
	int error = 0;

	for (int round = 0;
	     !error && round < ATTACH_ROUNDS && attached.ids.count != before;
	     round++) {
		before = attached.ids.count;
		error = attach_new_threads(session, &attached);
	}
	return error;
}

static int report_no_descriptors(const struct session *session)
{
	const struct machine *machine = &session->machine;
	enum access cpu_wide = access_needed(session->wishes.module, true);
	enum reach reach = session->wishes.reach;

	if (reach == REACH_COMMAND || reach == REACH_CPUS ||
	    machine->access >= cpu_wide)
		return log_fail(
			-EMFILE,
			"the limit of %zu open files is too low for the events; raise it with: ulimit -n",
			descriptor_limit());
	return log_fail(
		-EMFILE,
		"each thread takes %zu descriptors, and they ran out; raise ulimit -Hn, or let sleepprof use CPU-wide events: %s",
		session->plan.count * machine->cpus.count,
		machine_advise_access(machine, cpu_wide).text);
}

int capture_attach(struct session *session)
{
	struct events *events = &session->events;
	int error;

	if (session->wishes.reach == REACH_COMMAND)
		error = events_attach(
			events, (struct perf_scope){ session->child->pid, -1 });
	else if (session->wishes.reach == REACH_CPUS)
		error = events_attach(
			events, (struct perf_scope){ -1, session->cgroup_fd });
	else
		error = attach_threads(session);

	if (error == -ESRCH)
		return log_fail(error, "%s was killed before it could start",
				session->title);
	if (error == -EMFILE)
		return report_no_descriptors(session);
	array_for_each(event, &events->open)
		if (!error)
			error = decoder_add_event(session->decoder, event->id,
						  &event->plan->layout);
	return error;
}
