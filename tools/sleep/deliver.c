// SPDX-License-Identifier: GPL-2.0
#include "sleep/deliver.h"

#include <rules/selection.h>

/* So many sleeps before a long one can make it a stall. */
#define USUAL_SLEEPS 10

enum state state_decode(uint32_t state)
{
	switch (state) {
	case SLEEPPROF_STATE_RUNNING:
	case SLEEPPROF_STATE_PREEMPTED:
		return STATE_R;
	case SLEEPPROF_STATE_INTERRUPTIBLE:
		return STATE_S;
	case SLEEPPROF_STATE_UNINTERRUPTIBLE:
		return STATE_D;
	case SLEEPPROF_STATE_IDLE:
		return STATE_I;
	case SLEEPPROF_STATE_STOPPED:
	case SLEEPPROF_STATE_TRACED:
	case SLEEPPROF_STATE_PARKED:
		return STATE_T;
	default:
		return STATE_UNKNOWN;
	}
}

bool state_is_wanted(const struct tracker *tracker, enum state state)
{
	return state == STATE_UNKNOWN ||
	       (tracker->config.info->selection.states & BIT(state));
}

int wait_context_resolve(struct tracker *tracker, int32_t pid,
			 const struct raw_stack *raw,
			 struct wait_context *context)
{
	static const int registers[SYSCALL_ARG_COUNT] = ARCH_SYSCALL_ARGS;
	struct resolver_ops *resolver = tracker->config.resolver;

	context->args = (struct syscall_args){ .known = !raw->compat };
	for (int i = 0; i < SYSCALL_ARG_COUNT; i++) {
		if (!(raw->regs_mask & BIT(registers[i])))
			context->args.known = false;
		context->args.values[i] = raw->regs[registers[i]];
	}
	context->stack = resolver->stack(resolver, pid, raw);
	return context->stack ? 0 : -ENOMEM;
}

void waker_identify(struct tracker *tracker, const struct task *task,
		    int32_t pid, int32_t tid, struct waker *waker)
{
	struct resolver_ops *resolver = tracker->config.resolver;

	*waker = (struct waker){ .kind = WAKER_TASK, .pid = pid, .tid = tid };
	if (task) {
		waker->thread_id = task->thread.id;
		waker->pid = task->thread.pid;
		waker->tid = task->thread.tid;
		waker->comm = task->thread.comm;
	} else if (tid > 0 && resolver->external_waker) {
		waker->comm = resolver->external_waker(resolver, tid);
	}
}

void sleep_describe(const struct task *task,
		    const struct off_cpu_interval *interval,
		    const struct interval_part *part, struct sleep *sleep)
{
	*sleep = (struct sleep){
		.thread = &task->thread,
		.stack = interval->context.stack,
		.kind = interval->state == STATE_R ? SLEEP_PREEMPTED :
						     SLEEP_BLOCKED,
		.state = interval->state,
		.flags = interval->flags,
		.start_ns = part->from_ns,
		.end_ns = part->to_ns,
		.length_ns = part_length(part),
		.time_ns = part->to_ns - part->from_ns,
		.count = part_is_first(part) ? COUNT_ONE : 0,
	};
	if (part->began_ns > interval->start_ns)
		sleep->flags |= SLEEP_BEGAN_EARLIER;
	if (part->cut_short)
		sleep->flags |= SLEEP_UNFINISHED;
	if (!part_is_first(part))
		sleep->flags |= SLEEP_CONTINUED;
}

bool sleep_from_interval(const struct tracker *tracker, const struct task *task,
			 const struct off_cpu_interval *interval,
			 uint64_t end_ns, struct sleep *sleep)
{
	struct interval_part part;

	if (!interval_clip(tracker, interval, end_ns, &part))
		return false;
	sleep_describe(task, interval, &part, sleep);
	return true;
}

static int put(struct tracker *tracker, const struct item *item)
{
	return tracker->config.sink->put(tracker->config.sink, item);
}

static int deliver_as(struct tracker *tracker, enum item_type type,
		      struct sleep *sleep, const struct syscall_args *args,
		      const char *marker)
{
	struct resolver_ops *resolver = tracker->config.resolver;

	if (!sleep->stack) {
		sleep->stack =
			pool_marker_stack(tracker->config.info->pool, marker);
		if (!sleep->stack)
			return -ENOMEM;
	} else if (args && resolver->object && sleep->kind == SLEEP_BLOCKED) {
		int error = resolver->object(resolver, sleep, args);

		if (error)
			return error;
	}
	return put(tracker, &(struct item){ .type = type, .sleep = sleep });
}

int deliver_sleep(struct tracker *tracker, struct sleep *sleep,
		  const struct syscall_args *args, const char *marker)
{
	return deliver_as(tracker, ITEM_SLEEP, sleep, args, marker);
}

int deliver_asleep(struct tracker *tracker, struct task *task)
{
	const struct off_cpu_interval *interval = &task->interval;
	struct sleep sleep;

	if (task->phase != PHASE_OFF || interval->state == STATE_R ||
	    !state_is_wanted(tracker, interval->state) ||
	    !sleep_from_interval(tracker, task, interval,
				 task->thread_times.from_ns, &sleep))
		return 0;
	sleep.flags |= SLEEP_UNFINISHED;
	return deliver_as(tracker, ITEM_ASLEEP, &sleep, &interval->context.args,
			  MARKER_NOT_SAMPLED);
}

int deliver_edge(struct tracker *tracker, struct sleep *sleep)
{
	sleep->stack = NULL;
	return put(tracker,
		   &(struct item){ .type = ITEM_WAKEUP_EDGE, .sleep = sleep });
}

int deliver_preemption(struct tracker *tracker, const struct task *task,
		       const struct off_cpu_interval *interval, uint64_t end_ns)
{
	struct sleep edge;

	if (end_ns < interval->start_ns + LONG_WAIT_NS ||
	    !sleep_from_interval(tracker, task, interval, end_ns, &edge))
		return 0;
	return deliver_edge(tracker, &edge);
}

/* Delivers CPU time with no exact position, within the range of the task's thread times. */
static int deliver_running(struct tracker *tracker, struct task *task,
			   enum sleep_kind kind, uint64_t time_ns)
{
	bool stolen = kind == SLEEP_PREEMPTED;
	struct sleep rest = {
		.thread = &task->thread,
		.kind = kind,
		.state = STATE_R,
		.flags = SLEEP_AGGREGATE,
		.start_ns = task->thread_times.from_ns,
		.end_ns = task->thread_times.to_ns,
		.length_ns = stolen ? 0 : time_ns,
		.time_ns = time_ns,
	};

	task->unsampled_ns -= (int64_t)time_ns;
	return time_ns ? deliver_sleep(tracker, &rest, NULL,
				       stolen ? MARKER_STOLEN : MARKER_CPU) :
			 0;
}

static int deliver_stolen(struct tracker *tracker, struct task *task)
{
	uint64_t stolen_ns = MIN(task->stolen_ns, task->thread_times.on_cpu_ns);

	task->stolen_ns -= stolen_ns;
	task->thread_times.on_cpu_ns -= stolen_ns;
	task->thread_times.preempted_ns += stolen_ns;
	if (!state_is_wanted(tracker, STATE_R))
		return 0;
	/*
	 * The sampling timer keeps running while the CPU is stolen, so the samples
	 * include some stolen time.
	 */
	stolen_ns = MIN(stolen_ns, (uint64_t)MAX(task->unsampled_ns, 0));
	return deliver_running(tracker, task, SLEEP_PREEMPTED, stolen_ns);
}

/* A short life can fall between two samples, and a late timer skips some. */
static int deliver_unsampled(struct tracker *tracker, struct task *task)
{
	if (!tracker->config.info->selection.on_cpu || task->unsampled_ns <= 0)
		return 0;
	return deliver_running(tracker, task, SLEEP_ON_CPU, task->unsampled_ns);
}

int deliver_thread_times(struct tracker *tracker, struct task *task,
			 uint64_t time_ns, bool last)
{
	struct thread_times *thread_times = &task->thread_times;
	uint64_t blocked_ns = 0;
	uint64_t measured_ns;
	int error;

	tracker->accounting->tally(tracker, task, time_ns);
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		blocked_ns += thread_times->blocked_ns[state];
	measured_ns = thread_times->on_cpu_ns + thread_times->preempted_ns +
		      blocked_ns;

	thread_times->thread = &task->thread;
	thread_times->from_ns = tracker_clip(tracker, thread_times->from_ns);
	thread_times->to_ns =
		tracker_clip(tracker, last ? time_ns : thread_times->to_ns);
	/* A file's records and the module's totals are on different clocks. */
	thread_times->to_ns =
		MAX(thread_times->to_ns, thread_times->from_ns + measured_ns);
	thread_times->lost_ns =
		MIN(thread_times->lost_ns,
		    thread_times->to_ns - thread_times->from_ns - measured_ns);
	/* A wake-up before the window has its whole wait counted at the end. */
	thread_times->runqueue_ns = MIN(thread_times->runqueue_ns, blocked_ns);
	if (thread_times->to_ns == thread_times->from_ns &&
	    (!last || thread_times->to_ns == tracker->config.info->start_ns ||
	     task->thread.born_ns >= tracker->end_ns))
		return 0;

	task->past_sleeps += thread_times->sleeps;
	task->past_blocked_ns += blocked_ns;
	task->unsampled_ns += (int64_t)thread_times->on_cpu_ns;
	error = deliver_stolen(tracker, task)		 ?:
			deliver_unsampled(tracker, task) ?:
							   put(tracker,
							       &(struct item){ .type = ITEM_THREAD_TIMES,
									       .thread_times = thread_times });
	*thread_times = (struct thread_times){ .from_ns = thread_times->to_ns };
	return error;
}

int deliver_sleep_count(struct tracker *tracker, struct task *task,
			uint64_t end_ns)
{
	tracker->accounting->tally(tracker, task, end_ns);
	return task->thread_times.sleeps > USUAL_SLEEPS ?
		       deliver_thread_times(tracker, task, end_ns, false) :
		       0;
}
