// SPDX-License-Identifier: GPL-2.0
#include "base/duration.h"
#include "output/label.h"
#include "profile/merge.h"

static int tree_order(const struct entry *a, const struct entry *b,
		      const void *unused)
{
	return compare_strings(a->key.comm, b->key.comm) ?:
		       compare_stacks(a->stack, b->stack, true);
}

static int tree_write(FILE *out, const struct report *report)
{
	__cleanup(merged_list_deinit) struct merged_list list = {};

	if (merged_list_init(&list, report->profile, tree_order, NULL))
		return -ENOMEM;
	merged_list_sort(&list);
	array_for_each(row, &list.rows) {
		const struct stack *stack = row->entry->stack;

		fprintf(out, "%s in %s: %s\n",
			duration_format(row->stats.time_ns).text,
			label_plural(stats_count(&row->stats), "sleep").text,
			label_group(report, row->entry).text);
		for (uint32_t i = 0; i < stack->count; i++)
			fprintf(out, "    %s\n",
				label_frame(stack->frames[i]).text);
	}
	return 0;
}

const struct format tree_format = {
	.name = "tree",
	.extensions = { ".txt" },
	.write = tree_write,
};
