// SPDX-License-Identifier: GPL-2.0
/* The words of a collapsed row, in as much room as there is. */
#include <ctype.h>
#include <string.h>

#include "output/text/figures.h"
#include "output/text/collapsed_row.h"

/* Of a longer collapsed row, no screen shows more than its first and these last. */
#define MOST_PIECES 24
#define SHORTEST_NAME 12
/* Leaves room for the kind of object and a port, or for the end of a path. */
#define SHORTEST_OBJECT 18

/* What a row that is too long gives up, in this order. */
enum worth {
	WORTH_NOTHING, /* it has been left out */
	WORTH_MIDDLE,
	WORTH_HEAD,
	WORTH_LIBRARY,
	WORTH_SITE,
	WORTH_KEEPING,
};

/* A node's part of a row. */
struct piece {
	const char *joint; /* before it, unless it comes first */
	struct label text;
	int ink;
	bool after_gap;
	enum worth worth;
	/* An object: its end says the most, and it leaves no gap. */
	bool object;
	/* Its name may start with a package, and end with a file and a line. */
	bool is_frame;
	unsigned int room; /* in columns; 0 for all that it needs */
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

static struct piece piece_of(const struct collapsed_row *collapsed,
			     const struct node *node,
			     const struct glyphs *glyphs)
{
	struct piece piece = {
		.joint = glyphs->arrow,
		.text = label_printf("%s", node->hop.name),
		.ink = node->hop.unnamed ? INK_FAINT : INK_PLAIN,
		.after_gap = node->hop.after_gap,
		.is_frame = node->hop.role == HOP_FRAME,
	};

	switch (node->hop.role) {
	case HOP_GROUP:
		/* Not all of the group need wait at one call. */
		if (collapsed->last->hop.role < HOP_CALL)
			label_append(&piece.text, "%s",
				     label_members(node).text);
		piece.ink = INK_STRONG;
		break;
	case HOP_CALL:
		piece.ink = node_family(node);
		break;
	case HOP_OBJECT:
		piece.joint = " ";
		piece.object = true;
		piece.text = label_printf("on %s", node->hop.name);
		piece.ink = INK_STRONG;
		break;
	case HOP_KERNEL:
		piece.ink = INK_FAINT;
		break;
	case HOP_EVIDENCE:
		piece.text = label_printf("why: %s", node->hop.name);
		break;
	case HOP_WAKER:
		piece.text = label_woken_by(node);
		break;
	default:
		break;
	}
	return piece;
}

static const struct node *collapsed_next(const struct collapsed_row *collapsed,
					 const struct node *node)
{
	const struct node *next = collapsed->last;

	while (next && next->parent != node)
		next = next->parent;
	return next;
}

static unsigned int piece_room(const struct piece *piece)
{
	return piece->room ?: text_columns(piece->text.text);
}

static void add_piece(struct line *line, const struct piece *piece, bool joined,
		      const struct glyphs *glyphs)
{
	__auto_type fit = piece->object ? label_squeeze : label_fit;

	if (joined)
		line_add(line, INK_FAINT, "%s", piece->joint);
	line_add(line, piece->ink, "%s",
		 fit(piece->text, piece_room(piece), glyphs).text);
}

static void add_preamble(const struct collapsed_row *collapsed,
			 struct line *line)
{
	if (collapsed->first->hop.role == HOP_KERNEL)
		line_add(line, INK_FAINT, "kernel: ");
}

void collapsed_add_some(const struct collapsed_row *collapsed,
			const struct node **next, struct line *line,
			unsigned int end, const struct glyphs *glyphs)
{
	if (*next == collapsed->first)
		add_preamble(collapsed, line);
	for (bool added = false; *next; added = true) {
		struct piece piece = piece_of(collapsed, *next, glyphs);
		unsigned int room =
			text_columns(piece.joint) + piece_room(&piece);

		if (added && line->columns + room > end)
			return;
		add_piece(line, &piece, *next != collapsed->first, glyphs);
		*next = collapsed_next(collapsed, *next);
	}
}

/* For a row that stops short of the calls: the one that most of it ends in. */
static struct piece piece_beyond(const struct node *node)
{
	uint64_t times[WAIT_KIND_COUNT] = {};
	enum wait_kind most = WAIT_OTHER;
	struct piece piece = { .after_gap = true, .worth = WORTH_KEEPING };

	for (size_t i = 0; i < node->path_count; i++) {
		const struct entry *entry = node->paths[i].entry;

		times[entry->wait.kind] += entry->stats.time_ns;
		if (times[entry->wait.kind] > times[most])
			most = entry->wait.kind;
	}
	piece.ink = wait_family(most);
	if (most == WAIT_OTHER || times[most] <= node->time_ns / 2) {
		piece.ink = INK_FAINT;
		piece.text = label_printf("[various]");
	} else {
		piece.text = label_printf(
			"[%s%s]",
			times[most] < node->time_ns / 10 * 9 ? "mostly " : "",
			label_wait_kind(most).text);
	}
	return piece;
}

struct pieces {
	struct piece items[MOST_PIECES + 3];
	size_t count;
};

/* A frame's name may be followed by its file and line. */
static bool is_own_function(const struct node *node)
{
	const char *function = node->paths->entry->wait.function;

	return node->hop.role == HOP_FRAME && function &&
	       !strncmp(node->hop.name, function, strlen(function)) &&
	       strchr(" ", node->hop.name[strlen(function)]);
}

/* What a reader looks for: the program's own function, or else the innermost with a name. */
static const struct node *
collapsed_call_site(const struct collapsed_row *collapsed)
{
	const struct node *node = collapsed->last;

	while (node != collapsed->first && !is_own_function(node))
		node = node->parent;
	if (is_own_function(node))
		return node;
	node = collapsed->last;
	while (node != collapsed->first &&
	       (node->hop.role > HOP_FRAME || node->hop.unnamed))
		node = node->parent;
	return node->hop.role == HOP_FRAME ? node : NULL;
}

static enum worth node_worth(const struct collapsed_row *collapsed,
			     const struct node *node)
{
	switch (node->hop.role) {
	case HOP_LIBRARY:
		return WORTH_LIBRARY;
	case HOP_OBJECT:
		/* A bare address tells objects apart, and no more. */
		return node != collapsed->first &&
				       strstr(node->hop.name, "0x") ?
			       WORTH_HEAD :
			       WORTH_KEEPING;
	case HOP_FRAME:
		if (node == collapsed->telling)
			return WORTH_KEEPING;
		if (node != collapsed_call_site(collapsed))
			break;
		return collapsed->telling && !is_own_function(node) ?
			       WORTH_SITE :
			       WORTH_KEEPING;
	case HOP_KERNEL:
	case HOP_WAKER_FRAME:
		if (node == collapsed->last)
			return WORTH_KEEPING;
		if (node == collapsed->last->parent)
			return WORTH_LIBRARY;
		break;
	default:
		return WORTH_KEEPING;
	}
	return node == collapsed->first ? WORTH_HEAD : WORTH_MIDDLE;
}

static void pieces_init(struct pieces *pieces,
			const struct collapsed_row *collapsed,
			const struct glyphs *glyphs)
{
	const struct node *last = collapsed->last,
			  *site = collapsed_call_site(collapsed);
	bool skipped = false;

	pieces->count = 0;
	for (const struct node *node = collapsed->first; node;
	     node = collapsed_next(collapsed, node)) {
		struct piece *piece = &pieces->items[pieces->count];

		if (node != collapsed->first &&
		    last->depth - node->depth >= MOST_PIECES && node != site) {
			skipped = true;
			continue;
		}
		*piece = piece_of(collapsed, node, glyphs);
		piece->worth = node_worth(collapsed, node);
		piece->after_gap |= skipped;
		skipped = false;
		pieces->count++;
	}
	if (!collapsed->branches && last->children.count &&
	    last->hop.role < HOP_CALL)
		pieces->items[pieces->count++] = piece_beyond(last);
}

static void pieces_add(const struct pieces *pieces, struct line *line,
		       const struct glyphs *glyphs)
{
	bool begun = false, gap = false, cut = false;

	for (size_t i = 0; i < pieces->count; i++) {
		const struct piece *piece = &pieces->items[i];

		gap |= piece->after_gap || (!piece->worth && !piece->object);
		if (!piece->worth)
			continue;
		/* A name that was cut short ends in an ellipsis already. */
		if (gap && cut)
			line_add(line, INK_PLAIN, " ");
		else if (gap)
			line_add(line, INK_FAINT, "%s%s ", begun ? " " : "",
				 glyphs->ellipsis);
		add_piece(line, piece, begun && !gap, glyphs);
		begun = true;
		cut = piece->room;
		gap = false;
	}
	if (gap && !cut)
		line_add(line, INK_FAINT, " %s", glyphs->ellipsis);
}

static unsigned int pieces_columns(const struct pieces *pieces,
				   const struct glyphs *glyphs)
{
	struct line line = {};

	pieces_add(pieces, &line, glyphs);
	return line.columns;
}

/* Gives false if all that are left must stay. */
static bool pieces_drop(struct pieces *pieces)
{
	for (enum worth worth = WORTH_MIDDLE; worth < WORTH_KEEPING; worth++) {
		for (size_t i = 0; i < pieces->count; i++) {
			if (pieces->items[i].worth == worth) {
				pieces->items[i].worth = WORTH_NOTHING;
				return true;
			}
		}
	}
	return false;
}

/*
 * Where a Go or Java name starts without its package path: "bbolt.fdatasync" in
 * "go.etcd.io/bbolt.fdatasync", "Thread.run" in "java.lang.Thread.run".
 */
static const char *skip_package(const char *name)
{
	const char *slash = memrchr(name, '/', strcspn(name, " ([<"));
	const char *class =
		name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");

	if (slash)
		return slash + 1;
	/* A Java package has two parts or more, and a method follows the class. */
	if (class > name && class[-1] == '.' &&
	    isupper((unsigned char)*class) && strchr(name, '.') < class - 1 &&
	    strchr(class, '.'))
		return class;
	return name;
}

/* Gives false if no frame has a package left to lose. */
static bool pieces_unqualify(struct pieces *pieces)
{
	for (size_t i = 0; i < pieces->count; i++) {
		struct piece *piece = &pieces->items[i];
		const char *name = skip_package(piece->text.text);

		if (!piece->worth || !piece->is_frame ||
		    name == piece->text.text)
			continue;
		piece->text = label_printf("%s", name);
		return true;
	}
	return false;
}

/* Takes " (shop.py:35)" off a frame. Gives false if no frame has a line left. */
static bool pieces_unlocate(struct pieces *pieces)
{
	for (size_t i = 0; i < pieces->count; i++) {
		struct piece *piece = &pieces->items[i];
		char *location = strstr(piece->text.text, " (");

		if (piece->worth && piece->is_frame && location &&
		    strchr(location, ':')) {
			*location = '\0';
			return true;
		}
	}
	return false;
}

/* "on socket to 10.0.0.1:80" becomes "on 10.0.0.1:80". Gives whether one did. */
static bool pieces_bare_address(struct pieces *pieces)
{
	static const char words[] = "on socket to ";

	for (size_t i = 0; i < pieces->count; i++) {
		struct piece *piece = &pieces->items[i];

		if (piece->worth && piece->object &&
		    !strncmp(piece->text.text, words, strlen(words))) {
			piece->text = label_printf(
				"on %s", piece->text.text + strlen(words));
			return true;
		}
	}
	return false;
}

/* Gives false if all are as short as they can usefully be. */
static bool pieces_shorten(struct pieces *pieces)
{
	unsigned int most = SHORTEST_NAME;
	struct piece *widest = NULL;

	for (size_t i = 0; i < pieces->count; i++) {
		unsigned int columns = piece_room(&pieces->items[i]);

		if (pieces->items[i].object && columns <= SHORTEST_OBJECT)
			continue;
		if (pieces->items[i].worth && columns > most) {
			widest = &pieces->items[i];
			most = columns;
		}
	}
	if (widest)
		widest->room = most - 1;
	return widest;
}

/*
 * The last resort: no object is better than a stump of one. The names then get
 * their room back. Gives false if the row has no object after its first piece.
 */
static bool pieces_drop_object(struct pieces *pieces)
{
	bool dropped = false;

	for (size_t i = 1; i < pieces->count; i++) {
		if (pieces->items[i].worth && pieces->items[i].object) {
			pieces->items[i].worth = WORTH_NOTHING;
			dropped = true;
		}
	}
	for (size_t i = 0; dropped && i < pieces->count; i++)
		pieces->items[i].room = 0;
	return dropped;
}

void collapsed_add_fitted(const struct collapsed_row *collapsed,
			  struct line *line, unsigned int end,
			  const struct glyphs *glyphs)
{
	struct pieces pieces;

	add_preamble(collapsed, line);
	pieces_init(&pieces, collapsed, glyphs);
	while (line->columns + pieces_columns(&pieces, glyphs) > end)
		if (!pieces_drop(&pieces) && !pieces_unqualify(&pieces) &&
		    !pieces_unlocate(&pieces) &&
		    !pieces_bare_address(&pieces) && !pieces_shorten(&pieces) &&
		    !pieces_drop_object(&pieces))
			break;

	/* What went after the head may have made room for it again. */
	if (!pieces.items->worth) {
		pieces.items->worth = WORTH_HEAD;
		if (line->columns + pieces_columns(&pieces, glyphs) > end)
			pieces.items->worth = WORTH_NOTHING;
	}
	pieces_add(&pieces, line, glyphs);
	/* A bare cut would make another name, or another port, of what is left. */
	if (line->columns > end) {
		line_cut(line, end - text_columns(glyphs->ellipsis));
		line_add(line, INK_FAINT, "%s", glyphs->ellipsis);
	}
}
