// SPDX-License-Identifier: GPL-2.0
/* sleepprof record: a live run, kept for later reports. */
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/continuous.h"
#include "cmd/view.h"
#include "flight/flight.h"
#include "store/interval.h"
#include "store/record_file.h"
#include "base/output_file.h"

struct record_options {
	struct live_options live;
	/* Its filter is the recording's too. */
	struct view_options view;
	const char *path;
	struct flight_config flight;
	struct continuous continuous;
};

struct recorder {
	struct sink sink;
	/* One of these three. */
	struct sink *file;
	struct interval *interval;
	struct flight *flight;
	struct sink *out;
	/* May be NULL. */
	struct sink *reports;
	/* Of out, which then gets nothing more. The reports go on without it. */
	int error;
	uint64_t *file_failures;
	uint64_t start_ns;
	/* Set at the end, if the recording is whole. */
	uint64_t window_ns;
};

static const struct option_spec output_specs[] = {
	{ "output", 'o', "FILE",
	  "default " RECORDING_DEFAULT_PATH "; - is standard output",
	  option_string, offsetof(struct record_options, path) },
	{}
};

#define FLIGHT(name) offsetof(struct flight_config, name)
static const struct option_spec flight_specs[] = {
	{ "keep", 0, "TIME", "hold only the last TIME, in memory",
	  option_positive_duration, FLIGHT(keep_ns) },
	{ "trigger", 0, "TIME", "write a file when a stall reaches TIME",
	  option_positive_duration, FLIGHT(trigger_ns) },
	{ "control", 0, "FILE",
	  "write a file at the line \"dump\" in this FIFO", option_string,
	  FLIGHT(control) },
	{}
};

static bool is_flight(const struct flight_config *flight)
{
	return flight->keep_ns || flight->trigger_ns || flight->control;
}

static int parse(struct record_options *options, int argc, char **argv)
{
	struct live_options *live = &options->live;
	const struct option_group groups[] = {
		{ "Target and capture", live_option_specs, &live->session },
		{ "What to keep (by default, sleeps in every state)",
		  filter_option_specs, &options->view.filter },
		{ "Names", resolver_option_specs, &live->session.resolvers },
		{ "Output", output_specs, options },
		{ "Continuous profiling", continuous_option_specs,
		  &options->continuous },
		{ "Flight recorder", flight_specs, &options->flight },
	};
	const struct usage usage = {
		.name = "sleepprof record",
		.synopsis =
			"sleepprof record [OPTIONS] [--] COMMAND [ARG...]\n"
			"sleepprof record [OPTIONS] -p PID | -t TID | --cgroup PATH | -a\n",
		.summary =
			"Keep a run's sleeps in a file, from which 'sleepprof report' makes any report.",
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
	};
	int first, result = options_parse(&usage, argc, argv, &first);

	if (result)
		return result;
	live->session.target.command = argv + first;
	live->session.capture.selection =
		filter_selection(&options->view.filter);
	if (!options->view.filter.selection.states)
		live->session.capture.selection.states |=
			BIT(BLOCKED_STATE_COUNT) - 1;
	live->session.capture.wakers = options->view.filter.wakers;
	live->session.running_thread_times = !is_flight(&options->flight);
	live->divert_output = output_shares_stdout(options->path);
	options->flight.is_private = live->session.resolvers.arguments ==
				     ARGUMENTS_ALL;
	return live_check_output(live, options->path);
}

/*
 * With --interval, only the metrics follow the intervals. Other reports cover the
 * whole run.
 */
static int start_reports(struct record_options *options)
{
	struct continuous *continuous = &options->continuous;
	struct reports_config *config = &continuous->config;
	bool flight = is_flight(&options->flight);

	if (flight && !config->count != !continuous->interval_ns)
		return log_fail(
			-EINVAL,
			"with --keep, give --report and --interval together, or neither");
	for (size_t i = 0; i < config->count; i++) {
		struct report_output *output = &config->outputs[i];

		if (output_paths_clash(output->path, options->path))
			return log_fail(-EINVAL,
					"-o and --report name the same file");
		output->periodic =
			continuous->interval_ns &&
			(flight || output->format == &prometheus_format);
	}
	return view_profile_config(&options->view, &config->profile) ?:
		       continuous_start(continuous, &options->live,
					flight || continuous->interval_ns);
}

static int put_out(struct recorder *recorder, const struct item *item)
{
	int result = recorder->out->put(recorder->out, item);

	if (result < 0) {
		recorder->error = result;
		/* A series counts its own files. */
		*recorder->file_failures += recorder->out == recorder->file;
	} else if (item->type == ITEM_BEGIN) {
		recorder->start_ns = item->info->start_ns;
	} else if (item->type == ITEM_END) {
		recorder->window_ns =
			item->progress->time_ns - recorder->start_ns;
	}
	return result;
}

static int recorder_put(struct sink *sink, const struct item *item)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);
	int result = recorder->error ?: put_out(recorder, item);
	struct sink *reports = recorder->reports;

	if (!reports || result == -ENOMEM)
		return result;
	if (result < 0 && item->type != ITEM_END)
		result = 0;
	return reports->put(reports, item) ?: result;
}

static int open_interval(void *context, const char *path, struct sink **sink)
{
	return record_file_open(path, sink);
}

static int recorder_init(struct recorder *recorder,
			 struct record_options *options)
{
	struct reports *reports = options->continuous.reports;
	const struct series series = { options->path, continuous_file_finished,
				       &options->continuous };
	const struct interval_output output = { open_interval,
						record_file_close, NULL,
						reports };
	int error;

	recorder->sink.put = recorder_put;
	recorder->reports = reports ? reports_sink(reports) : NULL;
	recorder->file_failures = &options->continuous.file_failures;
	options->flight.series = series;
	options->flight.shares_stream = reports;
	if (is_flight(&options->flight))
		error = flight_create(&options->flight, &recorder->flight);
	else if (options->continuous.interval_ns)
		error = interval_create(&output, &series, &recorder->interval);
	else
		error = record_file_open(options->path, &recorder->file);
	recorder->out = recorder->flight   ? flight_sink(recorder->flight) :
			recorder->interval ? interval_sink(recorder->interval) :
					     recorder->file;
	return error;
}

static void recorder_deinit(struct recorder *recorder)
{
	interval_destroyp(&recorder->interval);
	flight_destroyp(&recorder->flight);
	record_file_closep(&recorder->file);
}

static void record_options_deinit(struct record_options *options)
{
	continuous_deinit(&options->continuous);
	live_options_deinit(&options->live);
}

int cmd_record(int argc, char **argv)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	__cleanup(record_options_deinit) struct record_options options = {
		.path = RECORDING_DEFAULT_PATH
	};
	__cleanup(recorder_deinit) struct recorder recorder = {};
	int result = pool ? parse(&options, argc, argv) : -ENOMEM;

	if (result == OPTIONS_HELP_SHOWN)
		return 0;
	result = result					    ?:
			 start_reports(&options)	    ?:
			 recorder_init(&recorder, &options) ?:
			 live_run(&options.live, pool, &recorder.sink);
	if (recorder.window_ns && recorder.file &&
	    !options.live.divert_output &&
	    record_file_is_in_place(recorder.file))
		log_message("recorded %s; 'sleepprof report %s' shows it",
			    duration_format(recorder.window_ns).text,
			    options.path);
	return result;
}
