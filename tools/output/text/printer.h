/* SPDX-License-Identifier: GPL-2.0 */
/* Draws part of an outline as rows of figures and branches. */
#ifndef OUTPUT_TEXT_PRINTER_H
#define OUTPUT_TEXT_PRINTER_H

#include "output/text/figures.h"
#include "output/text/collapsed_row.h"

/* Embedded in whatever takes the lines. */
struct printer {
	/* NULL to count only. */
	void (*emit)(struct printer *printer, struct line *line);
	const struct screen *screen;
	const struct outline *outline;
	struct figures figures;
	/* Nodes with less time get no row. */
	uint64_t least_ns;
	/* Long rows are wrapped, and not shortened. */
	bool full;
	bool histogram;

	/* Counted up: rows, less histograms, and the time that they show. */
	size_t rows;
	uint64_t shown_ns;

	/* The trunks that run down the left of the current row. */
	struct label indent;
	struct line line;
};

/* Emits printer->line, and empties it. */
void printer_end_line(struct printer *printer);

/* With all below them. last is for the last of siblings. 0 or -ENOMEM. */
int printer_node(struct printer *printer, struct node *node, bool last);
int printer_children(struct printer *printer,
		     const struct collapsed_row *collapsed);

#endif
