// SPDX-License-Identifier: GPL-2.0
#include "cmd/continuous.h"

#include "base/log.h"
#include "base/output_file.h"

/* Files are named to the millisecond, and an interval can end only at an ITEM_TICK. */
#define INTERVAL_MIN_NS (100 * NS_PER_MS)

static int parse_interval(const struct option_spec *spec, const char *text,
			  void *field)
{
	int error = option_duration(spec, text, field);

	if (!error && *(uint64_t *)field < INTERVAL_MIN_NS)
		return option_reject(spec, text, "100ms or more");
	return error;
}

/* One of the outputs is reserved for -o. */
static int parse_report(const struct option_spec *spec, const char *text,
			void *field)
{
	struct reports_config *config = field;

	if (config->count == REPORTS_MAX - 1)
		return log_fail(-EINVAL, "--report can be given %d times",
				REPORTS_MAX - 1);
	config->outputs[config->count++] = (struct report_output){
		text, format_by_path(text) ?: &tree_format, false
	};
	return format_check_path(text);
}

#define FIELD(name) offsetof(struct continuous, name)

const struct option_spec continuous_option_specs[] = {
	{ "interval", 0, "TIME",
	  "write a file this often, with the time in its name", parse_interval,
	  FIELD(interval_ns) },
	{ "report", 0, "FILE",
	  "also write a report, in the format of its extension; repeatable",
	  parse_report, FIELD(config) },
	{ "on-file", 0, "PROGRAM",
	  "run it with the path of each file that has a time in its name",
	  option_string, FIELD(program) },
	{}
};

int continuous_start(struct continuous *continuous, struct live_options *live,
		     bool has_series)
{
	struct reports_config *config = &continuous->config;
	int error = 0;

	config->file_failures = &continuous->file_failures;
	config->interval_ns = continuous->interval_ns;
	live->session.cut_interval_ns = continuous->interval_ns;
	for (size_t i = 0; i < config->count && !error; i++) {
		const struct report_output *output = &config->outputs[i];

		has_series |= report_output_is_stamped(output);
		live->divert_output |= output->format != &tree_format &&
				       output_shares_stdout(output->path);
		error = live_check_output(live, output->path);
	}
	if (!error && continuous->program && !has_series)
		return log_fail(
			-EINVAL,
			"--on-file needs the files of --interval or --keep; a .prom file is never finished");
	if (!error && continuous->program)
		error = on_file_create(continuous->program, ON_FILE_LIMITS,
				       &config->on_file);
	return error || !config->count ?
		       error :
		       reports_create(config, &continuous->reports);
}

/* The program is run after a failure too, as it may be what frees the disk. */
void continuous_file_finished(void *context, const char *path, bool failed)
{
	struct continuous *continuous = context;

	continuous->file_failures += failed;
	if (continuous->config.on_file)
		on_file_add(continuous->config.on_file, path);
}

void continuous_deinit(struct continuous *continuous)
{
	reports_destroyp(&continuous->reports);
	on_file_destroyp(&continuous->config.on_file);
}
