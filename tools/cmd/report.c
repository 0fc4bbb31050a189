// SPDX-License-Identifier: GPL-2.0
/* sleepprof report: any report, from recordings or from perf.data. */
#include <errno.h>
#include <string.h>

#include "analysis/reports.h"
#include "base/macros.h"
#include "base/redact.h"
#include "cmd/commands.h"
#include "session/input.h"
#include "store/record_file.h"
#include "cmd/view.h"
#include "base/output_file.h"

#define BLOCKED_STATES ((BIT(BLOCKED_STATE_COUNT) - 1) & ~BIT(STATE_UNKNOWN))

struct path_list {
	ARRAY(char *) paths;
};

struct reporter {
	struct sink sink;
	struct pool *pool;
	struct view_options options;
	struct resolver_options resolvers;
	struct path_list inputs;
	/* Made at ITEM_BEGIN, as its defaults depend on what was recorded. */
	struct reports *reports;
};

static int parse_input(const struct option_spec *spec, const char *text,
		       void *field)
{
	return array_push(&((struct path_list *)field)->paths, (char *)text);
}

static const struct option_spec input_specs[] = {
	{ "input", 'i', "FILE", "as giving FILE; - is standard input",
	  parse_input, 0 },
	{}
};

static int parse(struct reporter *reporter, int argc, char **argv)
{
	struct view_options *options = &reporter->options;
	struct path_list *inputs = &reporter->inputs;
	const struct option_group groups[] = {
		{ "Input", input_specs, inputs },
		{ "What to keep", filter_option_specs, &options->filter },
		{ "Narrowing", narrowing_option_specs, options },
		{ "Output", view_option_specs, options },
		{ "Names", resolver_option_specs, &reporter->resolvers },
	};
	const struct usage usage = {
		.name = "sleepprof report",
		.synopsis = "sleepprof report [OPTIONS] [FILE...]\n",
		.summary =
			"Report on a recording (by default " RECORDING_DEFAULT_PATH
			") or a perf.data file.\nSeveral files are merged.",
		.groups = groups,
		.group_count = ARRAY_SIZE(groups),
		.permute = true,
	};
	int first, result = options_parse(&usage, argc, argv, &first);

	for (; !result && first < argc; first++)
		result = array_push(&inputs->paths, argv[first]);
	if (!result && !inputs->paths.count)
		result = array_push(&inputs->paths, RECORDING_DEFAULT_PATH);
	array_for_each(input, &inputs->paths)
		result = result ?: output_check_input(options->path, *input);
	return result ?: output_check_replace(options->path, MAGIC_OTHER);
}

static int pass(struct reporter *reporter, const struct item *item)
{
	struct sink *view = reports_sink(reporter->reports);

	return view->put(view, item);
}

static int note_if(struct reporter *reporter, bool applies, const char *note)
{
	return applies ? pass(reporter,
			      &(struct item){ ITEM_NOTE, .note = note }) :
			 0;
}

/* Says what was asked for and not recorded, so that a reader does not take it for zero. */
static int note_missing(struct reporter *reporter, const struct run_info *info)
{
	const struct filter_options *wanted = &reporter->options.filter;

	return note_if(reporter, wanted->selection.states & ~info->selection.states,
		       "The recording lacks some of the states asked for; record with the same --state.") ?:
	       note_if(reporter, wanted->selection.on_cpu && !info->selection.on_cpu,
		       "The recording has too few on-CPU stacks to show; record with --wall.") ?:
	       note_if(reporter, wanted->wakers && !(info->capabilities & CAPABILITY_WAKER_STACKS),
		       "The recording has no stacks of wakers; record with --wakers.");
}

static int begin(struct reporter *reporter, const struct item *item)
{
	const struct selection *held = &item->info->selection;
	struct view_options *options = &reporter->options;
	struct selection *wanted = &options->filter.selection;
	struct reports_config config = {
		.style = options->style,
		.outputs = { { options->path, view_format(options), false } },
		.count = 1,
	};

	/* Whoever recorded with --state wants to see those states. */
	if (!wanted->states &&
	    (held->states & BLOCKED_STATES) != BLOCKED_STATES)
		wanted->states = held->states &
				 ~(held->on_cpu ? BIT(STATE_R) : 0);
	return view_profile_config(options, &config.profile)	   ?:
		       reports_create(&config, &reporter->reports) ?:
		       pass(reporter, item)			   ?:
		       note_missing(reporter, item->info);
}

/*
 * Gives false when out of memory. A recording has no boundaries between a
 * command's words, so the first space ends its program too.
 */
static bool cut_name(struct pool *pool, const char **name)
{
	if (!*name)
		return true;
	*name = pool_title(pool, *name);
	return *name;
}

static int pass_survey(struct reporter *reporter, struct cpu_survey survey)
{
	for (size_t i = 0; i < NEIGHBOUR_COUNT; i++)
		if (!cut_name(reporter->pool, &survey.neighbours[i].comm))
			return -ENOMEM;
	return pass(reporter,
		    &(struct item){ ITEM_CPU_SURVEY, .survey = &survey });
}

/* Gives false when out of memory. */
static bool cut_address(struct pool *pool, const char **address)
{
	__cleanup(freep) char *copy = *address ? strdup(*address) : NULL;

	if (!copy)
		return !*address;
	redact_tokens(copy);
	*address = pool_string(pool, copy);
	return *address;
}

static int pass_requests(struct reporter *reporter, struct item item)
{
	struct pool *pool = reporter->pool;
	struct request_copy copy;
	struct endpoint *endpoint = item_copy_requests(&item, &copy);
	bool cut = cut_address(pool, &endpoint->address) &&
		   cut_name(pool, &endpoint->name) &&
		   cut_name(pool, &endpoint->peer_name);

	for (uint32_t i = 0;
	     item.type == ITEM_REQUEST && i < copy.request.part_count; i++)
		cut &= cut_address(pool, &copy.request.parts[i].upstream);
	return cut ? pass(reporter, &item) : -ENOMEM;
}

/* A recording does not say which thread names are process titles, so all are shortened. */
static int pass_without_arguments(struct reporter *reporter, struct item item)
{
	struct pool *pool = reporter->pool;
	struct item_copy copy;

	if (item.type == ITEM_CPU_SURVEY)
		return pass_survey(reporter, *item.survey);
	if (item_endpoint(&item))
		return pass_requests(reporter, item);
	if (!item_copy_thread(&item, &copy))
		return pass(reporter, &item);
	if (!cut_name(pool, &copy.thread.command) ||
	    !cut_name(pool, &copy.thread.comm) ||
	    ((item.type == ITEM_SLEEP || item.type == ITEM_WAKEUP_EDGE) &&
	     !cut_name(pool, &copy.sleep.waker.comm)))
		return -ENOMEM;
	return pass(reporter, &item);
}

static int begin_without_arguments(struct reporter *reporter,
				   struct run_info info)
{
	/* The titles of other targets hold no command line. */
	if (info.target == TARGET_COMMAND && !cut_name(info.pool, &info.title))
		return -ENOMEM;
	info.arguments_filtered = true;
	return begin(reporter, &(struct item){ ITEM_BEGIN, .info = &info });
}

static int reporter_put(struct sink *sink, const struct item *item)
{
	struct reporter *reporter = container_of(sink, struct reporter, sink);
	bool strip = reporter->resolvers.arguments == ARGUMENTS_NONE;

	if (item->type == ITEM_BEGIN)
		return strip ? begin_without_arguments(reporter, *item->info) :
			       begin(reporter, item);
	if (strip)
		return pass_without_arguments(reporter, *item);
	return pass(reporter, item);
}

static void reporter_deinit(struct reporter *reporter)
{
	reports_destroyp(&reporter->reports);
	array_deinit(&reporter->inputs.paths);
}

int cmd_report(int argc, char **argv)
{
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	__cleanup(reporter_deinit) struct reporter reporter = {
		.sink.put = reporter_put,
		.pool = pool,
	};
	int result = pool ? parse(&reporter, argc, argv) : -ENOMEM;

	if (result)
		return result == OPTIONS_HELP_SHOWN ? 0 : result;
	if (reporter.resolvers.arguments == ARGUMENTS_NONE)
		pool_redact(pool);
	return inputs_play(reporter.inputs.paths.items,
			   reporter.inputs.paths.count, &reporter.resolvers,
			   pool, &reporter.sink);
}
