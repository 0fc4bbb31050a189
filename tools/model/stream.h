/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stream of resolved sleeps: what a live run, a recording and a perf.data
 * file all produce, and what every report is made from.
 *
 * It is ITEM_BEGIN, then anything, then ITEM_END. Sleeps come nearly in the
 * order of their ends. Stacks, frames and the strings marked "pooled" live as
 * long as run_info.pool; everything else only until put() returns. A string may
 * be NULL unless it says otherwise, and may hold any bytes.
 */
#ifndef MODEL_STREAM_H
#define MODEL_STREAM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arch.h"
#include "base/macros.h"
#include "model/limit.h"
#include "model/peer.h"
#include "model/requests.h"
#include "model/stack.h"
#include "model/object.h"

enum state {
	STATE_S,
	STATE_D,
	STATE_I,
	STATE_T,
	/* Blocked in a state that is not known. No state filter drops it. */
	STATE_UNKNOWN,
	/* Preempted or on a CPU: not a sleep. */
	STATE_R,
	STATE_COUNT,
};

#define BLOCKED_STATE_COUNT STATE_R
#define STATE_LETTERS "SDIT?R"

/* Which time is wanted. */
struct selection {
	uint32_t states; /* bits by enum state */
	uint64_t min_ns;
	uint64_t max_ns; /* 0 for no limit */
	bool on_cpu;
};

static inline void selection_narrow_lengths(struct selection *selection,
					    const struct selection *other)
{
	if (other->min_ns > selection->min_ns)
		selection->min_ns = other->min_ns;
	if (other->max_ns &&
	    (!selection->max_ns || other->max_ns < selection->max_ns))
		selection->max_ns = other->max_ns;
}

enum target_kind {
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_THREADS,
	TARGET_CGROUP,
	TARGET_ALL,
};

/* What this run can tell. The rest is unknown, which is not zero. */
enum capability {
	CAPABILITY_STATES = 1 << 0,
	CAPABILITY_IOWAIT = 1 << 1,
	CAPABILITY_RUNQUEUE = 1 << 2,
	/* Sleeps have wakers: with CAPABILITY_TOTALS all, otherwise some. */
	CAPABILITY_WAKERS = 1 << 3,
	/* --wakers: there are wakers' stacks, and wakeup edges when sampling. */
	CAPABILITY_WAKER_STACKS = 1 << 4,
	/* Thread times have on-CPU and preempted time. */
	CAPABILITY_CPU_TIME = 1 << 5,
	/*
	 * The kernel keeps each thread's totals, and tells of a sleep at its end.
	 * Otherwise time comes from a switch record at each end.
	 */
	CAPABILITY_TOTALS = 1 << 6,
	/* A finish event has the file that its sleep waited on. */
	CAPABILITY_FILES = 1 << 7,
	/* A thread is seen beyond its exit record, up to a last totals event. */
	CAPABILITY_LATE_EXIT = 1 << 8,
	/* A target that listens has its requests and calls measured. */
	CAPABILITY_REQUESTS = 1 << 9,
	/* --follow: local servers that the target calls join it. */
	CAPABILITY_FOLLOW = 1 << 10,
};

struct run_info {
	struct pool *pool;
	const char *backend; /* "module": only to be shown; never NULL */
	enum target_kind target;
	const char *title; /* "./server -v", "pid 12"; never NULL */
	const char *kernel; /* its release */
	int32_t command_pid; /* of a launched command, or 0 */
	uint32_t cpu_count; /* that the target may run on; 0 if unknown */
	uint32_t capabilities;
	/* The stream holds at least this, and may hold more. */
	struct selection selection;
	uint64_t start_ns;
	uint64_t start_realtime_ns;
	/*
	 * Command lines hold only programs and the names of files. Otherwise they
	 * may hold secrets, and whatever is made of the stream is private.
	 */
	bool arguments_filtered;
	/* The shortest stall, if a flight recorder's trigger is below the usual. */
	uint64_t stall_least_ns;
	/* The user's rights kept the run from what root would have seen. */
	bool restricted;
};

struct thread {
	/* Counts up from 1 and is never reused, as a tid is. */
	uint32_t id;
	/* Goes up when any field below changes. */
	uint32_t version;
	/* The id of the thread that created it, or 0. */
	uint32_t creator_id;
	int32_t pid;
	int32_t tid;
	int32_t parent_pid;
	/* In the thread's own pid namespace if that is not ours; otherwise 0. */
	int32_t inner_pid;
	int32_t inner_tid;
	const char *comm; /* pooled, never NULL */
	const char *command; /* the process's arguments, joined by spaces */
	const char *cgroup; /* pooled */
	const char *container; /* pooled */
	uint64_t born_ns; /* 0 if before the window */
	uint64_t exit_ns; /* 0 while it lives */
};

static inline void thread_keep(const struct thread *thread, struct pool *pool)
{
	pool_keep_string(pool, thread->comm);
	pool_keep_string(pool, thread->cgroup);
	pool_keep_string(pool, thread->container);
}

enum sleep_kind {
	SLEEP_BLOCKED,
	SLEEP_PREEMPTED,
	/* A cpu-clock sample, standing for the time up to it. */
	SLEEP_ON_CPU,
	/*
	 * Of a process's suspended tasks, as model/tasks.h has them, and not of its
	 * thread: never add it to another kind. It comes about twice a second.
	 */
	SLEEP_TASK,
};

enum sleep_flag {
	/* It began before the window: the true length is greater. */
	SLEEP_BEGAN_EARLIER = 1 << 0,
	/* It was still going on at an ITEM_CUT or at the window's end. */
	SLEEP_UNFINISHED = 1 << 1,
	/* The rest of one whose first part came before an ITEM_CUT. */
	SLEEP_CONTINUED = 1 << 2,
	/*
	 * Not one sleep but a sum of many, spread somehow between start_ns and
	 * end_ns. It counts in every total, and has no place on a timeline.
	 */
	SLEEP_AGGREGATE = 1 << 3,
	/* Time whose stack was lost: the stack is a marker that says so. */
	SLEEP_STACK_LOST = 1 << 4,
	SLEEP_IOWAIT = 1 << 5,
	/* runqueue_ns is known. */
	SLEEP_HAS_RUNQUEUE = 1 << 6,
	/*
	 * It waited for data on a connection that the process made, and had sent
	 * nothing on it since the data before; so it awaited no answer.
	 */
	SLEEP_UNASKED = 1 << 7,
	/*
	 * The thread owner_tid has itself waited on the file's other end. Without this,
	 * the id may stand for any thread of a process that has that end open.
	 */
	SLEEP_OWNER_IS_THREAD = 1 << 8,
};

enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_TASK,
	WAKER_OTHER_USER,
	WAKER_KERNEL_THREAD,
	WAKER_INTERRUPT,
	WAKER_TIMER,
};

/* "an interrupt"; NULL if it is not known. A task is taken to be another's. */
const char *waker_kind_text(enum waker_kind kind);

struct waker {
	enum waker_kind kind;
	uint32_t thread_id; /* 0 unless it is one of the target's threads */
	int32_t pid; /* 0 if unknown */
	int32_t tid;
	const char *comm; /* pooled */
	const struct stack *stack; /* may be NULL */
};

static inline void waker_keep(const struct waker *waker, struct pool *pool)
{
	pool_keep_string(pool, waker->comm);
	pool_keep_stack(pool, waker->stack);
}

#define COUNT_ONE 1024

struct sleep {
	const struct thread *thread;
	const struct stack *stack; /* NULL only in an ITEM_WAKEUP_EDGE */
	enum sleep_kind kind;
	enum state state;
	uint32_t flags;
	/* Clipped to the window. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Of one sleep as far as it is known, for filters and percentiles. */
	uint64_t length_ns;
	/* What it stands for. This, and never end - start, is what is summed. */
	uint64_t time_ns;
	/* The sleeps it stands for, times COUNT_ONE; 0 if SLEEP_CONTINUED. */
	uint64_t count;
	/* Standard error of time_ns; 0 if exact. Errors add in squares. */
	uint64_t error_ns;
	/* The tail of length_ns, from the wake-up on. */
	uint64_t runqueue_ns;
	struct waker waker;
	/* NULL if it is not known for sure. */
	const struct object *object;
	/* Who held it, or its other end, where that could be read; or 0. */
	int32_t owner_tid;
	/* For a wait on a connection. */
	enum tcp_delay tcp_delay;
	struct peer peer;
};

/*
 * A stretch of a thread's life. A thread has one or more, which do not overlap;
 * the last comes at its exit or the window's end. Filters do not touch them.
 * What the measured parts leave of to_ns - from_ns is unaccounted.
 */
struct thread_times {
	const struct thread *thread;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t on_cpu_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns[BLOCKED_STATE_COUNT];
	/* Parts of the blocked time. */
	uint64_t iowait_ns;
	uint64_t runqueue_ns;
	uint64_t sleeps;
	/* The part of the unaccounted time that fell into lost records. */
	uint64_t lost_ns;
	/*
	 * Blocked time that run_info.selection kept out of the stream. Under
	 * sampling it is an estimate, and one stretch's may be negative.
	 */
	int64_t filtered_ns;
};

#define NEIGHBOUR_COUNT 3

/* What had the CPUs of a thread that kept waiting for one, over a stretch of time. */
struct cpu_survey {
	uint64_t span_ns;
	/* The CPUs in its affinity mask, and in the machine. */
	uint32_t allowed_cpus;
	uint32_t online_cpus;
	/* Of the cgroup that was throttled most: in thousandths of a CPU, or 0. */
	uint32_t quota;
	uint64_t throttled_ns;
	/* The allowed CPUs' time: the hypervisor's, the target's, and all the rest. */
	uint64_t stolen_ns;
	uint64_t own_ns;
	uint64_t others_ns;
	/* The largest parts of others_ns that /proc shows. Unused ones have no comm. */
	struct neighbour {
		const char *comm; /* pooled */
		uint64_t cpu_ns;
	} neighbours[NEIGHBOUR_COUNT];
};

/* How the capture has gone, from ITEM_BEGIN to time_ns. */
struct progress {
	uint64_t time_ns;
	/* The highest T so far, and the one in force. 0 means exact. */
	uint64_t threshold_ns;
	uint64_t current_threshold_ns;
	uint64_t sleeps; /* an estimate under sampling */
	uint64_t lost_records;
	/* Records that contradict each other, and were not summed. */
	uint64_t anomalies;
	/* Finish events that were paired with their sched_switch. */
	uint64_t paired;
	/* ITEM_END only: the source stopped short, as a truncated file does. */
	bool incomplete;
	/* The time of day that a merge has left out between its parts, so far. */
	int64_t skipped_ns;
};

/* A stream's progress, counted on from the end of those before it. */
static inline struct progress progress_after(const struct progress *before,
					     struct progress own)
{
	own.threshold_ns = MAX(own.threshold_ns, before->threshold_ns);
	own.sleeps += before->sleeps;
	own.lost_records += before->lost_records;
	own.anomalies += before->anomalies;
	own.paired += before->paired;
	own.incomplete |= before->incomplete;
	return own;
}

enum item_type {
	ITEM_BEGIN,
	ITEM_SLEEP,
	/*
	 * A sleep with no stack and no weight, for following wakers. The same
	 * sleep may also come as ITEM_SLEEP, with the same thread and start_ns.
	 * A long preemption comes in this way too, whatever the selection.
	 */
	ITEM_WAKEUP_EDGE,
	ITEM_THREAD_TIMES,
	/*
	 * A sleep that is still going on, just after its thread's thread times. It has
	 * no weight, as the sleep will come again when it ends. A recording keeps
	 * it in case that never happens.
	 */
	ITEM_ASLEEP,
	/* A sentence for the report: a limit that was met, and its remedy. */
	ITEM_NOTE,
	/* A frame that has been seen has had frame_rename() called on it. */
	ITEM_RENAME,
	/* About ten times a second. */
	ITEM_TICK,
	/*
	 * On request. All time up to here has been delivered, and none of it
	 * will be again: what lies between two cuts is a complete profile. In a
	 * live run, the sink may now call pool_sweep(), once it has kept all that
	 * it holds from before the previous cut.
	 */
	ITEM_CUT,
	ITEM_END,
	/* A few times a second at the most, and only while CPUs are short. */
	ITEM_CPU_SURVEY,
	/* These three may tell of a time before the last cut. */
	ITEM_REQUEST_SLICE,
	ITEM_REQUEST_GAUGE,
	ITEM_REQUEST,
	/* A few times a second at the most, and only while threads wait for a disk. */
	ITEM_LIMIT_HIT,
};

struct item {
	enum item_type type;
	union {
		const struct run_info *info;
		const struct sleep *sleep;
		const struct thread_times *thread_times;
		const struct cpu_survey *survey;
		const struct limit_hit *hit;
		const struct request_slice *slice;
		const struct request_gauge *gauge;
		const struct chosen_request *request;
		const char *note;
		const struct frame *frame;
		/* ITEM_TICK, ITEM_CUT and ITEM_END */
		const struct progress *progress;
	};
};

/* Room for what an item points at. */
struct item_copy {
	struct thread thread;
	union {
		struct sleep sleep;
		struct thread_times thread_times;
	};
};

/* Points an item at a copy, to be changed. False if it is about no thread. */
bool item_copy_thread(struct item *item, struct item_copy *copy);

/* NULL unless it is one of the three items about requests. */
const struct endpoint *item_endpoint(const struct item *item);

struct request_copy {
	union {
		struct request_slice slice;
		struct request_gauge gauge;
		struct chosen_request request;
	};
};

/* Points such an item at a copy, to be changed. Gives the copy's endpoint. */
struct endpoint *item_copy_requests(struct item *item,
				    struct request_copy *copy);

/* From ITEM_TICK or ITEM_CUT: end the run in good order. */
#define SINK_STOP 1
/* From ITEM_TICK: have an ITEM_CUT come now, if the run is live. */
#define SINK_CUT 2

/* Embedded in whatever takes the stream. put() gives 0 or a negative errno. */
struct sink {
	int (*put)(struct sink *sink, const struct item *item);
};

/* Puts an ITEM_NOTE. */
__printf(2, 3) int sink_note(struct sink *sink, const char *format, ...);

#endif
