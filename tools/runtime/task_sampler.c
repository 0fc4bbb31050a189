// SPDX-License-Identifier: GPL-2.0
#include "runtime/task_sampler.h"

#include "base/pacer.h"
#include "runtime/task_estimates.h"

/* The mean pause between a process's rounds, and the time that must pass for a round's cost. */
#define PAUSE_NS (20 * NS_PER_MS)
#define PAUSE_FACTOR 200
/* One expensive round, such as the first, must not leave a blind spell. Only a series does. */
#define PRICE_MAX_NS NS_PER_S
/* What a wake-up costs, which the round's own clock does not see. */
#define WAKE_COST_NS (40 * NS_PER_US)
#define SEND_NS (500 * NS_PER_MS)
/* A runtime that is not found in this many rounds is not just starting. */
#define PATIENCE_ROUNDS 10
/* A first count that is unfinished for this long gets a note, if a report falls due. */
#define UNFINISHED_NS NS_PER_S
/*
 * A process that runs no tasks is left alone for an eighth of the time that it has been
 * so. That grows to a second, or until all such rounds take a tenth of the budget.
 */
#define DORMANT_SHARE 8
#define DORMANT_PAUSE_NS NS_PER_S
#define DORMANT_FACTOR (10 * PAUSE_FACTOR)
/* Such a round reads the state of every thread, so a large process waits longer. */
#define DORMANT_THREADS 64
#define DORMANT_THREAD_NS (20 * NS_PER_MS)

/* What the processes of one runtime share. */
struct task_source {
	const struct task_ops *ops;
	/* It is large, so it waits for the first round. */
	void *scratch;
	bool noted_denied, noted_unknown, noted_unfinished;
};

struct sampled_process {
	UT_hash_handle hh;
	struct sampled_key {
		struct task_source *source;
		int64_t pid;
	} key;
	/* Of its code. While the file is mapped there, it is the same program. */
	uint64_t address;
	const struct binary *binary;
	unsigned int failures;
	bool denied, was_counted;
	/* Since when its first count has been under way, or 0. */
	uint64_t unfinished_ns;
	uint64_t turn;
	/* At its latest round. */
	size_t thread_count;
	uint64_t due_ns;
	/* Of its last round. */
	uint64_t price_ns;
	/* When it last had tasks, or else when it was found. */
	uint64_t active_ns;
	struct task_estimates estimates;
	uint64_t state[];
};

struct task_sampler {
	struct task_sampler_config config;
	struct stack_context *context;
	ARRAY(struct task_source) sources;
	struct sampled_process *table;
	/* When the budget allows a round, and when the first process wants one. */
	uint64_t allowed_ns, wanted_ns;
	struct pacer pacer;
	/* It waits for the first round too. */
	struct task_round *round;
};

struct task_sampler *
task_sampler_create(const struct task_sampler_config *config)
{
	__cleanup(task_sampler_destroyp) struct task_sampler *sampler =
		calloc(1, sizeof(*sampler));

	if (!sampler)
		return NULL;
	sampler->config = *config;
	sampler->context = config->processes->dso_cache.context;
	for_each_runtime(runtime, sampler->context->runtimes) {
		struct task_source source = { .ops = runtime->tasks };

		if (source.ops && array_push(&sampler->sources, source))
			return NULL;
	}
	return take_pointer(sampler);
}

static void sampled_destroy(struct sampled_process *own)
{
	if (own->key.source->ops->deinit)
		own->key.source->ops->deinit(own->state);
	task_estimates_deinit(&own->estimates);
	free(own);
}

void task_sampler_destroy(struct task_sampler *sampler)
{
	hash_clear(sampler->table, sampled_destroy);
	array_for_each(source, &sampler->sources)
		free(source->scratch);
	array_deinit(&sampler->sources);
	free(sampler->round);
	free(sampler);
}

static const struct thread *thread_of(const struct task_sampler *sampler,
				      const struct sampled_process *own)
{
	return sampler->config.thread(sampler->config.context,
				      (int32_t)own->key.pid);
}

static int failure_note(struct task_sampler *sampler,
			const struct sampled_process *own,
			const struct thread *thread)
{
	struct task_source *source = own->key.source;
	bool *noted = own->denied ? &source->noted_denied :
				    &source->noted_unknown;

	if (*noted || (!own->denied && own->failures < PATIENCE_ROUNDS))
		return 0;
	*noted = true;
	return sink_note(sampler->config.sink,
			 "The %s of %s (pid %d) were not sampled: %s%s.",
			 source->ops->names->noun, thread->comm, thread->pid,
			 own->denied ?
				 "that needs ptrace rights, so run as root" :
				 "its runtime is not like those of ",
			 own->denied ? "" : source->ops->versions);
}

static int unfinished_note(struct task_sampler *sampler,
			   const struct sampled_process *own,
			   const struct thread *thread, uint64_t time_ns)
{
	struct task_source *source = own->key.source;

	if (source->noted_unfinished || !own->unfinished_ns ||
	    time_ns < own->unfinished_ns + UNFINISHED_NS)
		return 0;
	source->noted_unfinished = true;
	return sink_note(
		sampler->config.sink,
		"The %s of %s (pid %d) are missing, as the first count of them had not ended. With very many, it needs a longer run.",
		source->ops->names->noun, thread->comm, thread->pid);
}

static int estimates_send(struct task_sampler *sampler,
			  struct sampled_process *own, uint64_t time_ns)
{
	const struct thread *thread = thread_of(sampler, own);
	int error = 0;

	if (thread)
		error = failure_note(sampler, own, thread) ?:
				unfinished_note(sampler, own, thread, time_ns);
	return error ?:
		       task_estimates_send(&own->estimates, thread, time_ns,
					   sampler->config.sink);
}

static int sampled_remove(struct task_sampler *sampler,
			  struct sampled_process *own, uint64_t time_ns)
{
	int error = estimates_send(sampler, own, time_ns);

	HASH_DEL(sampler->table, own);
	sampled_destroy(own);
	return error;
}

static const struct mapping *mapping_at(const struct process *process,
					uint64_t address)
{
	return process ? space_find(process->space, address) : NULL;
}

static int sampled_add(struct task_sampler *sampler, struct sampled_key key,
		       const struct process *process, uint64_t address,
		       uint64_t time_ns)
{
	const struct mapping *mapping = mapping_at(process, address);
	const struct binary *binary = mapping ? mapping->binary : NULL;
	struct sampled_process *own;

	if (!binary || !binary->parts[PART_MAIN] ||
	    !key.source->ops->has_tasks(process, binary))
		return 0;
	own = calloc(1, sizeof(*own) + key.source->ops->state_size);
	if (!own)
		return -ENOMEM;
	own->key = key;
	own->address = address;
	own->binary = binary;
	own->turn = own->active_ns = time_ns;
	/* Most children of a fork will have called exec by then. */
	own->due_ns = time_ns + PAUSE_NS / 2;
	own->estimates = (struct task_estimates){ .info = sampler->config.info,
						  .counted_ns = time_ns,
						  .sent_ns = time_ns };
	sampler->wanted_ns = MIN(sampler->wanted_ns, own->due_ns);
	if (!hash_add(sampler->table, key, own))
		return 0;
	free(own);
	return -ENOMEM;
}

/* NULL once the process has exited, or runs another program. */
static const struct mapping *mapping_of(const struct sampled_process *own,
					const struct process *process)
{
	const struct mapping *mapping = mapping_at(process, own->address);

	return mapping && mapping->binary == own->binary ? mapping : NULL;
}

static int source_record(struct task_sampler *sampler,
			 struct task_source *source,
			 const struct record *record)
{
	const struct process *process =
		processes_find(sampler->config.processes, record->pid);
	struct sampled_key key = { source, record->pid }, parent_key = key;
	struct sampled_process *own = hash_find(sampler->table, key), *parent;

	if (own)
		return mapping_of(own, process) ?
			       0 :
			       sampled_remove(sampler, own, record->time_ns);
	if (record->type == RECORD_MMAP)
		return sampled_add(sampler, key, process, record->mmap.start,
				   record->time_ns);
	if (record->type != RECORD_FORK || !source->ops->survives_fork)
		return 0;
	parent_key.pid = record->fork.parent_pid;
	parent = hash_find(sampler->table, parent_key);
	return parent ? sampled_add(sampler, key, process, parent->address,
				    record->time_ns) :
			0;
}

int task_sampler_record(struct task_sampler *sampler,
			const struct record *record)
{
	int error = 0;

	array_for_each(source, &sampler->sources)
		error = error ?: source_record(sampler, source, record);
	return error;
}

uint64_t task_sampler_due_ns(const struct task_sampler *sampler)
{
	return sampler->table ? MAX(sampler->allowed_ns, sampler->wanted_ns) :
				UINT64_MAX;
}

/* Gives an error as task_ops.count() does. */
static int round_prepare(struct task_sampler *sampler,
			 struct sampled_process *own)
{
	struct process *process = processes_find(sampler->config.processes,
						 (int32_t)own->key.pid);
	const struct mapping *mapping = mapping_of(own, process);
	struct task_source *source = own->key.source;
	struct task_round *round;
	uint64_t linked;

	/* The resolver also knows processes from outside the target. */
	if (!mapping || !thread_of(sampler, own) ||
	    !elf_file_code_address(own->binary->parts[PART_MAIN],
				   mapping->offset, &linked))
		return -ENOEXEC;
	round = sampler->round = sampler->round ?: calloc(1, sizeof(*round));
	source->scratch = source->scratch ?:
					    calloc(1, source->ops->scratch_size);
	if (!round || !source->scratch)
		return -ENOMEM;
	round->context = sampler->context;
	round->processes = sampler->config.processes;
	round->process = process;
	round->thread = thread_of(sampler, own);
	round->binary = mapping->binary;
	round->bias = mapping->start - linked;
	own->thread_count = process->tids.count;
	round->turn = own->turn++;
	round->count = 0;
	remote_begin(&round->remote, sampler->context->files->ops,
		     process_member(process));
	return source->ops->prepare ? source->ops->prepare(round) : 0;
}

static uint64_t dormant_pause_ns(const struct task_sampler *sampler,
				 const struct sampled_process *own,
				 uint64_t now_ns, uint64_t cost_ns)
{
	uint64_t dormant_ns = now_ns - MIN(own->active_ns, now_ns);
	uint64_t longest_ns =
		MAX(DORMANT_PAUSE_NS,
		    DORMANT_FACTOR * cost_ns * HASH_COUNT(sampler->table));
	size_t threads = own->thread_count;

	return MIN(PAUSE_NS + dormant_ns / DORMANT_SHARE, longest_ns) +
	       (threads - MIN(threads, DORMANT_THREADS)) * DORMANT_THREAD_NS;
}

static int round_settle(struct task_sampler *sampler,
			struct sampled_process *own, int result,
			uint64_t now_ns, uint64_t cost_ns)
{
	own->denied = result == -EPERM;
	if (own->denied || result == -ENOEXEC)
		return sampled_remove(sampler, own, now_ns);
	own->due_ns = now_ns;
	own->was_counted |= !result;
	if (own->was_counted || result != -EAGAIN)
		own->unfinished_ns = 0;
	else if (!own->unfinished_ns)
		own->unfinished_ns = now_ns;
	own->failures += result == -ENOENT && sampler->round->remote.reads_left;
	if (result == -ENODATA || own->failures > PATIENCE_ROUNDS)
		own->due_ns += dormant_pause_ns(sampler, own, now_ns, cost_ns);
	if (result && result != -ENODATA)
		return result == -ENOMEM ? result : 0;
	own->failures = 0;
	own->active_ns = result ? own->active_ns : now_ns;
	if (task_estimates_update(&own->estimates, sampler->round, now_ns))
		return -ENOMEM;
	return now_ns - own->estimates.sent_ns < SEND_NS ?
		       0 :
		       estimates_send(sampler, own, now_ns);
}

/* The one that has been due for longest, and how many are due by then. */
static struct sampled_process *sampled_next(const struct task_sampler *sampler,
					    uint64_t now_ns, uint64_t *due)
{
	struct sampled_process *next = sampler->table;

	*due = 0;
	for (struct sampled_process *own = next; own; own = own->hh.next) {
		*due += own->due_ns <= now_ns;
		next = own->due_ns < next->due_ns ? own : next;
	}
	return next;
}

int task_sampler_round(struct task_sampler *sampler)
{
	struct target_ops *ops = sampler->context->files->ops;
	uint64_t now_ns = target_now(ops), cost_ns, price_ns, due;
	struct sampled_process *own = sampled_next(sampler, now_ns, &due);
	int result = 0;

	if (due) {
		struct task_source *source = own->key.source;

		result = round_prepare(sampler, own);
		now_ns = target_now(ops);
		cost_ns = ops->clock(ops, CLOCK_PROCESS_CPUTIME_ID);
		result = result ?:
				  source->ops->count(sampler->round, own->state,
						     source->scratch);
		cost_ns = ops->clock(ops, CLOCK_PROCESS_CPUTIME_ID) - cost_ns +
			  WAKE_COST_NS;
		price_ns = own->price_ns =
			MIN(PAUSE_FACTOR * cost_ns,
			    MAX(PRICE_MAX_NS, own->price_ns * 3 / 2));
		result = round_settle(sampler, own, result, now_ns, cost_ns);
		own = sampled_next(sampler, now_ns, &due);
		sampler->allowed_ns =
			pacer_next(&sampler->pacer, target_now(ops),
				   PAUSE_NS / MAX(due, 1) + 1, price_ns);
	}
	sampler->wanted_ns = own ? own->due_ns : 0;
	return result;
}

int task_sampler_cut(struct task_sampler *sampler, uint64_t time_ns)
{
	int error = 0;

	for (struct sampled_process *own = sampler->table; own && !error;
	     own = own->hh.next)
		error = estimates_send(sampler, own, time_ns);
	return error;
}

void task_sampler_keep(const struct task_sampler *sampler)
{
	for (const struct sampled_process *own = sampler->table; own;
	     own = own->hh.next)
		task_estimates_keep(&own->estimates, sampler->context->pool);
}
