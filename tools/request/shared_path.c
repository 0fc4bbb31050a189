// SPDX-License-Identifier: GPL-2.0
#include "request/shared_path.h"

#include <uapi/sleepprof.h>

#include "base/duration.h"
#include "base/hash.h"

/* The bursts at either end of the request are read whole, if they are this short. */
#define MARGIN_NS (2 * NS_PER_MS)
/* How far a write looks past reads that cannot have led to it. */
#define SKIPS_MAX 64

struct burst {
	/*
	 * The sleep whose end began the burst; NULL if that was before the first step
	 * read.
	 */
	const struct request_step *wake;
	/*
	 * The burst's first read that has led to no write yet, and its latest read
	 * and answer.
	 */
	struct transfer *unpaired, *last_read, *last_answer;
};

/* One socket's reads or writes in a row, in one burst. */
struct transfer {
	UT_hash_handle hh;
	/* The table has each turn's first read on a server's socket, or first write of a call. */
	struct turn_key {
		uint32_t serial, position;
	} key;
	const struct request_step *first, *last;
	struct burst *burst;
	struct transfer *next_read; /* in the burst */
	/* For a write, the read that led to it. For a read, the first such write. */
	struct transfer *partner;
	/* The read is another request's answer, from the upstream that this write calls. */
	bool was_pooled;
	/* From the turn's entry in the table to the latest read of its answer. */
	struct transfer *answer;
};

struct worker {
	UT_hash_handle hh;
	int32_t tid;
	bool is_stranger; /* it is of another process */
	struct burst *burst;
	struct transfer *latest;
};

struct shared_path {
	struct trail *trail;
	int32_t pid;
	struct worker *workers;
	struct transfer *turns;
	/* Each has room for one for each step. */
	struct burst *bursts;
	struct transfer *transfers;
	size_t burst_count, transfer_count;
	struct transfer *reply;
};

static bool is_answer(const struct transfer *read)
{
	return read->first->role == ROLE_CLIENT;
}

static bool same_turn(const struct transfer *a, const struct transfer *b)
{
	return a->key.serial == b->key.serial &&
	       a->key.position == b->key.position;
}

static bool same_upstream(const struct shared_path *path,
			  const struct transfer *a, const struct transfer *b)
{
	const struct path_source *source = path->trail->source;

	return a->first->role == ROLE_CLIENT && b->first->role == ROLE_CLIENT &&
	       source->upstream(source->context, a->key.serial) ==
		       source->upstream(source->context, b->key.serial);
}

static void pair(struct transfer *read, struct transfer *write)
{
	struct burst *burst = write->burst;

	write->partner = read;
	read->partner = write;
	while (burst->unpaired && burst->unpaired->partner)
		burst->unpaired = burst->unpaired->next_read;
}

/*
 * A reply follows from its own request's read, or else from an upstream's answer. It
 * never follows from the read of another request.
 */
static void pair_reply(struct shared_path *path, struct transfer *reply)
{
	struct transfer *own = hash_find(path->turns, reply->key);
	struct transfer *read = reply->burst->unpaired,
			*last = reply->burst->last_answer;

	for (int i = 0; read && (read->partner || !is_answer(read)); i++)
		read = i < SKIPS_MAX ? read->next_read : NULL;
	if (own && own->burst == reply->burst && !own->partner)
		read = own;
	if (read) {
		pair(read, reply);
		return;
	}
	reply->partner = last;
	/*
	 * A proxy hands an upstream connection to the next waiting request before it
	 * replies.
	 */
	if (last && last->partner && same_upstream(path, last, last->partner)) {
		last->partner->was_pooled = true;
		last->partner = reply;
	}
}

/* With no read left over, a call is a second one that the latest read led to. */
static void pair_call(struct shared_path *path, struct transfer *call)
{
	struct burst *burst = call->burst;

	if (burst->unpaired) {
		pair(burst->unpaired, call);
		return;
	}
	call->partner = burst->last_read;
	call->was_pooled = burst->last_answer &&
			   same_upstream(path, burst->last_answer, call);
}

static void add_read(struct transfer *read, struct transfer *opening)
{
	struct burst *burst = read->burst;

	if (burst->last_read)
		burst->last_read->next_read = read;
	burst->last_read = read;
	burst->unpaired = burst->unpaired ?: read;
	if (!is_answer(read))
		return;
	burst->last_answer = read;
	if (opening)
		opening->answer = read;
}

static int add_transfer(struct shared_path *path, struct worker *worker,
			const struct request_step *step)
{
	struct transfer *own = &path->transfers[path->transfer_count];
	struct transfer *latest = worker->latest, *opening;
	bool opens = (step->kind == STEP_READ) == (step->role == ROLE_SERVER);

	*own = (struct transfer){ .key = { step->serial, step->position },
				  .first = step,
				  .last = step,
				  .burst = worker->burst };
	if (latest && latest->burst == own->burst && same_turn(latest, own) &&
	    latest->first->kind == step->kind) {
		latest->last = step;
		return 0;
	}
	path->transfer_count++;
	worker->latest = own;
	opening = hash_find(path->turns, own->key);
	if (step->kind == STEP_READ)
		add_read(own, opening);
	else if (opens)
		pair_call(path, own);
	else
		pair_reply(path, own);
	if (!opens && trail_owns(path->trail, step))
		path->reply = own;
	return opens && !opening ? hash_add(path->turns, key, own) : 0;
}

static struct burst *waker_burst(const struct shared_path *path,
				 const struct request_step *sleep)
{
	const struct worker *waker;
	struct request_step step;

	if (!log_step(path->trail->source->log, sleep->waker_step,
		      sleep->time_ns, &step))
		return NULL;
	waker = hash_find(path->workers, step.tid);
	return waker ? waker->burst : NULL;
}

static int add_step(struct shared_path *path, const struct request_step *step)
{
	const struct task_lookup *tasks = path->trail->source->tasks;
	struct worker *worker = hash_find(path->workers, step->tid);
	bool is_sleep = step->kind == STEP_SLEEP;

	if (!worker) {
		const struct thread *thread =
			tasks->find(tasks->context, step->tid);

		worker = hash_create(path->workers, tid, step->tid);
		if (!worker)
			return -ENOMEM;
		worker->is_stranger = !thread || thread->pid != path->pid;
	}
	if (worker->is_stranger)
		return 0;
	if (is_sleep)
		worker->burst = waker_burst(path, step);
	if (!worker->burst) {
		worker->burst = &path->bursts[path->burst_count++];
		worker->burst->wake = is_sleep ? step : NULL;
	}
	return step_is_transfer(step) ? add_transfer(path, worker, step) : 0;
}

static struct transfer *opening_of(const struct shared_path *path,
				   const struct transfer *transfer)
{
	return hash_find(path->turns, transfer->key);
}

/* The last read on the way forward from the request's own, if the calls end by now. */
static const struct transfer *follow_calls(const struct shared_path *path,
					   const struct transfer *read)
{
	const struct transfer *call;

	while ((call = read->partner) && call->answer && call->answer > read &&
	       call->answer->last->time_ns <= path->trail->now_ns)
		read = call->answer;
	return read;
}

/* Charges from a call's first write to the read of its answer. Gives that write. */
static const struct transfer *charge_call(struct shared_path *path,
					  const struct transfer *answer)
{
	const struct transfer *call = opening_of(path, answer);

	trail_charge(path->trail, PART_RUNNING, 0, 0, answer->last->time_ns);
	trail_charge(path->trail, PART_RUNNING, answer->last->tid, 0,
		     answer->last->since_ns);
	trail_charge(path->trail, PART_CALL, answer->last->tid,
		     call->key.serial, call->first->time_ns);
	return call;
}

/* Goes back from a write for as long as answers led to it. Gives the earliest write. */
static const struct transfer *charge_calls(struct shared_path *path,
					   const struct transfer *write)
{
	for (;;) {
		const struct transfer *read = write->partner;
		const struct transfer *call = read ? opening_of(path, read) :
						     NULL;

		if (!call || !is_answer(read) || write->was_pooled ||
		    call >= write ||
		    call->first->time_ns < path->trail->taken_ns)
			return write;
		write = charge_call(path, read);
	}
}

/*
 * For a pool's worker, which writes replies but reads no requests: when it finished
 * its previous request. 0 for any other thread.
 */
static uint64_t worker_freed_ns(const struct shared_path *path,
				const struct transfer *write)
{
	uint64_t freed_ns = 0;

	for (const struct transfer *other = path->transfers; other < write;
	     other++) {
		const struct request_step *step = other->last;

		if (step->tid != write->first->tid || step->role != ROLE_SERVER)
			continue;
		if (step->kind == STEP_READ)
			return 0;
		if (!trail_owns(path->trail, step))
			freed_ns = step->time_ns;
	}
	return freed_ns;
}

/* Charges the time before a write that no read of this request's led to. */
static void charge_gap(struct shared_path *path, const struct transfer *write,
		       uint64_t from_ns)
{
	const struct request_step *wake = write->burst->wake;
	const struct transfer *answer = write->burst->last_answer;
	uint64_t freed_ns = worker_freed_ns(path, write);
	bool is_pooled = !freed_ns && answer &&
			 same_upstream(path, answer, write);
	enum part_kind kind = is_pooled ? PART_POOL : PART_UNATTRIBUTED;

	if (!write->partner && wake &&
	    wake->waker_kind == SLEEPPROF_WAKER_TIMER)
		kind = PART_TIMEOUT;
	if (!is_pooled && wake)
		trail_charge(path->trail, PART_RUNNING, 0, 0,
			     MAX(wake->time_ns, MAX(from_ns, freed_ns)));
	trail_charge(path->trail, kind, write->first->tid,
		     kind == PART_POOL ? write->key.serial : 0,
		     MAX(from_ns, freed_ns));
	trail_charge(path->trail, PART_QUEUE, write->first->tid, 0, from_ns);
}

static void charge_path(struct shared_path *path)
{
	const struct transfer *own = opening_of(path, path->reply), *read;
	const struct transfer *write;

	if (!own)
		return;
	write = charge_calls(path, path->reply);
	if (write->partner != own || write->was_pooled) {
		read = follow_calls(path, own);
		charge_gap(path, write, read->last->time_ns);
		while (read != own)
			read = charge_call(path, read)->partner;
	}
	trail_charge(path->trail, PART_RUNNING, 0, 0, 0);
}

static int compare_times(const void *first, const void *second)
{
	const struct request_step *a = first, *b = second;

	return compare_numbers(a->time_ns, b->time_ns);
}

int shared_path_charge(struct trail *trail, const struct request_step *reply)
{
	struct path_source *source = trail->source;
	const struct thread *thread =
		source->tasks->find(source->tasks->context, reply->tid);
	struct shared_path path = { .trail = trail,
				    .pid = thread ? thread->pid : 0 };
	__auto_type steps = &source->list.steps;
	int error = log_steps_between(source->log, trail->taken_ns - MARGIN_NS,
				      trail->now_ns + MARGIN_NS, &source->list);

	source->credit -= (int64_t)steps->count;
	if (error || !steps->count)
		return error;
	qsort(steps->items, steps->count, sizeof(*steps->items), compare_times);
	path.bursts = calloc(steps->count, sizeof(*path.bursts));
	path.transfers =
		reallocarray(NULL, steps->count, sizeof(*path.transfers));
	error = path.bursts && path.transfers ? 0 : -ENOMEM;
	array_for_each(step, steps)
		error = error ?: add_step(&path, step);
	if (!error && path.reply)
		charge_path(&path);
	HASH_CLEAR(hh, path.turns);
	hash_clear(path.workers, free);
	free(path.transfers);
	free(path.bursts);
	return error;
}
