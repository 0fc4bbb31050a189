// SPDX-License-Identifier: GPL-2.0
/* The default command: a live run, straight to a report. */
#include <errno.h>

#include "base/macros.h"
#include "cmd/commands.h"
#include "cmd/interval_reports.h"
#include "cmd/live.h"
#include "cmd/view.h"

static int run(struct live_options *live, const struct view_options *options)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	__cleanup(interval_destroyp) struct interval *interval = NULL;
	__cleanup(view_destroyp) struct view *view = NULL;
	int error;

	if (!pool)
		return -ENOMEM;
	live->session.capture.selection = filter_selection(&options->filter);
	live->session.capture.wakers = options->filter.wakers;
	if (live->session.cut_interval_ns) {
		error = interval_create_reports(options, &interval);
		return error ?: live_run(live, pool, interval_sink(interval));
	}
	error = view_create(options, &view);
	if (error)
		return error;
	live->divert_output = view_needs_stdout(options);
	return live_run(live, pool, view_sink(view));
}

int cmd_profile(int argc, char **argv)
{
	__cleanup(live_options_deinit) struct live_options live = {};
	struct view_options view = {};
	const struct option_group groups[] = {
		{ "What to watch", live_option_specs, &live.session },
		{ "Which time to keep", filter_option_specs, &view.filter },
		{ "Names", resolver_option_specs, &live.session.resolvers },
		{ "The report", view_option_specs, &view },
		{ "Narrowing the report", narrowing_option_specs, &view },
		{ "Continuous profiling", interval_option_specs,
		  &live.session.cut_interval_ns },
	};
	const struct usage usage = {
		.name = "sleepprof",
		.synopsis =
			"sleepprof [OPTIONS] [--] COMMAND [ARG...]\n"
			"sleepprof [OPTIONS] -p PID | -t TID | --cgroup PATH | -a [--duration TIME]\n"
			"sleepprof record | report | diff | top | inject | check ...\n",
		.summary =
			"Shows where a program waited, for how long, and because of whom.",
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
	};
	int first;
	int result = options_parse(&usage, argc, argv, &first);

	if (result)
		return MIN(result, 0);
	live.session.target.command = argv + first;
	return live_check_output(&live, view.path) ?: run(&live, &view);
}
