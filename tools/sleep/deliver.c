// SPDX-License-Identifier: GPL-2.0
#include "sleep/deliver.h"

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

int place_resolve(struct tracker *tracker, int32_t pid,
		  const struct raw_stack *raw, struct place *place)
{
	static const int registers[SYSCALL_ARG_COUNT] = ARCH_SYSCALL_ARGS;
	struct namer *namer = tracker->config.namer;

	place->args.known = !raw->compat;
	for (int i = 0; i < SYSCALL_ARG_COUNT; i++) {
		if (!(raw->regs_mask & BIT(registers[i])))
			place->args.known = false;
		place->args.values[i] = raw->regs[registers[i]];
	}
	place->stack = namer->stack(namer, pid, raw);
	return place->stack ? 0 : -ENOMEM;
}

void waker_identify(struct tracker *tracker, const struct task *task,
		    int32_t pid, int32_t tid, struct waker *waker)
{
	struct namer *namer = tracker->config.namer;

	*waker = (struct waker){ .kind = WAKER_TASK, .pid = pid, .tid = tid };
	if (task) {
		waker->thread_id = task->thread.id;
		waker->pid = task->thread.pid;
		waker->tid = task->thread.tid;
		waker->comm = task->thread.comm;
	} else if (tid > 0 && namer->outsider) {
		waker->comm = namer->outsider(namer, tid);
	}
}

void sleep_describe(const struct task *task, const struct absence *absence,
		    const struct part *part, struct sleep *sleep)
{
	*sleep = (struct sleep){
		.thread = &task->thread,
		.stack = absence->place.stack,
		.kind = absence->state == STATE_R ? SLEEP_PREEMPTED :
						    SLEEP_BLOCKED,
		.state = absence->state,
		.flags = absence->flags,
		.start_ns = part->from_ns,
		.end_ns = part->to_ns,
		.length_ns = part_length(part),
		.time_ns = part->to_ns - part->from_ns,
		.count = part_is_first(part) ? COUNT_ONE : 0,
	};
	if (part->began_ns > absence->start_ns)
		sleep->flags |= SLEEP_BEGAN_EARLIER;
	if (part->cut_short)
		sleep->flags |= SLEEP_UNFINISHED;
	if (!part_is_first(part))
		sleep->flags |= SLEEP_CONTINUED;
}

bool sleep_from_absence(const struct tracker *tracker, const struct task *task,
			const struct absence *absence, uint64_t end_ns,
			struct sleep *sleep)
{
	struct part part;

	if (!absence_clip(tracker, absence, end_ns, &part))
		return false;
	sleep_describe(task, absence, &part, sleep);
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
	struct namer *namer = tracker->config.namer;

	if (!sleep->stack) {
		sleep->stack =
			pool_marker_stack(tracker->config.info->pool, marker);
		if (!sleep->stack)
			return -ENOMEM;
	} else if (args && namer->object && sleep->kind == SLEEP_BLOCKED) {
		int error = namer->object(namer, sleep, args);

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
	const struct absence *absence = &task->absence;
	struct sleep sleep;

	if (task->phase != PHASE_OFF || absence->state == STATE_R ||
	    !state_is_wanted(tracker, absence->state) ||
	    !sleep_from_absence(tracker, task, absence, task->ledger.from_ns,
				&sleep))
		return 0;
	sleep.flags |= SLEEP_UNFINISHED;
	return deliver_as(tracker, ITEM_ASLEEP, &sleep, &absence->place.args,
			  MARKER_NOT_SAMPLED);
}

int deliver_link(struct tracker *tracker, struct sleep *sleep)
{
	sleep->stack = NULL;
	return put(tracker,
		   &(struct item){ .type = ITEM_LINK, .sleep = sleep });
}

/* Time between a switch-in and a switch-out, somewhere in the ledger's stretch. */
static int deliver_running(struct tracker *tracker, struct task *task,
			   enum sleep_kind kind, uint64_t time_ns)
{
	bool stolen = kind == SLEEP_PREEMPTED;
	struct sleep rest = {
		.thread = &task->thread,
		.kind = kind,
		.state = STATE_R,
		.flags = SLEEP_AGGREGATE,
		.start_ns = task->ledger.from_ns,
		.end_ns = task->ledger.to_ns,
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
	uint64_t stolen_ns = MIN(task->stolen_ns, task->ledger.on_cpu_ns);

	task->stolen_ns -= stolen_ns;
	task->ledger.on_cpu_ns -= stolen_ns;
	task->ledger.preempted_ns += stolen_ns;
	if (!state_is_wanted(tracker, STATE_R))
		return 0;
	/* The samples' timer runs on through a theft, so they have some of it. */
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

int deliver_ledger(struct tracker *tracker, struct task *task, uint64_t time_ns,
		   bool last)
{
	struct ledger *ledger = &task->ledger;
	uint64_t blocked_ns = 0;
	uint64_t measured_ns;
	int error;

	tracker->keeper->tally(tracker, task, time_ns);
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		blocked_ns += ledger->blocked_ns[state];
	measured_ns = ledger->on_cpu_ns + ledger->preempted_ns + blocked_ns;

	ledger->thread = &task->thread;
	ledger->from_ns = tracker_clip(tracker, ledger->from_ns);
	ledger->to_ns = tracker_clip(tracker, last ? time_ns : ledger->to_ns);
	/* A file's records and the module's totals are on different clocks. */
	ledger->to_ns = MAX(ledger->to_ns, ledger->from_ns + measured_ns);
	ledger->lost_ns = MIN(ledger->lost_ns,
			      ledger->to_ns - ledger->from_ns - measured_ns);
	/* A wake-up before the window has its whole wait counted at the end. */
	ledger->runqueue_ns = MIN(ledger->runqueue_ns, blocked_ns);
	if (ledger->to_ns == ledger->from_ns &&
	    (!last || ledger->to_ns == tracker->config.info->start_ns ||
	     task->thread.born_ns >= tracker->end_ns))
		return 0;

	task->unsampled_ns += (int64_t)ledger->on_cpu_ns;
	error = deliver_stolen(tracker, task)		 ?:
			deliver_unsampled(tracker, task) ?:
			put(tracker, &(struct item){ .type = ITEM_LEDGER,
						     .ledger = ledger });
	*ledger = (struct ledger){ .from_ns = ledger->to_ns };
	return error;
}
