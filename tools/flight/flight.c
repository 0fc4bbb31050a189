// SPDX-License-Identifier: GPL-2.0
#include "flight/flight.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

#include "base/duration.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "model/diagnosis.h"
#include "flight/control.h"
#include "flight/keeper.h"
#include "store/interval.h"

/* A segment is a quarter of --keep, or this if that is less. */
#define SEGMENT_MOST_NS NS_PER_S
#define KEEP_LEAST_NS (100 * NS_PER_MS)
#define TRIGGER_LEAST_NS NS_PER_MS

struct file_queue {
	ARRAY(struct keeper_file) files;
};

struct flight {
	struct sink sink;
	struct flight_config config;

	/* Only the capture thread uses these. */
	struct control *control;
	struct interval *interval;
	struct segment_list made;
	uint64_t cut_ns;
	bool dump_asked;
	uint64_t lost_ns;
	pthread_t thread;
	bool running;

	/* Only the writer thread uses this, while it runs. */
	struct keeper *keeper;

	/* The rest is under the lock, which is never held across I/O. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct segment_list queue;
	/* Write a file once the queue is empty. */
	bool dump;
	bool ending;
	struct file_queue tried;
};

/* Does one job with the lock released. Gives false when there will be no more. */
static bool work(struct flight *flight)
{
	struct segment *segment = segment_list_pop(&flight->queue);
	bool dump = !segment && flight->dump;
	struct keeper_file file;

	flight->dump &= !dump;
	pthread_mutex_unlock(&flight->lock);
	if (segment)
		keeper_add(flight->keeper, segment);
	file = dump ? keeper_dump(flight->keeper) :
		      keeper_check(flight->keeper, !segment);
	pthread_mutex_lock(&flight->lock);
	if (file.path && array_push(&flight->tried.files, file))
		free(file.path);
	return segment || dump;
}

static void *keep(void *argument)
{
	struct flight *flight = argument;

	pthread_mutex_lock(&flight->lock);
	do {
		while (!flight->queue.first && !flight->dump && !flight->ending)
			pthread_cond_wait(&flight->changed, &flight->lock);
	} while (work(flight));
	pthread_mutex_unlock(&flight->lock);
	return NULL;
}

/* The writer thread takes no signals, and does not get the capture's raised priority. */
static int thread_start(struct flight *flight)
{
	sigset_t all, old;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&flight->thread, NULL, keep, flight);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	flight->running = !error;
	errno = error;
	return error ? log_errno("cannot start the flight recorder's thread") :
		       0;
}

static void thread_stop(struct flight *flight)
{
	if (!flight->running)
		return;
	pthread_mutex_lock(&flight->lock);
	flight->ending = true;
	pthread_cond_signal(&flight->changed);
	pthread_mutex_unlock(&flight->lock);
	pthread_join(flight->thread, NULL);
	flight->running = false;
}

static void hand_over(struct flight *flight)
{
	pthread_mutex_lock(&flight->lock);
	while (flight->made.first)
		segment_list_push(&flight->queue,
				  segment_list_pop(&flight->made));
	while (flight->queue.size > KEEPER_SIZE_LIMIT &&
	       flight->queue.first != flight->queue.last) {
		struct segment *lost = segment_list_pop(&flight->queue);

		flight->lost_ns += lost->end_ns - lost->start_ns;
		segment_destroy(lost);
	}
	flight->dump |= flight->dump_asked;
	flight->dump_asked = false;
	pthread_cond_signal(&flight->changed);
	pthread_mutex_unlock(&flight->lock);
}

static void finish_files(struct flight *flight)
{
	struct file_queue tried;

	pthread_mutex_lock(&flight->lock);
	tried = flight->tried;
	flight->tried = (struct file_queue){};
	pthread_mutex_unlock(&flight->lock);
	array_for_each(file, &tried.files) {
		if (!file->failed)
			log_message("wrote %s", file->path);
		series_finish(&flight->config.series, file->path, file->failed);
		free(file->path);
	}
	array_deinit(&tried.files);
}

static int finish(struct flight *flight)
{
	const struct keeper_tally *tally = keeper_tally(flight->keeper);

	/* A disk can hang for good. */
	interrupts_release();
	thread_stop(flight);
	finish_files(flight);
	if (flight->lost_ns)
		log_message(
			"%s of the run was dropped unseen while a write was slow",
			duration_format(flight->lost_ns).text);
	if (flight->config.trigger_ns)
		log_message("stalls: %" PRIu64 ", skipped: %" PRIu64
			    ", files: %" PRIu64,
			    tally->stalls, tally->skipped, tally->files);
	else if (!tally->files && !tally->error)
		log_message("no file was asked for");
	return tally->error;
}

static int begin(struct flight *flight, struct sink *segments,
		 struct run_info info)
{
	flight->cut_ns = info.start_ns;
	if (flight->config.trigger_ns < STALL_LEAST_NS)
		info.stall_least_ns = flight->config.trigger_ns;
	return segments->put(segments,
			     &(struct item){ ITEM_BEGIN, .info = &info });
}

static int flight_put(struct sink *sink, const struct item *item)
{
	struct flight *flight = container_of(sink, struct flight, sink);
	struct sink *segments = interval_sink(flight->interval);
	uint64_t segment_ns = MIN(flight->config.keep_ns / 4, SEGMENT_MOST_NS);
	int error = item->type == ITEM_BEGIN ?
			    begin(flight, segments, *item->info) :
			    segments->put(segments, item);

	if (error || (item->type != ITEM_TICK && item->type != ITEM_CUT &&
		      item->type != ITEM_END))
		return error;
	/* A cut's time may lie before a request that is read now. */
	if (item->type != ITEM_CUT) {
		flight->dump_asked |= dump_signal_take();
		flight->dump_asked |= flight->control &&
				      control_wants_dump(flight->control);
	}
	if (item->type == ITEM_TICK)
		return flight->dump_asked ||
				       item->progress->time_ns >=
					       flight->cut_ns + segment_ns ?
			       SINK_CUT :
			       0;
	flight->cut_ns = item->progress->time_ns;
	hand_over(flight);
	if (item->type == ITEM_END)
		return finish(flight);
	finish_files(flight);
	return 0;
}

static int config_check(const struct flight_config *config)
{
	if (!config->keep_ns)
		return log_fail(-EINVAL,
				"--trigger and --control need --keep TIME");
	if (!config->trigger_ns && !config->control)
		return log_fail(
			-EINVAL,
			"--keep writes nothing until asked; give --trigger TIME or --control FIFO");
	if (config->keep_ns < KEEP_LEAST_NS)
		return log_fail(-EINVAL, "--keep takes 100ms or more");
	if (config->trigger_ns && config->trigger_ns < TRIGGER_LEAST_NS)
		return log_fail(-EINVAL, "--trigger takes 1ms or more");
	if (config->trigger_ns > config->keep_ns)
		return log_fail(
			-EINVAL,
			"--keep must be at least --trigger, to hold the stall");
	return 0;
}

int flight_create(const struct flight_config *config, struct flight **created)
{
	__cleanup(flight_destroyp) struct flight *flight =
		malloc(sizeof(*flight));
	struct interval_output output = { segment_open, segment_close,
					  .shares_stream =
						  config->shares_stream };
	int error;

	if (!flight)
		return -ENOMEM;
	*flight = (struct flight){ .sink.put = flight_put,
				   .config = *config,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	output.context = &flight->made;
	dump_signal_catch();
	error = config_check(config)					?:
			keeper_create(&flight->config, &flight->keeper) ?:
			interval_create(&output, NULL, &flight->interval);
	if (!error && config->control)
		error = control_open(config->control, &flight->control);
	error = error ?: thread_start(flight);
	if (!error)
		*created = take_pointer(flight);
	return error;
}

void flight_destroy(struct flight *flight)
{
	thread_stop(flight);
	finish_files(flight);
	control_closep(&flight->control);
	interval_destroyp(&flight->interval);
	keeper_destroyp(&flight->keeper);
	segment_list_deinit(&flight->made);
	segment_list_deinit(&flight->queue);
	free(flight);
}

struct sink *flight_sink(struct flight *flight)
{
	return &flight->sink;
}
