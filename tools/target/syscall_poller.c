// SPDX-License-Identifier: GPL-2.0
#include "target/syscall_poller.h"

#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"
#include "target/proc.h"

#define POLLS_PER_TICK 2
/* Unused looks add up to this many. */
#define POLL_ONCE_BURST 64
/* The pause between looks at a thread doubles while it does not move. */
#define SHORTEST_PAUSE_NS (25 * NS_PER_MS)
#define LONGEST_PAUSE_NS (800 * NS_PER_MS)

#define TID_LIMIT (1 << 22)
#define MUTEX_KIND_MASK 0x3ff

/* What was behind a call's first argument: a mutex's holder, or a polled descriptor. */
struct poll_result {
	uint64_t argument;
	uint64_t from_ns;
	uint64_t to_ns;
	int32_t value;
};

struct watched {
	UT_hash_handle hh;
	int32_t tid;
	int32_t pid;
	struct proc_call call;
	uint64_t due_ns;
	uint64_t pause_ns;
	/* The latest first. A sleep is asked about when the next has begun. */
	struct poll_result results[2];
	struct watched *prev, *next;
};

struct syscall_poller {
	struct target_ops *ops;
	struct descriptors *descriptors;
	struct watched *threads;
	struct watched *round;
	int polls;
};

struct syscall_poller *syscall_poller_create(struct target_ops *ops,
					     struct descriptors *descriptors)
{
	struct syscall_poller *syscall_poller =
		calloc(1, sizeof(*syscall_poller));

	if (syscall_poller) {
		syscall_poller->ops = ops;
		syscall_poller->descriptors = descriptors;
		syscall_poller->polls = POLL_ONCE_BURST;
	}
	return syscall_poller;
}

void syscall_poller_destroy(struct syscall_poller *syscall_poller)
{
	hash_clear(syscall_poller->threads, free);
	free(syscall_poller);
}

int syscall_poller_follow(struct syscall_poller *syscall_poller, int32_t pid,
			  int32_t tid)
{
	struct watched *thread = hash_find(syscall_poller->threads, tid);

	if (thread)
		return 0;
	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return -ENOMEM;
	thread->pid = pid;
	thread->tid = tid;
	if (hash_add(syscall_poller->threads, tid, thread)) {
		free(thread);
		return -ENOMEM;
	}
	DL_APPEND(syscall_poller->round, thread);
	return 0;
}

void syscall_poller_forget(struct syscall_poller *syscall_poller, int32_t tid)
{
	struct watched *thread = hash_find(syscall_poller->threads, tid);

	if (!thread)
		return;
	DL_DELETE(syscall_poller->round, thread);
	HASH_DEL(syscall_poller->threads, thread);
	free(thread);
}

/* The number is -1 unless the thread is blocked in a system call. */
static struct proc_call current_call(struct target_ops *ops, int32_t pid,
				     int32_t tid)
{
	struct proc_call call;
	char text[256];

	target_read_text(ops, text, sizeof(text), "/proc/%d/task/%d/syscall",
			 pid, tid);
	if (proc_parse_call(text, &call))
		return (struct proc_call){ .number = -1 };
	return call;
}

bool thread_is_blocked_on(struct target_ops *ops, int32_t pid, int32_t tid,
			  uint64_t argument)
{
	struct proc_call call = current_call(ops, pid, tid);

	return call.number >= 0 && call.arguments[0] == argument;
}

static bool read_whole(struct target_ops *ops, int32_t tid, uint64_t address,
		       void *to, size_t size)
{
	return target_read_memory(ops, tid, address, to, size) == (ssize_t)size;
}

int32_t mutex_owner(struct target_ops *ops, int32_t tid, uint64_t address)
{
	pthread_mutex_t mutex;
	const struct __pthread_mutex_s *fields = &mutex.__data;

	if (!read_whole(ops, tid, address, &mutex, sizeof(mutex)))
		return 0;
	/* Other libraries' mutexes have other things here. */
	if (!fields->__lock || !fields->__nusers ||
	    fields->__nusers >= TID_LIMIT ||
	    fields->__kind & ~MUTEX_KIND_MASK || fields->__owner < 0 ||
	    fields->__owner >= TID_LIMIT)
		return 0;
	return fields->__owner;
}

static bool takes_descriptor(long number)
{
	static const long numbers[] = {
		SYS_read,    SYS_readv,	  SYS_pread64,	 SYS_recvfrom,
		SYS_recvmsg, SYS_write,	  SYS_writev,	 SYS_pwrite64,
		SYS_sendto,  SYS_sendmsg, SYS_accept,	 SYS_accept4,
		SYS_connect, SYS_fsync,	  SYS_fdatasync, SYS_flock,
		SYS_fcntl,
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

/* The one descriptor that the call polls for input, or -1. */
static int polled_descriptor(struct target_ops *ops, int32_t tid,
			     const struct proc_call *call)
{
	bool is_poll = call->number == SYS_ppoll;
	struct pollfd entry;

#ifdef SYS_poll
	is_poll |= call->number == SYS_poll;
#endif
	if (!is_poll || call->arguments[1] != 1 ||
	    !read_whole(ops, tid, call->arguments[0], &entry, sizeof(entry)))
		return -1;
	return entry.events & POLLOUT ? -1 : entry.fd;
}

static int poll_once_at(struct syscall_poller *syscall_poller,
			struct watched *thread)
{
	uint64_t now_ns = target_now(syscall_poller->ops);
	struct proc_call call =
		current_call(syscall_poller->ops, thread->pid, thread->tid);
	bool moved = call.number != thread->call.number ||
		     call.arguments[0] != thread->call.arguments[0];
	int32_t owner = call.number == SYS_futex ?
				mutex_owner(syscall_poller->ops, thread->tid,
					    call.arguments[0]) :
				0;
	int fd = polled_descriptor(syscall_poller->ops, thread->tid, &call);

	thread->call = call;
	if (moved || fd >= 0 || !thread->pause_ns)
		thread->pause_ns = SHORTEST_PAUSE_NS;
	else
		thread->pause_ns = MIN(2 * thread->pause_ns, LONGEST_PAUSE_NS);
	thread->due_ns = now_ns + thread->pause_ns;

	if (owner || fd >= 0) {
		thread->results[1] = thread->results[0];
		thread->results[0] =
			(struct poll_result){ call.arguments[0], now_ns,
					      target_now(syscall_poller->ops),
					      owner ?: fd };
	}
	if (takes_descriptor(call.number))
		fd = (int)call.arguments[0];
	return fd < 0 ? 0 :
			descriptors_poll(syscall_poller->descriptors,
					 thread->pid, fd);
}

int syscall_poller_tick(struct syscall_poller *syscall_poller, uint64_t now_ns)
{
	unsigned int turns =
		MIN(HASH_COUNT(syscall_poller->threads), POLL_ONCE_BURST);
	int error = 0;

	syscall_poller->polls =
		MIN(syscall_poller->polls + POLLS_PER_TICK, POLL_ONCE_BURST);
	for (; turns && syscall_poller->polls && !error; turns--) {
		struct watched *thread = syscall_poller->round;

		DL_DELETE(syscall_poller->round, thread);
		DL_APPEND(syscall_poller->round, thread);
		if (now_ns < thread->due_ns)
			continue;
		syscall_poller->polls--;
		error = poll_once_at(syscall_poller, thread);
	}
	return error;
}

int32_t syscall_poller_recall(struct syscall_poller *syscall_poller,
			      int32_t tid, uint64_t argument, uint64_t from_ns,
			      uint64_t to_ns)
{
	const struct watched *thread = hash_find(syscall_poller->threads, tid);

	for (size_t i = 0; thread && i < ARRAY_SIZE(thread->results); i++) {
		const struct poll_result *seen = &thread->results[i];

		if (seen->argument == argument && seen->from_ns >= from_ns &&
		    seen->to_ns <= to_ns)
			return seen->value;
	}
	return -1;
}
