// SPDX-License-Identifier: GPL-2.0
#include "graph/graph.h"

#include <string.h>

#include "base/macros.h"
#include "model/pool_name.h"

int graph_init(struct graph *graph)
{
	graph->running.wait.kind = graph->helping.wait.kind = WAIT_RUNNING;
	graph->ready.wait.kind = WAIT_CPU;
	graph->unseen.wait.kind = WAIT_OTHER;
	graph->filtered.wait.kind = WAIT_OTHER;
	graph->stopped.wait.kind = WAIT_STOPPED;
	graph->classifier = classifier_create();
	return graph->classifier ? 0 : -ENOMEM;
}

static void task_destroy(struct graph_task *task)
{
	while (task->sites) {
		struct thread_wait *site = task->sites;

		task->sites = site->same_task;
		free(site);
	}
	free(task->history.entries);
	free(task->recent);
	free(task);
}

void graph_deinit(struct graph *graph)
{
	HASH_CLEAR(hh, graph->sites);
	HASH_CLEAR(hh, graph->pids);
	HASH_CLEAR(by_tid, graph->tids);
	hash_clear(graph->tasks, task_destroy);
	hash_clear(graph->wait_sites, free);
	hash_clear(graph->calls, free);
	while (graph->processes) {
		struct graph_process *process = graph->processes;

		graph->processes = process->next;
		free(process->command);
		free(process);
	}
	classifier_destroy(graph->classifier);
}

/* With is_new, a process of that pid that has exited is another one. */
static struct graph_process *process_get(struct graph *graph, int32_t pid,
					 bool is_new)
{
	struct graph_process *process = hash_find(graph->pids, pid);

	if (process && !(is_new && process->leader && process->leader->exit_ns))
		return process;
	if (process)
		HASH_DEL(graph->pids, process);

	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	process->pid = pid;
	process->next = graph->processes;
	graph->processes = process;
	return hash_add(graph->pids, pid, process) ? NULL : process;
}

static struct graph_task *task_get(struct graph *graph, uint32_t id)
{
	struct graph_task **recent =
		&graph->recent[id % ARRAY_SIZE(graph->recent)];
	struct graph_task *task;

	if (!*recent || (*recent)->id != id)
		*recent = hash_find(graph->tasks, id);
	if (*recent)
		return *recent;
	task = hash_create(graph->tasks, id, id);
	if (!task)
		return NULL;
	task->comm = "?";
	return task;
}

struct graph_task *graph_find_tid(const struct graph *graph, int32_t tid)
{
	struct graph_task *task;

	HASH_FIND(by_tid, graph->tids, &tid, sizeof(tid), task);
	return task;
}

/* A tid is reused after an exit, and changes hands at an exec. */
static int task_set_tid(struct graph *graph, struct graph_task *task,
			int32_t tid)
{
	struct graph_task *holder = graph_find_tid(graph, tid);

	if (holder == task)
		return 0;
	if (holder)
		HASH_DELETE(by_tid, graph->tids, holder);
	if (graph->tids && graph_find_tid(graph, task->tid) == task)
		HASH_DELETE(by_tid, graph->tids, task);
	task->tid = tid;
	HASH_ADD(by_tid, graph->tids, tid, sizeof(tid), task);
	return task->by_tid.tbl ? 0 : -ENOMEM;
}

static int task_identify(struct graph *graph, struct graph_task *task,
			 int32_t pid, int32_t tid, const char *comm)
{
	task->role = comm_pool_key(comm);
	task->comm = comm;

	if (!task->process) {
		task->process = process_get(graph, pid, pid == tid);
		if (!task->process)
			return -ENOMEM;
		task->same_process = task->process->tasks;
		task->process->tasks = task;
	}
	if (pid == tid)
		task->process->leader = task;
	return task_set_tid(graph, task, tid);
}

static int process_describe(struct graph *graph, struct graph_process *process,
			    const struct thread *thread)
{
	if (!process->parent && thread->parent_pid &&
	    thread->parent_pid != thread->pid) {
		process->parent = process_get(graph, thread->parent_pid, false);
		if (!process->parent)
			return -ENOMEM;
	}
	if (!thread->command ||
	    (process->command && thread->pid != thread->tid))
		return 0;
	free(process->command);
	process->command = strdup(thread->command);
	return process->command ? 0 : -ENOMEM;
}

/*
 * Two services may run the same program with the same stacks, yet must be judged
 * apart. A title such as "postgres: alice" counts up to its colon.
 */
static uint64_t family_of(const struct thread *thread, const char *command)
{
	size_t word = strcspn(command, " ");
	const char *cgroup = thread->cgroup ?: "";

	return XXH3_64bits_withSeed(
		command,
		word && command[word - 1] == ':' ? word : strlen(command),
		XXH3_64bits_withSeed(cgroup, strlen(cgroup),
				     (uint32_t)thread->parent_pid));
}

static int task_describe(struct graph *graph, struct graph_task *task,
			 const struct thread *thread)
{
	int error = task_identify(graph, task, thread->pid, thread->tid,
				  thread->comm);

	if (error)
		return error;
	task->described = true;
	task->version = thread->version;
	task->inner_tid = thread->inner_tid;
	task->born_ns = thread->born_ns;
	if (thread->creator_id && thread->creator_id != thread->id) {
		task->creator = task_get(graph, thread->creator_id);
		if (!task->creator)
			return -ENOMEM;
	}
	error = process_describe(graph, task->process, thread);
	task->process->cgroup = graph_cgroup_hash(thread->cgroup);
	task->family = family_of(thread, task->process->command ?: "");
	return error;
}

struct graph_task *graph_get_task(struct graph *graph,
				  const struct thread *thread)
{
	struct graph_task *task = task_get(graph, thread->id);

	if (!task)
		return NULL;
	if ((!task->described || task->version != thread->version) &&
	    task_describe(graph, task, thread))
		return NULL;
	return task;
}

/* Until its thread times come, a thread that never sleeps is known only as a waker. */
struct graph_task *graph_get_waker(struct graph *graph,
				   const struct waker *waker)
{
	struct graph_task *task = task_get(graph, waker->thread_id);

	if (task && !task->described && waker->comm &&
	    waker->comm != task->comm &&
	    task_identify(graph, task, waker->pid, waker->tid, waker->comm))
		return NULL;
	return task;
}

static int wait_site_classify(struct graph *graph, struct wait_site *wait_site)
{
	const struct wait *wait =
		classifier_wait(graph->classifier, wait_site->key.stack);

	if (!wait)
		return -ENOMEM;
	wait_site->wait = *wait;
	wait_site->wait.kind = wait_refine(wait, wait_site->key.object);
	wait_site->object = wait_object(wait, wait_site->key.object);
	return 0;
}

int graph_reclassify(struct graph *graph)
{
	int error = 0;

	for (struct wait_site *wait_site = graph->wait_sites;
	     wait_site && !error; wait_site = wait_site->hh.next)
		error = wait_site_classify(graph, wait_site);
	return error;
}

static struct wait_call *call_get(struct graph *graph,
				  const struct wait_site_key *site)
{
	const struct stack *stack = site->stack;
	/* With no user frames, the kernel's have to tell the calls apart. */
	uint32_t depth = stack_user_depth(stack) > 1 ? stack_user_depth(stack) :
						       stack->count;
	struct wait_call_key key = {
		site->role, site->family,
		XXH3_64bits(stack->frames, depth * sizeof(*stack->frames))
	};

	return hash_get(graph->calls, key, key);
}

static struct wait_site *wait_site_get(struct graph *graph,
				       struct wait_site_key key)
{
	struct wait_site *wait_site = hash_find(graph->wait_sites, key);

	if (wait_site)
		return wait_site;
	wait_site = calloc(1, sizeof(*wait_site));
	if (!wait_site)
		return NULL;
	wait_site->key = key;
	wait_site->number = HASH_COUNT(graph->wait_sites) + 1;
	wait_site->call = call_get(graph, &key);
	if (!wait_site->call || wait_site_classify(graph, wait_site) ||
	    hash_add(graph->wait_sites, key, wait_site)) {
		free(wait_site);
		return NULL;
	}
	return wait_site;
}

static struct thread_wait *site_create(struct graph *graph, struct site_key key,
				       const struct object *object,
				       struct thread_wait *first)
{
	__cleanup(freep) struct thread_wait *site = calloc(1, sizeof(*site));

	if (!site)
		return NULL;
	site->key = key;
	site->first_end_ns = UINT64_MAX;
	site->wait_site = wait_site_get(
		graph, (struct wait_site_key){ key.task->role, key.task->family,
					       key.stack, object });
	if (!site->wait_site || (!first && hash_add(graph->sites, key, site)))
		return NULL;
	if (first) {
		site->same_stack = first->same_stack;
		first->same_stack = site;
	}
	site->wait_site->threads++;
	site->same_task = key.task->sites;
	key.task->sites = site;
	return take_pointer(site);
}

struct wait_site *graph_get_caller(struct graph *graph,
				   const struct graph_task *task,
				   const struct stack *stack)
{
	struct wait_site *wait_site = wait_site_get(
		graph, (struct wait_site_key){ task->role, task->family, stack,
					       NULL });

	if (wait_site && !wait_site->threads)
		wait_site->is_caller = true;
	return wait_site;
}

struct thread_wait *graph_get_site(struct graph *graph, struct graph_task *task,
				   const struct sleep *sleep)
{
	struct site_key key = { task, sleep->stack };
	const struct object *object = sleep->object;
	struct thread_wait *first, *site = task->last_site;

	if (site && site->key.stack == key.stack &&
	    site->wait_site->key.object == object)
		return site;

	first = hash_find(graph->sites, key);
	for (site = first; site && site->wait_site->key.object != object;)
		site = site->same_stack;
	task->last_site = site ?: site_create(graph, key, object, first);
	return task->last_site;
}

struct graph_task *graph_find_task(const struct graph *graph, uint32_t id)
{
	return hash_find(graph->tasks, id);
}

struct thread_wait *graph_find_site(const struct graph *graph,
				    uint32_t thread_id,
				    const struct stack *stack,
				    const struct object *object)
{
	struct site_key key = { graph_find_task(graph, thread_id), stack };
	struct thread_wait *site = hash_find(graph->sites, key);

	while (site && site->wait_site->key.object != object)
		site = site->same_stack;
	return site;
}

/*
 * An exited thread's history is kept for a while, for those that waited for it. A
 * command's critical path needs it until the end.
 */
static void task_exit(struct graph *graph, struct graph_task *task)
{
	struct graph_task **slot =
		&graph->exited[graph->exit_count++ % EXITED_COUNT];
	struct graph_process *process = task->process;

	if (*slot) {
		free(take_pointer((*slot)->recent));
		(*slot)->is_forgotten = !graph->info.command_pid;
		history_retire(&(*slot)->history, graph->info.command_pid,
			       &graph->history_room);
	}
	*slot = task;
	process->last_exit = task;
	if (process->parent)
		process->parent->last_child_exit = task;
}

static void count_unsampled(struct unsampled_sleeps *unsampled,
			    const struct thread_times *thread_times)
{
	uint64_t count = elapsed(unsampled->seen, thread_times->sleeps);

	unsampled->seen = 0;
	/* One may be under way, and those that a filter took may be of any length. */
	if (count <= 1 || thread_times->filtered_ns)
		return;
	unsampled->count += count * COUNT_ONE;
	unsampled->first_end_ns = unsampled->first_end_ns ?:
							    thread_times->to_ns;
	unsampled->last_start_ns = thread_times->from_ns;
}

int graph_thread_times(struct graph *graph,
		       const struct thread_times *thread_times)
{
	struct graph_task *task = graph_get_task(graph, thread_times->thread);

	if (!task)
		return -ENOMEM;
	task->life_ns += elapsed(thread_times->from_ns, thread_times->to_ns);
	task->until_ns = MAX(task->until_ns, thread_times->to_ns);
	count_unsampled(&task->unsampled, thread_times);
	task->on_cpu_ns += thread_times->on_cpu_ns;
	task->preempted_ns += thread_times->preempted_ns;
	task->runqueue_ns += thread_times->runqueue_ns;
	task->filtered_ns += thread_times->filtered_ns;
	if (!(graph->info.selection.states & BIT(STATE_T)))
		task->stopped_ns += thread_times->blocked_ns[STATE_T];
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		task->blocked_ns += thread_times->blocked_ns[state];

	if (thread_times->thread->exit_ns && !task->exit_ns) {
		task->exit_ns = thread_times->thread->exit_ns;
		task_exit(graph, task);
	}
	return 0;
}

struct graph_task *graph_main_task(const struct graph *graph)
{
	struct graph_process *process =
		hash_find(graph->pids, graph->info.command_pid);

	return graph->info.command_pid && process ? process->leader : NULL;
}

/*
 * A descriptor belongs to a process, and not to one of its threads. Of several, only the
 * one that forked the waiter is known to have had a part in it.
 */
static struct graph_task *thread_at_other_end(const struct graph_task *waiter,
					      struct graph_task *holder)
{
	const struct graph_task *forked = waiter->process->leader;

	if (!holder || holder != holder->process->leader ||
	    holder->process == waiter->process ||
	    !holder->process->tasks->same_process)
		return holder;
	return forked && forked->creator &&
			       forked->creator->process == holder->process ?
		       forked->creator :
		       NULL;
}

struct graph_task *graph_owner(const struct graph *graph,
			       const struct graph_task *task)
{
	int32_t tid = task->latest.owner_tid;
	struct graph_task *owner = task->process->tasks;

	if (!tid)
		return NULL;
	if (wait_site_has(task->latest.wait_site, TRAIT_DESCRIPTOR) &&
	    !task->latest.owner_is_thread)
		return thread_at_other_end(task, graph_find_tid(graph, tid));
	if (!task->inner_tid || task->latest.wait_site->wait.kind != WAIT_MUTEX)
		return graph_find_tid(graph, tid);
	/* A mutex holds the id that its own pid namespace knows. */
	while (owner && (owner->inner_tid ?: owner->tid) != tid)
		owner = owner->same_process;
	return owner;
}

void graph_reset_facts(struct graph *graph)
{
	const struct graph_task *main_task = graph_main_task(graph);

	for (struct graph_process *process = graph->processes; process;
	     process = process->next)
		process->facts = (struct graph_process_facts){};
	for (struct wait_call *call = graph->calls; call; call = call->hh.next)
		call->facts = (struct wait_call_facts){};
	for_each_wait_site(wait_site, graph)
		wait_site->facts = (struct wait_site_facts){};
	graph->running.facts = graph->ready.facts = graph->unseen.facts =
		(struct wait_site_facts){};
	for_each_task(task, graph) {
		task->facts = (struct graph_task_facts){};
		for_each_thread_wait(site, task) {
			site->wait_site->facts.of_main_thread |= task ==
								 main_task;
			site->wait_site->facts.shown_ns += site->shown_ns;
			site->wait_site->facts.wakes += task->wakes;
		}
	}
}

bool wait_sites_share_lock(const struct wait_site *a, const struct wait_site *b)
{
	if (a->wait.kind != b->wait.kind)
		return false;
	/* Each waiter may have a word of its own, as a database's transactions do. */
	if (a->wait.kind == WAIT_SEMAPHORE || a->wait.kind == WAIT_CONDITION ||
	    a->wait.kind == WAIT_FUTEX ||
	    (a->wait.kind == WAIT_QUEUE_GET && a->wait.taker))
		return a->call == b->call;
	/* A lock's name is not read in every sleep. */
	return wait_site_has(a, TRAIT_LOCK) &&
	       (a->object == b->object ||
		(a->call == b->call && !(a->object && b->object)));
}

bool task_descends(const struct graph_task *task,
		   const struct graph_task *elder)
{
	const struct graph_process *process = task->process;

	for (int i = 0; i < GENERATION_LIMIT && (task || process); i++) {
		if (task == elder || (process && process->leader == elder))
			return true;
		task = task ? task->creator : NULL;
		process = process ? process->parent : NULL;
	}
	return false;
}
