// SPDX-License-Identifier: GPL-2.0
#include "output/request_diff.h"

#include <errno.h>
#include <math.h>

#include "profile/merge.h"

static bool has_address(const struct endpoint_sum *sum,
			const struct endpoint_sum *other)
{
	return !strcmp(sum->endpoint.address, other->endpoint.address);
}

static const char *server_name(const struct endpoint_sum *sum)
{
	return (sum->endpoint.is_upstream ? sum->endpoint.peer_name :
					    sum->endpoint.name) ?:
		       "";
}

static bool has_name(const struct endpoint_sum *sum,
		     const struct endpoint_sum *other)
{
	return *server_name(sum) &&
	       !strcmp(server_name(sum), server_name(other));
}

static bool has_both(const struct endpoint_sum *sum,
		     const struct endpoint_sum *other)
{
	return has_address(sum, other) && has_name(sum, other);
}

/* The only one that fits, or NULL. */
static const struct endpoint_sum *
find_one(const struct endpoint_sums *list, const struct endpoint_sum *like,
	 bool (*fits)(const struct endpoint_sum *sum,
		      const struct endpoint_sum *other))
{
	const struct endpoint_sum *found = NULL;

	array_for_each(sum, list) {
		if (!fits(sum, like))
			continue;
		if (found)
			return NULL;
		found = sum;
	}
	return found;
}

/* By its address; or by its program, as a test's server takes a new port in each run. */
static const struct endpoint_sum *find_match(const struct endpoint_sums *others,
					     const struct endpoint_sums *own,
					     const struct endpoint_sum *sum)
{
	return find_one(others, sum, has_both)		  ?:
		       find_one(others, sum, has_address) ?:
		       (find_one(own, sum, has_name) ?
				find_one(others, sum, has_name) :
				NULL);
}

uint64_t latency_figure_ns(const struct endpoint_sum *sum,
			   enum latency_figure figure)
{
	const uint64_t *tallies = sum ? sum->sums.tallies : NULL;

	if (!sum || !tallies[TALLY_TIMED] || request_sums_withheld(&sum->sums))
		return 0;
	if (figure == FIGURE_MEDIAN || figure == FIGURE_P99)
		return request_sums_percentile(
			&sum->sums, figure == FIGURE_MEDIAN ? 0.5 : 0.99);
	return tallies[figure == FIGURE_MEAN ? TALLY_TIME_NS : TALLY_QUEUED_NS] /
	       tallies[TALLY_TIMED];
}

static int add_pair(struct endpoint_changes *changes,
		    const struct endpoint_sum *before,
		    const struct endpoint_sum *after)
{
	struct endpoint_change pair = { .before = before, .after = after };

	return array_push(&changes->pairs, pair);
}

static int pair_up(struct endpoint_changes *changes,
		   const struct endpoint_sums *before,
		   const struct endpoint_sums *after)
{
	array_for_each(sum, after) {
		const struct endpoint_sum *match =
			find_match(before, after, sum);

		if ((endpoint_sum_is_active(sum) ||
		     (match && endpoint_sum_is_active(match))) &&
		    add_pair(changes, match, sum))
			return -ENOMEM;
	}
	array_for_each(sum, before)
		if (endpoint_sum_is_active(sum) &&
		    !find_match(after, before, sum) &&
		    add_pair(changes, sum, NULL))
			return -ENOMEM;
	return 0;
}

/* An upstream's address in the later run, or NULL if that run has no such upstream. */
static const char *later_address(const struct request_diff *diff,
				 const char *address)
{
	array_for_each(pair, &diff->upstreams.pairs)
		if (address && pair->before && pair->after &&
		    !strcmp(pair->before->endpoint.address, address))
			return pair->after->endpoint.address;
	return NULL;
}

/*
 * Objects are not compared, as paths and addresses differ from run to run. If upstream is
 * NULL, the function that made a call is enough to recognize the call.
 */
static struct part_change *find_part(struct endpoint_change *change,
				     const struct time_part *like,
				     const char *upstream)
{
	const struct wait *wait = &like->step.wait;

	array_for_each(known, &change->parts) {
		const struct time_part *part = known->part;

		if (part->kind == like->kind &&
		    (part->kind != PART_SLEEP ||
		     part->step.wait.kind == wait->kind) &&
		    !compare_strings(part->step.wait.function,
				     wait->function) &&
		    (upstream ? !compare_strings(part->upstream, upstream) :
				wait->function ||
					!compare_strings(part->upstream,
							 like->upstream)))
			return known;
	}
	return NULL;
}

/* The diagnosis has its listeners in the profile's order. */
static const struct time_parts *parts_of(const struct report *report,
					 const struct endpoint_sum *sum)
{
	return &report->diagnosis->listeners
			.items[sum - report->profile->requests.listeners.items]
			.parts;
}

/* Beside a run whose time is mostly unknown, every part of the other would seem new. */
static bool has_known_parts(const struct report *report,
			    const struct endpoint_sum *sum)
{
	const struct time_parts *parts;
	double known = 0;

	if (!latency_figure_ns(sum, FIGURE_MEAN))
		return false;
	parts = parts_of(report, sum);
	for (size_t i = 0; i < parts->count; i++)
		if (parts->items[i].kind != PART_UNREAD)
			known += parts->items[i].share;
	return known > 0.5;
}

static int add_parts(const struct request_diff *diff,
		     struct endpoint_change *change,
		     const struct report *report, bool is_before)
{
	const struct endpoint_sum *sum = is_before ? change->before :
						     change->after;
	const struct time_parts *parts = parts_of(report, sum);
	double mean_ns = (double)latency_figure_ns(sum, FIGURE_MEAN);

	for (size_t i = 0; i < parts->count; i++) {
		const struct time_part *part = &parts->items[i];
		struct part_change *same = find_part(
			change, part,
			is_before ? later_address(diff, part->upstream) :
				    part->upstream);

		if (!same) {
			struct part_change new = { .part = part };

			if (array_push(&change->parts, new))
				return -ENOMEM;
			same = &change->parts.items[change->parts.count - 1];
		}
		*(is_before ? &same->before_ns : &same->after_ns) +=
			(uint64_t)fmin(part->share * mean_ns + 0.5, 0x1p62);
		same->estimated |= part->estimated;
	}
	return 0;
}

static int part_change_compare(const void *first, const void *second)
{
	const struct part_change *a = first, *b = second;

	return compare_numbers(b->after_ns + a->before_ns, a->after_ns + b->before_ns) ?:
		       compare_strings(a->part->text, b->part->text);
}

int request_diff_init(struct request_diff *diff, const struct report *before,
		      const struct report *after)
{
	const struct request_profile *old = &before->profile->requests,
				     *new = &after->profile->requests;

	if (pair_up(&diff->listeners, &old->listeners, &new->listeners) ||
	    pair_up(&diff->upstreams, &old->upstreams, &new->upstreams))
		return -ENOMEM;
	array_for_each(pair, &diff->listeners.pairs) {
		if (!has_known_parts(before, pair->before) ||
		    !has_known_parts(after, pair->after))
			continue;
		if (add_parts(diff, pair, after, false) ||
		    add_parts(diff, pair, before, true))
			return -ENOMEM;
		if (pair->parts.count)
			qsort(pair->parts.items, pair->parts.count,
			      sizeof(*pair->parts.items), part_change_compare);
	}
	return 0;
}

void request_diff_deinit(struct request_diff *diff)
{
	array_for_each(pair, &diff->listeners.pairs)
		array_deinit(&pair->parts);
	array_deinit(&diff->listeners.pairs);
	array_deinit(&diff->upstreams.pairs);
}
