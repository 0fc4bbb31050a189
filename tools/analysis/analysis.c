// SPDX-License-Identifier: GPL-2.0
#include "analysis/analysis.h"

#include "base/macros.h"
#include "output/sentences/sentences.h"
#include "wait/suspended.h"

/* The requests of each listener that a page holds one by one. */
#define PAGE_REQUESTS 2000

static int analysis_put(struct sink *sink, const struct item *item)
{
	struct analysis *analysis = container_of(sink, struct analysis, sink);
	struct sink *profile = &analysis->profile->sink;
	struct sink *cause = cause_sink(analysis->cause);

	return profile->put(profile, item) ?: cause->put(cause, item);
}

static struct cause *cause_for(const struct profile_config *config)
{
	static const size_t requests_kept[] = {
		[TIMELINE_COARSE] = PAGE_REQUESTS, [TIMELINE_SLEEPS] = SIZE_MAX
	};
	const struct filter *filter = &config->filter;

	return cause_create(&(struct cause_scope){
		.min_ns = filter->selection.min_ns,
		.max_ns = filter->selection.max_ns,
		.from_ns = filter->from_ns,
		.until_ns = filter->until_ns,
		.by_frame = filter->frame != NULL,
		.slow_ns = config->slow_ns,
		.requests_kept = requests_kept[config->timeline] });
}

int analysis_init(struct analysis *analysis,
		  const struct profile_config *config)
{
	analysis->sink.put = analysis_put;
	analysis->profile = profile_create(config);
	analysis->cause = cause_for(config);
	return analysis->profile && analysis->cause ? 0 : -ENOMEM;
}

void analysis_deinit(struct analysis *analysis)
{
	cause_destroyp(&analysis->cause);
	profile_destroyp(&analysis->profile);
}

static struct sleep_key key_of(const struct entry *entry)
{
	return (struct sleep_key){ entry->key.thread->thread.id,
				   entry->key.stack, entry->key.object };
}

static int entry_judge(struct entry *entry, struct cause *cause)
{
	const struct entry_key *key = &entry->key;
	const struct wait *wait;
	enum evidence evidence;

	if (key->kind != SLEEP_BLOCKED) {
		bool running = key->kind == SLEEP_ON_CPU;

		entry->wait.kind = running ? WAIT_RUNNING : WAIT_CPU;
		entry_set_evidence(entry, running ? EVIDENCE_NONE :
						    EVIDENCE_HARMFUL_KIND);
		return 0;
	}
	wait = cause_wait(cause, key->stack);
	if (!wait)
		return -ENOMEM;
	entry->wait = *wait;
	entry->wait.kind = wait_refine(wait, key->object);
	entry->site = cause_site_number(cause, key_of(entry));
	evidence = cause_evidence(cause, key_of(entry));
	if (!entry->carried || evidence != EVIDENCE_NONE)
		entry_set_evidence(entry, evidence);
	return 0;
}

static int task_sum_compare(const void *first, const void *second)
{
	const struct task_sum *a = first, *b = second;

	return compare_numbers(b->time_ns, a->time_ns) ?:
		       compare_numbers(a->stack->id, b->stack->id);
}

/* Gives their sums, the largest first, for free(). NULL when out of memory. */
static struct task_sum *tasks_judge(const struct profile *profile)
{
	struct task_sum *sums = calloc(profile->tasks.count + 1, sizeof(*sums));

	for (size_t i = 0; sums && i < profile->tasks.count; i++) {
		struct entry *entry = profile->tasks.items[i];

		sums[i] =
			(struct task_sum){ .thread = &entry->key.thread->thread,
					   .stack = entry->key.stack,
					   .object = entry->key.object,
					   .time_ns = entry->stats.time_ns,
					   .variance = entry->stats.variance,
					   .number = entry->id + 1 };
		entry->site = sums[i].number;
		task_classify(&sums[i]);
		entry->wait = sums[i].wait;
		entry_set_evidence(entry, sums[i].evidence);
	}
	if (sums)
		qsort(sums, profile->tasks.count, sizeof(*sums),
		      task_sum_compare);
	return sums;
}

int analysis_report(struct analysis *analysis, struct report *report)
{
	const struct profile *profile = analysis->profile;
	int error = profile_settle(analysis->profile);
	__cleanup(freep) struct task_sum *tasks = NULL;
	struct diagnosis *diagnosis;

	if (error)
		return error;
	tasks = tasks_judge(profile);
	if (!tasks)
		return -ENOMEM;
	array_for_each(entry, &analysis->profile->entries)
		if ((*entry)->key.kind == SLEEP_BLOCKED)
			cause_show(analysis->cause, key_of(*entry),
				   (*entry)->stats.time_ns,
				   (*entry)->stats.count);
	array_for_each(thread, &analysis->profile->threads)
		cause_hide_thread(analysis->cause, (*thread)->thread.id,
				  !(*thread)->selected);
	diagnosis = cause_conclude(
		analysis->cause,
		&(struct cause_extras){
			.suspended = tasks,
			.suspended_count = profile->tasks.count,
			.listeners = profile->requests.listeners.items,
			.listener_count = profile->requests.listeners.count,
			.upstreams = profile->requests.upstreams.items,
			.upstream_count = profile->requests.upstreams.count });
	if (!diagnosis || diagnosis_describe(diagnosis))
		return -ENOMEM;
	report->profile = profile;
	report->diagnosis = diagnosis;
	array_for_each(entry, &analysis->profile->entries)
		if (entry_judge(*entry, analysis->cause))
			return -ENOMEM;
	return 0;
}

int analysis_compact(struct analysis *analysis)
{
	struct analysis small = { .sink = analysis->sink };
	struct run_info info = analysis->profile->info;
	struct report report;
	struct sink *cause;

	if (!analysis_report(analysis, &report)) {
		small.profile = profile_compact(analysis->profile);
		small.cause = cause_for(&analysis->profile->config);
	}
	info.start_ns = analysis->profile->progress.time_ns;
	analysis_deinit(analysis);
	*analysis = small;
	if (!small.profile || !small.cause)
		return -ENOMEM;
	cause = cause_sink(small.cause);
	return cause->put(cause, &(struct item){ ITEM_BEGIN, .info = &info });
}
