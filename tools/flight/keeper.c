// SPDX-License-Identifier: GPL-2.0
#include "flight/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/output_file.h"
#include "flight/trigger.h"
#include "store/splice.h"
#include "store/writer.h"

/*
 * The rate limit on files for stalls: a burst of this many, and then one for each
 * --keep.
 */
#define BURST_FILES 5
/* How long to wait for a stall to end: half of --keep, within these bounds. */
#define PATIENCE_LEAST_NS (2 * NS_PER_S)
#define PATIENCE_MOST_NS (10 * NS_PER_S)

struct keeper {
	const struct flight_config *config;
	struct trigger *trigger;
	struct segment_list segments;
	/* As in struct trigger_news. */
	uint64_t pending_ns;
	/* Up to when the size limit, or a slow disk, has cost segments. */
	uint64_t dropped_ns;

	/* When the rate limit will allow a full burst of files again. */
	uint64_t rested_ns;
	uint64_t written_size;
	uint64_t most_free_size;
	/* The stalls that got no file since the last file was written. */
	uint64_t skipped;
	struct keeper_tally tally;
};

/* One file. */
struct dump {
	const struct segment *first;
	size_t size;
	/* The time that goes into the file's name. */
	uint64_t named_ns;
	/* The stalls that the file is for; NULL if the user asked for it. */
	const struct trigger_news *news;
	char *path;
	struct output_file *file;
};

static void dump_deinit(struct dump *dump)
{
	output_file_destroyp(&dump->file);
	free(dump->path);
}

static uint64_t before(uint64_t time_ns, uint64_t span_ns)
{
	return time_ns - MIN(time_ns, span_ns);
}

static int dump_open(struct dump *dump, const struct series *series,
		     uint64_t realtime_ns)
{
	do {
		free(dump->path);
		dump->path = series_path(series, realtime_ns);
		realtime_ns += NS_PER_MS;
	} while (dump->path && !access(dump->path, F_OK));
	return dump->path ? output_file_open(dump->path, MAGIC_RECORDING,
					     &dump->file) :
			    -ENOMEM;
}

int keeper_create(const struct flight_config *config, struct keeper **created)
{
	__cleanup(dump_deinit) struct dump trial = {};
	__cleanup(freep) struct keeper *keeper = malloc(sizeof(*keeper));
	uint64_t patience_ns = MIN(config->keep_ns / 2, PATIENCE_MOST_NS);
	int error = series_check(&config->series, "--keep") ?:
			    dump_open(&trial, &config->series,
				      time(NULL) * NS_PER_S);

	if (error || !keeper)
		return error ?: -ENOMEM;
	*keeper = (struct keeper){ .config = config, .pending_ns = UINT64_MAX };
	if (config->trigger_ns) {
		keeper->trigger =
			trigger_create(config->trigger_ns,
				       MAX(patience_ns, PATIENCE_LEAST_NS));
		if (!keeper->trigger)
			return -ENOMEM;
	}
	*created = take_pointer(keeper);
	return 0;
}

void keeper_destroy(struct keeper *keeper)
{
	trigger_destroyp(&keeper->trigger);
	segment_list_deinit(&keeper->segments);
	free(keeper);
}

/* A file for a stall has half of --keep before it, however long the stall was. */
static uint64_t file_start_ns(const struct keeper *keeper, uint64_t stall_ns)
{
	uint64_t keep_ns = keeper->config->keep_ns;

	return MIN(before(keeper->segments.last->end_ns, keep_ns),
		   before(stall_ns, keep_ns / 2));
}

void keeper_add(struct keeper *keeper, struct segment *segment)
{
	struct segment_list *list = &keeper->segments;
	/* Some waits are recognised as stalls only when they end, so keep extra time. */
	uint64_t spare_ns = keeper->trigger ? keeper->config->keep_ns : 0;
	uint64_t from_ns;

	if (list->last && list->last->end_ns != segment->start_ns) {
		segment_list_deinit(list);
		keeper->dropped_ns = segment->start_ns;
	}
	segment_list_push(list, segment);
	from_ns = before(file_start_ns(keeper, keeper->pending_ns), spare_ns);
	while (list->first != segment && (list->first->end_ns <= from_ns ||
					  list->size > KEEPER_SIZE_LIMIT)) {
		if (list->first->end_ns > from_ns)
			keeper->dropped_ns = list->first->end_ns;
		segment_destroy(segment_list_pop(list));
	}
}

static int write_notes(const struct keeper *keeper, const struct dump *dump,
		       struct sink *sink)
{
	const struct trigger_news *news = dump->news;
	uint64_t start_ns = dump->first->start_ns;
	int error = 0;

	if (news)
		error = sink_note(
			sink,
			"The flight recorder wrote this for the stall of %s at %.3f s.",
			duration_format(news->time_ns).text,
			(double)before(news->start_ns, start_ns) / NS_PER_S);
	if (!error && keeper->skipped)
		error = sink_note(
			sink,
			"Stalls that got no file, since the last file: %" PRIu64
			".",
			keeper->skipped);
	if (!error && keeper->dropped_ns == start_ns)
		error = sink_note(
			sink,
			"This holds less than --keep asked: the rest did not fit in %u MiB.",
			KEEPER_SIZE_LIMIT >> 20);
	return error;
}

static int dump_write(const struct keeper *keeper, const struct dump *dump)
{
	FILE *stream = output_file_stream(dump->file);
	__cleanup(recording_writer_destroyp) struct recording_writer *writer =
		recording_writer_create(stream, dump->path);
	struct sink *sink = writer ? recording_writer_sink(writer) : NULL;
	__cleanup(splice_destroyp) struct splice *splice =
		sink ? splice_create(sink, SPLICE_WHOLE) : NULL;
	int error = splice ? 0 : -ENOMEM;

	if (keeper->config->is_private)
		output_file_make_private(dump->file);
	error = error					?:
			splice_add(splice, dump->first) ?:
			write_notes(keeper, dump, sink);
	for (const struct segment *segment = dump->first->next;
	     segment && !error; segment = segment->next)
		error = splice_add(splice, segment);
	error = error ?: splice_end(splice);
	/* Some file systems find out only now that they are full. */
	if (!error && fsync(fileno(stream)) && errno != EINVAL)
		error = log_errno("cannot write %s", dump->path);
	return error ?: output_file_commit(dump->file);
}

/* The run's files must never take more of the file system than they leave free. */
static bool has_room(struct keeper *keeper, const struct dump *dump)
{
	struct statvfs status;
	uint64_t free_size, own_size;

	if (fstatvfs(fileno(output_file_stream(dump->file)), &status) ||
	    !status.f_blocks)
		return true;
	free_size = (uint64_t)status.f_bavail * status.f_frsize;
	keeper->most_free_size = MAX(keeper->most_free_size, free_size);
	own_size = keeper->written_size =
		MIN(keeper->written_size, keeper->most_free_size - free_size);
	if (!own_size || own_size + 2 * dump->size <= free_size)
		return true;
	if (!keeper->skipped)
		log_message(
			"%s was not written: the disk is full, or this run's files would take over half of its room; remove some",
			dump->path);
	return false;
}

static struct keeper_file write_file(struct keeper *keeper,
				     const struct trigger_news *news)
{
	uint64_t from_ns =
		file_start_ns(keeper, news ? news->start_ns : UINT64_MAX);
	__cleanup(dump_deinit) struct dump dump = {
		.first = keeper->segments.first,
		.size = keeper->segments.size,
		.named_ns = news ? news->start_ns :
				   keeper->segments.last->end_ns,
		.news = news,
	};
	struct stat status;
	int error;

	for (; dump.first->end_ns <= from_ns; dump.first = dump.first->next)
		dump.size -= dump.first->size;
	error = dump_open(&dump, &keeper->config->series,
			  dump.first->start_realtime_ns + dump.named_ns -
				  dump.first->start_ns);
	if (!error && news && !has_room(keeper, &dump))
		return (struct keeper_file){ take_pointer(dump.path), true };
	error = error ?: dump_write(keeper, &dump);
	if (error) {
		keeper->tally.error = keeper->tally.error ?: error;
		return (struct keeper_file){ take_pointer(dump.path), true };
	}
	if (!fstat(fileno(output_file_stream(dump.file)), &status))
		keeper->written_size += (uint64_t)status.st_blocks * S_BLKSIZE;
	keeper->tally.files++;
	keeper->skipped = 0;
	return (struct keeper_file){ take_pointer(dump.path), false };
}

static bool take_allowance(struct keeper *keeper)
{
	uint64_t now_ns = keeper->segments.last->end_ns;
	uint64_t period_ns = MAX(keeper->config->keep_ns, NS_PER_S);

	if (before(keeper->rested_ns, now_ns) > (BURST_FILES - 1) * period_ns)
		return false;
	keeper->rested_ns = MAX(keeper->rested_ns, now_ns) + period_ns;
	return true;
}

struct keeper_file keeper_check(struct keeper *keeper, bool is_last)
{
	struct keeper_file file = {};
	struct trigger_news news;
	int error;

	if (!keeper->trigger || !keeper->segments.first)
		return file;
	error = trigger_check(keeper->trigger, &keeper->segments, is_last,
			      &news);
	keeper->tally.error = keeper->tally.error ?: error;
	keeper->pending_ns = news.pending_ns;
	if (!news.count)
		return file;
	keeper->tally.stalls += news.count;
	if (take_allowance(keeper))
		file = write_file(keeper, &news);
	if (!file.path || file.failed) {
		keeper->skipped += news.count;
		keeper->tally.skipped += news.count;
	}
	return file;
}

struct keeper_file keeper_dump(struct keeper *keeper)
{
	return keeper->segments.first ? write_file(keeper, NULL) :
					(struct keeper_file){};
}

const struct keeper_tally *keeper_tally(const struct keeper *keeper)
{
	return &keeper->tally;
}
