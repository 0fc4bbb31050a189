// SPDX-License-Identifier: GPL-2.0
#include "profile/calltree.h"

#include "profile/merge.h"

struct level {
	const struct calltree *tree;
	size_t depth;
};

static void node_deinit(struct node *node)
{
	array_for_each(child, &node->children)
		node_deinit(child);
	array_deinit(&node->children);
}

void calltree_deinit(struct calltree *tree)
{
	node_deinit(&tree->root);
	array_deinit(&tree->hops);
	array_deinit(&tree->paths);
	tree->root = (struct node){};
}

int calltree_begin_path(struct calltree *tree, const struct entry *entry)
{
	struct path path = { .entry = entry, .first = tree->hops.count };

	if (array_push(&tree->paths, path))
		return -ENOMEM;
	tree->root.paths = tree->paths.items;
	tree->root.path_count = tree->paths.count;
	tree->root.time_ns += entry->stats.time_ns;
	return 0;
}

int calltree_add_hop(struct calltree *tree, struct hop hop)
{
	if (!hop.name || array_push(&tree->hops, hop))
		return -ENOMEM;
	tree->paths.items[tree->paths.count - 1].count++;
	return 0;
}

/* It has no name if the path ends before this level. */
static struct hop hop_at(const struct level *level, const struct path *path)
{
	if (level->depth >= path->count)
		return (struct hop){};
	return level->tree->hops.items[path->first + level->depth];
}

static int compare_hops(struct hop a, struct hop b)
{
	return compare_numbers(a.role, b.role)			 ?:
		       compare_numbers(a.after_gap, b.after_gap) ?:
		       compare_numbers((uintptr_t)a.name, (uintptr_t)b.name);
}

static int compare_paths(const void *a, const void *b, void *level)
{
	return compare_hops(hop_at(level, a), hop_at(level, b));
}

static int compare_nodes(const void *first, const void *second)
{
	const struct node *a = first, *b = second;

	return compare_numbers(b->time_ns, a->time_ns) ?:
		       compare_strings(a->hop.name, b->hop.name);
}

int calltree_expand(const struct calltree *tree, struct node *node)
{
	struct level level = { tree, node->depth };
	struct node *last = NULL;

	if (node->expanded || !node->path_count)
		return 0;
	node->expanded = true;
	qsort_r(node->paths, node->path_count, sizeof(struct path),
		compare_paths, &level);

	for (size_t i = 0; i < node->path_count; i++) {
		struct node child = { .hop = hop_at(&level, &node->paths[i]),
				      .parent = node,
				      .paths = &node->paths[i],
				      .depth = node->depth + 1 };

		if (!child.hop.name)
			continue;
		if (!last || compare_hops(last->hop, child.hop)) {
			if (array_push(&node->children, child))
				return -ENOMEM;
			last = &node->children.items[node->children.count - 1];
		}
		last->path_count++;
		last->time_ns += node->paths[i].entry->stats.time_ns;
	}
	if (last)
		qsort(node->children.items, node->children.count,
		      sizeof(struct node), compare_nodes);
	return 0;
}

int node_stats(const struct node *node, struct stats *stats)
{
	for (size_t i = 0; i < node->path_count; i++)
		if (stats_merge(stats, &node->paths[i].entry->stats))
			return -ENOMEM;
	return 0;
}
