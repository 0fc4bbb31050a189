// SPDX-License-Identifier: GPL-2.0
#include "profile/merge.h"

#include <string.h>

struct ordering {
	entry_order *order;
	const void *context;
};

int compare_strings(const char *a, const char *b)
{
	if (a == b || !a || !b)
		return !!a - !!b;
	return strcmp(a, b);
}

static int compare_frames(const struct frame *a, const struct frame *b,
			  bool lines)
{
	int order = compare_strings(a->name, b->name) ?:
			    compare_numbers(a->flags & FRAME_KERNEL,
					    b->flags & FRAME_KERNEL);

	if (order || !lines)
		return order;
	return compare_strings(a->source, b->source) ?:
		       compare_numbers(a->line, b->line);
}

int compare_stacks(const struct stack *a, const struct stack *b, bool lines)
{
	if (a == b || !a || !b)
		return !!a - !!b;
	for (uint32_t i = 0; i < MIN(a->count, b->count); i++) {
		int order = a->frames[i] == b->frames[i] ?
				    0 :
				    compare_frames(a->frames[i], b->frames[i],
						   lines);

		if (order)
			return order;
	}
	return compare_numbers(a->count, b->count);
}

static int compare_by_ordering(const void *first, const void *second,
			       void *context)
{
	const struct merged *a = first, *b = second;
	const struct ordering *ordering = context;

	return ordering->order(a->entry, b->entry, ordering->context) ?:
		       compare_numbers(a->entry->id, b->entry->id);
}

int merged_list_init(struct merged_list *list, const struct profile *profile,
		     entry_order *order, const void *context)
{
	struct ordering ordering = { order, context };
	size_t count = profile->entries.count;
	struct merged *rows, *last = NULL;

	*list = (struct merged_list){};
	if (array_reserve(&list->rows, count + 1))
		return -ENOMEM;
	rows = list->rows.items;
	for (size_t i = 0; i < count; i++)
		rows[i].entry = profile->entries.items[i];
	qsort_r(rows, count, sizeof(*rows), compare_by_ordering, &ordering);

	for (size_t i = 0; i < count; i++) {
		const struct entry *entry = rows[i].entry;

		if (!last || order(last->entry, entry, context)) {
			last = &rows[list->rows.count++];
			last->entry = entry;
		}
		if (stats_merge(&last->stats, &entry->stats))
			return -ENOMEM;
	}
	return 0;
}

void merged_list_deinit(struct merged_list *list)
{
	array_for_each(row, &list->rows)
		stats_deinit(&row->stats);
	array_deinit(&list->rows);
}

static int compare_by_time(const void *first, const void *second)
{
	const struct merged *a = first, *b = second;

	return compare_numbers(b->stats.time_ns, a->stats.time_ns) ?:
		       compare_numbers(a->entry->id, b->entry->id);
}

void merged_list_sort(struct merged_list *list)
{
	qsort(list->rows.items, list->rows.count, sizeof(struct merged),
	      compare_by_time);
}
