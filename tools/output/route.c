// SPDX-License-Identifier: GPL-2.0
#include "output/route.h"

#include <string.h>

#include "output/figures.h"

/* The kernel's paths are detail: they get a row later than the program's. */
#define KERNEL_HANDICAP 4
/* Of a longer route, no screen shows more than its first and these last. */
#define MOST_PIECES 24
#define SHORTEST_NAME 12

bool node_is_shown(const struct node *node, uint64_t least_ns)
{
	bool kernel = node->hop.role == HOP_KERNEL;

	return node->time_ns / (kernel ? KERNEL_HANDICAP : 1) >= least_ns;
}

/* Whether child may go on in its parent's row. */
static bool joins(const struct node *parent, const struct node *child)
{
	switch (child->hop.role) {
	case HOP_GROUP:
		return false;
	case HOP_OBJECT:
		return child->time_ns >= parent->time_ns - parent->time_ns / 10;
	case HOP_KERNEL:
	case HOP_WAKER:
		return parent->hop.role == HOP_KERNEL &&
		       child->hop.role == HOP_KERNEL;
	default:
		return parent->hop.role != HOP_GROUP;
	}
}

int route_follow(struct route *route, const struct outline *outline,
		 struct node *first, uint64_t least_ns)
{
	*route = (struct route){ .first = first, .last = first };
	for (;;) {
		struct node *last = route->last, *biggest;

		if (calltree_expand(&outline->tree, last))
			return -ENOMEM;
		route->branches = 0;
		array_for_each(child, &last->children)
			route->branches += node_is_shown(child, least_ns);

		biggest = last->children.items;
		if (route->branches != 1 || !node_is_shown(biggest, least_ns) ||
		    last->time_ns - biggest->time_ns > least_ns ||
		    !joins(last, biggest))
			return 0;
		route->last = biggest;
	}
}

/* A node's part of a row. */
struct piece {
	const char *joint; /* before it, unless it comes first */
	struct label text;
	int ink;
};

static int compare_pointers(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(void *));
}

static size_t count_threads(const struct node *node)
{
	__cleanup(freep) const void **threads =
		calloc(node->path_count, sizeof(*threads));
	size_t count = 1;

	if (!threads)
		return 0;
	for (size_t i = 0; i < node->path_count; i++)
		threads[i] = node->paths[i].entry->key.thread;
	qsort(threads, node->path_count, sizeof(*threads), compare_pointers);
	for (size_t i = 1; i < node->path_count; i++)
		count += threads[i] != threads[i - 1];
	return count;
}

struct label label_members(const struct node *group)
{
	const struct entry_key *key = &group->paths->entry->key;
	const struct thread *thread = &key->thread->thread;
	size_t threads = count_threads(group);

	if (threads > 1)
		return label_printf(" (%s)",
				    label_plural(threads, "thread").text);
	/* Any other grouping's label says who it is. */
	if (strcmp(group->hop.name, label_printf("%s", key->comm).text) != 0)
		return (struct label){};
	return label_printf(" (%s %s)",
			    thread->pid == thread->tid ? "pid" : "tid",
			    label_id(thread->tid, thread->inner_tid).text);
}

static struct label label_woken_by(const struct node *waker)
{
	int32_t tid = waker->paths->entry->key.waker_tid;
	struct label label = label_printf("woken by %s", waker->hop.name);

	for (size_t i = 1; i < waker->path_count; i++)
		if (waker->paths[i].entry->key.waker_tid != tid)
			return label;
	if (tid)
		label_append(&label, " (tid %d)", tid);
	return label;
}

static struct piece piece_of(const struct route *route, const struct node *node,
			     const struct glyphs *glyphs)
{
	struct piece piece = { glyphs->arrow,
			       label_printf("%s", node->hop.name), INK_PLAIN };

	switch (node->hop.role) {
	case HOP_SECTION:
		piece.ink = INK_STRONG;
		break;
	case HOP_GROUP:
		label_append(&piece.text, "%s", label_members(node).text);
		piece.ink = INK_STRONG;
		break;
	case HOP_CALL:
		piece.ink = node_family(node);
		break;
	case HOP_OBJECT:
		piece.joint = " ";
		piece.text = label_printf("on %s", node->hop.name);
		piece.ink = INK_STRONG;
		break;
	case HOP_KERNEL:
		if (node == route->first)
			piece.text = label_printf("kernel: %s", node->hop.name);
		piece.ink = INK_FAINT;
		break;
	case HOP_WAKER:
		piece.text = label_woken_by(node);
		break;
	default:
		break;
	}
	return piece;
}

static const struct node *route_next(const struct route *route,
				     const struct node *node)
{
	const struct node *next = route->last;

	while (next && next->parent != node)
		next = next->parent;
	return next;
}

static void add_piece(struct line *line, const struct piece *piece, bool first)
{
	if (!first)
		line_add(line, INK_FAINT, "%s", piece->joint);
	line_add(line, piece->ink, "%s", piece->text.text);
}

static unsigned int piece_columns(const struct piece *piece, bool first)
{
	return (first ? 0 : text_columns(piece->joint)) +
	       text_columns(piece->text.text);
}

void route_add_some(const struct route *route, const struct node **next,
		    struct line *line, unsigned int end,
		    const struct glyphs *glyphs)
{
	for (bool added = false; *next; added = true) {
		struct piece piece = piece_of(route, *next, glyphs);
		bool first = *next == route->first;

		if (added && line->columns + piece_columns(&piece, first) > end)
			return;
		add_piece(line, &piece, first);
		*next = route_next(route, *next);
	}
}

/* For a row that stops short of the calls: the one that most of it ends in. */
static struct piece piece_beyond(const struct node *node,
				 const struct glyphs *glyphs)
{
	uint64_t times[WAIT_KIND_COUNT] = {};
	enum wait_kind most = WAIT_OTHER;
	struct piece piece = { .joint = glyphs->arrow };

	for (size_t i = 0; i < node->path_count; i++) {
		const struct entry *entry = node->paths[i].entry;

		times[entry->wait.kind] += entry->stats.time_ns;
		if (times[entry->wait.kind] > times[most])
			most = entry->wait.kind;
	}
	piece.text = label_printf("%s", glyphs->ellipsis);
	piece.ink = wait_family(most);
	if (most != WAIT_OTHER && times[most] > node->time_ns / 2)
		label_append(&piece.text, " %s%s",
			     times[most] < node->time_ns / 10 * 9 ? "mostly " :
								    "",
			     label_wait_kind(most).text);
	return piece;
}

struct pieces {
	struct piece items[MOST_PIECES + 2];
	size_t count;
	/* Those after the first and before this one are left out. */
	size_t resume;
	bool elided;
	/* The first is left out too. */
	bool headless;
};

static void pieces_init(struct pieces *pieces, const struct route *route,
			const struct glyphs *glyphs)
{
	const struct node *last = route->last;

	pieces->count = 0;
	pieces->resume = 1;
	pieces->elided = pieces->headless = false;
	for (const struct node *node = route->first; node;
	     node = route_next(route, node)) {
		if (node == route->first ||
		    last->depth - node->depth < MOST_PIECES)
			pieces->items[pieces->count++] =
				piece_of(route, node, glyphs);
		else
			pieces->elided = true;
	}
	if (!route->branches && last->children.count &&
	    (last->hop.role == HOP_GROUP || last->hop.role == HOP_FRAME))
		pieces->items[pieces->count++] = piece_beyond(last, glyphs);
}

static void pieces_add(const struct pieces *pieces, struct line *line,
		       const struct glyphs *glyphs)
{
	if (!pieces->headless)
		add_piece(line, &pieces->items[0], true);
	if (pieces->elided)
		line_add(line, INK_FAINT, "%s%s",
			 pieces->headless ? "" : glyphs->arrow,
			 glyphs->ellipsis);
	for (size_t i = pieces->resume; i < pieces->count; i++)
		add_piece(line, &pieces->items[i], false);
}

static unsigned int pieces_columns(const struct pieces *pieces,
				   const struct glyphs *glyphs)
{
	struct line line = {};

	pieces_add(pieces, &line, glyphs);
	return line.columns;
}

/* Gives false if all are as short as they can usefully be. */
static bool pieces_shorten(struct pieces *pieces, unsigned int shortest,
			   const struct glyphs *glyphs)
{
	struct piece *widest = NULL;

	for (size_t i = pieces->headless ? pieces->resume : 0;
	     i < pieces->count; i = i ? i + 1 : pieces->resume) {
		unsigned int columns = text_columns(pieces->items[i].text.text);

		if (columns > shortest) {
			widest = &pieces->items[i];
			shortest = columns;
		}
	}
	if (widest)
		widest->text = label_fit(widest->text, shortest - 1, glyphs);
	return widest;
}

/* How many of the last pieces tell the most: call site, call and object. */
static size_t route_tail(const struct route *route)
{
	switch (route->last->hop.role) {
	case HOP_OBJECT:
		return 3;
	case HOP_CALL:
		return 2;
	default:
		return route->branches ? 1 : 1 + !!route->last->children.count;
	}
}

void route_add_fitted(const struct route *route, struct line *line,
		      unsigned int end, const struct glyphs *glyphs)
{
	unsigned int room = end - MIN(end, line->columns);
	size_t tail = route_tail(route);
	struct pieces pieces;

	pieces_init(&pieces, route, glyphs);
	while (pieces_columns(&pieces, glyphs) > room) {
		size_t left = pieces.count - pieces.resume;

		if (left > tail) {
			pieces.resume++;
			pieces.elided = true;
		} else if (!pieces.headless && left == tail &&
			   route->first->hop.role == HOP_FRAME) {
			pieces.headless = pieces.elided = true;
		} else if (!pieces_shorten(&pieces, SHORTEST_NAME, glyphs)) {
			break;
		}
	}
	pieces_add(&pieces, line, glyphs);
}
