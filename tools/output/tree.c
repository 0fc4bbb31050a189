// SPDX-License-Identifier: GPL-2.0
/* The report for a reader: findings, then as much of the tree as fits a screen. */
#include <string.h>

#include "base/duration.h"
#include "output/findings.h"
#include "output/printer.h"
#include "output/summary.h"
#include "output/threads.h"

/* The tree gets this much even if the rest of the report fills the screen. */
#define FEWEST_ROWS 14
#define MOST_ROWS 45
/* The shell's prompt, before and after. */
#define PROMPT_ROWS 2
/* A smaller share of the time gets no row, however many are left. */
#define LEAST_SHARE 0.002
#define SHARE_STEP 0.9

struct tree {
	struct printer printer;
	FILE *out;
	const struct report *report;
	struct screen screen;
	struct outline outline;
	bool idle_folded;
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

static void print_heading(struct tree *tree, const struct node *section)
{
	struct line *line = &tree->printer.line;

	line_add(line, INK_STRONG, "%s", section->hop.name);
	line_add(line, INK_PLAIN, ": %s",
		 duration_format(section->time_ns).text);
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

	tree->printer.rows = 0;
	tree->printer.shown_ns = 0;
	for (int verdict = 0; verdict <= last; verdict++) {
		struct node *section = tree->outline.sections[verdict];
		struct route route;

		if (!section)
			continue;
		tree->printer.least_ns =
			(uint64_t)(share *
				   (double)section_scale(tree, verdict));
		if (route_follow(&route, &tree->outline, section,
				 tree->printer.least_ns))
			return -ENOMEM;
		if (!route.branches)
			continue;
		tree->printer.rows++;
		if (tree->printer.emit)
			print_heading(tree, section);
		if (printer_children(&tree->printer, &route))
			return -ENOMEM;
	}
	return 0;
}

/* The smallest share at which the tree still fits into these rows. */
static int choose_share(struct tree *tree, size_t rows, double *share)
{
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
	const struct glyphs *glyphs = tree->screen.glyphs;
	static const char hint[] = "; --idle opens it";
	struct label who = {};

	if (calltree_expand(&tree->outline.tree, idle))
		return -ENOMEM;
	array_for_each(group, &idle->children)
		label_append(&who, "%s%s%s", *who.text ? ", " : "",
			     group->hop.name, label_members(group).text);
	line_add(&tree->printer.line, INK_STRONG, "%s", idle->hop.name);
	line_add(&tree->printer.line, INK_PLAIN, ": %s in ",
		 duration_format(idle->time_ns).text);
	who = label_fit(who,
			tree->screen.columns - tree->printer.line.columns -
				strlen(hint),
			glyphs);
	line_add(&tree->printer.line, INK_PLAIN, "%s", who.text);
	line_add(&tree->printer.line, INK_FAINT, "%s", hint);
	printer_end_line(&tree->printer);
	return 0;
}

static int print_tree(struct tree *tree, size_t rows)
{
	const struct node *idle = tree->outline.sections[VERDICT_IDLE];
	uint64_t whole_ns = tree->outline.tree.root.time_ns;
	uint64_t hidden_ns;
	double share = 0;

	tree->idle_folded = outline_folds_idle(&tree->outline, tree->report);
	if (tree->idle_folded)
		whole_ns -= idle->time_ns;
	tree->printer.figures =
		figures_for(&tree->screen, tree->report, whole_ns);
	/* The titles, the hidden and the idle time, and an empty line. */
	rows -= 3 + tree->idle_folded;
	if (!tree->report->style.full && choose_share(tree, rows, &share))
		return -ENOMEM;

	tree->printer.emit = tree_emit;
	figures_add_titles(&tree->printer.figures, &tree->printer.line);
	printer_end_line(&tree->printer);
	if (print_sections(tree, share))
		return -ENOMEM;
	hidden_ns = whole_ns - tree->printer.shown_ns;
	if (hidden_ns) {
		line_add(&tree->printer.line, INK_FAINT,
			 "Smaller call sites: %s (%s); --full shows them",
			 duration_format(hidden_ns).text,
			 label_share(hidden_ns, whole_ns).text);
		printer_end_line(&tree->printer);
	}
	if (tree->idle_folded && print_idle_line(tree))
		return -ENOMEM;
	fputc('\n', tree->out);
	return 0;
}

static int print_head(struct tree *tree, FILE *out)
{
	const struct profile *profile = tree->report->profile;
	const struct screen *screen = &tree->screen;
	struct label scope = summary_scope(profile);
	unsigned int used = text_columns(scope.text) + strlen(": ");
	struct label title = label_fit(
		label_printf("%s", profile->info.title),
		screen->columns - MIN(used, screen->columns), screen->glyphs);

	line_add(&tree->printer.line, INK_STRONG, "%s", title.text);
	line_add(&tree->printer.line, INK_PLAIN, ": %s", scope.text);
	line_print(&tree->printer.line, out, screen);
	paragraph_print(summary_ledger(profile).text, INK_PLAIN, out, screen);
	fputc('\n', out);
	return findings_write(out, tree->report->diagnosis, screen->columns);
}

static int print_foot(struct tree *tree, FILE *out)
{
	const struct report *report = tree->report;
	const struct profile *profile = report->profile;
	const struct screen *screen = &tree->screen;
	int error =
		findings_write_details(out, report->diagnosis, screen->columns);

	if (error)
		return error;
	if (report->style.full || !profile->entries.count)
		threads_write(out, profile, screen);
	paragraph_print(summary_small_print(profile).text, INK_FAINT, out,
			screen);
	paragraph_print(summary_losses(profile).text, INK_STRONG, out, screen);
	array_for_each(note, &profile->notes)
		paragraph_print(*note, INK_PLAIN, out, screen);
	return 0;
}

/* What the screen has left for the tree, or a negative errno. */
static int rows_left(struct tree *tree)
{
	int rows = (int)tree->screen.rows - PROMPT_ROWS;
	__cleanup(freep) char *text = NULL;
	size_t size = 0;
	FILE *draft = open_memstream(&text, &size);
	int error;

	if (!draft)
		return -ENOMEM;
	error = print_head(tree, draft) ?: print_foot(tree, draft);
	if (fclose(draft) || error)
		return error ?: -ENOMEM;
	for (size_t i = 0; i < size; i++)
		rows -= text[i] == '\n';
	return MAX(MIN(rows, MOST_ROWS), FEWEST_ROWS);
}

static int tree_write(FILE *out, const struct report *report)
{
	__cleanup(tree_deinit) struct tree tree = {
		.printer = { .screen = &tree.screen,
			     .outline = &tree.outline,
			     .full = report->style.full,
			     .histogram = report->style.histogram },
		.out = out,
		.report = report,
		.screen = screen_of(out),
	};
	struct label empty = summary_empty(report->profile);
	int rows = rows_left(&tree);
	int error = rows < 0 ? rows : print_head(&tree, out);

	if (error)
		return error;
	if (*empty.text) {
		paragraph_print(empty.text, INK_STRONG, out, &tree.screen);
		fputc('\n', out);
	} else {
		error = outline_build(&tree.outline, report) ?:
				print_tree(&tree, rows);
	}
	return error ?: print_foot(&tree, out);
}

const struct format tree_format = {
	.name = "tree",
	.extensions = { ".txt" },
	.has_notes = true,
	.write = tree_write,
};
