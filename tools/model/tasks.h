/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Suspended tasks: goroutines, and asyncio's tasks. They wait with no thread, so their
 * time is estimated from samples, and comes as sleeps of the kind SLEEP_TASK.
 *
 * A task's stack ends with remarks, which are marker frames of its language. The first
 * is the reason for the wait, such as "[chan send]". Any others are those below.
 */
#ifndef MODEL_TASKS_H
#define MODEL_TASKS_H

#include "model/stream.h"
#include "model/wait.h"

/* The reason of a task that has been woken, and has not yet run. */
#define TASK_RUNNABLE "runnable"
/* It is in a select, one of whose cases is a send. */
#define TASK_SENDING "sending"
/* Nothing waits for it to end. */
#define TASK_DETACHED "detached"
/* It was started to serve a connection. */
#define TASK_CONNECTION "connection"
/* The name of a remark's frame. */
#define REMARK(text) "[" text "]"

/* The only frame of a task that would not keep still. */
#define TASK_UNREAD "[woke while being read]"

/* Adds a remark. language is a flag such as FRAME_GO. A NULL stack gives NULL. */
const struct stack *task_remark(struct pool *pool, const struct stack *stack,
				uint32_t language, const char *text);
/* How many frames come before the remarks. */
uint32_t task_depth(const struct stack *stack);
/* The first remark; or the last frame, of a stack that has none. */
const struct frame *task_reason(const struct stack *stack);
/* What its language calls them: "goroutines". */
const char *task_noun(const struct stack *stack);

/* The time from start_ns to end_ns of a process's tasks. thread is its first. */
static inline struct sleep task_sleep(const struct thread *thread,
				      uint64_t start_ns, uint64_t end_ns)
{
	return (struct sleep){ .thread = thread,
			       .kind = SLEEP_TASK,
			       .state = STATE_S,
			       .flags = SLEEP_AGGREGATE,
			       .start_ns = start_ns,
			       .end_ns = end_ns };
}

/* It is tried on the frames beneath the program's last function, and on the remarks. */
struct task_rule {
	/* Some frame is in the first list, and some frame in the second if there is one. */
	const char *frames, *also;
	enum wait_kind kind;
	/* EVIDENCE_NONE leaves the verdict to the kind, the object and the callers. */
	enum evidence evidence;
	/* What says more than the kind does: "waiting for an HTTP response"; or NULL. */
	const char *doing;
	/* A handler that streams, or answers a long poll, waits for news in this way. */
	bool may_await_news;
	bool has_no_verdict;
};

/* What the frames of one language's tasks say. Lists are as list_has() takes them. */
struct task_names {
	const char *noun;
	/* The first that fits wins. The last has no frames, and fits any stack. */
	const struct task_rule *rules;
	/* Callers that serve a request. */
	const char *handlers;
	/* The first frame of the runtime's own tasks. */
	const char *own_tasks;
	/* In the stack of a thread that waits for any task's event. */
	const char *pollers;
	/* A wait for a socket always comes with it as its object. */
	bool has_sockets;
	/* Writes what a frame is called in these lists, if that is not its name. */
	void (*frame_name)(const struct frame *frame, char *name, size_t size);
};

/* The time of a process's tasks at one site, for the diagnosis. */
struct task_sum {
	const struct thread *thread;
	const struct stack *stack;
	const struct object *object;
	uint64_t time_ns;
	double variance;
	/* As site_id.number. */
	uint32_t number;
	/* Set by task_classify(). */
	struct wait wait;
	enum evidence evidence;
	const char *doing;
};

#endif
