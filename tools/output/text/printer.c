// SPDX-License-Identifier: GPL-2.0
#include "output/text/printer.h"

#include <string.h>

#include "base/duration.h"

/* When wrapping, what is left for names however deep the tree is. */
#define NARROWEST_COLLAPSED 60
#define HISTOGRAM_BAR 24

void printer_end_line(struct printer *printer)
{
	printer->emit(printer, &printer->line);
	printer->line.size = printer->line.columns = 0;
}

/* For a line that belongs to the row above it. */
static void begin_continuation(struct printer *printer,
			       const struct collapsed_row *collapsed)
{
	const struct glyphs *glyphs = printer->screen->glyphs;

	line_pad_to(&printer->line, printer->figures.width);
	line_add(&printer->line, INK_FAINT, "%s%s", printer->indent.text,
		 collapsed->branches ? glyphs->trunk : glyphs->gap);
}

static int print_histogram(struct printer *printer,
			   const struct collapsed_row *collapsed)
{
	__cleanup(stats_deinit) struct stats stats = {};
	struct line *line = &printer->line;
	struct octaves octaves;
	uint64_t most = 1;

	if (node_stats(collapsed->last, &stats))
		return -ENOMEM;
	octaves = stats_octaves(&stats);
	for (int i = octaves.first; i <= octaves.last; i++)
		most = MAX(most, octaves.counts[i]);
	for (int i = octaves.first; i <= octaves.last; i++) {
		begin_continuation(printer, collapsed);
		line_add(line, INK_FAINT, "from %7s %7s ",
			 duration_format(BIT(i)).text,
			 label_count(octaves.counts[i]).text);
		line_add_bar(line, node_family(collapsed->last), HISTOGRAM_BAR,
			     (double)octaves.counts[i] / (double)most,
			     printer->screen->glyphs);
		printer_end_line(printer);
	}
	return 0;
}

static void print_collapsed(struct printer *printer,
			    const struct collapsed_row *collapsed)
{
	const struct glyphs *glyphs = printer->screen->glyphs;
	const struct node *next = collapsed->first;
	unsigned int end = printer->screen->columns;

	if (!printer->full) {
		collapsed_add_fitted(collapsed, &printer->line, end, glyphs);
		printer_end_line(printer);
		return;
	}
	end = MAX(end, printer->line.columns + NARROWEST_COLLAPSED);
	for (;;) {
		collapsed_add_some(collapsed, &next, &printer->line, end,
				   glyphs);
		printer_end_line(printer);
		if (!next)
			return;
		begin_continuation(printer, collapsed);
	}
}

/* Whether the row has the call in it. */
static bool collapsed_has_call(const struct collapsed_row *collapsed)
{
	return collapsed->first->hop.role <= HOP_CALL &&
	       collapsed->last->hop.role >= HOP_CALL;
}

/* Writes the row up to its names. */
static int begin_row(struct printer *printer,
		     const struct collapsed_row *collapsed, const char *branch)
{
	/* The kernel's only path would just repeat the call's figures. */
	bool repeats = collapsed->first->hop.role > HOP_OBJECT &&
		       collapsed->last->time_ns ==
			       collapsed->first->parent->time_ns;

	if (repeats)
		line_pad_to(&printer->line, printer->figures.width);
	else if (figures_add(&printer->figures, &printer->line,
			     collapsed->last))
		return -ENOMEM;
	line_add(&printer->line, INK_FAINT, "%s%s", printer->indent.text,
		 branch);
	return 0;
}

int printer_node(struct printer *printer, struct node *node, bool last)
{
	const struct glyphs *glyphs = printer->screen->glyphs;
	const char *branch = last ? glyphs->last_branch : glyphs->branch;
	size_t indent = strlen(printer->indent.text);
	bool top = node->hop.role == HOP_GROUP;
	struct collapsed_row collapsed;
	int error;

	if (collapsed_follow(&collapsed, printer->outline, node,
			     printer->least_ns))
		return -ENOMEM;
	printer->rows++;
	if (printer->emit && begin_row(printer, &collapsed, top ? "" : branch))
		return -ENOMEM;
	if (!top)
		label_append(&printer->indent, "%s",
			     last ? glyphs->gap : glyphs->trunk);
	if (printer->emit)
		print_collapsed(printer, &collapsed);
	if (printer->emit && printer->histogram &&
	    collapsed_has_call(&collapsed) &&
	    print_histogram(printer, &collapsed))
		return -ENOMEM;

	if (node->hop.role <= HOP_CALL &&
	    (collapsed_has_call(&collapsed) || !collapsed.branches))
		printer->shown_ns += collapsed.last->time_ns;
	error = printer_children(printer, &collapsed);
	printer->indent.text[indent] = '\0';
	return error;
}

int printer_children(struct printer *printer,
		     const struct collapsed_row *collapsed)
{
	size_t left = collapsed->branches;

	array_for_each(child, &collapsed->last->children)
		if (node_is_shown(child, printer->least_ns) &&
		    printer_node(printer, child, !--left))
			return -ENOMEM;
	return 0;
}
