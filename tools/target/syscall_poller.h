/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Goes round the target's threads, a few for each tick, to see what they are
 * blocked in. Some things can be learnt only during a sleep: when Ctrl-C ends a
 * deadlock, the mutexes are gone by the time that its sleeps are heard of.
 */
#ifndef TARGET_SYSCALL_POLLER_H
#define TARGET_SYSCALL_POLLER_H

#include <stdbool.h>

#include "target/descriptor.h"

struct syscall_poller;

/* It has descriptors look at those that threads are blocked on. */
struct syscall_poller *syscall_poller_create(struct target_ops *ops,
					     struct descriptors *descriptors);
void syscall_poller_destroy(struct syscall_poller *syscall_poller);
DEFINE_CLEANUP(struct syscall_poller *, syscall_poller_destroy)

int syscall_poller_follow(struct syscall_poller *syscall_poller, int32_t pid,
			  int32_t tid);
void syscall_poller_forget(struct syscall_poller *syscall_poller, int32_t tid);

/* Call it every 15 to 60 ms. */
int syscall_poller_tick(struct syscall_poller *syscall_poller, uint64_t now_ns);

/*
 * What was seen behind the first argument of a call that tid was blocked in for
 * this interval: a mutex's holder, or the one descriptor of a poll(). Or -1.
 */
int32_t syscall_poller_recall(struct syscall_poller *syscall_poller,
			      int32_t tid, uint64_t argument, uint64_t from_ns,
			      uint64_t to_ns);

/* Whether the thread is blocked now, in a system call with this first argument. */
bool thread_is_blocked_on(struct target_ops *ops, int32_t pid, int32_t tid,
			  uint64_t argument);

/* The holder of a glibc mutex now, by its own pid namespace's id; or 0. */
int32_t mutex_owner(struct target_ops *ops, int32_t tid, uint64_t address);

#endif
