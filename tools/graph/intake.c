// SPDX-License-Identifier: GPL-2.0
#include "graph/intake.h"

#include "graph/tree.h"

/*
 * A thread's events end before its exit wakes whoever waits for it. The waker is
 * then the thread or child that exited last during the sleep.
 */
static struct graph_task *exited_waker(const struct graph_task *task,
				       const struct sleep_entry *sleep_entry)
{
	struct graph_task *exited = task->process->last_child_exit;
	uint64_t since_ns = sleep_entry->start_ns;

	switch (sleep_entry->wait_site->wait.kind) {
	case WAIT_JOIN:
		exited = task->process->last_exit;
		break;
	case WAIT_CHILD:
		break;
	case WAIT_POLL:
	case WAIT_PIPE_READ:
	case WAIT_SIGNAL:
	case WAIT_OTHER:
		since_ns = MAX(since_ns,
			       elapsed(EXIT_DELAY_NS, sleep_entry->wake_ns));
		break;
	default:
		return NULL;
	}
	return exited && exited->exit_ns >= since_ns ? exited : NULL;
}

static int find_waker(struct graph *graph, struct graph_task *task,
		      const struct sleep *sleep,
		      struct sleep_entry *sleep_entry)
{
	const struct waker *waker = &sleep->waker;

	if (waker->thread_id) {
		sleep_entry->waker = graph_get_waker(graph, waker);
		return sleep_entry->waker ? 0 : -ENOMEM;
	}
	if (waker->kind == WAKER_TASK) {
		struct graph_task *exited = graph_find_tid(graph, waker->tid);

		if (exited && exited->exit_ns >= sleep_entry->start_ns)
			sleep_entry->waker = exited;
	} else if (waker->kind == WAKER_UNKNOWN &&
		   !(sleep->flags & (SLEEP_UNFINISHED | SLEEP_AGGREGATE))) {
		sleep_entry->waker = exited_waker(task, sleep_entry);
	}
	return 0;
}

/*
 * A sleep on a held object is charged to the holder, even if another waker ended it.
 * The holder's own sleep may come later in the stream, so the charge is deferred.
 */
static bool awaits_holder(const struct sleep *sleep,
			  const struct sleep_entry *sleep_entry)
{
	const struct graph_task *waker = sleep_entry->waker;

	if (!sleep->owner_tid)
		return false;
	if (!waker)
		return true;
	/* A monitor's owner is read in sleeps of any length, and soon changes. */
	return wait_site_has(sleep_entry->wait_site, TRAIT_LOCK) &&
	       sleep_entry->wait_site->wait.kind != WAIT_MONITOR &&
	       (waker->inner_tid ?: waker->tid) != sleep->owner_tid;
}

/*
 * Counts a sleep whose waker waits in the same way at other times. One that had
 * only just been woken there passed the wake-up on, as a queue's consumers do.
 */
static void count_turn(const struct sleep_entry *sleep_entry, uint64_t time_ns)
{
	struct wait_site *own = sleep_entry->wait_site;

	for (uint32_t age = 0; age < TURN_SLEEPS; age++) {
		const struct sleep_entry *earlier =
			history_at(&sleep_entry->waker->history, age);
		const struct wait_site *other = earlier ? earlier->wait_site :
							  NULL;

		if (!other)
			return;
		if (earlier->end_ns > sleep_entry->wake_ns ||
		    other->wait.kind != own->wait.kind ||
		    (other->call != own->call &&
		     (!own->object || other->object != own->object)))
			continue;
		if (sleep_entry->wake_ns - earlier->end_ns >= TURN_NS)
			own->turn_ns += time_ns;
		else
			own->passed_ns += time_ns;
		return;
	}
}

static void count_sleep(struct thread_wait *site, const struct sleep *sleep,
			const struct sleep_entry *sleep_entry)
{
	struct wait_site *wait_site = site->wait_site;
	enum waker_kind kind = sleep->waker.kind;
	bool is_sum = sleep->flags & SLEEP_AGGREGATE;

	site->first_end_ns = MIN(site->first_end_ns,
				 is_sum ? sleep->start_ns : sleep->end_ns);
	site->last_start_ns = MAX(site->last_start_ns,
				  is_sum ? sleep->end_ns : sleep->start_ns);
	site->time_ns += sleep->time_ns;
	site->unplaced_ns +=
		is_sum ? sleep->time_ns :
			 elapsed(sleep_entry->end_ns - sleep_entry->start_ns,
				 sleep->time_ns);
	if (sleep->flags & SLEEP_AGGREGATE)
		site->summed_ns += sleep->time_ns;
	wait_site->time_ns += sleep->time_ns;
	wait_site->longest_ns = MAX(wait_site->longest_ns, sleep->length_ns);
	if (sleep->flags & SLEEP_UNASKED) {
		wait_site->unasked_ns += sleep->time_ns;
		wait_site->unasked_count += sleep->count;
	}
	if (sleep->flags & SLEEP_AGGREGATE &&
	    (sleep_entry->waker || sleep->owner_tid))
		wait_site->summed_ns += sleep->time_ns;
	if (awaits_holder(sleep, sleep_entry))
		wait_site->held_ns += sleep->time_ns;
	if (sleep->flags & SLEEP_UNFINISHED)
		return;
	wait_site->count += sleep->count;
	wait_site->call->count += sleep->count;
	site->count += sleep->count;
	/* Without its start, not even its length can show a timeout. */
	if (kind != WAKER_TIMER &&
	    (kind != WAKER_UNKNOWN || !(sleep->flags & SLEEP_BEGAN_EARLIER))) {
		wait_site->event_count += sleep->count;
		wait_site->event_ns += sleep->time_ns;
	}
	if (sleep->flags & SLEEP_HAS_RUNQUEUE) {
		wait_site->timed_ns += (double)sleep->time_ns;
		wait_site->queued_ns +=
			(double)(sleep_entry->end_ns - sleep_entry->wake_ns) *
			sleep_entry->weight;
	}

	if (sleep_entry->waker) {
		sleep_entry->waker->wakes += sleep->count;
		if (wait_site_has(wait_site, TRAIT_HOME) ||
		    wait_site->wait.may_be_queue)
			count_turn(sleep_entry, sleep->time_ns);
		if (!task_descends(site->key.task, sleep_entry->waker))
			wait_site->peer_ns += sleep->time_ns;
	} else if (kind < WAKER_KIND_COUNT) {
		wait_site->outside_ns[kind] += sleep->time_ns;
		if (sleep->waker.comm)
			vote_cast(&wait_site->external_waker, sleep->waker.comm,
				  (double)sleep->time_ns);
	}
}

/* Chains that pass through the sleep go on to the holder too. */
static void resolve_pending(const struct graph *graph, struct graph_task *task)
{
	struct sleep_entry *last = history_at(&task->history, 0);

	if (!task->pending.wait_site)
		return;
	task->pending.waker = graph_owner(graph, task) ?: task->pending.waker;
	if (last && last->end_ns == task->pending.end_ns)
		last->waker = task->pending.waker;
}

static int charge_latest(struct graph *graph, struct graph_task *task,
			 const struct sleep_entry *sleep_entry)
{
	return graph->on_sleep(graph, task, sleep_entry) ?:
		       tree_add_sleep(graph, task, sleep_entry);
}

static int charge_pending(struct graph *graph, struct graph_task *task)
{
	struct sleep_entry sleep_entry = task->pending;

	if (!sleep_entry.wait_site)
		return 0;
	task->pending.wait_site = NULL;
	return charge_latest(graph, task, &sleep_entry);
}

/*
 * A thread may start a helper and poll, with short timeouts, until that wakes it, as curl
 * does to look a name up. All of those polls were for the helper.
 */
static int charge_earlier_polls(struct graph *graph, struct graph_task *task,
				const struct sleep_entry *last)
{
	struct graph_task *helper = last->waker;
	struct sleep_entry *earlier;
	uint32_t count = 0;
	int error = 0;

	if (!helper || !helper->born_ns || helper->creator != task ||
	    last->wait_site->wait.argument != ARGUMENT_POLL_ARRAY)
		return 0;
	while ((earlier = history_at(&task->history, count)) &&
	       earlier->end_ns > helper->born_ns) {
		if (earlier->waker ||
		    earlier->wait_site->call != last->wait_site->call)
			return 0;
		count++;
	}
	while (count-- && !error) {
		struct wait_site *wait_site;
		uint64_t ns;

		earlier = history_at(&task->history, count);
		wait_site = earlier->wait_site;
		ns = MIN(
			whole_ns((double)(earlier->end_ns - earlier->start_ns) *
				 earlier->weight),
			wait_site->outside_ns[WAKER_TIMER]);
		wait_site->outside_ns[WAKER_TIMER] -= ns;
		wait_site->event_ns += ns;
		earlier->waker = helper;
		error = tree_add_sleep(graph, task, earlier);
	}
	return error;
}

static int charge_sleep(struct graph *graph, struct graph_task *task,
			const struct sleep *sleep,
			const struct sleep_entry *sleep_entry)
{
	int error;

	resolve_pending(graph, task);
	error = charge_pending(graph, task) ?:
			charge_earlier_polls(graph, task, sleep_entry);
	if (error)
		return error;
	if (!(sleep->flags & SLEEP_CONTINUED) || !task->latest.wait_site)
		task->latest.start_ns = sleep->start_ns;
	task->latest.wait_site = sleep_entry->wait_site;
	task->latest.end_ns = sleep->end_ns;
	task->latest.length_ns = sleep->length_ns;
	task->latest.owner_tid = sleep->owner_tid;
	task->latest.owner_is_thread = sleep->flags & SLEEP_OWNER_IS_THREAD;
	task->latest.runqueue_ns =
		sleep->flags & SLEEP_HAS_RUNQUEUE ? sleep->runqueue_ns : 0;
	task->latest.waker_kind = sleep->waker.kind;
	task->latest.waker_comm = sleep->waker.comm;
	task->latest.unfinished = sleep->flags & SLEEP_UNFINISHED;

	if (!awaits_holder(sleep, sleep_entry))
		return charge_latest(graph, task, sleep_entry);
	task->pending = *sleep_entry;
	return 0;
}

static int place_sleep(struct graph *graph, struct graph_task *task,
		       const struct sleep *sleep,
		       struct sleep_entry sleep_entry)
{
	struct sleep_entry *last = history_at(&task->history, 0);
	bool linked = graph->info.capabilities & CAPABILITY_WAKER_STACKS;

	/* The sleep has come twice: as an ITEM_WAKEUP_EDGE and as an ITEM_SLEEP. */
	if (last && last->start_ns == sleep_entry.start_ns) {
		if (sleep->stack) {
			last->wait_site = sleep_entry.wait_site;
			last->partial = false;
		}
		return 0;
	}
	if (linked)
		sleep_entry.weight = 1;
	task->traced_ns +=
		whole_ns((double)(sleep_entry.end_ns - sleep_entry.start_ns) *
			 sleep_entry.weight);
	/* The sleep's part before the ITEM_CUT is charged to the same waker. */
	if (sleep->flags & SLEEP_CONTINUED && last && sleep_entry.weight == 1 &&
	    last->weight == 1 && last->end_ns == sleep_entry.start_ns) {
		sleep_entry.start_ns = last->start_ns;
		*last = sleep_entry;
		return 0;
	}
	return history_add(&task->history, &sleep_entry, &graph->history_room);
}

static struct sleep_entry sleep_entry_of(const struct sleep *sleep,
					 struct wait_site *wait_site)
{
	uint64_t length_ns = elapsed(sleep->start_ns, sleep->end_ns);
	struct sleep_entry sleep_entry = {
		.start_ns = sleep->start_ns,
		.wake_ns = sleep->start_ns + length_ns,
		.end_ns = sleep->start_ns + length_ns,
		.wait_site = wait_site,
		.weight = 1,
		.partial = !sleep->stack,
	};

	if (sleep->flags & SLEEP_HAS_RUNQUEUE)
		sleep_entry.wake_ns -= MIN(sleep->runqueue_ns, length_ns);
	if (sleep->stack && length_ns && sleep->time_ns > length_ns) {
		sleep_entry.weight = (float)sleep->time_ns / (float)length_ns;
		sleep_entry.partial = true;
	}
	return sleep_entry;
}

static void count_length(struct call_lengths *lengths,
			 const struct sleep *sleep)
{
	bool is_sum = sleep->flags & SLEEP_AGGREGATE;
	uint64_t end_ns = is_sum ? sleep->start_ns : sleep->end_ns;
	uint64_t length_ns = sleep->length_ns;

	if (sleep->flags & SLEEP_UNFINISHED)
		return;
	if (sleep->flags & SLEEP_HAS_RUNQUEUE)
		length_ns = elapsed(sleep->runqueue_ns, length_ns);
	lengths->counts[length_octave(length_ns)] +=
		sleep->flags & SLEEP_CONTINUED ? COUNT_ONE : sleep->count;
	lengths->first_end_ns = MIN(lengths->first_end_ns ?: end_ns, end_ns);
	lengths->last_start_ns = MAX(lengths->last_start_ns,
				     is_sum ? sleep->end_ns : sleep->start_ns);
}

int intake_sleep(struct graph *graph, const struct sleep *sleep)
{
	struct thread_wait *site = NULL;
	struct sleep_entry sleep_entry;
	struct wait_site **likely;
	struct graph_task *task;
	int error;

	task = graph_get_task(graph, sleep->thread);
	if (!task)
		return -ENOMEM;

	task->unsampled.seen +=
		!(sleep->flags & SLEEP_AGGREGATE) &&
		(sleep->stack || sleep->length_ns >= STALL_LEAST_NS);
	likely = &task->likely[sleep->state == STATE_D]
			      [sleep->waker.thread_id != 0];
	if (sleep->stack) {
		site = graph_get_site(graph, task, sleep);
		if (!site)
			return -ENOMEM;
		if (!(sleep->flags & SLEEP_STACK_LOST))
			*likely = site->wait_site;
	}
	sleep_entry = sleep_entry_of(sleep, site    ? site->wait_site :
					    *likely ?:
						      &graph->unseen);
	error = find_waker(graph, task, sleep, &sleep_entry);
	if (error)
		return error;
	if (!site)
		return place_sleep(graph, task, sleep, sleep_entry);

	count_sleep(site, sleep, &sleep_entry);
	count_length(&site->wait_site->call->lengths, sleep);
	if ((sleep_entry.partial || sleep->flags & SLEEP_AGGREGATE) &&
	    !(graph->info.capabilities & CAPABILITY_WAKER_STACKS))
		graph->partial = true;
	if (sleep->flags & SLEEP_AGGREGATE)
		return 0;
	error = charge_sleep(graph, task, sleep, &sleep_entry);
	return error ?: place_sleep(graph, task, sleep, sleep_entry);
}

int intake_settle(struct graph *graph)
{
	int error = 0;

	for (struct graph_task *task = graph->tasks; task; task = task->hh.next)
		resolve_pending(graph, task);

	for (struct graph_task *task = graph->tasks; task && !error;
	     task = task->hh.next)
		error = charge_pending(graph, task);
	return error;
}
