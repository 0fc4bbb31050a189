// SPDX-License-Identifier: GPL-2.0
#include <regex.h>
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "cmd/view.h"

#define FORMATS_MAX 16

static int parse_states(const struct option_spec *spec, const char *text,
			void *field)
{
	const char *letters = STATE_LETTERS;
	uint32_t states = 0;

	for (const char *at = text;; at += 2) {
		const char *letter = *at ? strchr(letters, *at) : NULL;

		if (!letter || letter - letters == STATE_UNKNOWN ||
		    (at[1] && at[1] != ','))
			return option_reject(
				spec, text,
				"one or more of S, D, I, T and R, such as S,D");
		states |= BIT(letter - letters);
		if (!at[1])
			break;
	}
	*(uint32_t *)field = states;
	return 0;
}

/* Parses the value of --min or --max. Internally, 0 means no limit. */
static int parse_limit(const struct option_spec *spec, const char *text,
		       void *field)
{
	int error = option_duration(spec, text, field);

	if (!error && !*(uint64_t *)field)
		return option_reject(spec, text, "a time above zero");
	return error;
}

static int parse_microseconds(const struct option_spec *spec, const char *text,
			      void *field)
{
	bool digits = *text && !text[strspn(text, "0123456789")];
	uint64_t us = digits ? strtoull(text, NULL, 10) : 0;

	if (!digits || (!us && spec->letter == 'M'))
		return option_reject(spec, text,
				     "a whole number of microseconds");
	*(uint64_t *)field = MIN(us, INT64_MAX / NS_PER_US) * NS_PER_US;
	return 0;
}

static int parse_ids(const struct option_spec *spec, const char *text,
		     void *field)
{
	for (const char *at = text;; at++) {
		size_t digits = strspn(at, "0123456789");

		at += digits;
		if (!digits || (*at && *at != ','))
			return option_reject(
				spec, text,
				"ids with commas between them, such as 12,34 or $(pgrep -d, NAME)");
		if (!*at)
			return option_string(spec, text, field);
	}
}

static int parse_regex(const struct option_spec *spec, const char *text,
		       void *field)
{
	regex_t regex;

	if (regcomp(&regex, text, REG_EXTENDED | REG_NOSUB))
		return option_reject(spec, text,
				     "an extended regular expression");
	regfree(&regex);
	return option_string(spec, text, field);
}

static int parse_grouping(const struct option_spec *spec, const char *text,
			  void *field)
{
	static const char *const names[] = {
		[GROUP_BY_NAME] = "name",
		[GROUP_BY_THREAD] = "thread",
		[GROUP_BY_PROCESS] = "process",
		[GROUP_BY_CGROUP] = "cgroup",
		[GROUP_BY_CONTAINER] = "container",
		NULL,
	};
	int choice = option_choose(spec, text, names);

	if (choice < 0)
		return choice;
	*(enum grouping *)field = choice;
	return 0;
}

static int parse_format(const struct option_spec *spec, const char *text,
			void *field)
{
	const char *names[FORMATS_MAX + 1] = {};
	int choice;

	for (size_t i = 0; i < FORMATS_MAX && formats[i]; i++)
		names[i] = formats[i]->name;
	choice = option_choose(spec, text, names);
	return choice < 0 ? choice : option_string(spec, text, field);
}

static int parse_folded(const struct option_spec *spec, const char *text,
			void *field)
{
	return option_string(spec, folded_format.name, field);
}

#define FILTER(field) offsetof(struct filter_options, field)

const struct option_spec filter_option_specs[] = {
	{ "state", 0, "LIST",
	  "of S, D, I, T, and R for preempted time; a report shows S,D by default",
	  parse_states, FILTER(selection.states) },
	{ "min", 0, "TIME", "leave out sleeps shorter than this",
	  option_duration, FILTER(selection.min_ns) },
	{ "max", 0, "TIME", "leave out sleeps longer than this", parse_limit,
	  FILTER(selection.max_ns) },
	{ NULL, 'm', "MICROSECONDS", "as --min", parse_microseconds,
	  FILTER(selection.min_ns) },
	{ NULL, 'M', "MICROSECONDS", "as --max", parse_microseconds,
	  FILTER(selection.max_ns) },
	{ "wall", 0, NULL, "add on-CPU and preempted time", option_flag,
	  FILTER(selection.on_cpu) },
	{ "wakers", 0, NULL, "add the thread and stack that woke each sleep",
	  option_flag, FILTER(wakers) },
	{}
};

#define VIEW(field) offsetof(struct view_options, field)

const struct option_spec narrowing_option_specs[] = {
	{ "group-by", 0, "WHAT",
	  "name (the default), thread, process, cgroup, container",
	  parse_grouping, VIEW(style.grouping) },
	{ "only-process", 0, "PID[,PID]", "show only these processes",
	  parse_ids, VIEW(only.processes) },
	{ "only-thread", 0, "TID[,TID]", "show only these threads", parse_ids,
	  VIEW(only.threads) },
	{ "only-name", 0, "GLOB", "show only threads with such a name",
	  option_string, VIEW(only.name) },
	{ "only-cgroup", 0, "GLOB",
	  "show only threads in or below such a cgroup", option_string,
	  VIEW(only.cgroup) },
	{ "only-container", 0, "GLOB", "show only threads in such a container",
	  option_string, VIEW(only.container) },
	{ "only-frame", 0, "REGEX", "show only stacks with such a frame",
	  parse_regex, VIEW(only.frame) },
	{ "from", 0, "TIME", "leave out the time before this, from the start",
	  option_duration, VIEW(only.from_ns) },
	{ "until", 0, "TIME", "leave out the time after this, from the start",
	  parse_limit, VIEW(only.until_ns) },
	{ "slow", 0, "TIME",
	  "report ordinary work that costs a request this much (default: 10ms)",
	  parse_limit, VIEW(slow_ns) },
	{ "user-threads-only", 'u', NULL, "leave out kernel threads",
	  option_flag, VIEW(only.user_threads) },
	{ "kernel-threads-only", 'k', NULL, "leave out user threads",
	  option_flag, VIEW(only.kernel_threads) },
	{ "user-stacks-only", 'U', NULL, "leave out kernel frames", option_flag,
	  VIEW(user_stacks) },
	{ "kernel-stacks-only", 'K', NULL, "leave out user frames", option_flag,
	  VIEW(kernel_stacks) },
	{}
};

const struct option_spec view_option_specs[] = {
	{ "format", 0, "FORMAT",
	  "tree, folded, json, html, pprof, trace, perf or prometheus",
	  parse_format, VIEW(format) },
	{ "output", 'o', "FILE", "write there, in the format of its extension",
	  option_string, VIEW(path) },
	{ "folded", 'f', NULL, "as --format folded", parse_folded,
	  VIEW(format) },
	{ "delimited", 'd', NULL,
	  "folded: put - between user and kernel frames", option_flag,
	  VIEW(style.delimited) },
	{ "full", 0, NULL, "tree: every stall, thread, call site and frame",
	  option_flag, VIEW(style.full) },
	{ "idle", 0, NULL, "tree: also show the stacks of idle threads",
	  option_flag, VIEW(style.idle) },
	{ "why", 0, NULL, "tree: say why each wait counts as idle or harmful",
	  option_flag, VIEW(style.why) },
	{ "histogram", 0, NULL,
	  "tree and json: add a histogram of sleep lengths", option_flag,
	  VIEW(style.histogram) },
	{ "tasks", 0, NULL,
	  "tree, html, folded, pprof: suspended tasks in place of threads",
	  option_flag, VIEW(style.tasks) },
	{}
};

struct selection filter_selection(const struct filter_options *options)
{
	struct selection selection = options->selection;

	if (!selection.states)
		selection.states = BIT(STATE_S) | BIT(STATE_D);
	if (selection.on_cpu)
		selection.states |= BIT(STATE_R);
	return selection;
}

int view_profile_config(const struct view_options *options,
			struct profile_config *config)
{
	const struct filter *filter = &config->filter;

	*config = (struct profile_config){
		.filter = options->only,
		.slow_ns = options->slow_ns,
		.wakers = options->filter.wakers,
		.no_user_frames = options->kernel_stacks,
		.no_kernel_frames = options->user_stacks,
	};
	config->filter.selection = filter_selection(&options->filter);

	if (filter->selection.max_ns &&
	    filter->selection.min_ns > filter->selection.max_ns)
		return log_fail(-EINVAL,
				"--min is above --max: no sleep could match");
	if (filter->until_ns && filter->from_ns >= filter->until_ns)
		return log_fail(-EINVAL, "--from must be before --until");
	if (filter->user_threads && filter->kernel_threads)
		return log_fail(-EINVAL,
				"-u and -k leave no thread; give one of them");
	if (options->user_stacks && options->kernel_stacks)
		return log_fail(-EINVAL,
				"-U and -K leave no frame; give one of them");
	return options->format || !options->path ?
		       0 :
		       format_check_path(options->path);
}

const struct format *view_format(const struct view_options *options)
{
	for (size_t i = 0; options->format && formats[i]; i++)
		if (!strcmp(formats[i]->name, options->format))
			return formats[i];
	return (options->path ? format_by_path(options->path) : NULL) ?:
		       &tree_format;
}

static int keep_all_arguments(const struct option_spec *spec, const char *text,
			      void *field)
{
	*(enum arguments_kept *)field = ARGUMENTS_ALL;
	return 0;
}

static int keep_no_arguments(const struct option_spec *spec, const char *text,
			     void *field)
{
	*(enum arguments_kept *)field = ARGUMENTS_NONE;
	return 0;
}

const struct option_spec resolver_option_specs[] = {
	{ .name = "lines",
	  .help = "add source files and lines, however large the debug information",
	  .parse = option_flag,
	  .offset = offsetof(struct resolver_options, lines) },
	{ .name = "arguments",
	  .help = "keep all arguments, titles, URLs and tokens in names; outputs get mode 0600",
	  .parse = keep_all_arguments,
	  .offset = offsetof(struct resolver_options, arguments) },
	{ .name = "no-arguments",
	  .help = "leave all arguments out of command lines",
	  .parse = keep_no_arguments,
	  .offset = offsetof(struct resolver_options, arguments) },
	{},
};
