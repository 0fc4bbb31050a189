/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A tree of paths, each of which carries an entry's time. A node gets its
 * children only when they are asked for, so showing one screen of a huge
 * profile costs little.
 */
#ifndef PROFILE_CALLTREE_H
#define PROFILE_CALLTREE_H

#include "profile/profile.h"

/* In the order in which they come in a path. */
enum hop_role {
	HOP_ROOT,
	HOP_SECTION,
	HOP_GROUP,
	HOP_FRAME,
	/* The function of the C library that the program called. */
	HOP_LIBRARY,
	/* Where the program gave way: a system call, a fault, preemption. */
	HOP_CALL,
	HOP_OBJECT,
	HOP_KERNEL,
	HOP_WAKER,
	HOP_WAKER_FRAME,
	/* Before HOP_KERNEL, but only in text: the HTML page knows the rest by number. */
	HOP_EVIDENCE,
};

/* Equal names must be the same pointer. */
struct hop {
	const char *name;
	/* NULL unless it is a frame of a stack. */
	const struct frame *frame;
	enum hop_role role;
	bool unnamed;
	/* Frames before it have been left out. */
	bool after_gap;
};

struct path {
	const struct entry *entry;
	size_t first; /* in calltree.hops */
	size_t count;
};

struct node {
	struct hop hop;
	const struct node *parent;
	uint64_t time_ns;
	/* Those that lead through it, in no fixed order. */
	struct path *paths;
	size_t path_count;
	size_t depth;
	bool expanded;
	/* Biggest first. */
	ARRAY(struct node) children;
};

/* All zeroes is the empty tree. */
struct calltree {
	ARRAY(struct hop) hops;
	ARRAY(struct path) paths;
	struct node root;
};

void calltree_deinit(struct calltree *tree);

/* All paths come before any node is expanded. All give 0 or -ENOMEM. */
int calltree_begin_path(struct calltree *tree, const struct entry *entry);
int calltree_add_hop(struct calltree *tree, struct hop hop);

/* Fills in node->children, unless that has been done. */
int calltree_expand(const struct calltree *tree, struct node *node);

/* Adds the node's sleeps to stats. */
int node_stats(const struct node *node, struct stats *stats);

#endif
