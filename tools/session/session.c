// SPDX-License-Identifier: GPL-2.0
/* The course of a live run: set-up, the window, and the way out. */
#include "session/session.h"

#include <errno.h>
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "session/follow.h"
#include "session/probe.h"
#include "session/requests.h"
#include "unwind/sleepers.h"

/* How often the rings are read at the least, and overdue threads looked at. */
#define ROUND_NS (15 * NS_PER_MS)
/* With totals from the kernel, no stack is missed by looking late. */
#define TOTALS_ROUND_NS (50 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define THREAD_TIMES_NS NS_PER_S
/* Asking the kernel for one thread's totals takes up to a fiftieth of this. */
#define THREAD_TIMES_EACH_NS NS_PER_MS
/* Among this many, a preempted thread can wait longer than the rings last. */
#define CROWD_THREADS 100

/* When each periodic job is next due; UINT64_MAX for never. */
struct schedule {
	uint64_t round_ns;
	uint64_t tick_ns;
	uint64_t thread_times_ns;
	uint64_t cut_ns;
	uint64_t end_ns;
	unsigned short seed[3];
};

static __noinline int handle_in_full(struct session *session,
				     const struct record *record)
{
	if (record->type == RECORD_MMAP && probe_is_foreign(session, record))
		return 0;
	if (record->type == RECORD_SAMPLE &&
	    record->sample.event->role == EVENT_CALL)
		return request_watch_call(session->requests, record);
	if (request_watch_record(session->requests, record))
		return 0;
	return follower_record(session->follower, record)   ?:
		       probe_before_record(session, record) ?:
		       pipeline_record(&session->pipeline, record);
}

static int handle_record(void *context, const struct record *record)
{
	struct session *session = context;

	if (record->type == RECORD_SWITCH_OUT ||
	    (record->type == RECORD_SWITCH_IN &&
	     session->target.kind != TARGET_CGROUP))
		return tracker_record(session->pipeline.tracker, record);
	return handle_in_full(session, record);
}

static int session_wire(struct session *session, struct sink *sink)
{
	const struct capture_facts *facts = capture_facts(session->capture);
	enum target_kind target = session->target.kind;
	struct run_info *info = &session->info;
	struct tracker_config config = {
		.info = info,
		.sink = sink,
		.known_threads_only = target != TARGET_COMMAND ||
				      facts->cpu_wide ||
				      facts->may_become_cpu_wide,
		.follow_threads = target != TARGET_THREADS,
		.follow_processes = target != TARGET_THREADS &&
				    !session->config->target.no_children,
		.global_ids = facts->global_ids,
		.module_clock = true,
	};

	info->backend = facts->backend;
	info->kernel = facts->kernel;
	info->capabilities =
		facts->capabilities |
		(session->config->target.follow ? CAPABILITY_FOLLOW : 0);
	info->restricted = facts->restricted;
	info->target = target;
	info->cpu_count = target_count_cpus(&session->target);
	return pipeline_init(&session->pipeline, &config, &session->config->resolvers, session->ops, true) ?:
		       request_watch_create(session, &session->requests);
}

static void session_deinit(struct session *session)
{
	/* First: a command that outlives the window is to run on at full speed. */
	capture_destroyp(&session->capture);
	follower_destroyp(&session->follower);
	request_watch_destroyp(&session->requests);
	pipeline_deinit(&session->pipeline);
	array_deinit(&session->threads.ids);
	id_list_deinit(&session->mapped);
	free((char *)session->info.title);
}

static void window_open(struct session *session)
{
	session->info.start_ns = target_now(session->ops);
	session->info.start_realtime_ns =
		session->ops->clock(session->ops, CLOCK_REALTIME);
}

static int start_command(struct session *session)
{
	int error = capture_start(session->capture);

	if (error)
		return error;
	session->info.command_pid = session->ops->command_pid;
	window_open(session);
	error = session->ops->release(session->ops);
	if (error) {
		log_message("cannot run %s: %s",
			    session->config->target.command[0],
			    strerror(-error));
		return error == -ENOENT ? SESSION_NOT_FOUND :
					  SESSION_CANNOT_RUN;
	}
	return pipeline_begin(&session->pipeline);
}

/* The kernel's totals reach us only with a sample, or when we ask. */
static int refresh_totals(struct session *session)
{
	return session->info.capabilities & CAPABILITY_TOTALS ?
		       probe_snapshots(session, THREADS_LIVE) :
		       0;
}

/*
 * The window opens only when we know where every thread stands, so that the
 * attach costs no thread any of it. The kernel's totals can say that afterwards.
 */
static int start_attached(struct session *session)
{
	/* Forks are reported by now, and /proc has all the earlier ones. */
	int error = probe_threads(session) ?: capture_start(session->capture);

	/* An empty cgroup may yet be filled, but a zombie has nothing to show. */
	if (!error && session->target.kind != TARGET_CGROUP &&
	    !session->mapped.ids.count)
		error = log_fail(-ESRCH,
				 "%s has exited, or is sleepprof itself",
				 session->info.title);
	if (!error && !(session->info.capabilities & CAPABILITY_TOTALS))
		error = probe_snapshots(session, THREADS_STACKLESS);
	error = error ?: request_watch_attach(session->requests);
	if (error)
		return error;
	window_open(session);
	return pipeline_begin(&session->pipeline) ?: refresh_totals(session);
}

static int mark(struct session *session, enum item_type type, uint64_t time_ns)
{
	struct progress facts = { .time_ns = time_ns,
				  .lost_records = capture_lost_count(
					  session->capture) };

	session->marked_ns = time_ns;
	return pipeline_mark(&session->pipeline, type, &facts);
}

static int look_at_sleepers(struct session *session)
{
	return refresh_totals(session) ?:
		       probe_snapshots(session, THREADS_STACKLESS);
}

static int cut(struct session *session)
{
	int error = request_watch_settle(session->requests, ITEM_CUT) ?:
			    look_at_sleepers(session);
	uint64_t now_ns = target_now(session->ops);

	return error					       ?:
		       capture_drain(session->capture, now_ns) ?:
		       request_watch_mark(session->requests, ITEM_CUT, now_ns) ?:
		       mark(session, ITEM_CUT, now_ns);
}

static int flush_thread_times(struct session *session)
{
	int error = refresh_totals(session) ?:
			    probe_snapshots(session, THREADS_UNSEEN);
	uint64_t now_ns = target_now(session->ops);

	return error					       ?:
		       capture_drain(session->capture, now_ns) ?:
		       tracker_flush_thread_times(session->pipeline.tracker,
						  now_ns);
}

static int look_around(struct session *session, uint64_t now_ns)
{
	int error = session->tasks_lost ? probe_again(session) : 0;

	session->ops->impatient =
		tracker_live_count(session->pipeline.tracker) >= CROWD_THREADS;
	return error						 ?:
		       capture_confirm(session->capture)	 ?:
		       probe_cpu_times(session)			 ?:
		       probe_snapshots(session, THREADS_OVERDUE) ?:
		       objects_tick(session->pipeline.objects, now_ns);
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
	return session->info.capabilities & CAPABILITY_TOTALS ?
		       TOTALS_ROUND_NS :
		       ROUND_NS;
}

/* At random, or the snapshots would keep step with a loop in the program. */
static bool round_is_due(const struct session *session,
			 struct schedule *schedule, uint64_t now_ns)
{
	uint64_t period_ns = round_period_ns(session);

	if (now_ns < schedule->round_ns)
		return false;
	schedule->round_ns = now_ns + period_ns * 2 / 3 +
			     nrand48(schedule->seed) % (period_ns * 2 / 3);
	return true;
}

static uint64_t next_look_ns(const struct session *session)
{
	return sleepers_due_ns(resolvers_sleepers(session->pipeline.resolvers));
}

static uint64_t next_census_ns(const struct session *session)
{
	const struct task_sampler *sampler = session->pipeline.task_sampler;

	return sampler ? task_sampler_due_ns(sampler) : UINT64_MAX;
}

static int adjust(struct session *session)
{
	return capture_adjust(session->capture,
			      tracker_cpu_ns(session->pipeline.tracker));
}

static int tick(struct session *session, uint64_t now_ns)
{
	int result = request_watch_mark(session->requests, ITEM_TICK, now_ns) ?:
			     mark(session, ITEM_TICK, now_ns);

	return result == SINK_CUT ? cut(session) : result;
}

static uint64_t thread_times_period_ns(const struct session *session)
{
	return MAX(THREAD_TIMES_NS,
		   THREAD_TIMES_EACH_NS *
			   tracker_live_count(session->pipeline.tracker));
}

static int step(struct session *session, struct schedule *schedule,
		uint64_t now_ns)
{
	int result = capture_drain(session->capture, now_ns) ?: adjust(session);

	if (!result && (is_due(&schedule->tick_ns, TICK_NS, now_ns) ||
			tracker_needs_tick(session->pipeline.tracker)))
		result = tick(session, now_ns);
	if (!result)
		result = request_watch_step(session->requests, now_ns);
	if (!result && now_ns >= next_census_ns(session))
		result = task_sampler_round(session->pipeline.task_sampler);
	if (!result)
		result = follower_step(session->follower, now_ns);
	if (!result && now_ns >= next_look_ns(session))
		result = probe_sleepers(session);
	if (!result && round_is_due(session, schedule, now_ns))
		result = look_around(session, now_ns);
	if (!result && is_due(&schedule->thread_times_ns,
			      thread_times_period_ns(session), now_ns))
		result = flush_thread_times(session);
	if (!result &&
	    is_due(&schedule->cut_ns, session->config->cut_interval_ns, now_ns))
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
	       (tracker_emptied_ns(session->pipeline.tracker) ||
		follower_is_alone(session->follower));
}

static uint64_t next_job_ns(const struct session *session,
			    const struct schedule *schedule)
{
	uint64_t look_ns = MIN(next_look_ns(session), next_census_ns(session));

	look_ns = MIN(look_ns, request_watch_due_ns(session->requests));
	look_ns = MIN(look_ns, follower_due_ns(session->follower));
	return MIN(MIN(look_ns, schedule->round_ns),
		   MIN(schedule->cut_ns, schedule->end_ns));
}

static int watch(struct session *session)
{
	const struct session_config *config = session->config;
	uint64_t start_ns = session->info.start_ns;
	struct schedule schedule = {
		.round_ns = start_ns,
		.tick_ns = start_ns + TICK_NS,
		.thread_times_ns = after(
			start_ns,
			config->running_thread_times ? THREAD_TIMES_NS : 0),
		.cut_ns = after(start_ns, config->cut_interval_ns),
		.end_ns = after(start_ns, config->duration_ns),
	};
	int result = 0;

	while (!result && !has_exited(session) &&
	       !capture_wait(session->capture,
			     next_job_ns(session, &schedule))) {
		uint64_t now_ns = target_now(session->ops);

		if (now_ns >= schedule.end_ns)
			break;
		result = step(session, &schedule, now_ns);
	}
	return MIN(result, 0);
}

/*
 * Totals that are read after the end cannot be wound back for a thread that has
 * switched since, so they are read just before it too.
 */
static int window_close(struct session *session)
{
	struct tracker *tracker = session->pipeline.tracker;
	struct capture *capture = session->capture;
	struct target_ops *ops = session->ops;
	uint64_t end_ns;
	int error;

	ops->impatient = false;
	error = capture_drain(capture, target_now(ops))			  ?:
			request_watch_settle(session->requests, ITEM_END) ?:
			refresh_totals(session);
	/* We may have been slow to notice that the last thread had gone. */
	end_ns = tracker_emptied_ns(tracker) ?: target_now(ops);
	end_ns = MAX(end_ns, MAX(session->marked_ns, session->info.start_ns));
	tracker_close_window(tracker, end_ns);
	error = error				       ?:
			capture_drain(capture, end_ns) ?:
			look_at_sleepers(session)      ?:
			capture_drain(capture, target_now(ops));
	error = error ?:
			request_watch_mark(session->requests, ITEM_END, end_ns);
	capture_stop(capture);
	ops->finish(ops);
	return error ?:
		       capture_notes_at_end(capture, tracker_missed_samples(tracker), &session->pipeline.output) ?:
		       mark(session, ITEM_END, end_ns);
}

int session_run(const struct session_config *config, struct target_ops *ops,
		struct pool *pool, struct sink *sink)
{
	__cleanup(session_deinit) struct session session = {
		.config = config,
		.ops = ops,
		.info = { .pool = pool,
			  .selection = config->capture.selection,
			  .start_ns = UINT64_MAX,
			  .arguments_filtered = config->resolvers.arguments !=
						ARGUMENTS_ALL },
	};
	int result = target_init(&session.target, ops, &config->target);

	if (result)
		return result;
	session.info.title =
		target_title(&session.target, config->resolvers.arguments);
	if (!session.info.title)
		return -ENOMEM;
	result = capture_create(&config->capture, &session.target,
				handle_record, &session, &session.capture);
	result = result				      ?:
			 session_wire(&session, sink) ?:
			 capture_attach(session.capture);
	if (result)
		return result;
	result = session.target.kind == TARGET_COMMAND ?
			 start_command(&session) :
			 start_attached(&session);
	return result ?:
		       capture_notes_at_start(session.capture, &session.pipeline.output) ?:
		       follower_create(&session, &session.follower) ?:
		       watch(&session)				    ?:
		       window_close(&session);
}
