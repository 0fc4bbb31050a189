// SPDX-License-Identifier: GPL-2.0
/* The course of a live run: set-up, the window, and the way out. */
#include "cmd/live.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/session.h"
#include "cmd/status.h"
#include "source/remote.h"

/* How often the rings are read at the least, and overdue threads looked at. */
#define ROUND_NS (15 * NS_PER_MS)
/* In a storm. A sleep that is over before we look has no stack of its own. */
#define LONGEST_ROUND_NS (60 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define LEDGER_NS NS_PER_S
/* Some 100 us of reading. */
#define SWITCHES_PER_CHECK 512
/* Among this many, a preempted thread can wait longer than the rings last. */
#define CROWD_THREADS 100

/* When each periodic job is next due; UINT64_MAX for never. */
struct schedule {
	uint64_t round_ns;
	uint64_t tick_ns;
	uint64_t ledger_ns;
	uint64_t cut_ns;
	uint64_t end_ns;
};

static __noinline int handle_in_full(struct session *session,
				     const struct record *record)
{
	int error = 0;

	pace_count(&session->pace, record);
	/* With a backlog of stacks, the end of the round would be too late. */
	if (record->type == RECORD_SAMPLE && record->sample.has_stack)
		error = level_adjust(session, clock_now());
	return error					    ?:
		       probe_before_record(session, record) ?:
		       pipeline_record(&session->pipeline, record);
}

/* A storm brings two switch records for each sleep, so they take a short cut. */
static int handle_record(void *context, const struct record *record)
{
	struct session *session = context;

	if (record->type == RECORD_SWITCH_OUT) {
		pace_count_switch(&session->pace, record);
		/* If we are being starved, the end of the round may be far off. */
		if (!(++session->switch_count % SWITCHES_PER_CHECK))
			level_prioritise(session, clock_now());
	} else if (record->type != RECORD_SWITCH_IN ||
		   session->options->cgroup) {
		return handle_in_full(session, record);
	}
	return tracker_record(session->pipeline.tracker, record);
}

static int session_wire(struct session *session, struct sink *sink)
{
	enum target_kind target = session->info.target;
	struct tracker_config config = {
		.info = &session->info,
		.sink = sink,
		.known_threads_only = target != TARGET_COMMAND,
		.follow_threads = target != TARGET_THREADS,
		.follow_processes = target == TARGET_CGROUP ||
				    target == TARGET_ALL,
		.global_ids = session->machine.global_ids,
		.module_clock = true,
	};

	session->decoder = decoder_create(false);
	if (session->decoder)
		session->drain =
			drain_create(session->rings.rings, session->rings.count,
				     session->decoder, handle_record, session);
	if (!session->drain)
		return -ENOMEM;
	return pipeline_init(&session->pipeline, &config,
			     &session->options->naming, session->files, true);
}

static void session_destroy(struct session *session)
{
	/* A command that outlives the window is to run on at full speed. */
	events_deinit(&session->events);
	pipeline_deinit(&session->pipeline);
	files_destroyp(&session->files);
	drain_destroyp(&session->drain);
	decoder_destroyp(&session->decoder);
	rings_deinit(&session->rings);
	closep(&session->device);
	closep(&session->cgroup_fd);
	array_deinit(&session->threads.ids);
	id_list_deinit(&session->mapped);
	id_list_deinit(&session->global_pids);
	machine_deinit(&session->machine);
	free(session->title);
	free(session);
}

static void window_open(struct session *session)
{
	struct timespec wall;

	session->info.start_ns = clock_now();
	clock_gettime(CLOCK_REALTIME, &wall);
	session->info.start_realtime_ns = wall.tv_sec * NS_PER_S + wall.tv_nsec;
}

/* Gives the exit status for a command that cannot be run. */
static int start_command(struct session *session)
{
	const char *name = session->options->command[0];
	int error = level_start(session);

	if (error)
		return error;
	session->info.command_pid = session->child->pid;
	window_open(session);
	error = child_release(session->child);
	if (error) {
		log_message("cannot run %s: %s", name, strerror(-error));
		return error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	return pipeline_begin(&session->pipeline);
}

/*
 * The window opens only when we know where every thread stands, so that the
 * attach costs no thread any of it. The module's totals can say that afterwards.
 */
static int start_attached(struct session *session)
{
	bool module = session->wishes.module;
	int error;

	/* Forks are reported from here on, and /proc has all the earlier ones. */
	events_select(&session->events, BIT(0));
	error = probe_threads(session) ?: level_start(session);
	/* An empty cgroup may yet be filled, but a zombie has nothing to show. */
	if (!error && !session->options->cgroup && !session->mapped.ids.count)
		error = log_fail(-ESRCH,
				 "%s has exited, or is sleepprof itself",
				 session->title);
	if (!error && !module)
		error = probe_snapshots(session, THREADS_STACKLESS);
	if (error)
		return error;
	window_open(session);
	error = pipeline_begin(&session->pipeline);
	if (!error && module)
		error = probe_snapshots(session, THREADS_LIVE);
	return error;
}

static int mark(struct session *session, enum item_type type, uint64_t time_ns)
{
	struct progress facts = { .time_ns = time_ns,
				  .lost_records =
					  drain_lost_count(session->drain) };

	session->marked_ns = time_ns;
	return pipeline_mark(&session->pipeline, type, &facts);
}

/* The module's totals reach us only with a sample, or when we ask. */
static int refresh_totals(struct session *session)
{
	return session->wishes.module ? probe_snapshots(session, THREADS_LIVE) :
					0;
}

static int look_at_sleepers(struct session *session)
{
	return refresh_totals(session) ?:
		       probe_snapshots(session, THREADS_STACKLESS);
}

static int cut(struct session *session)
{
	int error = look_at_sleepers(session);
	uint64_t now_ns = clock_now();

	return error					   ?:
		       drain_until(session->drain, now_ns) ?:
		       mark(session, ITEM_CUT, now_ns);
}

static int flush_ledgers(struct session *session)
{
	int error = refresh_totals(session) ?:
			    probe_snapshots(session, THREADS_UNSEEN);
	uint64_t now_ns = clock_now();

	return error					   ?:
		       drain_until(session->drain, now_ns) ?:
		       tracker_flush_ledgers(session->pipeline.tracker, now_ns);
}

static int tick(struct session *session, struct status *status, uint64_t now_ns)
{
	struct progress progress = *tracker_progress(session->pipeline.tracker);

	progress.time_ns = now_ns;
	progress.lost_records = drain_lost_count(session->drain);
	status_update(status, &progress);
	return mark(session, ITEM_TICK, now_ns);
}

static int look_around(struct session *session, uint64_t now_ns)
{
	int error = session->tasks_lost ? probe_again(session) : 0;

	remote_set_impatient(tracker_live_count(session->pipeline.tracker) >=
			     CROWD_THREADS);
	/* A window's events are switched again in a moment anyway. */
	if (session->wishes.module || session->level == LEVEL_EXACT)
		events_confirm(&session->events);
	if (!error)
		error = probe_cpu_times(session) ?:
				probe_snapshots(session, THREADS_OVERDUE);
	return error ?: objects_tick(session->pipeline.objects, now_ns);
}

/* Moves a job that is due on by whole periods, so that it does not drift. */
static bool is_due(uint64_t *due_ns, uint64_t period_ns, uint64_t now_ns)
{
	if (now_ns < *due_ns)
		return false;
	*due_ns += ((now_ns - *due_ns) / period_ns + 1) * period_ns;
	return true;
}

static uint64_t round_period_ns(const struct session *session)
{
	uint64_t period_ns = (uint64_t)(ROUND_NS * level_restraint(session));

	return MIN(period_ns, LONGEST_ROUND_NS);
}

/* A sleep that is under way now most likely began inside it, and has a stack. */
static int end_window(struct session *session, uint64_t now_ns)
{
	return objects_seek_proof(session->pipeline.objects) ?:
		       level_adjust(session, now_ns);
}

static int step(struct session *session, struct schedule *schedule,
		struct status *status)
{
	uint64_t now_ns = clock_now();
	/* A window is closed before the reading, which takes time. */
	int result = level_is_window(session) ? end_window(session, now_ns) : 0;

	if (!result)
		result = drain_until(session->drain, now_ns) ?:
				 level_adjust(session, clock_now());
	level_open_window(session);
	/* Nothing slow may keep one open either. */
	if (level_is_window(session))
		return result;
	if (!result && is_due(&schedule->tick_ns, TICK_NS, now_ns))
		result = tick(session, status, now_ns);
	if (!result &&
	    is_due(&schedule->round_ns, round_period_ns(session), now_ns))
		result = look_around(session, now_ns);
	if (!result && is_due(&schedule->ledger_ns, LEDGER_NS, now_ns))
		result = flush_ledgers(session);
	if (!result && now_ns < schedule->end_ns &&
	    is_due(&schedule->cut_ns, session->options->cut_interval_ns,
		   now_ns))
		result = cut(session);
	return result;
}

static uint64_t after(uint64_t start_ns, uint64_t period_ns)
{
	return period_ns ? start_ns + period_ns : UINT64_MAX;
}

/* A command's end comes as a signal, with its status. */
static bool has_exited(const struct session *session)
{
	return session->info.target != TARGET_COMMAND &&
	       tracker_emptied_ns(session->pipeline.tracker);
}

static int watch(struct session *session)
{
	const struct live_options *options = session->options;
	uint64_t start_ns = session->info.start_ns;
	struct schedule schedule = {
		.round_ns = start_ns,
		.tick_ns = start_ns + TICK_NS,
		.ledger_ns = after(start_ns,
				   options->running_ledgers ? LEDGER_NS : 0),
		.cut_ns = after(start_ns, options->cut_interval_ns),
		.end_ns = after(start_ns, options->duration_ns),
	};
	__cleanup(status_clear) struct status status;
	int result = 0;

	/* A command has the terminal to itself. */
	status_init(&status, !options->no_status && !session->child->pid,
		    start_ns);
	while (!result && !has_exited(session)) {
		uint64_t deadline_ns = MIN(schedule.round_ns, schedule.cut_ns);
		uint64_t now_ns;

		if (level_is_window(session))
			deadline_ns = UINT64_MAX;
		deadline_ns = MIN(deadline_ns, MIN(session->level_until_ns,
						   schedule.end_ns));
		if (rings_wait(&session->rings, session->child->signal_fd,
			       deadline_ns) &&
		    child_take_signals(session->child))
			break;
		now_ns = clock_now();
		if (now_ns >= schedule.end_ns)
			break;
		session->priority.due_ns = MIN(deadline_ns, now_ns);
		result = step(session, &schedule, &status);
	}
	return MIN(result, 0);
}

/*
 * Totals that are read after the end cannot be wound back for a thread that has
 * switched since, so they are read just before it too.
 */
static int window_close(struct session *session)
{
	struct progress facts = {};
	int error;

	/* The last look at the sleepers should come as near the end as it can. */
	priority_hold(&session->priority);
	remote_set_impatient(false);
	error = drain_until(session->drain, clock_now()) ?:
			refresh_totals(session);
	/* We may have been slow to notice that the last thread had gone. */
	facts.time_ns = tracker_emptied_ns(session->pipeline.tracker) ?:
				clock_now();
	facts.time_ns = MAX(facts.time_ns,
			    MAX(session->marked_ns, session->info.start_ns));
	tracker_close_window(session->pipeline.tracker, facts.time_ns);
	if (!error)
		error = drain_until(session->drain, facts.time_ns) ?:
				look_at_sleepers(session)	   ?:
				drain_until(session->drain, clock_now());
	events_select(&session->events, 0);
	facts.lost_records = MAX(drain_lost_count(session->drain),
				 events_lost_count(&session->events));
	child_restore_signals(session->child);
	return error			     ?:
		       notes_at_end(session) ?:
		       pipeline_mark(&session->pipeline, ITEM_END, &facts);
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int session_run(struct session *session, struct sink *sink)
{
	const struct live_options *options = session->options;
	int result = target_resolve(session);
	bool launch = session->info.target == TARGET_COMMAND;

	/* First, so that the command inherits nothing that we open or change. */
	if (!result)
		result = child_init(session->child,
				    launch ? options->command : NULL,
				    options->divert_output);
	if (result)
		return result;
	priority_init(&session->priority);
	raise_descriptor_limit();
	result = files_create(&session->files) ?: target_make_title(session);
	if (result)
		return result;
	result = machine_init(&session->machine)     ?:
			 capture_prepare(session)    ?:
			 session_wire(session, sink) ?:
						       capture_attach(session);
	if (result)
		return result;
	result = launch ? start_command(session) : start_attached(session);
	return result			       ?:
		       notes_at_start(session) ?:
		       watch(session)	       ?:
						 window_close(session);
}

int live_run(const struct live_options *options, struct pool *pool,
	     struct sink *sink)
{
	struct child child = { .signal_fd = -1, .gate = -1 };
	struct session *session = calloc(1, sizeof(*session));
	int result;

	if (!session)
		return -ENOMEM;
	session->options = options;
	session->child = &child;
	session->cgroup_fd = -1;
	session->device = -ENODEV;
	session->snapshot.limit = options->stack_size;
	session->info = (struct run_info){
		.pool = pool,
		.kernel = session->machine.release,
		.selection = options->selection,
		.start_ns = UINT64_MAX,
		.arguments_filtered = options->naming.arguments != ARGUMENTS_ALL
	};
	result = session_run(session, sink);
	session_destroy(session);
	child_deinit(&child);
	return result ?: child.status;
}
