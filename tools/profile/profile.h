/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stream, filtered and summed: what every format is written from. Its size
 * follows the number of distinct stacks and threads, unless TIMELINE_SLEEPS is
 * asked for. It does no I/O.
 */
#ifndef PROFILE_PROFILE_H
#define PROFILE_PROFILE_H

#include "base/hash.h"
#include "wait/classifier.h"
#include "profile/filter.h"
#include "profile/requests.h"
#include "profile/stats.h"
#include "profile/timeline.h"

/* All zeroes, apart from filter.selection, are the defaults. */
struct profile_config {
	struct filter filter;
	/* Sleeps with different wakers are kept apart. */
	bool wakers;
	bool no_user_frames;
	bool no_kernel_frames;
	enum timeline_detail timeline;
	/* For the diagnosis: --slow, or 0. */
	uint64_t slow_ns;
};

/* Thread times, summed. Filters do not touch them. */
struct totals {
	uint64_t lifetime_ns;
	uint64_t on_cpu_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns;
	uint64_t state_ns[BLOCKED_STATE_COUNT];
	uint64_t iowait_ns;
	uint64_t runqueue_ns;
	uint64_t sleeps;
};

struct profile_thread {
	/* As last seen, with a copy of its command. */
	struct thread thread;
	struct totals totals;
	uint32_t index; /* in profile.threads */
	/* It stands for threads that have exited; see profile_compact(). */
	bool folded;
	/* The filter takes it. */
	bool selected;
	UT_hash_handle hh;
};

/* It has no padding, so that it can be hashed. */
struct entry_key {
	const struct profile_thread *thread;
	const char *comm; /* at the time of the sleep */
	const struct stack *stack;
	const struct object *object; /* what it waited on; may be NULL */
	/* The waker's fields are zero without profile_config.wakers. */
	const struct stack *waker_stack;
	const char *waker_comm;
	int32_t waker_pid;
	int32_t waker_tid;
	uint16_t waker_kind; /* enum waker_kind */
	uint16_t kind; /* enum sleep_kind */
	uint16_t state; /* enum state */
	uint16_t flags; /* SLEEP_STACK_LOST */
};

/* Sleeps that are alike. Stacks that read the same may be separate entries. */
struct entry {
	struct entry_key key;
	struct stats stats;
	uint32_t id; /* counts up from 0 */

	/* Set by profile_settle(). */
	bool shown; /* it matches the frame pattern */
	/* The key's, less the frames that are not wanted: write these. */
	const struct stack *stack;
	const struct stack *waker_stack;

	/* Left for whoever has a struct cause to fill in. */
	struct wait wait;
	enum evidence evidence;
	enum verdict verdict;
	/* As site_id.number: a finding lists its sleeps by these. */
	uint32_t site;
	/* profile_compact() brought it, with its verdict. */
	bool carried;

	UT_hash_handle hh;
};

static inline void entry_set_evidence(struct entry *entry,
				      enum evidence evidence)
{
	entry->evidence = evidence;
	entry->verdict = evidence_class(evidence)->verdict;
}

struct profile {
	struct sink sink;
	/* The selection is narrowed to what the stream holds. */
	struct profile_config config;
	/* With copies of its strings. */
	struct run_info info;
	struct progress progress;
	ARRAY(struct profile_thread *) threads;
	struct totals totals;
	/* Those that have exited, and are no longer among the threads. */
	uint64_t folded_threads;
	uint64_t folded_processes;
	ARRAY(const char *) notes;
	/* Includes the spans of entries that are not shown. */
	struct timeline timeline;
	struct request_profile requests;

	/* Set by profile_settle(). */
	/* Those shown: the threads', and apart from them those of SLEEP_TASK. */
	ARRAY(struct entry *) entries, tasks;
	/* It comes from profile_of_tasks(). */
	bool is_of_tasks;
	uint64_t window_ns; /* all of it, whatever the filter's time range */
	uint64_t shown_ns[SLEEP_TASK + 1]; /* by enum sleep_kind */
	uint64_t whole_ns; /* of the blocked time shown, with whole stacks */
	uint64_t filtered_ns; /* blocked time that the filters left out */
	uint64_t lost_ns;

	struct intake *intake; /* private */
};

/* The strings of config must outlive it. NULL when out of memory. */
struct profile *profile_create(const struct profile_config *config);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_destroy)

/* Call it before reading the profile. More of the stream may follow. */
int profile_settle(struct profile *profile);

/* How many threads and entries it holds. */
size_t profile_size(const struct profile *profile);

/*
 * Gives a settled profile's sums in bounded space, to be added to in its place.
 * Threads that have exited are taken together, and so are the entries beyond
 * the largest few thousand. It has no timeline, and all that it holds of the
 * pool has been kept. NULL when out of memory.
 */
struct profile *profile_compact(struct profile *profile);

/* By its id in the stream; NULL if there is none. */
const struct profile_thread *profile_find_thread(const struct profile *profile,
						 uint32_t id);

/* Whether any of the time shown has an error. */
bool profile_has_estimates(const struct profile *profile);

/*
 * A settled profile with its tasks for its entries, and no timeline, so that what shows
 * threads can show tasks. It points into the profile, and is not to be destroyed.
 */
struct profile profile_of_tasks(const struct profile *profile);

/* The length of the report's time range. */
uint64_t profile_range_ns(const struct profile *profile);

/* What the measured parts leave of the lifetime. */
uint64_t totals_unaccounted(const struct totals *totals);

#endif
