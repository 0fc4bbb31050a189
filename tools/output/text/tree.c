// SPDX-License-Identifier: GPL-2.0
/* The report for a reader: findings, then as much of the tree as fits a screen. */
#include "output/text/tree.h"

#include <limits.h>
#include <string.h>

#include "base/duration.h"
#include "output/findings.h"
#include "output/text/printer.h"
#include "output/text/requests.h"
#include "output/summary.h"
#include "output/text/threads.h"

/* The height of a report that goes to a file or a pipe. */
#define REPORT_LINES 40
/* The shell's prompt, before and after a report on a terminal. */
#define PROMPT_LINES 2
/* The tree has this many rows even if that overfills the screen. */
#define FEWEST_ROWS 3
/* The other parts are shortened until the tree has this many. */
#define WANTED_ROWS 7
/* The details get lines only once the tree has this many. */
#define FAIR_ROWS 10
/* With fewer than this, the outline is terse. */
#define AMPLE_ROWS 18
#define MOST_ROWS 32
/* The most rows of the tasks' tree, above that of the threads. */
#define TASK_ROWS 8
/* Besides its rows a tree has titles, the hidden time, the idle time and a gap. */
#define FRAME_LINES 4
/* A smaller share of the time gets no row, however many are left. */
#define LEAST_SHARE 0.002
#define SHARE_STEP 0.9

/* How much room the parts around the tree take. */
struct layout {
	unsigned int stalls, stack_lines;
	bool brief_requests;
	/* The small print has the blocked time by state. */
	bool states;
};

/* The first that leaves the tree enough rows is used, or else the last. */
static const struct layout layouts[] = {
	{ .stalls = 3, .stack_lines = 4, .states = true },
	{ .stalls = 2, .stack_lines = 3 },
	{ .stalls = 2, .stack_lines = 2, .brief_requests = true },
	{ .stalls = 1, .stack_lines = 2, .brief_requests = true },
};

struct tree {
	struct printer printer;
	FILE *out;
	const struct report *report;
	struct screen screen;
	const struct layout *layout;
	/* Of the screen, for the parts that are not drafted yet. May be negative. */
	int lines_left;
	struct outline outline;
	bool idle_folded, omits_idle_line;
	/* The few rows that there are all go to the waits that hold work up. */
	bool harmful_only;
};

static void tree_deinit(struct tree *tree)
{
	outline_deinit(&tree->outline);
}

static void tree_emit(struct printer *printer, struct line *line)
{
	struct tree *tree = container_of(printer, struct tree, printer);

	line_print(line, tree->out, &tree->screen);
}

/* Up to the end of its time. */
static void add_heading(struct tree *tree, const struct node *section)
{
	struct line *line = &tree->printer.line;
	const char *rule = tree->screen.glyphs->rule;

	line_add(line, INK_FAINT, "%s%s ", rule, rule);
	line_add(line, INK_STRONG, "%s", section->hop.name);
	line_add(line, INK_PLAIN, ": %s ",
		 duration_format(section->time_ns).text);
}

static void end_heading(struct tree *tree)
{
	struct line *line = &tree->printer.line;

	while (line->columns < tree->screen.columns)
		line_add(line, INK_FAINT, "%s", tree->screen.glyphs->rule);
	printer_end_line(&tree->printer);
}

/*
 * A harmful wait is measured against the others, or against the elapsed time, so
 * that many threads of doubtful waits do not crowd it out.
 */
static uint64_t section_scale(const struct tree *tree, enum verdict verdict)
{
	uint64_t whole_ns = tree->printer.figures.whole_ns;
	uint64_t window_ns = tree->report->profile->window_ns;

	if (verdict != VERDICT_HARMFUL)
		return whole_ns;
	return MAX(tree->outline.sections[verdict]->time_ns,
		   MIN(whole_ns, window_ns));
}

/* Those nodes that have at least this share of the time. */
static int print_sections(struct tree *tree, double share)
{
	int last = tree->idle_folded ? VERDICT_UNKNOWN : VERDICT_IDLE;

	if (tree->harmful_only)
		last = VERDICT_HARMFUL;
	tree->printer.rows = 0;
	tree->printer.shown_ns = 0;
	for (int verdict = 0; verdict <= last; verdict++) {
		struct node *section = tree->outline.sections[verdict];
		struct collapsed_row collapsed;

		if (!section)
			continue;
		tree->printer.least_ns =
			(uint64_t)(share *
				   (double)section_scale(tree, verdict));
		if (collapsed_follow(&collapsed, &tree->outline, section,
				     tree->printer.least_ns))
			return -ENOMEM;
		if (!collapsed.branches)
			continue;
		tree->printer.rows++;
		if (tree->printer.emit) {
			add_heading(tree, section);
			end_heading(tree);
		}
		if (printer_children(&tree->printer, &collapsed))
			return -ENOMEM;
	}
	return 0;
}

/* The smallest share at which the tree still fits into these rows. */
static int choose_share(struct tree *tree, size_t rows, double *share)
{
	const struct node *harmful = tree->outline.sections[VERDICT_HARMFUL];

	tree->harmful_only = rows < WANTED_ROWS && harmful &&
			     harmful->time_ns >
				     tree->printer.figures.whole_ns / 10;
	*share = 1;
	while (*share > LEAST_SHARE) {
		if (print_sections(tree, *share * SHARE_STEP))
			return -ENOMEM;
		if (tree->printer.rows > rows)
			break;
		*share *= SHARE_STEP;
	}
	return 0;
}

static int print_idle_line(struct tree *tree)
{
	struct node *idle = tree->outline.sections[VERDICT_IDLE];
	static const char hint[] = " --idle opens it ";
	struct line *line = &tree->printer.line;
	struct label who = {};

	if (calltree_expand(&tree->outline.tree, idle))
		return -ENOMEM;
	array_for_each(group, &idle->children)
		label_append(&who, "%s %s%s", *who.text ? "," : "in",
			     group->hop.name, label_members(group).text);
	add_heading(tree, idle);
	who = label_fit(who,
			tree->screen.columns - line->columns - sizeof(hint),
			tree->screen.glyphs);
	line_add(line, INK_PLAIN, "%s;", who.text);
	line_add(line, INK_FAINT, "%s", hint);
	end_heading(tree);
	return 0;
}

static int tree_init(struct tree *tree)
{
	const struct outline *outline = &tree->outline;
	uint64_t whole_ns;

	tree->printer = (struct printer){
		.screen = &tree->screen,
		.outline = outline,
		.full = tree->report->style.full,
		.histogram = tree->report->style.histogram,
	};
	if (outline_build(&tree->outline, tree->report))
		return -ENOMEM;
	whole_ns = outline->tree.root.time_ns;
	tree->idle_folded = outline_folds_idle(outline, tree->report);
	if (tree->idle_folded)
		whole_ns -= outline->sections[VERDICT_IDLE]->time_ns;
	tree->printer.figures =
		figures_for(&tree->screen, tree->report, whole_ns);
	return 0;
}

static int print_tree(struct tree *tree, double share)
{
	struct printer *printer = &tree->printer;
	uint64_t whole_ns = printer->figures.whole_ns, hidden_ns;

	printer->emit = tree_emit;
	figures_add_titles(&printer->figures, &printer->line);
	printer_end_line(printer);
	if (print_sections(tree, share))
		return -ENOMEM;

	hidden_ns = whole_ns - printer->shown_ns;
	if (hidden_ns) {
		figures_add_rest(&printer->figures, &printer->line, hidden_ns);
		line_add(&printer->line, INK_FAINT,
			 "other call sites: --full shows them");
		line_cut(&printer->line, tree->screen.columns);
		printer_end_line(printer);
	}
	if (tree->idle_folded && !tree->omits_idle_line &&
	    print_idle_line(tree))
		return -ENOMEM;
	return 0;
}

static int write_tasks(FILE *out, const struct report *report,
		       const struct screen *screen, size_t rows)
{
	struct task_report tasks;
	__cleanup(tree_deinit) struct tree tree = {
		.out = out,
		.report = report_of_tasks(&tasks, report),
		.screen = *screen,
		.omits_idle_line = rows <= FEWEST_ROWS,
	};
	double share = 0;

	if (!report->profile->shown_ns[SLEEP_TASK])
		return 0;
	if (tree_init(&tree) ||
	    (!report->style.full && choose_share(&tree, rows, &share)))
		return -ENOMEM;
	if (print_tree(&tree, share))
		return -ENOMEM;
	fputc('\n', out);
	return 0;
}

int tree_write_tasks(FILE *out, const struct report *report,
		     const struct screen *screen)
{
	return write_tasks(out, report, screen,
			   TASK_ROWS << report->style.idle);
}

static int print_head(struct tree *tree, FILE *out)
{
	const struct profile *profile = tree->report->profile;
	const struct screen *screen = &tree->screen;
	struct findings_layout findings = {
		.columns = screen->columns,
		.full = tree->report->style.full,
		.stalls = tree->layout->stalls,
		.stack_lines = tree->layout->stack_lines,
	};
	struct line line = {};
	struct label scope = summary_scope(profile);
	unsigned int used = text_columns(scope.text) + strlen(": ");
	struct label title = label_fit(
		label_printf("%s", profile->info.title),
		screen->columns - MIN(used, screen->columns), screen->glyphs);

	if (profile->info.restricted)
		paragraph_print(
			"Root would have seen more: without it, findings may be missing or vague.",
			INK_STRONG, out, screen);
	requests_write(out, tree->report, tree->layout->brief_requests, screen);
	line_add(&line, INK_STRONG, "%s", title.text);
	line_add(&line, INK_PLAIN, ": %s", scope.text);
	line_print(&line, out, screen);
	paragraph_print(summary_thread_times(profile).text, INK_PLAIN, out,
			screen);
	fputc('\n', out);
	return findings_write(out, tree->report->diagnosis, &findings);
}

static int print_tasks(struct tree *tree, FILE *out)
{
	size_t most = TASK_ROWS << tree->report->style.idle;
	int half = (tree->lines_left + 1) / 2 - FRAME_LINES;

	return write_tasks(out, tree->report, &tree->screen,
			   MIN(most, (size_t)MAX(half, FEWEST_ROWS)));
}

static int print_details(struct tree *tree, FILE *out)
{
	__auto_type write = tree->report->style.full ?
				    findings_write_all_details :
				    findings_write_details;

	return write(out, tree->report->diagnosis, tree->screen.columns);
}

static int print_foot(struct tree *tree, FILE *out)
{
	const struct profile *profile = tree->report->profile;
	const struct screen *screen = &tree->screen;

	if (tree->report->style.full)
		threads_write(out, profile, screen);
	paragraph_print(tree->layout->states ?
				summary_small_print(profile).text :
				summary_caveats(profile).text,
			INK_FAINT, out, screen);
	paragraph_print(summary_losses(profile).text, INK_STRONG, out, screen);
	array_for_each(note, &profile->notes)
		paragraph_print(*note, INK_PLAIN, out, screen);
	return 0;
}

/* For a part whose height must be known before the tree is drawn. */
static int draft(struct tree *tree, int (*print)(struct tree *tree, FILE *out),
		 char **text)
{
	size_t size;
	FILE *out;
	int error;

	free(*text);
	*text = NULL;
	out = open_memstream(text, &size);
	if (!out)
		return -ENOMEM;
	error = print(tree, out);
	return fclose(out) ? -ENOMEM : error;
}

static int count_lines(const char *text, const char *end)
{
	int lines = 0;

	for (; *text && text != end; text++)
		lines += *text == '\n';
	return lines;
}

/* Keeps the paragraphs that fit, and gives whether any was taken out. */
static bool keep_fitting(char *text, int rows)
{
	bool dropped = false;

	while (*text) {
		char *gap = strstr(text, "\n\n");
		char *end = gap ? gap + 2 : text + strlen(text);
		int lines = count_lines(text, end);

		if (lines <= rows) {
			rows -= lines;
			text = end;
		} else {
			memmove(text, end, strlen(end) + 1);
			dropped = true;
		}
	}
	return dropped;
}

/* An option that adds rows to the tree lifts the limit for a file or a pipe. */
static int count_screen_lines(const struct tree *tree)
{
	const struct report_style *style = &tree->report->style;

	if (style->full)
		return USHRT_MAX;
	if (tree->screen.rows)
		return (int)tree->screen.rows - PROMPT_LINES;
	return style->idle || style->why || style->histogram ? USHRT_MAX :
							       REPORT_LINES;
}

/* Drafts the parts above and below the trees, in the first layout that fits. */
static int choose_layout(struct tree *tree, char **head, char **foot)
{
	int wanted = FRAME_LINES + WANTED_ROWS;

	if (tree->report->profile->shown_ns[SLEEP_TASK])
		wanted += FRAME_LINES + FEWEST_ROWS;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		tree->layout = &layouts[i];
		if (draft(tree, print_head, head) ||
		    draft(tree, print_foot, foot))
			return -ENOMEM;
		tree->lines_left = count_screen_lines(tree) -
				   count_lines(*head, NULL) -
				   count_lines(*foot, NULL);
		if (tree->lines_left >= wanted)
			break;
	}
	return 0;
}

/*
 * Shares the lines out: FAIR_ROWS to the tree, then what the details need, and
 * the rest to the tree again. Gives whether any detail had to go, or -ENOMEM.
 */
static int share_rows(struct tree *tree, char *details, double *share)
{
	int rows = tree->lines_left - FRAME_LINES + !tree->idle_folded;
	/* For a command, the critical path and the processes say more than the tree. */
	size_t fair = tree->report->diagnosis->path.count ? WANTED_ROWS :
							    FAIR_ROWS;
	bool dropped;

	if (choose_share(tree, fair, share) || print_sections(tree, *share))
		return -ENOMEM;
	dropped = keep_fitting(details, rows - (int)tree->printer.rows);
	rows -= count_lines(details, NULL);
	if (choose_share(tree, MAX(MIN(rows, MOST_ROWS), FEWEST_ROWS), share))
		return -ENOMEM;
	return dropped;
}

static int tree_write(FILE *out, const struct report *report)
{
	__cleanup(tree_deinit) struct tree tree = {
		.out = out,
		.report = report,
		.screen = screen_of(out),
	};
	__cleanup(freep) char *head = NULL, *tasks = NULL;
	__cleanup(freep) char *details = NULL, *foot = NULL;
	struct label empty = summary_empty(report->profile);
	double share = 0;
	int dropped = 0;

	if (choose_layout(&tree, &head, &foot) ||
	    draft(&tree, print_tasks, &tasks) ||
	    draft(&tree, print_details, &details))
		return -ENOMEM;
	tree.lines_left -= count_lines(tasks, NULL);
	tree.outline.terse = tree.lines_left < FRAME_LINES + AMPLE_ROWS;
	if (tree_init(&tree))
		return -ENOMEM;
	if (!report->style.full)
		dropped = share_rows(&tree, details, &share);
	if (dropped < 0)
		return dropped;

	fputs(head, out);
	fputs(tasks, out);
	if (*empty.text)
		paragraph_print(empty.text, INK_STRONG, out, &tree.screen);
	else if (print_tree(&tree, share))
		return -ENOMEM;
	/* The hint takes the place of the last empty line, and so costs none. */
	if (*details)
		fprintf(out, "\n%.*s", (int)strlen(details) - 1, details);
	if (dropped)
		paragraph_print("--full has more on the causes.", INK_FAINT,
				out, &tree.screen);
	else
		fputc('\n', out);
	fputs(foot, out);
	return 0;
}

const struct format tree_format = {
	.name = "tree",
	.extensions = { ".txt", ".log", ".out" },
	.has_notes = true,
	.can_show_tasks = true,
	.write = tree_write,
};
