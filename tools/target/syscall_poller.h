/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Polls the target's threads in rotation, a few at each tick, to see which system
 * call they are blocked in. Some things can be read only during a sleep: when Ctrl-C
 * ends a deadlock, the mutexes are gone before the sleeps' records arrive.
 */
#ifndef TARGET_SYSCALL_POLLER_H
#define TARGET_SYSCALL_POLLER_H

#include "base/cleanup.h"
#include "target/descriptor.h"
#include "target/proc.h"

/* What the first argument of a blocked thread's system call referred to. */
struct poll_result {
	uint64_t argument;
	uint64_t from_ns, to_ns;
	/* A glibc mutex's holder, by its own pid namespace's id; or 0. */
	int32_t owner;
	/* The argument is an epoll set, and the file is the only socket in it. */
	bool is_in_set;
	struct sleepprof_file file;
};

/* Is told of a socket on which a thread is blocked. Gives 0 or -ENOMEM. */
typedef int socket_visitor(void *context, int32_t pid,
			   const struct sleepprof_file *file);

struct syscall_poller;

/* Without with_files, its rounds are only for mutexes' holders and long waits on sockets. */
struct syscall_poller *syscall_poller_create(struct target_ops *ops,
					     bool with_files,
					     socket_visitor *visit,
					     void *context);
void syscall_poller_destroy(struct syscall_poller *poller);
DEFINE_CLEANUP(struct syscall_poller *, syscall_poller_destroy)

int syscall_poller_follow(struct syscall_poller *poller, int32_t pid,
			  int32_t tid);
void syscall_poller_forget(struct syscall_poller *poller, int32_t tid);

/* Appends the processes whose leaders it follows. */
int syscall_poller_list(const struct syscall_poller *poller,
			struct id_list *pids);

int syscall_poller_tick(struct syscall_poller *poller, uint64_t now_ns);

/* A poll that fell inside that interval, and saw that argument; or NULL. */
const struct poll_result *
syscall_poller_recall(const struct syscall_poller *poller, int32_t tid,
		      uint64_t argument, uint64_t from_ns, uint64_t to_ns);

/* Gives false unless the thread is blocked with that argument before and after. */
bool syscall_poller_poll(struct syscall_poller *poller, int32_t pid,
			 int32_t tid, uint64_t argument,
			 struct poll_result *result);

#endif
