/* SPDX-License-Identifier: GPL-2.0 */
/* Joins the entries that a format cannot tell apart, such as by frames' names. */
#ifndef PROFILE_MERGE_H
#define PROFILE_MERGE_H

#include "base/macros.h"
#include "profile/profile.h"

struct merged {
	const struct entry *entry; /* one of those that it stands for */
	struct stats stats;
};

struct merged_list {
	ARRAY(struct merged) rows;
};

/* An order in which entries that belong together are equal. */
typedef int entry_order(const struct entry *a, const struct entry *b,
			const void *context);

/* The rows come in that order. Gives 0 or -ENOMEM. */
int merged_list_init(struct merged_list *list, const struct profile *profile,
		     entry_order *order, const void *context);
void merged_list_deinit(struct merged_list *list);

/* Biggest first. Rows of equal time stay in the order of their entries. */
void merged_list_sort(struct merged_list *list);

/* For building an order. Strings and stacks may be NULL. */
int compare_strings(const char *a, const char *b);
/* By name, then if lines is set by file and line; never by offset. */
int compare_stacks(const struct stack *a, const struct stack *b, bool lines);

#endif
