// SPDX-License-Identifier: GPL-2.0
/* sleepprof inject: perf.data with one sample for each sleep. */
#include <errno.h>

#include "perfdata/inject.h"

#include "base/log.h"
#include "cmd/commands.h"
#include "session/input.h"
#include "cmd/option.h"

struct inject_options {
	const char *input;
	const char *output;
	bool sched_stat;
};

static const struct option_spec inject_specs[] = {
	{ "input", 'i', "FILE", "default standard input", option_string,
	  offsetof(struct inject_options, input) },
	{ "output", 'o', "FILE", "default standard output", option_string,
	  offsetof(struct inject_options, output) },
	{ "sched-stat", 's', NULL, "accepted, as by perf inject; always on",
	  option_flag, offsetof(struct inject_options, sched_stat) },
	{}
};

static int parse(struct inject_options *options, int argc, char **argv)
{
	const struct option_group group = { "Options", inject_specs, options };
	const struct usage usage = {
		.name = "sleepprof inject",
		.synopsis =
			"sleepprof inject [-s] [-i perf.data] [-o perf.data.new]\n",
		.summary =
			"Pair the two ends of each sleep in perf's recording, and write samples whose\nperiod is the blocked time, for 'perf report'.",
		.groups = &group,
		.group_count = 1,
		.permute = true,
	};
	int first, result = options_parse(&usage, argc, argv, &first);

	if (!result && first < argc)
		return log_fail(
			-EINVAL,
			"inject takes no operand such as '%s'; give -i FILE and -o FILE",
			argv[first]);
	return result;
}

int cmd_inject(int argc, char **argv)
{
	struct inject_options options = { .input = "-" };
	__cleanup(output_file_destroyp) struct output_file *output = NULL;
	__cleanup(input_close) struct input input = {};
	int result = parse(&options, argc, argv);

	if (result == OPTIONS_HELP_SHOWN)
		return 0;
	result = result							   ?:
			 output_check_input(options.output, options.input) ?:
			 output_file_open(options.output, MAGIC_PERF_INJECTED,
					  &output);
	if (result)
		return result;
	/* The samples hold the target's registers and stack memory. */
	output_file_make_private(output);
	if (isatty(fileno(output_file_stream(output))))
		return log_fail(
			-EINVAL,
			"perf.data is not text; give -o FILE, or a pipe");
	result = input_open(&input, options.input);
	if (result)
		return result;
	if (!input.is_perf)
		return log_fail(
			-EINVAL,
			"%s is a recording of sleepprof's; 'sleepprof report --format perf' converts it",
			input.name);
	return perf_inject(input.stream, input.name, output);
}
