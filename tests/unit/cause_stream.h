/* SPDX-License-Identifier: GPL-2.0 */
/* Made-up streams for the tests of cause/. */
#ifndef CAUSE_STREAM_H
#define CAUSE_STREAM_H

#include <string.h>

#include "base/duration.h"
#include "base/macros.h"
#include "cause/cause.h"
#include "suite.h"

#define MS(count) ((uint64_t)((count)*NS_PER_MS))
#define THREAD_LIMIT 64
#define FIRST_TID 100

static struct pool *pool;
static struct cause *cause;
static struct thread threads[THREAD_LIMIT];
static struct ledger ledgers[THREAD_LIMIT];
static unsigned int thread_count;

/* "main get|ksys_read": user frames, then the kernel's. "?" has no name. */
static inline const struct stack *stack_of(const char *text)
{
	const struct frame *frames[32];
	uint32_t count = 0, kernel = 0;

	while (*text) {
		size_t length = strcspn(text, " |");
		struct frame like = {
			.name = pool_string_n(pool, text, length),
			.flags = kernel | (*text == '?' ? FRAME_UNNAMED : 0)
		};

		frames[count++] = pool_frame(pool, &like);
		text += length;
		if (*text && *text++ == '|')
			kernel = FRAME_KERNEL;
	}
	return pool_stack(pool, frames, count, STACK_WHOLE);
}

/* The first is the main thread, and starts the others. */
static inline struct thread *thread_new(const char *comm, uint64_t born_ns)
{
	struct thread *thread = &threads[thread_count];

	*thread = (struct thread){
		.id = thread_count + 1,
		.creator_id = thread_count ? 1 : 0,
		.pid = FIRST_TID,
		.tid = FIRST_TID + (int32_t)thread_count,
		.comm = pool_string(pool, comm),
		.born_ns = born_ns,
	};
	ledgers[thread_count++] =
		(struct ledger){ .thread = thread, .from_ns = born_ns };
	return thread;
}

/* ck_assert() logs each success, which long streams cannot afford. */
static inline void put(struct item item)
{
	if (cause_sink(cause)->put(cause_sink(cause), &item))
		ck_abort_msg("the sink failed");
}

static inline void begin_with(int32_t command_pid, uint32_t knows)
{
	struct run_info info = {
		.pool = pool,
		.command_pid = command_pid,
		.cpu_count = 4,
		.knows = KNOWS_WAKERS | KNOWS_CPU_TIME | knows,
		.selection.states = BIT(STATE_S) | BIT(STATE_D),
	};

	put((struct item){ ITEM_BEGIN, .info = &info });
}

static inline void begin(int32_t command_pid)
{
	begin_with(command_pid, 0);
}

static inline struct waker by(const struct thread *thread)
{
	return (struct waker){ WAKER_TASK,  thread->id,	  thread->pid,
			       thread->tid, thread->comm, NULL };
}

static inline struct wait_object on(const char *name, int32_t owner_tid)
{
	return (struct wait_object){ .name = pool_string(pool, name),
				     .owner_tid = owner_tid };
}

/* With no stack it is a link. */
static inline void put_sleep(struct sleep sleep)
{
	sleep.length_ns = sleep.end_ns - sleep.start_ns;
	sleep.time_ns = sleep.time_ns ?: sleep.length_ns;
	sleep.count = COUNT_ONE * sleep.time_ns / sleep.length_ns;
	if (sleep.stack)
		ledgers[sleep.thread->id - 1].blocked_ns[STATE_S] +=
			sleep.time_ns;
	put((struct item){ sleep.stack ? ITEM_SLEEP : ITEM_LINK,
			   .sleep = &sleep });
}

/* The thread ran whenever it did not sleep. */
static inline void put_ledger(const struct thread *thread, uint64_t to_ns)
{
	struct ledger *ledger = &ledgers[thread->id - 1];
	uint64_t off_ns = ledger->blocked_ns[STATE_S] + ledger->preempted_ns;

	ledger->to_ns = to_ns;
	ledger->on_cpu_ns = to_ns - MIN(to_ns, ledger->from_ns + off_ns);
	put((struct item){ ITEM_LEDGER, .ledger = ledger });
}

static inline const struct diagnosis *end(uint64_t time_ns)
{
	struct progress progress = { .time_ns = time_ns };

	for (unsigned int i = 0; i < thread_count; i++)
		if (!threads[i].exit_ns)
			put_ledger(&threads[i], time_ns);
	put((struct item){ ITEM_END, .progress = &progress });
	return cause_conclude(cause);
}

static void set_up(void)
{
	pool = pool_create();
	cause = cause_create();
	thread_count = 0;
}

static void tear_down(void)
{
	cause_destroy(cause);
	pool_destroy(pool);
}

#endif
