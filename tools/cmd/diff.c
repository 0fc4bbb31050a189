// SPDX-License-Identifier: GPL-2.0
/* sleepprof diff: which waits grew and which shrank between two runs. */
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "analysis/analysis.h"
#include "cmd/commands.h"
#include "session/input.h"
#include "cmd/view.h"
#include "output/text/diff_text.h"
#include "base/output_file.h"
#include "output/diff_json.h"
#include "output/html/html.h"
#include "output/summary.h"

#define EXIT_PAST_THRESHOLD 1

struct threshold {
	const char *text; /* NULL if there is none */
	uint64_t time_ns;
	double percent;
};

struct diff_options {
	struct view_options view;
	struct profile_config profile;
	struct resolver_options resolvers;
	struct threshold threshold;
	bool normalize;
};

struct diff_side {
	struct analysis analysis;
	struct report report;
};

static int parse_threshold(const struct option_spec *spec, const char *text,
			   void *field)
{
	struct threshold *threshold = field;
	size_t digits = strspn(text, "0123456789.");
	char *end;

	*threshold = (struct threshold){ .text = text };
	if (!duration_parse(text, &threshold->time_ns))
		return 0;
	threshold->percent = strtod(text, &end);
	if (digits && end == text + digits && !strcmp(end, "%"))
		return 0;
	return option_reject(spec, text,
			     "a time such as 50ms, or a share such as 10%");
}

static int parse_format(const struct option_spec *spec, const char *text,
			void *field)
{
	static const char *const names[] = { "tree", "html", "json", NULL };
	int choice = option_choose(spec, text, names);

	return choice < 0 ? choice : option_string(spec, text, field);
}

#define DIFF(field) offsetof(struct diff_options, field)

static const struct option_spec diff_specs[] = {
	{ "threshold", 0, "TIME|N%",
	  "exit with 1 if a wait or the total grew by more; % is of BEFORE's total",
	  parse_threshold, DIFF(threshold) },
	{ "normalize", 0, NULL, "scale BEFORE to the length of AFTER",
	  option_flag, DIFF(normalize) },
	{ "format", 0, "FORMAT",
	  "tree, json, or html for a differential flame graph", parse_format,
	  DIFF(view.format) },
	{ "output", 'o', "FILE", "write there, in the format of its extension",
	  option_string, DIFF(view.path) },
	{ "full", 0, NULL, "tree: every wait and frame", option_flag,
	  DIFF(view.style.full) },
	{ "tasks", 0, NULL, "compare only suspended tasks, for --threshold too",
	  option_flag, DIFF(view.style.tasks) },
	{}
};

static int parse(struct diff_options *options, int argc, char **argv,
		 int *first)
{
	const struct option_group groups[] = {
		{ "Comparing", diff_specs, options },
		{ "What to keep", filter_option_specs, &options->view.filter },
		{ "Narrowing", narrowing_option_specs, &options->view },
		{ "Names, for perf.data", resolver_option_specs,
		  &options->resolvers },
	};
	const struct usage usage = {
		.name = "sleepprof diff",
		.synopsis = "sleepprof diff [OPTIONS] BEFORE AFTER\n",
		.summary =
			"Show which waits grew and which shrank between two recordings.",
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
		.permute = true,
	};
	int result = options_parse(&usage, argc, argv, first);
	const struct format *format = view_format(&options->view);

	if (result)
		return result;
	if (argc - *first != 2)
		return log_fail(
			-EINVAL,
			"diff needs two recordings, BEFORE and AFTER; to profile diff itself, run 'sleepprof -- diff'");
	if (format != &tree_format && format != &html_format &&
	    format != &json_format)
		return log_fail(
			-EINVAL,
			"diff cannot write %s; give --format tree, html or json",
			format->name);
	if (options->view.style.grouping != GROUP_BY_NAME ||
	    options->view.filter.wakers)
		return log_fail(
			-EINVAL,
			"diff matches waits by thread name and call site; leave out --group-by and --wakers");
	return view_profile_config(&options->view, &options->profile);
}

static int side_load(struct diff_side *side, const struct diff_options *options,
		     char *path, struct pool *pool)
{
	return analysis_init(&side->analysis, &options->profile) ?:
	       inputs_play(&path, 1, &options->resolvers, pool, &side->analysis.sink) ?:
	       analysis_report(&side->analysis, &side->report);
}

static void side_deinit(struct diff_side *side)
{
	analysis_deinit(&side->analysis);
}

/* The part of the time asked for that a side's recording holds. */
static struct selection side_selection(const struct diff_side *side)
{
	const struct profile *profile = side->analysis.profile;
	struct selection selection = profile->config.filter.selection;

	selection.states &= profile->info.selection.states;
	selection.on_cpu &= profile->info.selection.on_cpu;
	return selection;
}

/* Gives the time that both sides hold. True if that is all the time of each. */
static bool selections_agree(struct selection a, struct selection b,
			     struct selection *common)
{
	*common = a;
	selection_narrow_lengths(common, &b);
	common->states &= b.states;
	common->on_cpu &= b.on_cpu;
	return a.states == b.states && a.min_ns == b.min_ns &&
	       a.max_ns == b.max_ns && a.on_cpu == b.on_cpu;
}

static bool can_read_twice(const char *path)
{
	struct stat status;

	return strcmp(path, "-") && !stat(path, &status) &&
	       S_ISREG(status.st_mode);
}

/* Time that only one recording could hold would look like a change. */
static int load_alike(struct diff_options *options, char **paths,
		      struct pool *pool, struct diff_side *before,
		      struct diff_side *after)
{
	struct selection *wanted = &options->profile.filter.selection;
	int error = side_load(before, options, paths[0], pool) ?:
			    side_load(after, options, paths[1], pool);

	if (error || selections_agree(side_selection(before),
				      side_selection(after), wanted))
		return error;
	if (!wanted->states ||
	    (wanted->max_ns && wanted->min_ns > wanted->max_ns))
		return log_fail(
			-EINVAL,
			"the two were recorded with filters that have no sleep in common");
	if (!can_read_twice(paths[0]) || !can_read_twice(paths[1]))
		return log_fail(
			-EINVAL,
			"the two were recorded with different filters; give the stricter --state, --min and --max, or files and not a pipe");
	log_message(
		"the two were recorded with different filters; comparing what both hold: %s",
		label_filter(&options->profile.filter).text);
	side_deinit(before);
	side_deinit(after);
	*before = *after = (struct diff_side){};
	return side_load(before, options, paths[0], pool) ?:
		       side_load(after, options, paths[1], pool);
}

static int prepare(const struct diff_options *options, struct profile *before,
		   struct profile *after)
{
	struct profile old = profile_of_tasks(before),
		       new = profile_of_tasks(after);

	if (options->normalize && before->window_ns) {
		double factor =
			(double)after->window_ns / (double)before->window_ns;

		profile_scale(before, factor);
		profile_scale(&old, factor);
		log_message("the times before are scaled by %.3g", factor);
	}
	return profiles_align(before, after) ?: profiles_align(&old, &new);
}

/* Growth that sampling alone can explain does not fail a build. */
static bool is_past(const struct change *change, double limit_ns)
{
	return change_growth(change) - STANDARD_ERRORS * change_error(change) >
	       limit_ns;
}

static void warn_if_in_doubt(const struct comparison *comparison,
			     double limit_ns)
{
	array_for_each(change, &comparison->changes) {
		if (change_growth(change) <= limit_ns)
			continue;
		log_message(
			"%s may be past the threshold, but its error is too large to tell: record for longer",
			label_wait(change->entry, false).text);
		return;
	}
}

static int judge(const struct threshold *threshold,
		 const struct comparison *comparison)
{
	const struct change *worst = NULL;
	double limit_ns = (double)threshold->time_ns +
			  threshold->percent / 100 *
				  (double)comparison->total.before.time_ns;

	if (!threshold->text)
		return 0;
	array_for_each(change, &comparison->changes)
		if (!worst && is_past(change, limit_ns))
			worst = change;
	if (!worst && is_past(&comparison->total, limit_ns))
		worst = &comparison->total;
	if (!worst) {
		warn_if_in_doubt(comparison, limit_ns);
		return 0;
	}
	log_message(
		"past the threshold of %s: %s grew by %s", threshold->text,
		worst->entry ? label_wait(worst->entry, false).text :
			       "the total",
		duration_format(worst->after.time_ns - worst->before.time_ns)
			.text);
	return EXIT_PAST_THRESHOLD;
}

static int compare(const struct diff_options *options, struct output_file *file,
		   const struct report *before, const struct report *after)
{
	__cleanup(comparison_deinit) struct comparison comparison = {};
	FILE *out = output_file_stream(file);
	struct task_report old, new;
	int error;

	if (options->view.style.tasks) {
		before = report_of_tasks(&old, before);
		after = report_of_tasks(&new, after);
	}
	error = comparison_init(&comparison, before->profile, after->profile);
	if (error)
		return error;
	if (!before->profile->info.arguments_filtered ||
	    !after->profile->info.arguments_filtered)
		output_file_make_private(file);
	if (output_file_may_block(file))
		interrupts_release();
	if (view_format(&options->view) == &html_format)
		error = html_write_diff(out, before, after);
	else if (view_format(&options->view) == &json_format)
		error = diff_json_write(out, &comparison, before, after);
	else
		error = diff_text_write(out, &comparison, before, after,
					options->view.style.full);
	return error				?:
		       output_file_commit(file) ?:
		       judge(&options->threshold, &comparison);
}

int cmd_diff(int argc, char **argv)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	__cleanup(side_deinit) struct diff_side before = {}, after = {};
	__cleanup(output_file_destroyp) struct output_file *file = NULL;
	struct diff_options options = {};
	int first = 0;
	int result = pool ? parse(&options, argc, argv, &first) : -ENOMEM;

	if (result)
		return result == OPTIONS_HELP_SHOWN ? 0 : result;
	result =
		output_check_input(options.view.path, argv[first]) ?:
			output_check_input(options.view.path, argv[first + 1]) ?:
			output_file_open(options.view.path, MAGIC_OTHER, &file);
	return result ?:
		       load_alike(&options, argv + first, pool, &before, &after) ?:
		       prepare(&options, before.analysis.profile, after.analysis.profile) ?:
		       compare(&options, file, &before.report, &after.report);
}
