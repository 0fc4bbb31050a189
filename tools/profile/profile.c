// SPDX-License-Identifier: GPL-2.0
#include "profile/profile.h"

#include <regex.h>
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/macros.h"
#include "profile/intake.h"

/*
 * Objects and wakers can be new with every sleep, as a server's peers are. Past
 * this many entries they are no longer told apart, and memory stays level.
 */
#define DETAILED_ENTRIES 200000

static int keep_string(struct profile *profile, const char **text)
{
	if (!*text)
		return 0;
	*text = pool_string(profile->intake->strings, *text);
	return *text ? 0 : -ENOMEM;
}

static int add_note(struct profile *profile, const char *note)
{
	if (keep_string(profile, &note))
		return -ENOMEM;
	array_for_each(known, &profile->notes)
		if (*known == note)
			return 0;
	return array_push(&profile->notes, note);
}

static int take_begin(struct profile *profile, const struct run_info *info)
{
	selection_narrow_lengths(&profile->config.filter.selection,
				 &info->selection);
	profile->info = *info;
	return keep_string(profile, &profile->info.title)	    ?:
		       keep_string(profile, &profile->info.backend) ?:
		       keep_string(profile, &profile->info.kernel);
}

static struct profile_thread *thread_add(struct profile *profile, uint32_t id)
{
	struct profile_thread *own = calloc(1, sizeof(*own));

	if (!own || array_push(&profile->threads, own)) {
		free(own);
		return NULL;
	}
	own->index = profile->threads.count - 1;
	own->thread.id = id;
	return hash_add(profile->intake->by_id, thread.id, own) ? NULL : own;
}

struct profile_thread *intake_thread(struct profile *profile,
				     const struct thread *thread)
{
	struct intake *intake = profile->intake;
	struct profile_thread *own = hash_find(intake->by_id, thread->id);

	if (own && own->thread.version == thread->version)
		return own;
	own = own ?: thread_add(profile, thread->id);
	if (!own)
		return NULL;
	own->thread = *thread;
	own->selected = filter_takes_thread(&profile->config.filter, thread);
	if (keep_string(profile, &own->thread.command))
		return NULL;
	return own;
}

const struct profile_thread *profile_find_thread(const struct profile *profile,
						 uint32_t id)
{
	return hash_find(profile->intake->by_id, id);
}

struct entry *intake_entry(struct profile *profile, struct entry_key *key)
{
	struct intake *intake = profile->intake;
	struct entry *entry = hash_find(intake->entries, *key);

	if (entry)
		return entry;
	if (HASH_COUNT(intake->entries) >= DETAILED_ENTRIES &&
	    (key->object || key->waker_tid)) {
		intake->crowded = true;
		key->object = NULL;
		key->waker_pid = key->waker_tid = 0;
		entry = hash_find(intake->entries, *key);
		if (entry)
			return entry;
	}

	entry = hash_create(intake->entries, key, *key);
	if (entry)
		entry->id = HASH_COUNT(intake->entries) - 1;
	return entry;
}

static int add_span(struct profile *profile, const struct entry *entry,
		    const struct sleep *sleep)
{
	struct span span = {
		.entry = entry,
		.start_ns = sleep->start_ns,
		.end_ns = sleep->end_ns,
		.time_ns = sleep->time_ns,
		.count = sleep->count,
		.error_ns = error_as_sample(sleep),
		.runqueue_ns = sleep->runqueue_ns,
		.flags = sleep->flags,
		.waker_kind = sleep->waker.kind,
		.waker_id = sleep->waker.thread_id,
		.waker_comm = sleep->waker.comm,
	};

	return timeline_add(&profile->timeline, &span);
}

static int add_sleep(struct profile *profile,
		     const struct profile_thread *thread,
		     const struct sleep *sleep)
{
	struct entry_key key = {
		.thread = thread,
		.comm = sleep->thread->comm,
		.stack = sleep->stack,
		.object = sleep->object,
		.kind = sleep->kind,
		.state = sleep->state,
		.flags = sleep->flags & SLEEP_STACK_LOST,
	};
	struct entry *entry;

	if (profile->config.wakers) {
		key.waker_kind = sleep->waker.kind;
		key.waker_pid = sleep->waker.pid;
		key.waker_tid = sleep->waker.tid;
		key.waker_comm = sleep->waker.comm;
		key.waker_stack = sleep->waker.stack;
	}
	entry = intake_entry(profile, &key);
	if (!entry || stats_add(&entry->stats, sleep))
		return -ENOMEM;
	return profile->timeline.detail && sleep->kind != SLEEP_TASK ?
		       add_span(profile, entry, sleep) :
		       0;
}

static int take_sleep(struct profile *profile, const struct sleep *sleep)
{
	const struct filter *filter = &profile->config.filter;
	const struct profile_thread *thread =
		intake_thread(profile, sleep->thread);
	uint64_t left_out_ns = sleep->time_ns;
	struct sleep clipped;
	bool kept;

	if (!thread)
		return -ENOMEM;
	kept = thread->selected && filter_selects(filter, sleep) &&
	       !(sleep->kind == SLEEP_TASK && profile->config.no_user_frames);
	if (kept && filter_may_split(filter, sleep)) {
		clipped = *sleep;
		clipped.error_ns = error_as_sample(sleep);
		kept = filter_clip(filter, profile->info.start_ns, &clipped);
		sleep = &clipped;
	}
	if (kept)
		left_out_ns -= sleep->time_ns;
	if (sleep->kind == SLEEP_BLOCKED)
		profile->intake->filtered_ns += (int64_t)left_out_ns;
	return kept ? add_sleep(profile, thread, sleep) : 0;
}

static void totals_add(struct totals *totals,
		       const struct thread_times *thread_times)
{
	totals->lifetime_ns += thread_times->to_ns - thread_times->from_ns;
	totals->on_cpu_ns += thread_times->on_cpu_ns;
	totals->preempted_ns += thread_times->preempted_ns;
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++) {
		totals->state_ns[state] += thread_times->blocked_ns[state];
		totals->blocked_ns += thread_times->blocked_ns[state];
	}
	totals->iowait_ns += thread_times->iowait_ns;
	totals->runqueue_ns += thread_times->runqueue_ns;
	totals->sleeps += thread_times->sleeps;
}

uint64_t totals_unaccounted(const struct totals *totals)
{
	uint64_t measured =
		totals->on_cpu_ns + totals->preempted_ns + totals->blocked_ns;

	return totals->lifetime_ns - MIN(measured, totals->lifetime_ns);
}

static int take_thread_times(struct profile *profile,
			     const struct thread_times *thread_times)
{
	struct profile_thread *thread =
		intake_thread(profile, thread_times->thread);

	if (!thread)
		return -ENOMEM;
	totals_add(&thread->totals, thread_times);
	totals_add(&profile->totals, thread_times);
	profile->intake->filtered_ns += thread_times->filtered_ns;
	profile->intake->lost_ns += thread_times->lost_ns;
	return 0;
}

struct request_scope intake_request_scope(const struct profile *profile)
{
	return (struct request_scope){ &profile->config.filter,
				       profile->intake->strings,
				       profile->info.start_ns,
				       profile->config.timeline !=
					       TIMELINE_NONE };
}

static int take_requests(struct profile *profile, const struct item *item)
{
	struct request_scope scope = intake_request_scope(profile);

	return request_profile_take(&profile->requests, &scope, item);
}

static int profile_put(struct sink *sink, const struct item *item)
{
	struct profile *profile = container_of(sink, struct profile, sink);

	switch (item->type) {
	case ITEM_BEGIN:
		return take_begin(profile, item->info);
	case ITEM_SLEEP:
		/* Without --wall they are too few to add up to the CPU time. */
		if (item->sleep->kind == SLEEP_ON_CPU &&
		    !profile->info.selection.on_cpu)
			return 0;
		return take_sleep(profile, item->sleep);
	case ITEM_THREAD_TIMES:
		return take_thread_times(profile, item->thread_times);
	case ITEM_REQUEST_SLICE:
	case ITEM_REQUEST_GAUGE:
		return take_requests(profile, item);
	case ITEM_NOTE:
		return add_note(profile, item->note);
	case ITEM_TICK:
	case ITEM_CUT:
	case ITEM_END:
		profile->progress = *item->progress;
		return 0;
	default:
		return 0;
	}
}

struct profile *profile_create(const struct profile_config *config)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	profile->sink.put = profile_put;
	profile->config = *config;
	profile->timeline.detail = config->timeline;
	profile->intake = calloc(1, sizeof(*profile->intake));
	if (profile->intake)
		profile->intake->strings = pool_create();
	if (!profile->intake || !profile->intake->strings) {
		free(profile->intake);
		free(profile);
		return NULL;
	}
	return profile;
}

static void entry_destroy(struct entry *entry)
{
	stats_deinit(&entry->stats);
	free(entry);
}

void profile_destroy(struct profile *profile)
{
	struct intake *intake = profile->intake;

	request_profile_deinit(&profile->requests);
	hash_clear(intake->entries, entry_destroy);
	HASH_CLEAR(hh, intake->by_id);
	pool_destroy(intake->strings);
	free(intake);
	array_for_each(thread, &profile->threads)
		free(*thread);
	array_deinit(&profile->threads);
	array_deinit(&profile->notes);
	array_deinit(&profile->entries);
	array_deinit(&profile->tasks);
	timeline_deinit(&profile->timeline);
	free(profile);
}

static const struct stack *stack_trim(const struct profile *profile,
				      const struct stack *stack)
{
	const struct profile_config *config = &profile->config;
	uint32_t user, first, end;

	if (!config->no_user_frames && !config->no_kernel_frames)
		return stack;
	if (stack->count == 1 && stack->frames[0]->flags & FRAME_MARKER)
		return stack;
	user = stack_user_depth(stack);
	first = config->no_user_frames ? user : 0;
	end = config->no_kernel_frames ? user : stack->count;
	return pool_stack(profile->info.pool, stack->frames + first,
			  end - first, stack->flags);
}

/* Stacks share their frames, so each frame is matched only once. */
struct frame_matcher {
	regex_t regex;
	bool compiled;
	/* By frame id: 0 if not yet tried, 1 for a match, or -1. */
	ARRAY(int8_t) verdicts;
};

static void frame_matcher_deinit(struct frame_matcher *matcher)
{
	if (matcher->compiled)
		regfree(&matcher->regex);
	array_deinit(&matcher->verdicts);
}

/* Gives 1, 0 or -ENOMEM. */
static int stack_matches(struct frame_matcher *matcher,
			 const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];
		int8_t *verdict;

		if (array_reserve(&matcher->verdicts, (size_t)frame->id + 1))
			return -ENOMEM;
		verdict = &matcher->verdicts.items[frame->id];
		if (!*verdict &&
		    regexec(&matcher->regex, frame->name, 0, NULL, 0))
			*verdict = -1;
		if (*verdict >= 0)
			return *verdict = 1;
	}
	return 0;
}

static int entry_show(struct profile *profile, struct entry *entry)
{
	const struct entry_key *key = &entry->key;
	uint64_t time_ns = entry->stats.time_ns;

	entry->stack = stack_trim(profile, key->stack);
	if (key->waker_stack)
		entry->waker_stack = stack_trim(profile, key->waker_stack);
	if (!entry->stack || (key->waker_stack && !entry->waker_stack))
		return -ENOMEM;
	profile->shown_ns[key->kind] += time_ns;
	if (key->kind == SLEEP_BLOCKED && key->stack->flags & STACK_WHOLE)
		profile->whole_ns += time_ns;
	return array_push(key->kind == SLEEP_TASK ? &profile->tasks :
						    &profile->entries,
			  entry);
}

static int settle_entries(struct profile *profile,
			  struct frame_matcher *matcher)
{
	int64_t filtered_ns = profile->intake->filtered_ns;

	for (struct entry *entry = profile->intake->entries; entry;
	     entry = entry->hh.next) {
		int shown = matcher->compiled ?
				    stack_matches(matcher, entry->key.stack) :
				    1;

		if (shown < 0 || (shown && entry_show(profile, entry)))
			return -ENOMEM;
		entry->shown = shown;
		if (!shown && entry->key.kind == SLEEP_BLOCKED)
			filtered_ns += (int64_t)entry->stats.time_ns;
		if (entry->key.flags & SLEEP_STACK_LOST)
			profile->lost_ns += entry->stats.time_ns;
	}
	profile->filtered_ns = MAX(filtered_ns, 0);
	return 0;
}

/* A sleep lasts until the thread runs again, which a reader may not expect. */
static int note_runqueue(struct profile *profile)
{
	const struct totals *totals = &profile->totals;

	if (totals->runqueue_ns <
		    MAX(totals->blocked_ns / 4, 100 * NS_PER_MS) ||
	    profile->info.capabilities & CAPABILITY_RUNQUEUE)
		return 0;
	return add_note(
		profile,
		"A quarter or more of the blocked time was a wait for a CPU after the wake-up. It is mixed into the sleeps' times, as this back end cannot tell which sleeps had it.");
}

int profile_settle(struct profile *profile)
{
	__cleanup(frame_matcher_deinit) struct frame_matcher matcher = {};
	const char *pattern = profile->config.filter.frame;
	struct request_scope scope = intake_request_scope(profile);

	if (pattern) {
		if (regcomp(&matcher.regex, pattern, REG_EXTENDED | REG_NOSUB))
			return log_fail(-EINVAL,
					"'%s' is not a regular expression",
					pattern);
		matcher.compiled = true;
	}
	if (profile->intake->crowded &&
	    add_note(
		    profile,
		    "There were too many different objects and wakers to keep apart: some sleeps are shown without theirs."))
		return -ENOMEM;

	if (note_runqueue(profile) ||
	    request_profile_settle(&profile->requests, &scope,
				   profile->progress.time_ns))
		return -ENOMEM;
	profile->window_ns =
		profile->progress.time_ns -
		MIN(profile->info.start_ns, profile->progress.time_ns);
	profile->lost_ns = profile->intake->lost_ns;
	profile->entries.count = profile->tasks.count = 0;
	profile->whole_ns = 0;
	memset(profile->shown_ns, 0, sizeof(profile->shown_ns));
	return settle_entries(profile, &matcher);
}

struct profile profile_of_tasks(const struct profile *profile)
{
	struct profile view = *profile;

	view.is_of_tasks = true;
	view.entries = profile->tasks;
	view.tasks.count = 0;
	view.timeline = (struct timeline){};
	return view;
}

uint64_t profile_range_ns(const struct profile *profile)
{
	const struct filter *filter = &profile->config.filter;
	uint64_t until_ns =
		MIN(filter->until_ns ?: UINT64_MAX, profile->window_ns);

	return until_ns - MIN(filter->from_ns, until_ns);
}

bool profile_has_estimates(const struct profile *profile)
{
	array_for_each(entry, &profile->entries)
		if ((*entry)->stats.variance > 0)
			return true;
	return false;
}
