// SPDX-License-Identifier: GPL-2.0
#include "output/text/request_diff_text.h"

#include "base/duration.h"
#include "output/request_text.h"

/* Of listeners and of upstreams, without --full. */
#define PAIRS_SHOWN 4
/* As a share of the larger mean latency. */
#define LEAST_PART_CHANGE 0.05
#define DIFF_ROW "  %-9s %16s %16s  %s\n"

static uint64_t distance_ns(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

static struct label label_time_change(uint64_t before_ns, uint64_t after_ns)
{
	return label_printf(
		"%c%s", after_ns < before_ns ? '-' : '+',
		duration_format(distance_ns(before_ns, after_ns)).text);
}

static struct label label_figure(const struct endpoint_sum *sum, uint64_t ns)
{
	if (sum && request_sums_withheld(&sum->sums))
		return label_printf("withheld");
	return label_printf("%s", ns ? duration_format(ns).text : "-");
}

static void put_figure(FILE *out, const char *name, enum latency_figure figure,
		       const struct endpoint_sum *before,
		       const struct endpoint_sum *after)
{
	uint64_t was_ns = latency_figure_ns(before, figure);
	uint64_t is_ns = latency_figure_ns(after, figure);
	struct label change = {};

	if (was_ns && is_ns)
		change = label_printf(
			"%s (%+.0f%%)", label_time_change(was_ns, is_ns).text,
			100 * ((double)is_ns / (double)was_ns - 1));
	fprintf(out, DIFF_ROW, name, label_figure(before, was_ns).text,
		label_figure(after, is_ns).text, change.text);
}

/* The parts that hardly changed are left out, so that the cause of a change stands out. */
static void put_parts(FILE *out, const struct endpoint_change *change,
		      bool full)
{
	double least_ns =
		LEAST_PART_CHANGE *
		(double)MAX(latency_figure_ns(change->before, FIGURE_MEAN),
			    latency_figure_ns(change->after, FIGURE_MEAN));
	const char *title =
		"  Parts of the mean, estimated from the requests that were traced:\n";

	array_for_each(part, &change->parts) {
		if (!full && (double)distance_ns(part->before_ns,
						 part->after_ns) < least_ns)
			continue;
		fputs(title, out);
		title = "";
		fprintf(out, DIFF_ROW, "",
			duration_format(part->before_ns).text,
			duration_format(part->after_ns).text,
			label_printf("%s %s",
				     label_time_change(part->before_ns,
						       part->after_ns)
					     .text,
				     part->part->text)
				.text);
	}
}

static void put_pair(FILE *out, const struct endpoint_change *change, bool full)
{
	const struct endpoint *endpoint = endpoint_of_change(change);
	const struct endpoint_sum *before = change->before,
				  *after = change->after;
	bool has_queue = !endpoint->is_upstream;

	fprintf(out, "\n%s\n" DIFF_ROW, request_title(endpoint).text, "",
		"BEFORE", "AFTER", "CHANGE");
	fprintf(out, DIFF_ROW, "rate", before ? request_rate(before).text : "-",
		after ? request_rate(after).text : "-", "");
	put_figure(out, "median", FIGURE_MEDIAN, before, after);
	put_figure(out, "p99", FIGURE_P99, before, after);
	put_figure(out, "mean", FIGURE_MEAN, before, after);
	if (has_queue)
		put_figure(out, "queued", FIGURE_QUEUED, before, after);
	if ((before && before->open) || (after && after->open))
		fprintf(out, DIFF_ROW, "open",
			before ? label_count(before->open).text : "-",
			after ? label_count(after->open).text : "-", "");
	put_parts(out, change, full);
}

static void put_pairs(FILE *out, const struct endpoint_changes *changes,
		      bool full)
{
	size_t count = full ? changes->pairs.count :
			      MIN(changes->pairs.count, PAIRS_SHOWN);

	for (size_t i = 0; i < count; i++)
		put_pair(out, &changes->pairs.items[i], full);
	if (count < changes->pairs.count)
		fputs("\nThere are more: --full lists them.\n", out);
}

void request_diff_write(FILE *out, const struct request_diff *diff, bool full)
{
	put_pairs(out, &diff->listeners, full);
	put_pairs(out, &diff->upstreams, full);
}
