// SPDX-License-Identifier: GPL-2.0
#include "runtime/python/asyncio_loops.h"

/* After the head. */
#define SET_MASK 16
#define SET_TABLE 24
#define NODE_PREVIOUS 8

#define THREAD_STATES_MAX 2048
#define TASKS_MAX (1U << 18)
#define SET_SLOTS_MAX (4 * TASKS_MAX)
/* A loop that a thread has newly started is found within so many rounds. */
#define SEARCH_ROUNDS 8
/*
 * New tasks are at a list's end, but many of them have the address of one that was
 * listed before. So a walk from there ends only after this many listed ones in a row.
 */
#define LISTED_RUN 32
#define NODES_MAX 16384

void event_loops_deinit(struct event_loops *loops)
{
	hash_clear(loops->tasks, free);
}

bool event_loops_has(const struct event_loops *loops, uint64_t loop)
{
	for (unsigned int i = 0; loop && i < loops->thread_count; i++)
		if (loops->threads[i].loop == loop)
			return true;
	return false;
}

/* The child of a fork has its parent's tasks, but none of them will ever run there. */
static uint64_t running_loop(struct python_heap heap, uint64_t state,
			     const struct thread *thread)
{
	const struct asyncio_layout *layout = heap.layout;
	uint64_t loop;

	if (!layout->thread_dictionary)
		return remote_u64(heap.remote, state + layout->thread_loop);
	loop = python_look_up(heap,
			      remote_u64(heap.remote,
					 state + layout->thread_dictionary),
			      "__asyncio_running_event_loop__");
	/* Up to 3.11 that is a holder of the loop and a pid. Later, a fork resets it. */
	if (loop && layout->python.minor <= 11)
		loop = (int32_t)python_field(heap, loop, 8) ==
				       (thread->inner_pid ?: thread->pid) ?
			       python_field(heap, loop, 0) :
			       0;
	return loop && strcmp(python_type_name(heap, loop).text, "NoneType") !=
				       0 ?
		       loop :
		       0;
}

/*
 * From 3.12 it is the child that resets its loop, once it gets a CPU. Until then its
 * one thread's state has the tid of the parent's thread, in the word after thread_id.
 */
static bool is_left_from_fork(struct python_heap heap, uint64_t state,
			      const struct task_round *round)
{
	const struct cpython_layout *python = &heap.layout->python;
	const struct thread *thread = round->thread;

	return python->minor >= 12 && round->process->tids.count == 1 &&
	       process_member(round->process) == thread->pid &&
	       (int32_t)remote_u64(heap.remote,
				   state + python->thread_id + 8) !=
		       (thread->inner_pid ?: thread->pid);
}

/* A task is on the list of the thread that created it, whichever loop it is for. */
static void thread_consider(struct event_loops *loops, struct task_round *round,
			    struct loop_thread thread)
{
	struct python_heap heap = { &loops->layout, &round->remote };
	uint64_t list = thread.state + loops->layout.thread_tasks;

	thread.loop = running_loop(heap, thread.state, round->thread);
	if (thread.loop && is_left_from_fork(heap, thread.state, round))
		return;
	if (loops->thread_count < LOOP_THREADS_MAX &&
	    (thread.loop || (loops->layout.thread_tasks &&
			     remote_u64(heap.remote, list) != list)))
		loops->threads[loops->thread_count++] = thread;
}

static void threads_search(struct event_loops *loops, struct task_round *round)
{
	const struct cpython_layout *python = &loops->layout.python;
	uint64_t link = loops->layout.runtime + python->runtime_interpreters;
	struct remote *remote = &round->remote;
	struct loop_thread at = {};

	loops->thread_count = 0;
	for (int i = 0; i < THREAD_STATES_MAX; i++) {
		if (at.state) {
			thread_consider(loops, round, at);
			at.state = remote_u64(remote,
					      at.state + python->thread_next);
			continue;
		}
		at.interpreter = remote_u64(remote, link);
		if (!at.interpreter)
			return;
		at.state = remote_u64(
			remote, at.interpreter + python->interpreter_threads);
		link = at.interpreter + python->interpreter_next;
	}
}

/* The first that runs a loop, or NULL. */
static const struct loop_thread *loop_thread(const struct event_loops *loops)
{
	for (unsigned int i = 0; i < loops->thread_count; i++)
		if (loops->threads[i].loop)
			return &loops->threads[i];
	return NULL;
}

/* Gives 1 if it is new, 0, or -ENOMEM. */
static int task_list(struct event_loops *loops, uint64_t address, uint64_t turn)
{
	struct listed_task *task = hash_find(loops->tasks, address);
	bool is_new = !task;

	if (is_new && (address % 8 || HASH_COUNT(loops->tasks) >= TASKS_MAX))
		return 0;
	task = task ?: hash_create(loops->tasks, address, address);
	if (!task)
		return -ENOMEM;
	task->turn = turn;
	return is_new;
}

static uint64_t set_find(struct python_heap heap, uint64_t interpreter)
{
	const struct asyncio_layout *layout = heap.layout;
	uint64_t modules = remote_u64(
		heap.remote, interpreter + layout->interpreter_modules);
	uint64_t module = python_look_up(heap, modules, "asyncio.tasks");
	uint64_t weak_set = python_look_up(
		heap, python_field(heap, module, 0),
		layout->python.minor < 12 ? "_all_tasks" : "_scheduled_tasks");
	uint64_t set = python_first_attribute(heap, weak_set, "data");

	return python_is_instance(heap, set, "set") ? set : 0;
}

/*
 * An entry is a weak reference and its hash. That is the task's hash, which is its
 * address rotated, so the references need not be read.
 */
static int set_read(struct event_loops *loops, struct task_round *round)
{
	struct python_heap heap = { &loops->layout, &round->remote };
	uint64_t table = python_field(heap, loops->set, SET_TABLE);
	uint64_t slots = python_field(heap, loops->set, SET_MASK) + 1;
	struct {
		uint64_t key, hash;
	} entry;

	for (uint64_t left = MIN(slots, SET_SLOTS_MAX) * sizeof(entry), size;
	     left; left -= size, table += size) {
		size = MIN(left, sizeof(round->copy));
		if (target_read_object(heap.remote->ops, heap.remote->tid,
				       table, round->copy,
				       size) != (ssize_t)size)
			return -EAGAIN;
		for (size_t at = 0; at < size; at += sizeof(entry)) {
			memcpy(&entry, round->copy + at, sizeof(entry));
			if (entry.key &&
			    task_list(loops, entry.hash << 4 | entry.hash >> 60,
				      round->turn) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static bool is_list_head(const struct event_loops *loops, uint64_t node)
{
	const struct asyncio_layout *layout = &loops->layout;

	for (const struct loop_thread *thread = loops->threads;
	     thread < loops->threads + loops->thread_count; thread++)
		if (node == thread->state + layout->thread_tasks ||
		    node == thread->interpreter + layout->interpreter_tasks)
			return true;
	return false;
}

/* A walk that is cut short leaves its place in loops->unread. */
static int nodes_walk(struct event_loops *loops, struct task_round *round,
		      uint64_t node, int listed_max)
{
	for (int i = 0, listed = 0;
	     listed < listed_max && node && !is_list_head(loops, node); i++) {
		int added;

		if (i == NODES_MAX || !round->remote.reads_left) {
			loops->unread = node;
			break;
		}
		added = task_list(loops, node - loops->layout.task_node,
				  round->turn);
		if (added < 0)
			return added;
		listed = added ? 0 : listed + 1;
		if (listed < listed_max)
			node = remote_u64(&round->remote, node + NODE_PREVIOUS);
	}
	return 0;
}

int event_loops_follow(struct event_loops *loops, struct task_round *round,
		       uint64_t node)
{
	uint64_t address = node - loops->layout.task_node;

	return !round->remote.reads_left || hash_find(loops->tasks, address) ?
		       0 :
		       nodes_walk(loops, round, node, 1);
}

static int list_read(struct event_loops *loops, struct task_round *round,
		     uint64_t head)
{
	return nodes_walk(loops, round,
			  remote_u64(&round->remote, head + NODE_PREVIOUS),
			  LISTED_RUN);
}

/* Until the tasks have all been listed once, a count of them would be too low. */
static int lists_read(struct event_loops *loops, struct task_round *round,
		      const struct loop_thread *running)
{
	const struct asyncio_layout *layout = &loops->layout;
	uint64_t unread = loops->is_listed ? 0 : loops->unread;
	int error = 0;

	loops->unread = 0;
	for (unsigned int i = 0; i < loops->thread_count && !error; i++)
		error = list_read(loops, round,
				  loops->threads[i].state +
					  layout->thread_tasks);
	/* It takes over the tasks of a thread that exits. */
	error = error ?:
			list_read(loops, round,
				  running->interpreter +
					  layout->interpreter_tasks);
	error = error ?: nodes_walk(loops, round, unread, 1);
	loops->is_listed |= !loops->unread;
	return error ?: loops->is_listed ? 0 : -EAGAIN;
}

int event_loops_update(struct event_loops *loops, struct task_round *round)
{
	const struct asyncio_layout *layout = &loops->layout;
	struct python_heap heap = { layout, &round->remote };
	unsigned int count = loops->thread_count;
	const struct loop_thread *running;

	loops->thread_count = 0;
	for (unsigned int i = 0; i < count; i++)
		thread_consider(loops, round, loops->threads[i]);
	if (!loop_thread(loops) || round->turn % SEARCH_ROUNDS == 0)
		threads_search(loops, round);
	running = loop_thread(loops);
	if (!running)
		return round->remote.reads_left ? -ENODATA : -EAGAIN;
	if (!layout->task_node) {
		loops->set = loops->set ?: set_find(heap, running->interpreter);
		return loops->set ? set_read(loops, round) : -ENOENT;
	}
	return lists_read(loops, round, running);
}
