// SPDX-License-Identifier: GPL-2.0
#include "graph/walk.h"

/* A walk's work is at most this many times its sleeps_limit, or else the graph's size. */
#define VISIT_FACTOR 8

/* A stretch of time, on its way down a chain. It has depth hops so far. */
struct slice {
	uint64_t from_ns;
	uint64_t to_ns;
	double weight;
	unsigned int depth;
	bool partial;
};

static double slice_ns(const struct slice *slice)
{
	return (double)elapsed(slice->from_ns, slice->to_ns) * slice->weight;
}

static struct slice slice_clip(struct slice slice, uint64_t from_ns,
			       uint64_t to_ns)
{
	slice.from_ns = MAX(slice.from_ns, from_ns);
	slice.to_ns = MIN(slice.to_ns, to_ns);
	return slice;
}

/* Ends the chain with one more hop, or with no wait site at the hops that it has. */
static void charge(struct path_walk *walk, const struct slice *slice,
		   struct graph_task *task, struct wait_site *wait_site,
		   double ns)
{
	struct stretch stretch = {
		walk->hops,	slice->depth,	ns,
		slice->partial, slice->from_ns, slice->to_ns
	};

	if (wait_site)
		walk->hops[stretch.count++] =
			(struct path_hop){ task, wait_site };
	if (ns && stretch.count && !walk->error)
		walk->error = walk->visit(walk, &stretch);
}

static bool is_waiting(const struct path_walk *walk, unsigned int depth,
		       const struct graph_task *task)
{
	while (depth--)
		if (walk->hops[depth].task == task)
			return true;
	return false;
}

static void walk_tasks(struct path_walk *walk, struct graph_task *task,
		       struct slice slice);

static void walk_sleep(struct path_walk *walk, struct graph_task *task,
		       const struct sleep_entry *entry,
		       struct graph_task *waker, struct slice slice)
{
	struct slice asleep, woken;

	walk->hops[slice.depth++] = (struct path_hop){ task, entry->wait_site };
	asleep = slice_clip(slice, 0, entry->wake_ns);
	woken = slice_clip(slice, entry->wake_ns, UINT64_MAX);
	charge(walk, &woken, task, &walk->graph->ready, slice_ns(&woken));
	if (waker && slice.depth < walk->depth_limit &&
	    !wait_site_has(entry->wait_site, TRAIT_FINAL) &&
	    !is_waiting(walk, slice.depth, waker))
		walk_tasks(walk, waker, asleep);
	else
		charge(walk, &asleep, NULL, NULL, slice_ns(&asleep));
}

/*
 * Whether the sleep waited for the exit of a task that was working until then. A
 * periodic thread that is told to stop, and is then joined, was not working.
 */
static bool awaited_exit(const struct sleep_entry *entry)
{
	const struct graph_task *waker = entry->waker;
	const struct sleep_entry *last =
		waker ? history_at(&waker->history, 0) : NULL;

	if (!waker || waker->exit_ns < entry->start_ns ||
	    waker->exit_ns > entry->end_ns + EXIT_DELAY_NS)
		return false;
	return !last ||
	       !wait_site_has(last->wait_site, TRAIT_HOME | TRAIT_FINAL) ||
	       wait_class(last->wait_site->wait.kind)->verdict ==
		       VERDICT_HARMFUL;
}

/* Where only the latest sleeps are read, they stand for the whole slice. */
static struct slice slice_within_limit(const struct path_walk *walk,
				       struct slice slice,
				       const struct sleep_history *history,
				       uint32_t count)
{
	double whole_ns = slice_ns(&slice);

	if (!walk->sleeps_limit || count <= walk->sleeps_limit ||
	    history->entries[count - walk->sleeps_limit].start_ns <=
		    slice.from_ns)
		return slice;
	slice.from_ns = history->entries[count - walk->sleeps_limit].start_ns;
	slice.partial = true;
	if (slice.from_ns < slice.to_ns)
		slice.weight = whole_ns / (double)(slice.to_ns - slice.from_ns);
	return slice;
}

static struct slice slice_of_sleep(struct slice whole,
				   const struct sleep_entry *entry)
{
	struct slice slice = slice_clip(whole, entry->start_ns, entry->end_ns);

	if (entry->weight > 1 && slice_ns(&slice) > 0)
		slice.weight *= MIN(entry->weight,
				    MAX(WEIGHT_LIMIT,
					slice_ns(&whole) / slice_ns(&slice)));
	slice.partial |= entry->partial;
	return slice;
}

/*
 * A database's session may keep its locks between requests, but a thread never keeps
 * a mutex.
 */
static bool was_released(const struct wait_site *lock,
			 const struct wait_site *own)
{
	enum wait_kind kind = lock ? lock->wait.kind : WAIT_OTHER;

	return (kind == WAIT_MUTEX || kind == WAIT_RWLOCK ||
		kind == WAIT_MONITOR) &&
	       (own->wait.kind == WAIT_ACCEPT || own->wait.kind == WAIT_WORK ||
		(own->wait.argument == ARGUMENT_EPOLL_SET &&
		 object_type(own->object) == OBJECT_SOCKET_SERVER));
}

/*
 * Goes back through one thread's part of the slice. If the thread queued for the lock
 * that the last hop waits for, it held that lock only from its own wake-up on. The
 * walk then stops, and gives that sleep.
 *
 * A parent that waits for several children is woken by each, but was waiting for the
 * last of them all along. So those waits are charged to that child, back to its
 * birth.
 */
static const struct sleep_entry *
walk_task(struct path_walk *walk, struct graph_task *task, struct slice whole)
{
	const struct wait_site *lock =
		whole.depth ? walk->hops[whole.depth - 1].wait_site : NULL;
	uint32_t count = history_count_before(&task->history, whole.to_ns);
	struct slice slice =
		slice_within_limit(walk, whole, &task->history, count);
	const struct sleep_entry *queued = NULL, *last_exit = NULL;
	double asleep_ns = 0;

	while (count-- && task->history.entries[count].end_ns > slice.from_ns) {
		const struct sleep_entry *entry = &task->history.entries[count];
		struct slice part = walk->ignores_weights ?
					    slice_clip(slice, entry->start_ns,
						       entry->end_ns) :
					    slice_of_sleep(slice, entry);
		bool is_same_lock =
			lock && wait_sites_share_lock(lock, entry->wait_site);

		if (!walk->visits_left)
			return NULL;
		walk->visits_left--;
		if (is_same_lock && entry->waker) {
			queued = entry;
			break;
		}
		if (last_exit && entry->wake_ns <= last_exit->waker->born_ns)
			last_exit = NULL;
		if (!last_exit && awaited_exit(entry))
			last_exit = entry;
		asleep_ns += slice_ns(&part);
		if (is_same_lock || was_released(lock, entry->wait_site))
			charge(walk, &part, NULL, NULL, slice_ns(&part));
		else
			walk_sleep(
				walk, task, entry,
				last_exit && last_exit->wait_site->call ==
							entry->wait_site->call ?
					last_exit->waker :
					entry->waker,
				part);
	}
	if (queued) {
		struct slice woken =
			slice_clip(whole, queued->wake_ns, queued->end_ns);

		charge(walk, &slice, task, &walk->graph->ready,
		       slice_ns(&woken));
		asleep_ns *= whole.weight / slice.weight;
		slice = slice_clip(whole, queued->end_ns, UINT64_MAX);
	}
	charge(walk, &slice, task, &walk->graph->running,
	       slice_ns(&slice) - asleep_ns);
	return queued;
}

/* Goes on from a lock's holder to the one before, and from a new thread to its creator. */
static void walk_tasks(struct path_walk *walk, struct graph_task *task,
		       struct slice slice)
{
	while (slice.from_ns < slice.to_ns && walk->visits_left) {
		struct slice gone = slice_clip(
			slice, task->exit_ns ?: UINT64_MAX, UINT64_MAX);
		const struct sleep_entry *queued;

		walk->visits_left--;
		/*
		 * A thread's events end before its files are closed, and closing them
		 * can block.
		 */
		charge(walk, &gone, task, &walk->graph->unseen,
		       slice_ns(&gone));
		queued = task->is_forgotten ?
				 NULL :
				 walk_task(walk, task,
					   slice_clip(slice, task->born_ns,
						      task->exit_ns ?:
							      UINT64_MAX));
		slice = slice_clip(slice, 0,
				   queued ? queued->wake_ns : task->born_ns);
		task = queued ? queued->waker : task->creator;
		if (!task || is_waiting(walk, slice.depth, task)) {
			charge(walk, &slice, NULL, NULL, slice_ns(&slice));
			return;
		}
	}
}

static void walk_begin(struct path_walk *walk)
{
	walk->error = 0;
	walk->visits_left =
		VISIT_FACTOR * (walk->sleeps_limit ?:
						     walk->graph->history_room +
						HASH_COUNT(walk->graph->tasks));
}

int graph_walk(struct path_walk *walk, struct graph_task *task,
	       uint64_t from_ns, uint64_t to_ns)
{
	walk_begin(walk);
	walk_tasks(walk, task, (struct slice){ from_ns, to_ns, 1, 0, false });
	return walk->error;
}

int graph_walk_sleep(struct path_walk *walk, struct graph_task *task,
		     const struct sleep_entry *entry, uint64_t from_ns,
		     uint64_t to_ns)
{
	struct slice slice = { entry->start_ns, entry->end_ns, entry->weight, 0,
			       entry->partial };

	walk_begin(walk);
	walk_sleep(walk, task, entry, entry->waker,
		   slice_clip(slice, from_ns, to_ns));
	return walk->error;
}
