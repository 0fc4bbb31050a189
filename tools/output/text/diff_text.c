// SPDX-License-Identifier: GPL-2.0
#include "output/text/diff_text.h"

#include <math.h>

#include "base/duration.h"
#include "model/tasks.h"
#include "output/boilerplate.h"
#include "output/text/request_diff_text.h"
#include "wait/origin.h"

#define ROWS_SHOWN 10
#define FRAMES_SHOWN 4
/* A smaller change, as a share of the larger total, gets no row of its own. */
#define SHARE_SHOWN 0.001
#define ROW "%8s %9s %9s  %-17s %s\n"

static void append_frames(struct label *label, const struct stack *stack,
			  uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++)
		label_append(label, "%s%s", i > first ? " > " : "",
			     stack->frames[i]->name);
}

/* Where the program's own frames end in the range. It is end if none is the program's. */
static uint32_t own_frames_end(const struct stack *stack, uint32_t first,
			       uint32_t end)
{
	for (uint32_t i = end; i > first; i--)
		if (frame_is_own(stack->frames[i - 1]))
			return i;
	return end;
}

/* The program's own last few functions, and the call into the C library beneath them. */
static void append_essence(struct label *label, const struct entry *entry)
{
	const struct stack *stack = entry->stack;
	struct essence part =
		entry->key.kind == SLEEP_TASK ?
			task_essence(stack, entry->wait.function) :
			stack_essence(stack);
	uint32_t first = part.program,
		 end = own_frames_end(stack, first, part.program_end);
	bool has_gap = end < part.program_end;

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
	if (has_gap)
		label_append(label, " > ...");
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
		append_essence(&label, entry);
	if (entry->key.kind == SLEEP_TASK)
		label_append(&label, "%s%s", full ? "" : " > ",
			     full ? "" : task_reason(entry->stack)->name);
	else if (entry->key.kind == SLEEP_BLOCKED)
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

struct table {
	FILE *out;
	const struct comparison *comparison;
	bool full;
	/* Some time is an estimate, so there is a column of errors. */
	bool has_errors;
	bool of_tasks;
};

static void put_cells(const struct table *table, const char *change,
		      const char *error)
{
	fprintf(table->out, "%10s ", change);
	if (table->has_errors)
		fprintf(table->out, "%9s ", error);
}

static void put_row(const struct table *table, const struct change *change,
		    const char *name)
{
	uint64_t error_ns = (uint64_t)fmin(ceil(change_error(change)), 0x1p63);

	put_cells(table, label_growth(change).text,
		  error_ns ? duration_format(error_ns).text : "");
	fprintf(table->out, ROW,
		change_is_noise(change) ? "" : label_ratio(change).text,
		duration_format(change->before.time_ns).text,
		duration_format(change->after.time_ns).text,
		table->of_tasks ?
			"" :
			label_printf("%s -> %s",
				     label_sleeps(&change->before).text,
				     label_sleeps(&change->after).text)
				.text,
		name);
}

enum section {
	SECTION_GREW,
	SECTION_SHRANK,
	SECTION_NOISE,
	SECTION_NONE
};

static enum section section_of(const struct change *change)
{
	if (change_is_noise(change))
		return SECTION_NOISE;
	if (change->after.time_ns == change->before.time_ns)
		return SECTION_NONE;
	return change_growth(change) > 0 ? SECTION_GREW : SECTION_SHRANK;
}

static void put_section(const struct table *table, enum section section,
			const char *title)
{
	const struct change *total = &table->comparison->total;
	const struct change *changes = table->comparison->changes.items;
	double least = SHARE_SHOWN *
		       (double)MAX(total->before.time_ns, total->after.time_ns);
	size_t first = 0, end = table->comparison->changes.count;
	size_t shown = 0, hidden = 0;
	struct change rest = {};

	fprintf(table->out, "\n%s\n", title);
	/* They are sorted by growth, so the largest is at one end or the other. */
	while (first < end) {
		const struct change *change =
			change_growth(&changes[first]) >=
					-change_growth(&changes[end - 1]) ?
				&changes[first++] :
				&changes[--end];

		if (section_of(change) != section)
			continue;
		if (table->full || (shown < ROWS_SHOWN &&
				    fabs(change_growth(change)) >= least)) {
			put_row(table, change,
				label_wait(change->entry, table->full).text);
			shown++;
		} else {
			change_add(&rest, change);
			hidden++;
		}
	}
	if (hidden)
		put_row(table, &rest,
			label_printf("%s (--full lists them)",
				     label_plural(hidden, "smaller change").text)
				.text);
	else if (!shown)
		fprintf(table->out, "%10s\n", "nothing");
}

static void put_side(FILE *out, const char *side, const struct profile *profile)
{
	fprintf(out, "%-7s %s, over %s%s\n", side,
		label_printf("%.200s", profile->info.title).text,
		duration_format(profile->window_ns).text,
		profile->progress.incomplete ? " (incomplete)" : "");
}

/* Gives whether it has estimates. */
static bool put_table(FILE *out, const struct comparison *comparison, bool full,
		      bool of_tasks)
{
	const struct table table = { out, comparison, full,
				     change_error(&comparison->total) > 0,
				     of_tasks };

	fputc('\n', out);
	put_cells(&table, "CHANGE", "ERROR");
	fprintf(out, ROW, "", "BEFORE", "AFTER", of_tasks ? "" : "SLEEPS",
		of_tasks ? "WAIT OF SUSPENDED TASKS" : "WAIT");
	put_row(&table, &comparison->total, "all");
	put_section(&table, SECTION_GREW, "Grew");
	put_section(&table, SECTION_SHRANK, "Shrank");
	if (table.has_errors)
		put_section(&table, SECTION_NOISE,
			    "Within the error of sampling");
	return table.has_errors;
}

int diff_text_write(FILE *out, const struct comparison *comparison,
		    const struct report *before, const struct report *after,
		    bool full)
{
	__cleanup(request_diff_deinit) struct request_diff requests = {};
	__cleanup(comparison_deinit) struct comparison tasks = {};
	bool has_errors;

	if (comparison_init_tasks(&tasks, before->profile, after->profile) ||
	    request_diff_init(&requests, before, after))
		return -ENOMEM;
	put_side(out, "Before:", before->profile);
	put_side(out, "After:", after->profile);
	request_diff_write(out, &requests, full);
	has_errors =
		put_table(out, comparison, full, after->profile->is_of_tasks);
	if (tasks.changes.count)
		has_errors |= put_table(out, &tasks, full, true);
	if (has_errors)
		fputs("\n~ marks an estimate, with its standard error. Sampling alone can explain a change of twice that.\n",
		      out);
	return 0;
}
