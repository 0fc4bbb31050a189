/* SPDX-License-Identifier: GPL-2.0 */
/* What kind of wait a sleep is. wait/ works it out from the stack. */
#ifndef MODEL_WAIT_H
#define MODEL_WAIT_H

#include <stdbool.h>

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

/* What the system call's first argument says about the object of the wait. */
enum wait_argument {
	ARGUMENT_NONE,
	ARGUMENT_FUTEX,
	ARGUMENT_DESCRIPTOR,
	ARGUMENT_SELECT_COUNT,
	ARGUMENT_POLL_ARRAY,
	ARGUMENT_EPOLL_SET,
	/* There is no call: it is inside filemap_fault(). */
	ARGUMENT_FILE_FAULT,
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

#endif
