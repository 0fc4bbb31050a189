// SPDX-License-Identifier: GPL-2.0
#include "output/findings.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/duration.h"
#include "base/macros.h"
#include "base/text.h"
#include "output/stall_text.h"

/* The most entries of each list, without --full. */
#define FINDINGS_SHOWN 3
#define CHAINS_SHOWN 3
#define STUCK_SHOWN 5
#define PATH_STEPS_SHOWN 5
#define PROCESSES_SHOWN 8
/* Steps and processes below this percentage of the elapsed time need --full. */
#define LEAST_PERCENT 2
#define LEAST_WIDTH 60
#define STACK_LEAD "     Stack: "

struct text_page {
	FILE *out;
	unsigned int width;
	bool full;
	int error;
};

static struct text_page text_page_of(FILE *out, unsigned int width, bool full)
{
	return (struct text_page){ out, MAX(width, LEAST_WIDTH), full, 0 };
}

/* How many entries of a list to print. */
static size_t count_shown(const struct text_page *page, size_t count,
			  size_t most)
{
	return page->full ? count : MIN(count, most);
}

static void put_wrapped(struct text_page *page, const char *lead,
			const char *text)
{
	size_t indent = strlen(lead), column = indent;

	fputs(lead, page->out);
	while (*text) {
		size_t length = strcspn(text, " ");

		if (column > indent && column + 1 + length > page->width) {
			fprintf(page->out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			fputc(' ', page->out);
			column++;
		}
		fwrite(text, 1, length, page->out);
		column += length;
		text += length + strspn(text + length, " ");
	}
	fputc('\n', page->out);
}

/* Further lines are indented by the length of lead. */
static __printf(3, 4) void put(struct text_page *page, const char *lead,
			       const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		page->error = -ENOMEM;
		return;
	}
	text_sanitize(text);
	put_wrapped(page, lead, text);
	free(text);
}

static double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* Stalls are sorted by length, so this is the longest of those that recur. */
static bool is_first_of_cause(const struct diagnosis *diagnosis,
			      const struct stall *stall)
{
	const struct stall *earlier = diagnosis->stalls.items;

	while (earlier->cause != stall->cause)
		earlier++;
	return earlier == stall;
}

static void write_stalls(struct text_page *page,
			 const struct diagnosis *diagnosis, size_t most)
{
	size_t count = diagnosis->stalls.count, shown = 0, number = 0;
	char lead[32];

	if (!count)
		return;
	array_for_each(stall, &diagnosis->stalls)
		shown += page->full ||
			 (shown < most && is_first_of_cause(diagnosis, stall));
	if (shown < count)
		fprintf(page->out, "Stalls (%zu of %zu; --full lists all)\n",
			shown, count);
	else
		fputs("Stalls\n", page->out);
	for (const struct stall *stall = diagnosis->stalls.items;
	     number < shown; stall++) {
		if (!page->full && !is_first_of_cause(diagnosis, stall))
			continue;
		snprintf(lead, sizeof(lead), "  %zu. ", ++number);
		put(page, lead, "%s", stall->text);
		put(page, "     ", "%s", label_stall_time(stall).text);
	}
	fputc('\n', page->out);
}

/* The number of user frames from the root down to the function, or else of all. */
static uint32_t depth_of_function(const struct stack *stack,
				  const char *function)
{
	for (uint32_t depth = stack_user_depth(stack); function && depth;
	     depth--)
		if (!strcmp(stack->frames[depth - 1]->name, function))
			return depth;
	return stack_user_depth(stack);
}

/*
 * The user frames of a hang, from the innermost out. Without --full they start at
 * the function that the finding names, and "..." stands for the frames left out.
 * A frame is never split over lines, nor cut.
 */
static void write_stack(struct text_page *page, const struct finding *finding,
			unsigned int lines)
{
	const struct stack *stack = finding->wait.stack;
	uint32_t depth = stack ? stack_user_depth(stack) : 0;
	size_t room = page->width - strlen(STACK_LEAD " < ...");
	const char *lead = STACK_LEAD;
	struct label line = {};

	if (!depth)
		return;
	if (!page->full)
		depth = depth_of_function(stack,
					  finding->subject.wait.function);
	if (depth < stack_user_depth(stack))
		label_append(&line, "...");
	for (bool has_frame = false; depth; depth--, has_frame = true) {
		struct label frame = label_frame(stack->frames[depth - 1]);

		if (has_frame &&
		    strlen(line.text) + strlen(" < ") + strlen(frame.text) >
			    room) {
			if (!page->full && !--lines)
				break;
			put(page, lead, "%s <", line.text);
			lead = "            ";
			line = (struct label){};
		}
		label_append(&line, "%s%s", *line.text ? " < " : "",
			     frame.text);
	}
	put(page, lead, "%s%s", line.text, depth ? " < ..." : "");
}

int findings_write(FILE *out, const struct diagnosis *diagnosis,
		   const struct findings_layout *layout)
{
	struct text_page page =
		text_page_of(out, layout->columns, layout->full);
	size_t count = diagnosis->findings.count;
	size_t shown = count_shown(&page, count, FINDINGS_SHOWN);
	char lead[32];

	if (shown < count)
		fprintf(out, "Findings (%zu of %zu; --full lists all)\n", shown,
			count);
	else if (count)
		fputs("Findings\n", out);
	for (size_t i = 0; i < shown; i++) {
		const struct finding *finding = &diagnosis->findings.items[i];

		snprintf(lead, sizeof(lead), "  %zu. ", i + 1);
		put(&page, lead, "%s", finding->text);
		if (finding->detail)
			put(&page, "     ", "%s", finding->detail);
		write_stack(&page, finding, layout->stack_lines);
	}
	if (diagnosis->all_clear)
		put(&page, "", "%s", diagnosis->all_clear);
	if (count || diagnosis->all_clear)
		fputc('\n', out);
	write_stalls(&page, diagnosis, layout->stalls);
	return page.error;
}

static void write_chain(struct text_page *page, const struct chain *chain)
{
	char lead[64];

	snprintf(lead, sizeof(lead), "%9s  ",
		 duration_format(chain->time_ns).text);
	put(page, lead, "%s, %s%s", chain->steps[0].actor.name,
	    chain->steps[0].doing, chain->partial ? " (partial)" : "");
	for (unsigned int i = 1; i < chain->count; i++) {
		bool ended = i + 1 == chain->count && chain->ended_by;

		put(page, "           -> ", "%s, %s%s%s",
		    chain->steps[i].actor.name, chain->steps[i].doing,
		    ended ? ", woken by " : "", ended ? chain->ended_by : "");
	}
}

static void write_chains(struct text_page *page,
			 const struct diagnosis *diagnosis)
{
	if (!diagnosis->chains.count)
		return;
	fputs("Who waited for whom\n", page->out);
	for (size_t i = 0;
	     i < count_shown(page, diagnosis->chains.count, CHAINS_SHOWN); i++)
		write_chain(page, &diagnosis->chains.items[i]);
	fputc('\n', page->out);
}

static bool stuck_alike(const struct stuck_thread *a,
			const struct stuck_thread *b)
{
	return a->verdict == b->verdict && a->owner_tid == b->owner_tid &&
	       strcmp(a->step.doing, b->step.doing) == 0;
}

static void write_stuck_group(struct text_page *page,
			      const struct stuck_thread *first, size_t count)
{
	char others[40] = "", owner[48] = "";

	if (count > 1)
		snprintf(others, sizeof(others), " and %zu more", count - 1);
	if (first->owner_tid)
		snprintf(owner, sizeof(owner), ", %sheld by %d",
			 wait_class(first->step.wait.kind)->traits &
					 TRAIT_DESCRIPTOR ?
				 "the other end " :
				 "",
			 first->owner_tid);
	put(page, "  ", "%s (%d)%s, %s%s%s", first->step.actor.name,
	    first->step.actor.tid, others, first->step.doing, owner,
	    first->verdict == VERDICT_IDLE ? " (idle)" : "");
}

/*
 * A wait that could not be judged is most often a background thread's. It is
 * worth listing only if there is no finding or request to explain the run.
 */
static bool is_stuck_listed(const struct text_page *page,
			    const struct diagnosis *diagnosis,
			    const struct stuck_thread *stuck)
{
	if (page->full || stuck->verdict == VERDICT_HARMFUL)
		return true;
	return stuck->verdict == VERDICT_UNKNOWN &&
	       !diagnosis->findings.count && !diagnosis->listeners.count;
}

static void write_stuck(struct text_page *page,
			const struct diagnosis *diagnosis)
{
	const struct stuck_thread *stuck = diagnosis->stuck.items;
	size_t count = diagnosis->stuck.count, groups = 0, hidden = 0;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && stuck_alike(&stuck[first], &stuck[end]))
			end++;
		if (!is_stuck_listed(page, diagnosis, &stuck[first]))
			continue;
		if (!groups++)
			fputs("Blocked the whole time\n", page->out);
		if (page->full || groups <= STUCK_SHOWN)
			write_stuck_group(page, &stuck[first], end - first);
		else
			hidden += end - first;
	}
	if (hidden)
		put(page, "  ", "and %zu more, which --full lists", hidden);
	if (groups)
		fputc('\n', page->out);
}

static void write_path_line(struct text_page *page, uint64_t ns,
			    uint64_t total_ns, const struct step *step)
{
	char lead[64];

	snprintf(lead, sizeof(lead), "%9s %4.0f%%  ", duration_format(ns).text,
		 100 * ratio(ns, total_ns));
	if (step)
		put(page, lead, "%s, %s", step->actor.name, step->doing);
	else
		put(page, lead, "shorter steps");
}

static void write_path(struct text_page *page,
		       const struct diagnosis *diagnosis)
{
	uint64_t total_ns = diagnosis->path_ns, left_ns = total_ns;

	if (!diagnosis->path.count)
		return;
	fprintf(page->out, "Critical path: what the %s went on%s\n",
		duration_format(total_ns).text,
		diagnosis->path_partial ? " (partial)" : "");
	for (size_t i = 0;
	     i < count_shown(page, diagnosis->path.count, PATH_STEPS_SHOWN);
	     i++) {
		const struct timed_step *step = &diagnosis->path.items[i];

		if (!page->full &&
		    100 * ratio(step->time_ns, total_ns) < LEAST_PERCENT)
			break;
		write_path_line(page, step->time_ns, total_ns, &step->step);
		left_ns -= MIN(left_ns, step->time_ns);
	}
	if (100 * ratio(left_ns, total_ns) >= 1)
		write_path_line(page, left_ns, total_ns, NULL);
	fputc('\n', page->out);
}

/* The elapsed time that at most PROCESSES_SHOWN processes exceed. */
static uint64_t process_cutoff(const struct diagnosis *diagnosis)
{
	uint64_t longest[PROCESSES_SHOWN + 1] = { 0 };

	array_for_each(process, &diagnosis->processes) {
		uint64_t ns = process->elapsed_ns;

		for (size_t i = 0; i < ARRAY_SIZE(longest); i++) {
			uint64_t smaller = MIN(ns, longest[i]);

			longest[i] = MAX(ns, longest[i]);
			ns = smaller;
		}
	}
	return MAX(longest[PROCESSES_SHOWN],
		   diagnosis->window_ns / 100 * LEAST_PERCENT);
}

static void write_process(struct text_page *page,
			  const struct process_summary *process,
			  bool has_cpu_time)
{
	int indent = 2 * (int)MIN(process->depth, 10);
	char lead[128], parallelism[32] = "?";

	if (has_cpu_time)
		snprintf(parallelism, sizeof(parallelism), "%.2f",
			 ratio(process->tree_on_cpu_ns, process->elapsed_ns));
	snprintf(lead, sizeof(lead), "%9s %9s %8s  %*s",
		 duration_format(process->elapsed_ns).text,
		 has_cpu_time ? duration_format(process->tree_on_cpu_ns).text :
				"?",
		 parallelism, indent, "");
	put(page, lead, "%s", process->actor.name);
}

static void write_processes(struct text_page *page,
			    const struct diagnosis *diagnosis)
{
	uint64_t cutoff_ns = process_cutoff(diagnosis);
	size_t hidden = 0;

	if (diagnosis->processes.count < 2)
		return;
	fputs("  elapsed       CPU parallel  Processes, each with its descendants\n",
	      page->out);
	array_for_each(process, &diagnosis->processes) {
		if (page->full || process->elapsed_ns > cutoff_ns ||
		    !process->depth)
			write_process(page, process, diagnosis->has_cpu_time);
		else
			hidden++;
	}
	if (hidden)
		fprintf(page->out, "%30sand %zu shorter\n", "", hidden);
	fputc('\n', page->out);
}

static int write_details(struct text_page page,
			 const struct diagnosis *diagnosis)
{
	write_path(&page, diagnosis);
	write_processes(&page, diagnosis);
	write_stuck(&page, diagnosis);
	write_chains(&page, diagnosis);
	return page.error;
}

int findings_write_details(FILE *out, const struct diagnosis *diagnosis,
			   unsigned int width)
{
	return write_details(text_page_of(out, width, false), diagnosis);
}

int findings_write_all_details(FILE *out, const struct diagnosis *diagnosis,
			       unsigned int width)
{
	return write_details(text_page_of(out, width, true), diagnosis);
}
