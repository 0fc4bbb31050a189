/* SPDX-License-Identifier: GPL-2.0 */
/* What kind of wait a stack shows. */
#ifndef CAUSE_WAIT_H
#define CAUSE_WAIT_H

#include <stdbool.h>

#include "base/stack.h"
#include "model/object.h"

enum wait_kind {
	WAIT_OTHER,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_GIL,
	WAIT_ROW_LOCK,
	WAIT_LOCK,
	WAIT_FILE_LOCK,
	WAIT_KERNEL_LOCK,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_BARRIER,
	WAIT_FUTEX,
	WAIT_PARK,
	WAIT_WORK,
	WAIT_JOIN,
	WAIT_CHILD,
	WAIT_PIPE_READ,
	WAIT_PIPE_WRITE,
	WAIT_SOCKET_READ,
	WAIT_SOCKET_WRITE,
	WAIT_CONNECT,
	WAIT_ACCEPT,
	WAIT_POLL,
	WAIT_TERMINAL,
	WAIT_SIGNAL,
	WAIT_DISK_READ,
	WAIT_DISK_WRITE,
	WAIT_SYNC,
	WAIT_DISK,
	WAIT_PAGE_FAULT,
	WAIT_MEMORY,
	WAIT_TIMER,
	WAIT_BACKOFF,
	WAIT_STOPPED,
	/* No stack gives these two. They are steps of chains and paths. */
	WAIT_RUNNING,
	WAIT_CPU,
	WAIT_KIND_COUNT,
};

/* In the order in which a report shows them. */
enum verdict {
	VERDICT_HARMFUL,
	VERDICT_UNKNOWN,
	VERDICT_IDLE,
};

enum wait_trait {
	/* Its waker has just released it. */
	TRAIT_LOCK = 1 << 0,
	/* It is a cause in itself: a chain does not go on to its waker. */
	TRAIT_FINAL = 1 << 1,
	/* It waits on a descriptor. */
	TRAIT_DESCRIPTOR = 1 << 2,
};

struct wait_class {
	const char *name; /* as in JSON: "pipe_read" */
	const char *doing; /* "waiting for a mutex" */
	const char *doing_to; /* before an object: "waiting for mutex" */
	const char *ended; /* before the waker: "released by" */
	/* VERDICT_UNKNOWN if it takes more than the kind to tell. */
	enum verdict verdict;
	uint32_t traits;
};

const struct wait_class *wait_class(enum wait_kind kind);

/* "harmful", "unknown" or "idle" */
const char *verdict_name(enum verdict verdict);

/* What the system call's first argument says about the object of the wait. */
enum wait_argument {
	ARGUMENT_NONE,
	ARGUMENT_FUTEX,
	ARGUMENT_DESCRIPTOR,
	ARGUMENT_SELECT_COUNT,
	ARGUMENT_POLL_ARRAY,
};

struct wait {
	enum wait_kind kind;
	enum wait_argument argument;
	/* Under one of the C library's pthread_ functions, on its own objects. */
	bool in_pthread;
	/* The program's own two innermost named functions. Pooled; may be NULL. */
	const char *function;
	const char *caller;
	/* "futex", "fsync"; empty outside a system call, or if unknown. */
	char syscall[24];
};

/* Remembers its answers. All stacks must come from one pool. */
struct classifier;

struct classifier *classifier_create(void);
void classifier_destroy(struct classifier *classifier);
DEFINE_CLEANUP(struct classifier *, classifier_destroy)

/* Valid until the next call. NULL when out of memory. */
const struct wait *classifier_wait(struct classifier *classifier,
				   const struct stack *stack);

/* Call it when a frame has been renamed. */
void classifier_forget(struct classifier *classifier,
		       const struct frame *frame);

/* The kind of a wait, given its object too, which may be NULL. */
enum wait_kind wait_refine(const struct wait *wait,
			   const struct object *object);

#endif
