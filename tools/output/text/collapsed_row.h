/* SPDX-License-Identifier: GPL-2.0 */
/* A run of nodes, each under the one before, written as one row. */
#ifndef OUTPUT_TEXT_COLLAPSED_ROW_H
#define OUTPUT_TEXT_COLLAPSED_ROW_H

#include "output/text/line.h"
#include "output/outline.h"

struct collapsed_row {
	const struct node *first;
	struct node *last;
	/* The frame that sets the row apart from those around it, or NULL. */
	const struct node *telling;
	/* How many of last's children are big enough to show. */
	size_t branches;
};

/*
 * Goes on for as long as the tree does not branch, where children under
 * least_ns do not count. Gives 0 or -ENOMEM.
 */
int collapsed_follow(struct collapsed_row *collapsed,
		     const struct outline *outline, struct node *first,
		     uint64_t least_ns);

/* Whether it is a frame whose name sets it apart from its siblings. */
bool node_is_telling(const struct node *node);

/* Whether a node gets a row, or a place in one. */
bool node_is_shown(const struct node *node, uint64_t least_ns);

/* What follows a group's name: " (8 threads)", " (pid 12)" or nothing. */
struct label label_members(const struct node *group);

/* Leaves out the middle, so that the line ends by column end. */
void collapsed_add_fitted(const struct collapsed_row *collapsed,
			  struct line *line, unsigned int end,
			  const struct glyphs *glyphs);

/*
 * Adds nodes from *next on, at least one, for as long as they fit. *next is NULL
 * when the collapsed row is done.
 */
void collapsed_add_some(const struct collapsed_row *collapsed,
			const struct node **next, struct line *line,
			unsigned int end, const struct glyphs *glyphs);

#endif
