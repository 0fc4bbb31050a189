// SPDX-License-Identifier: GPL-2.0
#include "store/interval.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/duration.h"

struct interval {
	struct sink sink;
	struct interval_output output;
	struct series series;
	/* Of the interval under way. Its file is opened by its first item. */
	struct run_info info;
	bool begun;
	/* NULL once it has failed. */
	struct sink *file;
	char *path;
	struct progress at_start;
	uint64_t threshold_ns;
	/* Notes from before the first tick hold for every interval. */
	ARRAY(const char *) standing_notes;
	bool ticked;
	int first_error;
};

static int open_stamped(struct interval *interval, uint64_t realtime_ns)
{
	if (interval->series.path) {
		free(interval->path);
		interval->path = series_path(&interval->series, realtime_ns);
		if (!interval->path)
			return -ENOMEM;
	}
	return interval->output.open(interval->output.context, interval->path,
				     &interval->file);
}

static void close_file(struct interval *interval)
{
	if (interval->file)
		interval->output.close(take_pointer(interval->file));
}

/* Gives the error back only if it must end the run. */
static int check_file(struct interval *interval, int error)
{
	if (!error || error == -ENOMEM || !interval->series.path)
		return error;
	close_file(interval);
	interval->first_error = interval->first_error ?: error;
	series_finish(&interval->series, interval->path, true);
	return 0;
}

static int pass(struct interval *interval, struct item item)
{
	struct sink *file = interval->file;

	return file ? check_file(interval, file->put(file, &item)) : 0;
}

static int begin_file(struct interval *interval)
{
	struct item begin = { ITEM_BEGIN, .info = &interval->info };
	int error = open_stamped(interval, interval->info.start_realtime_ns);

	interval->begun = true;
	error = check_file(interval, error) ?: pass(interval, begin);
	array_for_each(note, &interval->standing_notes)
		if (!error)
			error = pass(interval,
				     (struct item){ ITEM_NOTE, .note = *note });
	return error;
}

static int begin_run(struct interval *interval, const struct run_info *info)
{
	interval->info = *info;
	interval->info.title = pool_string(info->pool, info->title);
	if (info->kernel)
		interval->info.kernel = pool_string(info->pool, info->kernel);
	return interval->info.title ? begin_file(interval) : -ENOMEM;
}

static int keep_note(struct interval *interval, const char *note)
{
	note = pool_string(interval->info.pool, note);
	return note ? array_push(&interval->standing_notes, note) : -ENOMEM;
}

/* The run's progress, as if the run had begun with this interval. */
static struct progress own_progress(struct interval *interval,
				    const struct progress *run)
{
	const struct progress *start = &interval->at_start;
	struct progress own = *run;

	interval->threshold_ns =
		run->threshold_ns > start->threshold_ns ?
			run->threshold_ns :
			MAX(interval->threshold_ns, run->current_threshold_ns);
	own.threshold_ns = interval->threshold_ns;
	own.sleeps -= start->sleeps;
	own.lost_records -= start->lost_records;
	own.anomalies -= start->anomalies;
	own.paired -= start->paired;
	return own;
}

/* Nothing of a file that has been written is needed again. */
static void forget_file(struct interval *interval)
{
	struct pool *pool = interval->info.pool;

	pool_keep_string(pool, interval->info.title);
	pool_keep_string(pool, interval->info.kernel);
	array_for_each(note, &interval->standing_notes)
		pool_keep_string(pool, *note);
	if (!interval->output.shares_stream)
		pool_sweep(pool);
}

static int pass_progress(struct interval *interval, const struct item *item)
{
	const struct progress *run = item->progress;
	struct progress own = own_progress(interval, run);
	struct run_info *info = &interval->info;
	bool whole;
	int error;

	interval->ticked = true;
	if (item->type == ITEM_TICK)
		return pass(interval,
			    (struct item){ ITEM_TICK, .progress = &own });

	error = pass(interval, (struct item){ ITEM_END, .progress = &own });
	whole = !error && interval->file;
	close_file(interval);
	interval->begun = false;
	if (whole)
		series_finish(&interval->series, interval->path, false);
	if (item->type == ITEM_CUT)
		forget_file(interval);
	interval->at_start = *run;
	interval->threshold_ns = run->current_threshold_ns;
	/*
	 * Both clocks move by the same amount, since their difference identifies the
	 * run.
	 */
	info->start_realtime_ns += run->time_ns - info->start_ns;
	info->start_ns = run->time_ns;
	return error;
}

static int take_item(struct interval *interval, const struct item *item)
{
	bool is_progress = item->type == ITEM_TICK || item->type == ITEM_CUT ||
			   item->type == ITEM_END;
	int error = 0;

	if (item->type == ITEM_BEGIN)
		return begin_run(interval, item->info);
	/* A run that ends at a cut needs no empty file after it. */
	if (!interval->begun &&
	    (item->type == ITEM_RENAME ||
	     (is_progress &&
	      item->progress->time_ns <= interval->info.start_ns)))
		return 0;
	if (!interval->begun)
		error = begin_file(interval);
	if (!error && item->type == ITEM_NOTE && !interval->ticked)
		error = keep_note(interval, item->note);
	if (error)
		return error;
	return is_progress ? pass_progress(interval, item) :
			     pass(interval, *item);
}

static int interval_put(struct sink *sink, const struct item *item)
{
	struct interval *interval = container_of(sink, struct interval, sink);
	int result = take_item(interval, item);

	return result ?: item->type == ITEM_END ? interval->first_error : 0;
}

int interval_create(const struct interval_output *output,
		    const struct series *series, struct interval **created)
{
	__cleanup(interval_destroyp) struct interval *interval = NULL;
	int error = series ? series_check(series, "--interval") : 0;

	if (error)
		return error;
	interval = calloc(1, sizeof(*interval));
	if (!interval)
		return -ENOMEM;
	interval->sink.put = interval_put;
	interval->output = *output;
	if (series)
		interval->series = *series;
	error = open_stamped(interval, time(NULL) * NS_PER_S);
	if (error)
		return error;
	close_file(interval);
	*created = take_pointer(interval);
	return 0;
}

void interval_destroy(struct interval *interval)
{
	close_file(interval);
	array_deinit(&interval->standing_notes);
	free(interval->path);
	free(interval);
}

struct sink *interval_sink(struct interval *interval)
{
	return &interval->sink;
}
