// SPDX-License-Identifier: GPL-2.0
#include "output/text/top_view.h"

#include <string.h>

#include "base/duration.h"
#include "profile/merge.h"

/* Smaller parts of a section are not looked into: an update must be quick. */
#define SMALLEST_PART 2000
#define MOST_THREADS 20

void board_deinit(struct board *board)
{
	outline_deinit(&board->outline);
	array_deinit(&board->sites);
}

static uint64_t identity_with(uint64_t identity, const struct node *node)
{
	return XXH3_64bits_withSeed(node->hop.name, strlen(node->hop.name),
				    identity);
}

/* The smaller it is, the more the node's name says about a site under it. */
static double share_of_parent(const struct node *node)
{
	return (double)node->time_ns / (double)node->parent->time_ns;
}

/* like has what is known of a site from the nodes above this one. */
static int find_sites(struct board *board, struct node *node, struct site like)
{
	uint64_t least_ns =
		board->outline.sections[like.section]->time_ns / SMALLEST_PART;
	struct route below;
	size_t found = board->sites.count;

	if (calltree_expand(&board->outline.tree, node))
		return -ENOMEM;
	like.identity = identity_with(like.identity, node);
	if (node_is_telling(node) &&
	    (!like.route.telling ||
	     share_of_parent(node) < share_of_parent(like.route.telling)))
		like.route.telling = node;
	array_for_each(child, &node->children)
		if (node->hop.role != HOP_CALL && child->time_ns >= least_ns &&
		    find_sites(board, child, like))
			return -ENOMEM;
	if (board->sites.count > found)
		return 0;

	like.call = node;
	if (route_follow(&below, &board->outline, node, node->time_ns / 10))
		return -ENOMEM;
	like.route.last = below.last;
	like.route.branches = below.branches;
	return array_push(&board->sites, like);
}

static int compare_sites(const void *first, const void *second)
{
	const struct site *a = first, *b = second;

	return compare_numbers(a->section, b->section)			   ?:
		       compare_numbers(b->call->time_ns, a->call->time_ns) ?:
		       compare_numbers(a->identity, b->identity);
}

static int add_section(struct board *board, enum verdict verdict)
{
	struct node *section = board->outline.sections[verdict];

	if (!section)
		return 0;
	if (verdict == VERDICT_IDLE &&
	    outline_folds_idle(&board->outline, &board->report)) {
		board->folded_ns = section->time_ns;
		return 0;
	}
	board->whole_ns += section->time_ns;
	if (calltree_expand(&board->outline.tree, section))
		return -ENOMEM;
	array_for_each(group, &section->children) {
		struct site like = { .route.first = group, .section = verdict };

		if (find_sites(board, group, like))
			return -ENOMEM;
	}
	return 0;
}

int board_update(struct board *board, const struct report *report)
{
	board_deinit(board);
	board->report = *report;
	board->whole_ns = board->folded_ns = 0;
	if (outline_build(&board->outline, report))
		return -ENOMEM;
	for (int verdict = 0; verdict <= VERDICT_IDLE; verdict++)
		if (add_section(board, verdict))
			return -ENOMEM;
	if (board->sites.count)
		qsort(board->sites.items, board->sites.count,
		      sizeof(struct site), compare_sites);
	return 0;
}

long board_chosen(const struct board *board)
{
	array_for_each(site, &board->sites)
		if (!board->chosen || site->identity == board->chosen)
			return site - board->sites.items;
	return -1;
}

void board_move(struct board *board, long steps)
{
	long last = (long)board->sites.count - 1;
	long place = board_chosen(board) + steps;

	if (last >= 0)
		board->chosen =
			board->sites.items[MAX(MIN(place, last), 0)].identity;
}

static void prepare(struct board *board, struct printer *printer)
{
	printer->outline = &board->outline;
	printer->figures =
		figures_for(printer->screen, &board->report, board->whole_ns);
}

void board_print_titles(struct board *board, struct printer *printer)
{
	prepare(board, printer);
	figures_add_titles(&printer->figures, &printer->line);
	printer_end_line(printer);
}

int board_print_list(struct board *board, struct printer *printer, size_t first,
		     size_t count)
{
	const struct screen *screen = printer->screen;

	prepare(board, printer);
	for (size_t i = first; i < MIN(first + count, board->sites.count);
	     i++) {
		const struct site *site = &board->sites.items[i];

		if (figures_add(&printer->figures, &printer->line, site->call))
			return -ENOMEM;
		route_add_fitted(&site->route, &printer->line, screen->columns,
				 screen->glyphs);
		if (site->section == VERDICT_IDLE)
			memset(printer->line.inks, INK_FAINT,
			       printer->line.size);
		printer_end_line(printer);
	}
	return 0;
}

static void print_callers(struct printer *printer, const struct node *node)
{
	if (node->hop.role == HOP_SECTION)
		return;
	print_callers(printer, node->parent);
	line_pad_to(&printer->line, printer->figures.width);
	line_add(&printer->line,
		 node->hop.role == HOP_GROUP ? INK_STRONG : INK_PLAIN, "%s",
		 node->hop.name);
	printer_end_line(printer);
}

static int print_lengths(struct printer *printer, const struct node *call)
{
	__cleanup(stats_deinit) struct stats stats = {};

	if (node_stats(call, &stats))
		return -ENOMEM;
	if (!stats_has_lengths(&stats))
		return 0;
	printer_end_line(printer);
	line_add(&printer->line, INK_PLAIN,
		 "Mean %s, p50 %s, p99 %s, longest %s",
		 duration_format(stats_mean(&stats)).text,
		 duration_format(stats_percentile(&stats, 0.5)).text,
		 duration_format(stats_percentile(&stats, 0.99)).text,
		 duration_format(stats.longest_ns).text);
	printer_end_line(printer);
	return 0;
}

struct thread_time {
	const struct thread *thread;
	uint64_t time_ns;
};

static int compare_thread_times(const void *first, const void *second)
{
	const struct thread_time *a = first, *b = second;

	return compare_numbers(b->time_ns, a->time_ns);
}

static int print_threads(const struct board *board, struct printer *printer,
			 const struct node *call)
{
	size_t count = board->report.profile->threads.count;
	__cleanup(freep) struct thread_time *times =
		calloc(count, sizeof(*times));

	if (!times)
		return -ENOMEM;
	for (size_t i = 0; i < call->path_count; i++) {
		const struct entry *entry = call->paths[i].entry;
		struct thread_time *own = &times[entry->key.thread->index];

		own->thread = &entry->key.thread->thread;
		own->time_ns += entry->stats.time_ns;
	}
	qsort(times, count, sizeof(*times), compare_thread_times);
	printer_end_line(printer);
	for (size_t i = 0; i < MIN(count, MOST_THREADS) && times[i].thread;
	     i++) {
		const struct thread *thread = times[i].thread;

		line_add(&printer->line, INK_PLAIN, "%8s  %s, tid %s",
			 duration_format(times[i].time_ns).text, thread->comm,
			 label_id(thread->tid, thread->inner_tid).text);
		printer_end_line(printer);
	}
	return 0;
}

int board_print_detail(struct board *board, struct printer *printer)
{
	long place = board_chosen(board);
	struct node *call = place < 0 ? NULL : board->sites.items[place].call;

	prepare(board, printer);
	if (!call) {
		line_add(&printer->line, INK_PLAIN,
			 "This call site has no time just now.");
		printer_end_line(printer);
		return 0;
	}
	printer->histogram = true;
	printer->least_ns = call->time_ns / 100;
	print_callers(printer, call->parent);
	return printer_node(printer, call, true)    ?:
		       print_lengths(printer, call) ?:
		       print_threads(board, printer, call);
}
