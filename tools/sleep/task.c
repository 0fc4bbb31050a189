// SPDX-License-Identifier: GPL-2.0
/* Which threads there are: births, names, execs and deaths. */
#include "sleep/task.h"

#include <assert.h>
#include <string.h>

#include "base/duration.h"
#include "sleep/deliver.h"

/*
 * A second fork record for a tid within this time tells of the same birth. A
 * hypervisor can stop the CPU between the two.
 */
#define SAME_BIRTH_NS NS_PER_S
/* An exec is reported before the new arguments are in place. */
#define COMMAND_TRIES 8

struct task *task_find(struct tracker *tracker, int32_t tid)
{
	struct task *task = task_recent(tracker, tid) ?:
				    hash_find(tracker->tasks, tid);

	if (task)
		*task_recent_slot(tracker, tid) = task;
	return task;
}

const struct thread *tracker_thread(const struct tracker *tracker, int32_t tid)
{
	const struct task *task = hash_find(tracker->tasks, tid);

	return task ? &task->thread : NULL;
}

struct task *task_find_global(struct tracker *tracker, int32_t global_tid)
{
	struct task *task;

	if (tracker->config.global_ids)
		return task_find(tracker, global_tid);
	HASH_FIND(global_hh, tracker->global_tasks, &global_tid,
		  sizeof(global_tid), task);
	return task;
}

const struct thread *tracker_global_thread(struct tracker *tracker,
					   int32_t global_tid)
{
	const struct task *task = task_find_global(tracker, global_tid);

	return task ? &task->thread : NULL;
}

static void forget_global_tid(struct tracker *tracker, struct task *task)
{
	if (task && task->global_tid) {
		HASH_DELETE(global_hh, tracker->global_tasks, task);
		task->global_tid = 0;
	}
}

int task_set_global_tid(struct tracker *tracker, struct task *task,
			int32_t global_tid)
{
	if (tracker->config.global_ids || !global_tid ||
	    task->global_tid == global_tid)
		return 0;
	forget_global_tid(tracker, task);
	forget_global_tid(tracker, task_find_global(tracker, global_tid));
	task->global_tid = global_tid;
	HASH_ADD(global_hh, tracker->global_tasks, global_tid,
		 sizeof(global_tid), task);
	if (task->global_hh.tbl)
		return 0;
	task->global_tid = 0;
	return -ENOMEM;
}

static void task_unlist(struct tracker *tracker, struct task *task)
{
	assert(tracker->tasks);
	*task_recent_slot(tracker, task->thread.tid) = NULL;
	HASH_DEL(tracker->tasks, task);
}

static void task_free(struct tracker *tracker, struct task *task)
{
	forget_global_tid(tracker, task);
	if (tracker->accounting->deinit)
		tracker->accounting->deinit(task);
	free((char *)task->thread.command);
	free(task);
}

/* Takes the task over, also if it fails. */
static int task_list(struct tracker *tracker, struct task *task)
{
	if (!hash_add(tracker->tasks, thread.tid, task))
		return 0;
	task_free(tracker, task);
	return -ENOMEM;
}

void task_forget(struct tracker *tracker, struct task *task)
{
	task_unlist(tracker, task);
	task_free(tracker, task);
}

int task_exit(struct tracker *tracker, struct task *task, uint64_t time_ns)
{
	int error = tracker->accounting->cut(tracker, task, time_ns);

	task->thread.exit_ns = MAX(time_ns, 1);
	task->thread.version++;
	tracker->live_count--;
	tracker->exits_since_sweep++;
	tracker->last_exit_ns =
		MAX(tracker->last_exit_ns, task->thread.exit_ns);
	return error ?: deliver_thread_times(tracker, task, time_ns, true);
}

int task_vanish(struct tracker *tracker, struct task *task, uint64_t time_ns)
{
	task->phase = PHASE_UNKNOWN;
	return task_exit(tracker, task, time_ns);
}

static int task_identify(struct tracker *tracker, struct task *task,
			 const struct task *creator)
{
	struct resolver_ops *resolver = tracker->config.resolver;

	task->thread.version++;
	if (!resolver->identity)
		return 0;
	return resolver->identity(resolver, &task->thread,
				  creator ? &creator->thread : NULL);
}

int task_refresh(struct tracker *tracker, struct task *task,
		 const struct record *record)
{
	uint64_t cgroup_id =
		record->type == RECORD_SAMPLE ? record->sample.cgroup_id : 0;
	struct resolver_ops *resolver = tracker->config.resolver;

	if (cgroup_id && cgroup_id != task->cgroup_id && resolver->moved) {
		int error = resolver->moved(resolver, &task->thread, cgroup_id);

		if (error)
			return error;
		task->cgroup_id = cgroup_id;
		task->thread.version++;
	}
	if (!task->command_tries || task->thread.command)
		return 0;
	task->command_tries--;
	return task_identify(tracker, task, NULL);
}

static int thread_copy_process(struct thread *thread,
			       const struct thread *other)
{
	thread->cgroup = other->cgroup;
	thread->container = other->container;
	if (!other->command)
		return 0;
	thread->command = strdup(other->command);
	return thread->command ? 0 : -ENOMEM;
}

static int thread_inherit(struct thread *thread, const struct thread *creator)
{
	thread->creator_id = creator->id;
	thread->parent_pid = thread->pid == creator->pid ? creator->parent_pid :
							   creator->pid;
	thread->comm = creator->comm;
	return thread_copy_process(thread, creator);
}

static int task_name(struct tracker *tracker, struct task *task,
		     const char *name)
{
	const char *comm = pool_string(tracker->config.info->pool, name);

	if (!comm)
		return -ENOMEM;
	task->thread.comm = comm;
	task->thread.version++;
	return 0;
}

/* Makes room for a tid: if its owner still lives, we missed its exit. */
static int tid_vacate(struct tracker *tracker, int32_t tid, uint64_t time_ns)
{
	struct task *owner = task_find(tracker, tid);
	int error = 0;

	if (!owner)
		return 0;
	if (task_is_live(owner))
		error = task_vanish(tracker, owner, time_ns);
	task_forget(tracker, owner);
	return error;
}

/* A thread that is found in mid-run has only now joined the target. */
static bool joined_late(const struct tracker *tracker,
			const struct record *record)
{
	return record->type == RECORD_FOUND &&
	       record->time_ns > tracker->config.info->start_ns;
}

/* A thread that was there all along has a born_ns of 0. */
static int task_create(struct tracker *tracker, const struct record *record,
		       uint64_t born_ns, struct task **created)
{
	int error = tid_vacate(tracker, record->tid, record->time_ns);
	struct task *task;

	if (error)
		return error;
	task = calloc(1, sizeof(*task));
	if (!task)
		return -ENOMEM;
	task->thread.id = ++tracker->last_id;
	task->thread.pid = record->pid;
	task->thread.tid = record->tid;
	if (born_ns >= tracker->config.info->start_ns)
		task->thread.born_ns = born_ns;
	task->thread_times.from_ns =
		joined_late(tracker, record) ? record->time_ns : born_ns;
	task->known_ns = record->time_ns;
	/* A launched command writes the record of its exec itself. */
	if (born_ns && record->type == RECORD_COMM)
		task->phase = PHASE_RUNNING;
	error = task_list(tracker, task);
	if (error)
		return error;
	tracker->live_count++;
	tracker->accounting->begin(tracker, task, record);
	*created = task;
	return task_name(tracker, task, "?");
}

/*
 * A launched command is watched from its exec on. Its first record need not be
 * the exec's: it can be preempted just after its events are enabled.
 */
static uint64_t birth_of_stranger(const struct tracker *tracker,
				  const struct record *record)
{
	bool is_command = record->tid == tracker->config.info->command_pid;

	return is_command ? record->time_ns : 0;
}

int task_of_record(struct tracker *tracker, const struct record *record,
		   struct task **task)
{
	*task = task_find(tracker, record->tid);
	if (*task) {
		if (!task_is_live(*task))
			*task = NULL;
		return 0;
	}
	/*
	 * Older kernels also write a waker's sample to the woken task's event, though
	 * the waker is outside the target. Background samples may be of the whole
	 * machine.
	 */
	if (record->type == RECORD_SAMPLE &&
	    (record->sample.event->role == EVENT_WAKING ||
	     record->sample.event->background))
		return 0;
	if (record->tid <= 0 ||
	    (tracker->config.known_threads_only &&
	     !(record->type == RECORD_COMM &&
	       record->tid == tracker->config.info->command_pid)))
		return 0;
	return task_create(tracker, record, birth_of_stranger(tracker, record), task) ?:
		       task_identify(tracker, *task, NULL);
}

static bool is_followed(struct tracker *tracker, const struct record *fork,
			const struct task *creator)
{
	const struct tracker_config *config = &tracker->config;

	if (!config->known_threads_only)
		return true;
	/* Its creator can have exited before the attach came to it. */
	if (!creator)
		return config->follow_threads && fork->tid != fork->pid &&
		       task_find(tracker, fork->pid);
	return fork->pid == creator->thread.pid ? config->follow_threads :
						  config->follow_processes;
}

static int task_fork(struct tracker *tracker, const struct record *record)
{
	struct task *creator = task_find(tracker, record->fork.parent_tid);
	struct task *task = task_find(tracker, record->tid);
	int error;

	/* One born during the attach can be both found and inherited. */
	if (task && task->thread.pid == record->pid &&
	    (task == creator ||
	     (task_is_live(task) &&
	      record->time_ns <= task->known_ns + SAME_BIRTH_NS)))
		return 0;
	if (task == creator)
		creator = NULL;
	if (!is_followed(tracker, record, creator))
		return tid_vacate(tracker, record->tid, record->time_ns);

	error = task_create(tracker, record, record->time_ns, &task);
	if (!error && creator)
		error = thread_inherit(&task->thread, &creator->thread);
	if (error)
		return error;
	if (creator)
		task->cgroup_id = creator->cgroup_id;
	return task_identify(tracker, task, creator);
}

static int task_found(struct tracker *tracker, const struct record *record)
{
	struct task *task = task_find(tracker, record->tid), *sibling;
	int error;

	if (task && task_is_live(task))
		return 0;
	error = task_create(tracker, record, 0, &task);
	if (error)
		return error;
	task->thread.parent_pid = record->comm.parent_pid;
	/* A process's threads are found together, and /proc is asked about it once. */
	sibling = task_find(tracker, tracker->last_found_tid);
	tracker->last_found_tid = record->tid;
	if (sibling && (sibling == task || !task_is_live(sibling) ||
			sibling->thread.pid != record->pid))
		sibling = NULL;
	if (sibling)
		error = thread_copy_process(&task->thread, &sibling->thread);
	return error						   ?:
		       task_name(tracker, task, record->comm.name) ?:
		       task_identify(tracker, task, sibling);
}

/* A thread that calls exec takes the tid of its leader, who has exited. */
static int take_over_leader(struct tracker *tracker, const struct record *exec)
{
	struct task *leader = task_find(tracker, exec->tid);
	struct task *task;

	/* Its last totals may be a moment behind. */
	if (leader && task_is_live(leader) && leader->exiting) {
		int error = task_exit(tracker, leader, exec->time_ns);

		if (error)
			return error;
	}
	if (leader && task_is_live(leader))
		return 0;
	task = tracker->tasks;
	while (task && !(task->thread.pid == exec->pid && task_is_live(task)))
		task = task->hh.next;
	if (!task)
		return 0;
	if (leader)
		task_forget(tracker, leader);
	task_unlist(tracker, task);
	task->thread.tid = exec->tid;
	return task_list(tracker, task);
}

int task_update(struct tracker *tracker, const struct record *record)
{
	bool is_comm = record->type == RECORD_COMM;
	struct task *task = NULL;
	int error = 0;

	if (record->tid <= 0)
		return 0;
	if (record->type == RECORD_FORK)
		return task_fork(tracker, record);
	if (record->type == RECORD_FOUND)
		return task_found(tracker, record);

	if (is_comm && record->comm.exec)
		error = take_over_leader(tracker, record);
	if (!error)
		error = task_of_record(tracker, record, &task);
	if (error || !task)
		return error;
	if (!is_comm)
		return task_identify(tracker, task, NULL);
	error = task_name(tracker, task, record->comm.name);
	if (error || !record->comm.exec)
		return error;
	task->command_tries = COMMAND_TRIES;
	return task_identify(tracker, task, NULL);
}
