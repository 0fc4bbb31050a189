// SPDX-License-Identifier: GPL-2.0
/* sleepprof top: the waits of the last second, or of the whole run, as it goes. */
#include <limits.h>
#include <signal.h>

#include "base/duration.h"
#include "analysis/analysis.h"
#include "cmd/commands.h"
#include "cmd/live.h"
#include "output/text/top_terminal.h"
#include "cmd/view.h"
#include "output/text/top_view.h"
#include "output/request_text.h"
#include "output/summary.h"

#define UPDATE_NS NS_PER_S
/* Rows for the title, the thread times, a finding's first line and the columns' titles. */
#define HEAD_ROWS 4
/* The busiest listeners each add a row to the head. */
#define LISTENER_ROWS 3UL
#define FOOT_ROWS 1
/*
 * The whole run's analysis is compacted when it has grown by half, plus this many
 * threads, entries and pooled objects.
 */
#define GROWTH_SLACK 1024
/* So many exits within a second make it worth compacting. */
#define EXITS_MAX 512

struct top {
	struct sink sink;
	struct terminal *terminal;
	struct profile_config config;
	struct report_style style;
	struct run_info info;
	/* Since the start; since the last cut; between the last two. */
	struct analysis total, current, recent;
	/* The size of total after the first cut, or after it was last compacted. */
	size_t compact_size;
	/* Threads that have exited since the last cut. */
	size_t exits;
	/* The next cut is only for compacting. */
	bool cut_is_early;
	bool show_total;
	/* The rows that a finding takes beyond its first. They do not shrink, so the list stays put. */
	long news_rows;
	struct top_view top_view;
	/* The first row in sight, of the list and of the detail. */
	long list_top, detail_top;
	long body_rows;
};

/* Puts lines on the screen, one under another. */
struct pen {
	struct printer printer;
	long row;
	/* Lines outside these rows are dropped. */
	long first_row, end_row;
	long reversed_row;
};

static void pen_emit(struct printer *printer, struct line *line)
{
	struct pen *pen = container_of(printer, struct pen, printer);

	if (pen->row >= pen->first_row && pen->row < pen->end_row)
		terminal_put(pen->row, line, pen->row == pen->reversed_row);
	pen->row++;
}

static void pen_say(struct pen *pen, int ink, struct label label)
{
	const struct screen *screen = pen->printer.screen;

	line_add(&pen->printer.line, ink, "%s",
		 label_fit(label, screen->columns, screen->glyphs).text);
	printer_end_line(&pen->printer);
}

/* The one sentence that top shows above its list: the most important that there is. */
static struct label label_news(const struct report *report)
{
	struct label label = summary_empty(report->profile);

	if (!*label.text)
		label = summary_losses(report->profile);
	if (!*label.text && report->diagnosis->findings.count) {
		uint64_t window_ns = report->diagnosis->window_ns;

		if (window_ns < report->profile->window_ns)
			label = label_printf("In the last %s: ",
					     duration_format(window_ns).text);
		label_append(&label, "%s",
			     report->diagnosis->findings.items->text);
	}
	if (!*label.text && report->profile->notes.count)
		label = label_printf("%s", report->profile->notes.items[0]);
	return label;
}

static long listener_rows(const struct top *top)
{
	const struct profile *profile = top->top_view.report.profile;

	return profile ? (long)MIN(profile->requests.listeners.count,
				   LISTENER_ROWS) :
			 0;
}

static long head_rows(const struct top *top)
{
	return HEAD_ROWS + listener_rows(top) + top->news_rows;
}

/* It takes up to a third of the screen. */
static void draw_news(struct top *top, struct pen *pen)
{
	const struct screen *screen = pen->printer.screen;
	struct label news = label_news(&top->top_view.report);
	long most = (long)screen->rows / 3, row = 0;
	const char *rest = news.text;

	top->news_rows = MIN(top->news_rows, most);
	for (; row <= most && (*rest || row <= top->news_rows); row++) {
		size_t size = row < most ?
				      paragraph_line(rest, screen->columns) :
				      strlen(rest);

		pen_say(pen, INK_PLAIN, label_printf("%.*s", (int)size, rest));
		rest += size + strspn(rest + size, " ");
	}
	top->news_rows = row - 1;
	top->body_rows = MAX(pen->end_row - head_rows(top), 1);
}

static void draw_head(struct top *top, struct pen *pen)
{
	const struct report *report = &top->top_view.report;

	pen_say(pen, INK_STRONG,
		label_printf("%.40s: %s %s", top->info.title,
			     top->show_total ? "all" : "last",
			     summary_scope(report->profile).text));
	pen_say(pen, INK_PLAIN, summary_thread_times(report->profile));
	for (long i = 0; i < listener_rows(top); i++)
		pen_say(pen, INK_PLAIN,
			request_digest(
				&report->profile->requests.listeners.items[i]));
	draw_news(top, pen);
	top_view_print_titles(&top->top_view, &pen->printer);
}

static int draw_list(struct top *top, struct pen *pen)
{
	long chosen = top_view_chosen(&top->top_view);
	long spare = (long)top->top_view.rows.count - top->body_rows;

	top->list_top =
		MIN(top->list_top, chosen < 0 ? spare : MIN(chosen, spare));
	top->list_top = MAX(top->list_top, chosen - top->body_rows + 1);
	top->list_top = MAX(top->list_top, 0);
	if (chosen >= 0)
		pen->reversed_row = head_rows(top) + chosen - top->list_top;
	return top_view_print_list(&top->top_view, &pen->printer, top->list_top,
				   top->body_rows);
}

static int draw_detail(struct top *top, struct pen *pen)
{
	int error;

	/* Draw once with every row out of sight, to learn how far the view can scroll. */
	pen->first_row = LONG_MAX;
	error = top_view_print_detail(&top->top_view, &pen->printer);
	top->detail_top = MIN(top->detail_top,
			      pen->row - head_rows(top) - top->body_rows);
	top->detail_top = MAX(top->detail_top, 0);

	pen->first_row = head_rows(top);
	pen->row = head_rows(top) - top->detail_top;
	return error ?: top_view_print_detail(&top->top_view, &pen->printer);
}

static struct label label_keys(const struct top *top)
{
	struct label label = label_printf(
		"q quit   %s   t %s",
		top->top_view.detailed ? "Esc back" : "Enter details",
		top->show_total ? "last second" : "whole run");

	if (top->top_view.folded_ns)
		label_append(&label, "   i show %s idle",
			     duration_format(top->top_view.folded_ns).text);
	else if (top->top_view.has_folded_tasks)
		label_append(&label, "   i show idle tasks");
	else if (top->style.idle)
		label_append(&label, "   i hide idle");
	return label;
}

static int top_draw(struct top *top)
{
	struct screen screen = terminal_begin(top->terminal);
	struct pen pen = { .printer = { .emit = pen_emit, .screen = &screen },
			   .end_row = (long)screen.rows - FOOT_ROWS,
			   .reversed_row = -1 };
	int error = 0;

	top->body_rows = MAX(pen.end_row - head_rows(top), 1);
	if (top->top_view.report.profile) {
		draw_head(top, &pen);
		error = top->top_view.detailed ? draw_detail(top, &pen) :
						 draw_list(top, &pen);
	} else {
		pen_say(&pen, INK_STRONG,
			label_printf("%s: measuring", top->info.title));
	}
	pen.first_row = pen.row = pen.end_row++;
	pen_say(&pen, INK_FAINT, label_keys(top));
	terminal_show();
	return error;
}

static int top_update(struct top *top)
{
	struct report report = { .style = top->style };

	if (!top->recent.profile)
		return 0;
	return analysis_report(top->show_total ? &top->total : &top->recent, &report) ?:
		       top_view_update(&top->top_view, &report);
}

static void top_scroll(struct top *top, long rows)
{
	if (top->top_view.detailed)
		top->detail_top += rows;
	else
		top_view_move(&top->top_view, rows);
}

static int top_press(struct top *top, int key)
{
	switch (key) {
	case 'q':
		/* Nobody could see or reach a launched command afterwards. */
		if (top->info.command_pid)
			kill(top->info.command_pid, SIGTERM);
		return SINK_STOP;
	case 't':
		top->show_total = !top->show_total;
		return top_update(top);
	case 'i':
		top->style.idle = !top->style.idle;
		return top_update(top);
	case TOP_KEY_UP:
	case TOP_KEY_DOWN:
		top_scroll(top, key == TOP_KEY_UP ? -1 : 1);
		return 0;
	case TOP_KEY_PAGE_UP:
	case TOP_KEY_PAGE_DOWN:
		top_scroll(top, key == TOP_KEY_PAGE_UP ? -top->body_rows :
							 top->body_rows);
		return 0;
	case TOP_KEY_OPEN:
	case TOP_KEY_BACK:
		top_view_move(&top->top_view, 0);
		top->top_view.detailed = key == TOP_KEY_OPEN;
		top->detail_top = 0;
		return 0;
	default:
		return 0;
	}
}

static int top_take_keys(struct top *top)
{
	bool pressed = false;
	int key;

	while ((key = terminal_key()) != TOP_KEY_NONE) {
		int result = top_press(top, key);

		if (result)
			return result;
		pressed = true;
	}
	return pressed ? top_draw(top) : 0;
}

static int begin_analysis(struct top *top, struct analysis *analysis,
			  uint64_t start_ns)
{
	struct run_info info = top->info;
	struct item item = { .type = ITEM_BEGIN, .info = &info };

	info.start_ns = start_ns;
	if (analysis_init(analysis, &top->config))
		return -ENOMEM;
	return analysis->sink.put(&analysis->sink, &item);
}

static int top_begin(struct top *top, const struct run_info *info)
{
	top->info = *info;
	top->info.title = pool_string(info->pool, info->title);
	top->info.kernel = NULL;
	if (!top->info.title ||
	    begin_analysis(top, &top->total, info->start_ns) ||
	    begin_analysis(top, &top->current, info->start_ns))
		return -ENOMEM;
	return terminal_start(top->terminal) ?: top_draw(top);
}

static size_t total_size(const struct top *top)
{
	return profile_size(top->total.profile) + pool_size(top->info.pool);
}

static int bound_total(struct top *top)
{
	int error;

	top->compact_size = top->compact_size ?: total_size(top);
	if (total_size(top) <= top->compact_size * 3 / 2 + GROWTH_SLACK)
		return 0;
	error = analysis_compact(&top->total);
	if (error)
		return error;
	pool_keep_string(top->info.pool, top->info.title);
	pool_sweep(top->info.pool);
	top->compact_size = total_size(top);
	return 0;
}

static int top_cut(struct top *top, uint64_t time_ns)
{
	analysis_deinit(&top->recent);
	top->recent = top->current;
	if (begin_analysis(top, &top->current, time_ns))
		return -ENOMEM;
	return bound_total(top) ?: top_update(top) ?: top_draw(top);
}

static int top_shrink(struct top *top)
{
	top->cut_is_early = false;
	return analysis_compact(&top->current)	     ?:
		       analysis_compact(&top->total) ?:
						       top_update(top);
}

static int top_tick(struct top *top)
{
	int result = top_take_keys(top);

	top->cut_is_early = !result && top->exits >= EXITS_MAX;
	return top->cut_is_early ? SINK_CUT : result;
}

static int top_put(struct sink *sink, const struct item *item)
{
	struct top *top = container_of(sink, struct top, sink);
	int error;

	if (item->type == ITEM_BEGIN)
		return top_begin(top, item->info);
	error = top->total.sink.put(&top->total.sink, item) ?:
			top->current.sink.put(&top->current.sink, item);
	if (error)
		return error;
	if (item->type == ITEM_THREAD_TIMES &&
	    item->thread_times->thread->exit_ns)
		top->exits++;
	if (item->type != ITEM_CUT)
		return item->type == ITEM_TICK ? top_tick(top) : 0;
	top->exits = 0;
	return top->cut_is_early ? top_shrink(top) :
				   top_cut(top, item->progress->time_ns);
}

static void top_deinit(struct top *top)
{
	terminal_destroyp(&top->terminal);
	top_view_deinit(&top->top_view);
	analysis_deinit(&top->total);
	analysis_deinit(&top->current);
	analysis_deinit(&top->recent);
}

static int top_run(struct live_options *live, const struct view_options *view)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	__cleanup(top_deinit) struct top top = { .sink.put = top_put,
						 .style = view->style };
	int error = view_profile_config(view, &top.config) ?:
			    terminal_create(&top.terminal);

	if (error || !pool)
		return error ?: -ENOMEM;
	live->session.capture.selection = top.config.filter.selection;
	live->session.capture.wakers = view->filter.wakers;
	live->no_status = true;
	live->session.cut_interval_ns = UPDATE_NS;
	return live_run(live, pool, &top.sink);
}

int cmd_top(int argc, char **argv)
{
	__cleanup(live_options_deinit) struct live_options live = {};
	struct view_options view = {};
	const struct option_group groups[] = {
		{ "What to watch", live_option_specs, &live.session },
		{ "Which time to keep", filter_option_specs, &view.filter },
		{ "Narrowing the view", narrowing_option_specs, &view },
		{ "Names", resolver_option_specs, &live.session.resolvers },
	};
	const struct usage usage = {
		.name = "sleepprof top",
		.synopsis =
			"sleepprof top [OPTIONS] -p PID[,PID] | -t TID[,TID] | --cgroup PATH | -a\n"
			"sleepprof top [OPTIONS] [--] COMMAND [ARG...]\n",
		.summary = "Show where the target waits, second by second.",
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
	};
	int first, result = options_parse(&usage, argc, argv, &first);

	if (result)
		return result == OPTIONS_HELP_SHOWN ? 0 : result;
	live.session.target.command = argv + first;
	return top_run(&live, &view);
}
