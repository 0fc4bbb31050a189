// SPDX-License-Identifier: GPL-2.0
#include "store/schema.h"

#include "base/macros.h"

#define FIELD(type, member)                                           \
	{                                                             \
		FIELD_##type, offsetof(union entry, member), false, 0 \
	}
#define REQUIRED(type, member)                                       \
	{                                                            \
		FIELD_##type, offsetof(union entry, member), true, 0 \
	}
#define CHOICE(member, last)                                                \
	{                                                                   \
		FIELD_U32, offsetof(union entry, member), false, (last) + 1 \
	}

/* A field's place is its tag: only ever append to these tables. */

static const struct field begin_fields[] = {
	CHOICE(info.backend, BACKEND_STOCK),
	CHOICE(info.target, TARGET_ALL),
	REQUIRED(TEXT, info.title),
	FIELD(TEXT, info.kernel),
	FIELD(S32, info.command_pid),
	FIELD(U32, info.cpu_count),
	FIELD(U32, info.knows),
	FIELD(U32, info.selection.states),
	FIELD(U64, info.selection.min_ns),
	FIELD(U64, info.selection.max_ns),
	FIELD(BOOL, info.selection.on_cpu),
	FIELD(U64, info.start_ns),
	FIELD(U64, info.start_realtime_ns),
	FIELD(BOOL, info.arguments_filtered),
};

static const struct field text_fields[] = {
	REQUIRED(TEXT, text),
};

static const struct field frame_fields[] = {
	REQUIRED(STRING, frame.like.name),  FIELD(STRING, frame.like.object),
	FIELD(STRING, frame.like.build_id), FIELD(STRING, frame.like.source),
	FIELD(U64, frame.like.offset),	    FIELD(U32, frame.like.line),
	FIELD(U32, frame.like.flags),	    FIELD(FRAME, frame.renamed),
};

static const struct field stack_fields[] = {
	REQUIRED(FRAMES, stack.list),
	FIELD(U32, stack.flags),
};

static const struct field thread_fields[] = {
	REQUIRED(U32, thread.id),      FIELD(U32, thread.version),
	FIELD(U32, thread.creator_id), FIELD(S32, thread.pid),
	FIELD(S32, thread.tid),	       FIELD(S32, thread.parent_pid),
	FIELD(S32, thread.inner_pid),  FIELD(S32, thread.inner_tid),
	REQUIRED(STRING, thread.comm), FIELD(TEXT, thread.command),
	FIELD(STRING, thread.cgroup),  FIELD(STRING, thread.container),
	FIELD(U64, thread.born_ns),    FIELD(U64, thread.exit_ns),
};

/* The times are as sleep_pack() leaves them. */
static const struct field sleep_fields[] = {
	REQUIRED(THREAD, sleep.thread),
	FIELD(STACK, sleep.stack),
	CHOICE(sleep.kind, SLEEP_ON_CPU),
	CHOICE(sleep.state, STATE_R),
	FIELD(U32, sleep.flags),
	FIELD(S64, sleep.end_ns),
	FIELD(U64, sleep.start_ns),
	FIELD(S64, sleep.length_ns),
	FIELD(U64, sleep.time_ns),
	FIELD(S64, sleep.count),
	FIELD(U64, sleep.error_ns),
	FIELD(U64, sleep.runqueue_ns),
	CHOICE(sleep.waker.kind, WAKER_TIMER),
	FIELD(U32, sleep.waker.thread_id),
	FIELD(S32, sleep.waker.pid),
	FIELD(S32, sleep.waker.tid),
	FIELD(STRING, sleep.waker.comm),
	FIELD(STACK, sleep.waker.stack),
	FIELD(STRING, sleep.object.name),
	FIELD(S32, sleep.object.owner_tid),
};

static const struct field ledger_fields[] = {
	REQUIRED(THREAD, ledger.thread),
	FIELD(U64, ledger.from_ns),
	FIELD(U64, ledger.to_ns),
	FIELD(U64, ledger.on_cpu_ns),
	FIELD(U64, ledger.preempted_ns),
	FIELD(U64, ledger.blocked_ns[STATE_S]),
	FIELD(U64, ledger.blocked_ns[STATE_D]),
	FIELD(U64, ledger.blocked_ns[STATE_I]),
	FIELD(U64, ledger.blocked_ns[STATE_T]),
	FIELD(U64, ledger.blocked_ns[STATE_UNKNOWN]),
	FIELD(U64, ledger.iowait_ns),
	FIELD(U64, ledger.runqueue_ns),
	FIELD(U64, ledger.sleeps),
	FIELD(U64, ledger.lost_ns),
	FIELD(S64, ledger.filtered_ns),
};

static const struct field progress_fields[] = {
	FIELD(U64, progress.time_ns),
	FIELD(U64, progress.threshold_ns),
	FIELD(U64, progress.current_threshold_ns),
	FIELD(U64, progress.sleeps),
	FIELD(U64, progress.lost_records),
	FIELD(U64, progress.anomalies),
	FIELD(U64, progress.paired),
	FIELD(BOOL, progress.incomplete),
};

#define SCHEMA(fields)                     \
	{                                  \
		fields, ARRAY_SIZE(fields) \
	}

const struct schema *schema_of(enum entry_tag tag)
{
	static const struct schema schemas[ENTRY_TAG_COUNT] = {
		[ENTRY_BEGIN] = SCHEMA(begin_fields),
		[ENTRY_STRING] = SCHEMA(text_fields),
		[ENTRY_FRAME] = SCHEMA(frame_fields),
		[ENTRY_STACK] = SCHEMA(stack_fields),
		[ENTRY_THREAD] = SCHEMA(thread_fields),
		[ENTRY_SLEEP] = SCHEMA(sleep_fields),
		[ENTRY_LINK] = SCHEMA(sleep_fields),
		[ENTRY_LEDGER] = SCHEMA(ledger_fields),
		[ENTRY_NOTE] = SCHEMA(text_fields),
		[ENTRY_RENAME] = SCHEMA(frame_fields),
		[ENTRY_TICK] = SCHEMA(progress_fields),
		[ENTRY_CUT] = SCHEMA(progress_fields),
		[ENTRY_END] = SCHEMA(progress_fields),
		[ENTRY_ASLEEP] = SCHEMA(sleep_fields),
	};

	return &schemas[tag];
}

/*
 * An exact sleep stands for its own span, and sampled ones all stand for the
 * same threshold. Exchanging the span with 0 leaves the first out of the file
 * and lets the second repeat, which a difference would not.
 */
static uint64_t exchange_with_zero(uint64_t time_ns, uint64_t span_ns)
{
	if (time_ns == span_ns)
		return 0;
	return time_ns ? time_ns : span_ns;
}

void sleep_pack(struct sleep *sleep, uint64_t *clock)
{
	uint64_t span_ns = sleep->end_ns - sleep->start_ns;

	sleep->start_ns = span_ns;
	sleep->end_ns -= *clock;
	*clock += sleep->end_ns;
	sleep->length_ns -= span_ns;
	sleep->time_ns = exchange_with_zero(sleep->time_ns, span_ns);
	sleep->count -= COUNT_ONE;
}

void sleep_unpack(struct sleep *sleep, uint64_t *clock)
{
	uint64_t span_ns = sleep->start_ns;

	*clock += sleep->end_ns;
	sleep->end_ns = *clock;
	sleep->start_ns = sleep->end_ns - span_ns;
	sleep->length_ns += span_ns;
	sleep->time_ns = exchange_with_zero(sleep->time_ns, span_ns);
	sleep->count += COUNT_ONE;
}
