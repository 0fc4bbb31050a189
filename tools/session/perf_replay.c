// SPDX-License-Identifier: GPL-2.0
#include "session/perf_replay.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/duration.h"
#include "base/log.h"
#include "perfdata/input.h"
#include "session/pipeline.h"
#include "perfdata/facts.h"
#include "target/live.h"

#define TICK_NS (100 * NS_PER_MS)
#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER)

struct replay {
	struct perf_input input;
	struct build_id_table build_ids;
	struct target_ops *ops;
	struct pipeline pipeline;
	struct run_info info;
	char *title;
	struct progress facts;
	uint64_t tick_due_ns;
	/* How far the tracker has been told of losses. */
	uint64_t announced_ns;
	/* Of the latest thread that perf found in /proc. */
	int32_t found_parent_pid;
};

static void replay_deinit(struct replay *replay)
{
	pipeline_deinit(&replay->pipeline);
	live_target_destroyp(&replay->ops);
	build_id_table_deinit(&replay->build_ids);
	perf_input_close(&replay->input);
	free(replay->title);
}

/* Registers are numbered anew for each architecture. */
static int check_machine(const struct perf_input *input)
{
	const char *machine =
		perf_feature_text(input->description, PERF_FEATURE_ARCH);
	struct utsname own;

	if (!machine || uname(&own) || !strcmp(machine, own.machine))
		return 0;
	return log_fail(
		-ENOTSUP,
		"%s was recorded on %s; convert it there, or take a recording with 'sleepprof record', which any machine reads",
		input->name, machine);
}

static uint32_t knowledge_of(const struct event_layout *layout)
{
	bool has_raw = layout->sample_type & PERF_SAMPLE_RAW;
	uint32_t stacks = layout->sample_type & STACK_FIELDS ?
				  CAPABILITY_WAKER_STACKS :
				  0;

	switch (layout->role) {
	case EVENT_FINISH:
		return CAPABILITY_TOTALS | CAPABILITY_STATES |
		       CAPABILITY_IOWAIT | CAPABILITY_RUNQUEUE |
		       CAPABILITY_WAKERS;
	case EVENT_SWITCH:
		return has_raw && layout->state.size ? CAPABILITY_STATES : 0;
	case EVENT_WAKE:
		return stacks;
	case EVENT_WAKING:
		return CAPABILITY_WAKERS | stacks;
	default:
		return 0;
	}
}

/* The first record has been read, so the time of the start is known. */
static int describe_run(struct replay *replay, struct pool *pool,
			enum arguments_kept arguments)
{
	const struct perf_input *input = &replay->input;
	const struct perf_description *description = input->description;
	struct run_info *info = &replay->info;
	size_t size;

	replay->title = perf_command_line(description, &size);
	if (!replay->title)
		return -ENOMEM;
	/* Its files are those of another time and place, so none is looked for. */
	if (size)
		command_line_join(NULL, 0,
				  arguments == ARGUMENTS_ALL ? arguments :
							       ARGUMENTS_NONE,
				  replay->title, size);
	*info = (struct run_info){
		.pool = pool,
		.backend = input->roles & BIT(EVENT_FINISH) ? "module" :
							      "stock",
		.target = TARGET_PROCESSES,
		.title = *replay->title ? replay->title : input->name,
		.kernel =
			perf_feature_text(description, PERF_FEATURE_OSRELEASE),
		.capabilities = CAPABILITY_CPU_TIME,
		/* perf does not keep its filters in the file. */
		.selection.states = BIT(STATE_COUNT) - 1,
		.selection.on_cpu = input->roles & BIT(EVENT_CPU_CLOCK),
		.start_ns = input->rounds.first_ns,
		.arguments_filtered = arguments != ARGUMENTS_ALL,
	};
	for (size_t i = 0; i < description->events.count; i++)
		info->capabilities |= knowledge_of(&input->layouts[i]);
	replay->facts.time_ns = info->start_ns;
	return 0;
}

static int add_notes(struct replay *replay)
{
	const struct perf_input *input = &replay->input;
	bool has_stacks = false, skips_switches = false;

	for (size_t i = 0; i < input->description->events.count; i++) {
		const struct event_layout *layout = &input->layouts[i];

		if (layout->role == EVENT_SWITCH ||
		    layout->role == EVENT_FINISH)
			has_stacks |= !!(layout->sample_type & STACK_FIELDS);
		if (layout->role == EVENT_SWITCH)
			skips_switches |= layout->period != 1;
	}
	if (!has_stacks)
		return sink_note(
			&replay->pipeline.output,
			"perf took no stacks of sleeps; give perf record '--call-graph dwarf -e sched:sched_switch'.");
	if (skips_switches)
		return sink_note(
			&replay->pipeline.output,
			"perf took stacks at only some of the switches; give perf record '-c 1'.");
	return 0;
}

/* What perf read from /proc before it began has no time. */
static void adopt_found(struct replay *replay, struct record *record)
{
	record->time_ns = replay->info.start_ns;
	if (record->type == RECORD_FORK) {
		replay->found_parent_pid = record->fork.parent_pid ==
							   record->pid ?
						   replay->found_parent_pid :
						   record->fork.parent_pid;
		record->type = RECORD_IGNORED;
	} else if (record->type == RECORD_COMM &&
		   !strcmp(record->comm.name, "perf-exec")) {
		/* perf's command before its exec, which may be a mere timer. */
		if (replay->input.description->events.items->attr
			    .enable_on_exec) {
			replay->info.target = TARGET_COMMAND;
			replay->info.command_pid = record->pid;
		}
		record->type = RECORD_IGNORED;
	} else if (record->type == RECORD_COMM) {
		record->type = RECORD_FOUND;
		record->comm.parent_pid = replay->found_parent_pid;
	}
}

/* CPU-wide events also see the idle task, and tasks that have lost their ids. */
static bool is_about_nobody(const struct record *record)
{
	if (record->type == RECORD_SAMPLE)
		return record->tid <= 0 &&
		       record->sample.event->role != EVENT_WAKING;
	return record->tid <= 0 && record->type != RECORD_MMAP &&
	       record->type != RECORD_GAP && record->type != RECORD_CGROUP;
}

static void add_build_id(const struct replay *replay, struct mmap_record *mmap)
{
	/* It matches no kernel, so ours will not lend the other its names. */
	static const uint8_t foreign[PERF_BUILD_ID_MAX] = "another kernel";
	const char *release = replay->info.kernel;
	struct utsname own;

	mmap->build_id = build_id_table_find(&replay->build_ids, mmap->path,
					     &mmap->build_id_size);
	if (mmap->build_id || !mmap->kernel || !release || uname(&own) ||
	    !strcmp(release, own.release))
		return;
	mmap->build_id = foreign;
	mmap->build_id_size = sizeof(foreign);
}

static int take_record(struct replay *replay, struct record *record)
{
	struct progress *facts = &replay->facts;

	if (!record->time_ns)
		adopt_found(replay, record);
	if (record->type == RECORD_IGNORED || is_about_nobody(record))
		return 0;
	if (record->type == RECORD_MMAP && !record->mmap.build_id_size)
		add_build_id(replay, &record->mmap);
	facts->time_ns = MAX(facts->time_ns, record->time_ns);
	facts->lost_records = perf_input_lost_count(&replay->input);
	return record->type == RECORD_GAP ?
		       0 :
		       pipeline_record(&replay->pipeline, record);
}

/* perf does not say when a loss began, so all that is not yet played counts. */
static int announce_loss(struct replay *replay)
{
	struct record gap = {
		.type = RECORD_GAP,
		.time_ns = MAX(replay->facts.time_ns, replay->announced_ns),
		.gap.until_ns = replay->input.loss_until_ns,
		.gap.flags = GAP_TASKS | GAP_STACKS | GAP_SWITCHES,
	};

	if (gap.gap.until_ns <= gap.time_ns)
		return 0;
	replay->announced_ns = gap.gap.until_ns;
	return pipeline_record(&replay->pipeline, &gap);
}

/* ITEM_BEGIN tells of the command, which is among what perf found. */
static int begin(struct replay *replay)
{
	struct perf_input *input = &replay->input;
	int error = 0;

	while (!error && input->raw && !input->record.time_ns)
		error = take_record(replay, &input->record) ?:
				perf_input_next(input);
	return error ?: pipeline_begin(&replay->pipeline) ?: add_notes(replay);
}

static int play_records(struct replay *replay)
{
	struct perf_input *input = &replay->input;
	struct progress *facts = &replay->facts;
	int result = 0;

	while (!result && input->raw) {
		result = announce_loss(replay) ?:
				 take_record(replay, &input->record);
		if (!result && facts->time_ns >= replay->tick_due_ns) {
			replay->tick_due_ns = facts->time_ns + TICK_NS;
			result = pipeline_mark(&replay->pipeline, ITEM_TICK,
					       facts);
		}
		if (!result)
			result = perf_input_next(input);
	}
	facts->incomplete = perf_file_truncated(input->file);
	facts->lost_records = perf_input_lost_count(input);
	if (!result && facts->lost_records)
		result = sink_note(&replay->pipeline.output, PERF_LOSS_ADVICE);
	return result ?: pipeline_mark(&replay->pipeline, ITEM_END, facts);
}

int perf_replay(FILE *stream, const char *name,
		const struct resolver_options *options, struct pool *pool,
		struct sink *sink)
{
	__cleanup(replay_deinit) struct replay replay = {};
	struct tracker_config config = { .info = &replay.info,
					 .sink = sink,
					 .global_ids = true };
	int error = perf_input_open(&replay.input, stream, name) ?:
			    check_machine(&replay.input)	 ?:
			    perf_input_next(&replay.input);

	if (error)
		return error;
	error = live_target_create(&replay.ops)				?:
			describe_run(&replay, pool, options->arguments) ?:
			build_id_table_init(&replay.build_ids, replay.input.description) ?:
			pipeline_init(&replay.pipeline, &config, options,
				      replay.ops, false);
	if (error)
		return error;
	return begin(&replay) ?: play_records(&replay);
}
