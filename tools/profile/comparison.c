// SPDX-License-Identifier: GPL-2.0
#include "profile/comparison.h"

#include <math.h>
#include <string.h>

#include "profile/pool_names.h"

#define SEEN_IN_BOTH 3
#define OTHER_NAME "[any name]"
#define OTHER_CODE "[unnamed code]"
#define LAMBDA "$$Lambda"

struct alignment {
	struct pool *pool;
	/* By the id of a thread's name or a build id: a bit for each profile. */
	ARRAY(uint8_t) seen;
	ARRAY(const struct frame *) frames;
};

static void alignment_deinit(struct alignment *alignment)
{
	array_deinit(&alignment->seen);
	array_deinit(&alignment->frames);
}

static int see(struct alignment *alignment, const char *text, uint8_t side)
{
	if (!text)
		return 0;
	if (array_reserve(&alignment->seen, (size_t)string_id(text) + 1))
		return -ENOMEM;
	alignment->seen.items[string_id(text)] |= side;
	return 0;
}

static bool is_shared(const struct alignment *alignment, const char *text)
{
	return string_id(text) < alignment->seen.capacity &&
	       alignment->seen.items[string_id(text)] == SEEN_IN_BOTH;
}

static int survey(struct alignment *alignment, const struct profile *profile,
		  uint8_t side)
{
	array_for_each(slot, &profile->entries) {
		const struct entry *entry = *slot;

		if (see(alignment, entry->key.comm, side))
			return -ENOMEM;
		for (uint32_t i = 0; i < entry->stack->count; i++)
			if (see(alignment, entry->stack->frames[i]->build_id,
				side))
				return -ENOMEM;
	}
	return 0;
}

/* The JVM numbers a lambda's class afresh in each run. NULL: no memory. */
static const char *name_align(struct pool *pool, const char *name)
{
	const char *lambda = strstr(name, LAMBDA);
	const char *method = lambda ? strrchr(lambda, '.') : NULL;
	__cleanup(freep) char *plain = NULL;

	if (!method)
		return name;
	if (asprintf(&plain, "%.*s" LAMBDA "%s", (int)(lambda - name), name,
		     method) >= 0)
		return pool_string(pool, plain);
	plain = NULL;
	return NULL;
}

/*
 * Lines move with every edit, so they are dropped. An offset that stands
 * for a name means something only if both runs had the very same file.
 */
static const struct frame *frame_align(const struct alignment *alignment,
				       const struct frame *frame)
{
	struct frame like = { .name = name_align(alignment->pool, frame->name),
			      .object = frame->object,
			      .source = frame->source,
			      .flags = frame->flags & ~FRAME_INLINED };

	if (frame->flags & FRAME_UNNAMED &&
	    !(frame->build_id && is_shared(alignment, frame->build_id)))
		like.name = pool_string(alignment->pool, OTHER_CODE);
	return like.name ? pool_frame(alignment->pool, &like) : NULL;
}

static const struct stack *stack_align(struct alignment *alignment,
				       const struct stack *stack)
{
	const struct frame *previous = NULL;

	alignment->frames.count = 0;
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame =
			frame_align(alignment, stack->frames[i]);

		if (!frame)
			return NULL;
		/* How many nameless functions there are depends on inlining. */
		if (previous && frame->name == previous->name &&
		    frame->name != stack->frames[i]->name &&
		    frame->flags & FRAME_UNNAMED)
			continue;
		if (array_push(&alignment->frames, frame))
			return NULL;
		previous = frame;
	}
	return pool_stack(alignment->pool, alignment->frames.items,
			  alignment->frames.count, stack->flags);
}

/*
 * A name that only one side has may be the program's new name, or hold a pid.
 * If the other side has no such name, it is simply a new kind of thread.
 */
static bool has_own_names(const struct alignment *alignment,
			  const struct profile *profile)
{
	array_for_each(entry, &profile->entries)
		if (!is_shared(alignment, (*entry)->key.comm))
			return true;
	return false;
}

static int align(struct alignment *alignment, struct profile *profile,
		 const char *other_name)
{
	array_for_each(slot, &profile->entries) {
		struct entry *entry = *slot;

		if (other_name && !is_shared(alignment, entry->key.comm))
			entry->key.comm = other_name;
		entry->stack = stack_align(alignment, entry->stack);
		if (!entry->stack)
			return -ENOMEM;
	}
	return 0;
}

/* Which thread of a pool gets which work, or even which number, is chance. */
static int join_pools(struct profile *before, struct profile *after)
{
	__cleanup(pool_names_deinit) struct pool_names pools = {};
	struct profile *both[] = { before, after };

	if (pool_names_add(&pools, before) || pool_names_add(&pools, after))
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		array_for_each(entry, &both[i]->entries) {
			const char **comm = &(*entry)->key.comm;
			char common[POOL_NAME_SIZE];

			*comm = pool_string(before->info.pool,
					    pool_names_find(&pools, *comm,
							    common));
			if (!*comm)
				return -ENOMEM;
		}
	}
	return 0;
}

int profiles_align(struct profile *before, struct profile *after)
{
	__cleanup(alignment_deinit) struct alignment alignment = {
		.pool = before->info.pool
	};
	const char *other_name = pool_string(alignment.pool, OTHER_NAME);

	if (!other_name || join_pools(before, after) ||
	    survey(&alignment, before, 1) || survey(&alignment, after, 2))
		return -ENOMEM;
	if (!has_own_names(&alignment, before) ||
	    !has_own_names(&alignment, after))
		other_name = NULL;
	return align(&alignment, before, other_name) ?:
		       align(&alignment, after, other_name);
}

static void scale(uint64_t *value, double factor)
{
	*value = (uint64_t)fmin((double)*value * factor + 0.5, 0x1p63);
}

void profile_scale(struct profile *profile, double factor)
{
	array_for_each(entry, &profile->entries) {
		struct stats *stats = &(*entry)->stats;

		scale(&stats->time_ns, factor);
		scale(&stats->count, factor);
		stats->variance *= factor * factor;
	}
	for (size_t kind = 0; kind < ARRAY_SIZE(profile->shown_ns); kind++)
		scale(&profile->shown_ns[kind], factor);
}

uint32_t call_site_depth(const struct stack *stack)
{
	return stack_user_depth(stack) ?: stack->count;
}

static int compare_sites(const struct stack *a, const struct stack *b)
{
	uint32_t depth = call_site_depth(a);
	int order = compare_numbers(depth, call_site_depth(b));

	for (uint32_t i = 0; i < depth && !order; i++)
		order = compare_strings(a->frames[i]->name, b->frames[i]->name);
	return order;
}

struct wait_order {
	/* Without it, one side would have S where the other has '?'. */
	bool by_state;
};

static int compare_waits(const struct entry *a, const struct entry *b,
			 const void *context)
{
	const struct wait_order *order = context;

	return compare_strings(a->key.comm, b->key.comm)	 ?:
		       compare_sites(a->stack, b->stack)	 ?:
		       compare_numbers(a->key.kind, b->key.kind) ?:
		       order->by_state *
			       compare_numbers(a->key.state, b->key.state);
}

static struct amount amount_of(const struct stats *stats)
{
	return (struct amount){ stats->time_ns, stats->count, stats->variance };
}

static void amount_add(struct amount *sum, const struct amount *amount)
{
	sum->time_ns += amount->time_ns;
	sum->count += amount->count;
	sum->variance += amount->variance;
}

void change_add(struct change *sum, const struct change *change)
{
	amount_add(&sum->before, &change->before);
	amount_add(&sum->after, &change->after);
}

double change_growth(const struct change *change)
{
	return (double)change->after.time_ns - (double)change->before.time_ns;
}

double change_error(const struct change *change)
{
	return sqrt(change->before.variance + change->after.variance);
}

bool change_is_noise(const struct change *change)
{
	double error = change_error(change);

	return error > 0 &&
	       fabs(change_growth(change)) <= STANDARD_ERRORS * error;
}

static int compare_growth(const void *left, const void *right, void *order)
{
	const struct change *a = left, *b = right;

	return compare_numbers(change_growth(b), change_growth(a)) ?:
		       compare_waits(a->entry, b->entry, order);
}

/* Both lists are in the same order, so one pass pairs their rows. */
static int join(struct comparison *comparison, const struct merged_list *before,
		const struct merged_list *after, const struct wait_order *order)
{
	size_t i = 0, j = 0;

	while (i < before->rows.count || j < after->rows.count) {
		int side = i == before->rows.count ?
				   1 :
			   j == after->rows.count ?
				   -1 :
				   compare_waits(before->rows.items[i].entry,
						 after->rows.items[j].entry,
						 order);
		struct change change = {};

		if (side <= 0) {
			const struct merged *row = &before->rows.items[i++];

			change.entry = row->entry;
			change.before = amount_of(&row->stats);
		}
		if (side >= 0) {
			const struct merged *row = &after->rows.items[j++];

			change.entry = row->entry;
			change.after = amount_of(&row->stats);
		}
		change_add(&comparison->total, &change);
		if (array_push(&comparison->changes, change))
			return -ENOMEM;
	}
	return 0;
}

int comparison_init(struct comparison *comparison, const struct profile *before,
		    const struct profile *after)
{
	__cleanup(merged_list_deinit) struct merged_list old = {}, new = {};
	struct wait_order order = { before->info.capabilities &
				    after->info.capabilities &
				    CAPABILITY_STATES };

	if (merged_list_init(&old, before, compare_waits, &order) ||
	    merged_list_init(&new, after, compare_waits, &order) ||
	    join(comparison, &old, &new, &order))
		return -ENOMEM;
	if (comparison->changes.count)
		qsort_r(comparison->changes.items, comparison->changes.count,
			sizeof(struct change), compare_growth, &order);
	return 0;
}

int comparison_init_tasks(struct comparison *comparison,
			  const struct profile *before,
			  const struct profile *after)
{
	struct profile old = profile_of_tasks(before),
		       new = profile_of_tasks(after);

	return comparison_init(comparison, &old, &new);
}

void comparison_deinit(struct comparison *comparison)
{
	array_deinit(&comparison->changes);
}
