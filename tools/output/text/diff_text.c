// SPDX-License-Identifier: GPL-2.0
#include "output/text/diff_text.h"

#include <math.h>

#include "base/duration.h"
#include "output/boilerplate.h"

#define ROWS_SHOWN 10
#define FRAMES_SHOWN 4
/* A smaller change, as a share of the larger total, gets no row of its own. */
#define SHARE_SHOWN 0.001
#define ROW "%10s %8s %9s %9s  %-17s %s\n"

static void append_frames(struct label *label, const struct stack *stack,
			  uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++)
		label_append(label, "%s%s", i > first ? " > " : "",
			     stack->frames[i]->name);
}

/* The program's last few functions, and what they called in the C library. */
static void append_essence(struct label *label, const struct stack *stack)
{
	struct essence part = stack_essence(stack);
	uint32_t first = part.program, end = part.program_end;

	if (first == end && !part.library_call) {
		first = part.kernel;
		end = part.kernel_end;
	}
	if (first == end && !part.library_call) {
		first = 0;
		end = call_site_depth(stack);
	}
	if (end - first > FRAMES_SHOWN) {
		first = end - FRAMES_SHOWN;
		label_append(label, "... > ");
	}
	append_frames(label, stack, first, end);
	if (part.library_call)
		label_append(label, "%s%s()", first < end ? " > " : "",
			     part.library_call);
}

struct label label_wait(const struct entry *entry, bool full)
{
	struct label label = label_printf("%s: ", entry->key.comm);

	if (full)
		append_frames(&label, entry->stack, 0,
			      call_site_depth(entry->stack));
	else
		append_essence(&label, entry->stack);
	if (entry->key.kind == SLEEP_BLOCKED)
		label_append(&label, " (%c)", STATE_LETTERS[entry->key.state]);
	else
		label_append(&label, " (%s)",
			     entry->key.kind == SLEEP_ON_CPU ? "on CPU" :
							       "preempted");
	return label;
}

static struct label label_growth(const struct change *change)
{
	uint64_t before = change->before.time_ns, after = change->after.time_ns;

	return label_printf(
		"%s%c%s", change_error(change) > 0 ? "~" : "",
		after < before ? '-' : '+',
		duration_format(MAX(before, after) - MIN(before, after)).text);
}

static struct label label_ratio(const struct change *change)
{
	double before = (double)change->before.time_ns;

	if (!change->before.time_ns)
		return label_printf("%s", change->after.time_ns ? "new" : "");
	if (!change->after.time_ns)
		return label_printf("gone");
	if (change_growth(change) >= 9 * before)
		return label_printf("%.0fx",
				    (double)change->after.time_ns / before);
	return label_printf("%+.1f%%", 100 * change_growth(change) / before);
}

static struct label label_sleeps(const struct amount *amount)
{
	return label_count((amount->count + COUNT_ONE / 2) / COUNT_ONE);
}

static void put_row(FILE *out, const struct change *change, const char *name)
{
	fprintf(out, ROW, label_growth(change).text, label_ratio(change).text,
		duration_format(change->before.time_ns).text,
		duration_format(change->after.time_ns).text,
		label_printf("%s -> %s", label_sleeps(&change->before).text,
			     label_sleeps(&change->after).text)
			.text,
		name);
}

/* The direction is 1 for the waits that grew, and -1 for those that shrank. */
static void put_section(FILE *out, const struct comparison *comparison,
			int direction, bool full)
{
	const struct change *total = &comparison->total;
	double least = SHARE_SHOWN *
		       (double)MAX(total->before.time_ns, total->after.time_ns);
	size_t count = comparison->changes.count, shown = 0, hidden = 0;
	struct change rest = {};

	fprintf(out, "\n%s\n", direction > 0 ? "Grew" : "Shrank");
	for (size_t i = 0; i < count; i++) {
		const struct change *change =
			&comparison->changes
				 .items[direction > 0 ? i : count - 1 - i];
		double size = direction * change_growth(change);

		if (size <= 0)
			break;
		if (full || (shown < ROWS_SHOWN && size >= least)) {
			put_row(out, change,
				label_wait(change->entry, full).text);
			shown++;
		} else {
			change_add(&rest, change);
			hidden++;
		}
	}
	if (hidden)
		put_row(out, &rest,
			label_printf("%s (--full lists them)",
				     label_plural(hidden, "smaller change").text)
				.text);
	else if (!shown)
		fprintf(out, "%10s\n", "nothing");
}

static void put_side(FILE *out, const char *side, const struct profile *profile)
{
	fprintf(out, "%-7s %s, over %s%s\n", side,
		label_printf("%.200s", profile->info.title).text,
		duration_format(profile->window_ns).text,
		profile->progress.incomplete ? " (incomplete)" : "");
}

void diff_text_write(FILE *out, const struct comparison *comparison,
		     const struct profile *before, const struct profile *after,
		     bool full)
{
	put_side(out, "Before:", before);
	put_side(out, "After:", after);
	fprintf(out, "\n" ROW, "CHANGE", "", "BEFORE", "AFTER", "SLEEPS",
		"WAIT");
	put_row(out, &comparison->total, "all");
	put_section(out, comparison, 1, full);
	put_section(out, comparison, -1, full);
	if (change_error(&comparison->total) > 0)
		fprintf(out,
			"\n~ marks an estimate. The standard error of the total change is %s.\n",
			duration_format(
				(uint64_t)fmin(change_error(&comparison->total),
					       0x1p63))
				.text);
}
