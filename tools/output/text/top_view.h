/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What top shows: a list of call sites, or one of them in detail. It makes lines,
 * and knows nothing of the terminal that they go to.
 */
#ifndef OUTPUT_TEXT_TOP_VIEW_H
#define OUTPUT_TEXT_TOP_VIEW_H

#include "output/text/printer.h"

struct site {
	/* From its group on. */
	struct route route;
	struct node *call;
	enum verdict section;
	/* The same from one report to the next. */
	uint64_t identity;
};

/* All zeroes is the empty board. */
struct board {
	struct report report;
	struct outline outline;
	ARRAY(struct site) sites;
	uint64_t whole_ns;
	uint64_t folded_ns; /* idle time that is not listed */
	/* A site's identity; 0 follows the first in the list. */
	uint64_t chosen;
	bool detailed;
};

void board_deinit(struct board *board);

/* The report's profile must last until the next call. Gives 0 or -ENOMEM. */
int board_update(struct board *board, const struct report *report);

/* The place in the list of the chosen site, or -1 if it is not there now. */
long board_chosen(const struct board *board);
void board_move(struct board *board, long steps);

/*
 * Each emits lines through the printer, of which the caller sets emit and
 * screen: the columns' titles; these rows of the list; all of the detail.
 */
void board_print_titles(struct board *board, struct printer *printer);
int board_print_list(struct board *board, struct printer *printer, size_t first,
		     size_t count);
int board_print_detail(struct board *board, struct printer *printer);

#endif
