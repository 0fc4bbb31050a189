// SPDX-License-Identifier: GPL-2.0
/* The words, the verdict and the traits of each kind of wait. */
#include "wait/classifier.h"

#define LOCK(name, doing, doing_to, traits)                            \
	{                                                              \
		name, doing, doing_to, "released by", VERDICT_HARMFUL, \
			TRAIT_LOCK | (traits)                          \
	}
#define DEVICE(name, doing, doing_to, traits)                       \
	{                                                           \
		name, doing, doing_to, "woken by", VERDICT_HARMFUL, \
			TRAIT_FINAL | (traits)                      \
	}
#define EVENT(name, doing, doing_to, verdict, traits)              \
	{                                                          \
		name, doing, doing_to, "woken by", verdict, traits \
	}
#define STREAM(name, doing, doing_to, ended, verdict)                   \
	{                                                               \
		name, doing, doing_to, ended, verdict, TRAIT_DESCRIPTOR \
	}

static const struct wait_class classes[WAIT_KIND_COUNT] = {
	[WAIT_OTHER] =
		EVENT("other", "blocked", "blocked on", VERDICT_UNKNOWN, 0),
	[WAIT_MUTEX] =
		LOCK("mutex", "waiting for a mutex", "waiting for mutex", 0),
	[WAIT_RWLOCK] = LOCK("rwlock", "waiting for a read-write lock",
			     "waiting for read-write lock", 0),
	[WAIT_GIL] = LOCK("gil", "waiting for Python's GIL", NULL, 0),
	[WAIT_ROW_LOCK] = LOCK("row_lock", "waiting for a row lock", NULL, 0),
	[WAIT_LOCK] = LOCK("lock", "waiting for a lock", NULL, 0),
	[WAIT_FILE_LOCK] = LOCK("file_lock", "waiting for a file lock",
				"waiting for the file lock on",
				TRAIT_DESCRIPTOR),
	[WAIT_KERNEL_LOCK] = LOCK("kernel_lock",
				  "waiting for a lock in the kernel", NULL, 0),
	[WAIT_CONDITION] = EVENT("condition", "waiting on a condition variable",
				 "waiting on condition variable",
				 VERDICT_UNKNOWN, 0),
	[WAIT_SEMAPHORE] = EVENT("semaphore", "waiting on a semaphore",
				 "waiting on semaphore", VERDICT_UNKNOWN, 0),
	[WAIT_BARRIER] = EVENT("barrier", "waiting at a barrier",
			       "waiting at barrier", VERDICT_UNKNOWN, 0),
	[WAIT_FUTEX] = EVENT("futex", "waiting on a futex", "waiting on futex",
			     VERDICT_UNKNOWN, 0),
	[WAIT_PARK] = EVENT("park", "parked by the runtime", "parked on",
			    VERDICT_UNKNOWN, 0),
	[WAIT_WORK] =
		EVENT("work", "waiting for a request", NULL, VERDICT_IDLE, 0),
	[WAIT_JOIN] =
		EVENT("join", "joining a thread", NULL, VERDICT_UNKNOWN, 0),
	[WAIT_CHILD] = { "child", "waiting for a child", NULL, "namely",
			 VERDICT_UNKNOWN, 0 },
	[WAIT_PIPE_READ] = STREAM("pipe_read", "reading an empty pipe",
				  "reading empty", "filled by",
				  VERDICT_UNKNOWN),
	[WAIT_PIPE_WRITE] = STREAM("pipe_write", "writing to a full pipe",
				   "writing to full", "drained by",
				   VERDICT_HARMFUL),
	[WAIT_SOCKET_READ] =
		STREAM("socket_read", "waiting for data on a socket",
		       "waiting for data on", "sent by", VERDICT_UNKNOWN),
	[WAIT_SOCKET_WRITE] = STREAM("socket_write", "writing to a full socket",
				     "writing to full", "drained by",
				     VERDICT_HARMFUL),
	[WAIT_CONNECT] = STREAM("connect", "connecting a socket", "connecting",
				"accepted by", VERDICT_HARMFUL),
	[WAIT_ACCEPT] = STREAM("accept", "waiting for a connection",
			       "waiting for a connection on", "made by",
			       VERDICT_IDLE),
	[WAIT_POLL] =
		EVENT("poll", "waiting for events", NULL, VERDICT_UNKNOWN, 0),
	[WAIT_TERMINAL] = STREAM("terminal", "reading the terminal",
				 "reading terminal", "woken by", VERDICT_IDLE),
	[WAIT_SIGNAL] =
		EVENT("signal", "waiting for a signal", NULL, VERDICT_IDLE, 0),
	[WAIT_DISK_READ] = DEVICE("disk_read", "reading from disk", "reading",
				  TRAIT_DESCRIPTOR),
	[WAIT_DISK_WRITE] = DEVICE("disk_write", "writing to disk", "writing",
				   TRAIT_DESCRIPTOR),
	[WAIT_SYNC] =
		DEVICE("sync", "syncing to disk", "syncing", TRAIT_DESCRIPTOR),
	[WAIT_DISK] = DEVICE("disk", "waiting for the file system", NULL, 0),
	[WAIT_PAGE_FAULT] = DEVICE("page_fault",
				   "waiting for major page faults",
				   "waiting for major page faults in", 0),
	[WAIT_MEMORY] = DEVICE("memory", "waiting for free memory", NULL, 0),
	[WAIT_TIMER] = EVENT("timer", "sleeping on a timer", NULL,
			     VERDICT_UNKNOWN, TRAIT_FINAL),
	[WAIT_BACKOFF] = DEVICE("backoff",
				"sleeping on a timer between retries", NULL, 0),
	[WAIT_STOPPED] =
		EVENT("stopped", "stopped", NULL, VERDICT_UNKNOWN, TRAIT_FINAL),
	[WAIT_RUNNING] =
		EVENT("running", "running", NULL, VERDICT_UNKNOWN, TRAIT_FINAL),
	[WAIT_CPU] = DEVICE("cpu", "waiting for a CPU", NULL, 0),
};

const struct wait_class *wait_class(enum wait_kind kind)
{
	return &classes[kind];
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "harmful", "unknown", "idle" };

	return names[verdict];
}
