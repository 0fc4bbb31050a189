// SPDX-License-Identifier: GPL-2.0
#include "flight/trigger.h"

#include <string.h>

#include "base/duration.h"
#include "base/hash.h"
#include "cause/cause.h"
#include "store/splice.h"

/* How long after a stall a file goes on, so that it shows how the threads recovered. */
#define AFTERMATH_NS (100 * NS_PER_MS)

/* Up to when a thread's stalls have been reported to the keeper. */
struct told_thread {
	UT_hash_handle hh;
	uint32_t id;
	uint64_t until_ns;
};

struct trigger {
	uint64_t least_ns;
	uint64_t patience_ns;

	struct cause *cause;
	struct splice *splice;
	/* The range of time that has been played to the diagnosis. */
	uint64_t start_ns;
	uint64_t end_ns;
	struct told_thread *told;
	/* The present hang has had its file, either as a hang or earlier as a stall. */
	bool hang_is_told;
};

struct trigger *trigger_create(uint64_t least_ns, uint64_t patience_ns)
{
	struct trigger *trigger = malloc(sizeof(*trigger));

	if (trigger)
		*trigger = (struct trigger){ .least_ns = least_ns,
					     .patience_ns = patience_ns };
	return trigger;
}

static void forget(struct trigger *trigger)
{
	cause_destroyp(&trigger->cause);
	splice_destroyp(&trigger->splice);
	trigger->cause = NULL;
	trigger->splice = NULL;
}

void trigger_destroy(struct trigger *trigger)
{
	forget(trigger);
	hash_clear(trigger->told, free);
	free(trigger);
}

static int restart(struct trigger *trigger, uint64_t start_ns)
{
	struct told_thread *told, *next;

	for (told = trigger->told; told; told = next) {
		next = told->hh.next;
		if (told->until_ns < start_ns) {
			HASH_DEL(trigger->told, told);
			free(told);
		}
	}
	forget(trigger);
	trigger->start_ns = trigger->end_ns = start_ns;
	trigger->cause =
		cause_create(&(struct cause_scope){ .stalls_only = true });
	if (trigger->cause)
		trigger->splice =
			splice_create(cause_sink(trigger->cause), SPLICE_CUTS);
	return trigger->splice ? 0 : -ENOMEM;
}

/*
 * The diagnosis cannot forget old data, so it is rebuilt once half of what it has
 * seen has left the segments.
 */
static int catch_up(struct trigger *trigger, const struct segment_list *list)
{
	uint64_t start_ns = list->first->start_ns;
	int error = 0;

	if (!trigger->splice || trigger->end_ns < start_ns ||
	    start_ns - trigger->start_ns > list->last->end_ns - start_ns)
		error = restart(trigger, start_ns);
	for (const struct segment *segment = list->first; segment && !error;
	     segment = segment->next) {
		if (segment->start_ns < trigger->end_ns)
			continue;
		error = splice_add(trigger->splice, segment);
		trigger->end_ns = segment->end_ns;
	}
	return error;
}

static bool was_told(const struct trigger *trigger,
		     const struct stall_part *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct told_thread *told =
			hash_find(trigger->told, parts[i].thread_id);

		if (told &&
		    trigger->start_ns + parts[i].start_ns < told->until_ns)
			return true;
	}
	return false;
}

static int mark_told(struct trigger *trigger, const struct stall_part *part)
{
	struct told_thread *told = hash_find(trigger->told, part->thread_id);

	if (!told) {
		told = calloc(1, sizeof(*told));
		if (told)
			told->id = part->thread_id;
		if (!told || hash_add(trigger->told, id, told)) {
			free(told);
			return -ENOMEM;
		}
	}
	told->until_ns =
		MAX(told->until_ns,
		    trigger->start_ns + part->start_ns + part->time_ns);
	return 0;
}

static bool is_due(const struct trigger *trigger, const struct stall *stall,
		   bool is_last)
{
	if (stall->time_ns < trigger->least_ns)
		return false;
	if (is_last)
		return true;
	if (stall->unfinished)
		return stall->time_ns - trigger->least_ns >=
		       trigger->patience_ns;
	return stall->start_ns + stall->time_ns + AFTERMATH_NS <=
	       trigger->end_ns - trigger->start_ns;
}

/* Gives whether the stall has been reported, now or earlier. */
static bool consider(const struct trigger *trigger, const struct stall *stall,
		     const struct stall_part *parts, bool is_last,
		     struct trigger_news *news)
{
	uint64_t start_ns = trigger->start_ns + stall->start_ns;

	if (was_told(trigger, parts, stall->part_count))
		return true;
	if (!is_due(trigger, stall, is_last)) {
		if (stall->unfinished || stall->time_ns >= trigger->least_ns)
			news->pending_ns = MIN(news->pending_ns, start_ns);
		return false;
	}
	if (!news->count++ || start_ns < news->start_ns) {
		news->start_ns = start_ns;
		news->time_ns = stall->time_ns;
	}
	return true;
}

/* A hang that began before the run, or that blocks no thread, is not found as a stall. */
static void consider_hang(struct trigger *trigger,
			  const struct diagnosis *diagnosis, bool is_last,
			  struct trigger_news *news)
{
	uint64_t hang_ns = diagnosis->hang_ns;

	trigger->hang_is_told &= hang_ns != 0;
	array_for_each(stall, &diagnosis->stalls)
		trigger->hang_is_told |= hang_ns && stall->unfinished;
	if (trigger->hang_is_told ||
	    hang_ns < trigger->least_ns + (is_last ? 0 : trigger->patience_ns))
		return;
	trigger->hang_is_told = true;
	if (!news->count++) {
		news->start_ns =
			trigger->end_ns -
			MIN(hang_ns, trigger->end_ns - trigger->start_ns);
		news->time_ns = hang_ns;
	}
}

int trigger_check(struct trigger *trigger, const struct segment_list *segments,
		  bool is_last, struct trigger_news *news)
{
	__cleanup(freep) bool *told = NULL;
	const struct diagnosis *diagnosis;
	int error = catch_up(trigger, segments);

	*news = (struct trigger_news){ .pending_ns = UINT64_MAX };
	if (error)
		return error;
	diagnosis = cause_conclude(trigger->cause, &(struct cause_extras){});
	told = diagnosis ? calloc(diagnosis->stall_parts.count + 1, 1) : NULL;
	if (!told)
		return -ENOMEM;
	array_for_each(stall, &diagnosis->stalls) {
		/*
		 * Skip a stall that is older than the segments, as no file could show
		 * how it began.
		 */
		if (trigger->start_ns + stall->start_ns <
			    segments->first->start_ns ||
		    consider(trigger, stall,
			     diagnosis->stall_parts.items + stall->first_part,
			     is_last, news))
			memset(told + stall->first_part, true,
			       stall->part_count);
	}
	consider_hang(trigger, diagnosis, is_last, news);
	/*
	 * Mark the threads only now, or a thread's later stall would hide its earlier
	 * one.
	 */
	for (size_t i = 0; i < diagnosis->stall_parts.count && !error; i++)
		if (told[i])
			error = mark_told(trigger,
					  &diagnosis->stall_parts.items[i]);
	return error;
}
