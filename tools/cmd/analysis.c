// SPDX-License-Identifier: GPL-2.0
#include "cmd/analysis.h"

#include "base/macros.h"

static int analysis_put(struct sink *sink, const struct item *item)
{
	struct analysis *analysis = container_of(sink, struct analysis, sink);
	struct sink *profile = &analysis->profile->sink;
	struct sink *cause = cause_sink(analysis->cause);

	return profile->put(profile, item) ?: cause->put(cause, item);
}

int analysis_init(struct analysis *analysis,
		  const struct profile_config *config)
{
	analysis->sink.put = analysis_put;
	analysis->profile = profile_create(config);
	analysis->cause = cause_create();
	return analysis->profile && analysis->cause ? 0 : -ENOMEM;
}

void analysis_deinit(struct analysis *analysis)
{
	cause_destroyp(&analysis->cause);
	profile_destroyp(&analysis->profile);
}

static int entry_judge(struct entry *entry, struct cause *cause)
{
	const struct entry_key *key = &entry->key;
	const struct wait *wait;
	enum verdict verdict;

	if (key->kind != SLEEP_BLOCKED) {
		bool running = key->kind == SLEEP_ON_CPU;

		entry->wait.kind = running ? WAIT_RUNNING : WAIT_CPU;
		entry->verdict = running ? VERDICT_UNKNOWN : VERDICT_HARMFUL;
		return 0;
	}
	wait = cause_wait(cause, key->stack);
	if (!wait)
		return -ENOMEM;
	entry->wait = *wait;
	entry->wait.kind = wait_refine(wait, key->object);
	verdict = cause_verdict(cause, key->thread->thread.id, key->stack);
	if (!entry->carried || verdict != VERDICT_UNKNOWN)
		entry->verdict = verdict;
	return 0;
}

int analysis_report(struct analysis *analysis, struct report *report)
{
	int error = profile_settle(analysis->profile);

	if (error)
		return error;
	report->profile = analysis->profile;
	report->diagnosis = cause_conclude(analysis->cause);
	if (!report->diagnosis)
		return -ENOMEM;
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
		small.cause = cause_create();
	}
	info.start_ns = analysis->profile->progress.time_ns;
	analysis_deinit(analysis);
	*analysis = small;
	if (!small.profile || !small.cause)
		return -ENOMEM;
	cause = cause_sink(small.cause);
	return cause->put(cause, &(struct item){ ITEM_BEGIN, .info = &info });
}
