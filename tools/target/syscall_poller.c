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

#define LOOKS_PER_TICK 2
/* Unused looks add up to this many. */
#define LOOK_BURST 64
/* The pause between looks at a thread doubles while it does not move. */
#define SHORTEST_PAUSE_NS (25 * NS_PER_MS)
#define LONGEST_PAUSE_NS (800 * NS_PER_MS)

#define TID_LIMIT (1 << 22)
#define MUTEX_KIND_MASK 0x3ff

/* What was behind a call's first argument: a mutex's holder, or a polled descriptor. */
struct sighting {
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
	struct sighting sightings[2];
	struct watched *prev, *next;
};

struct lookout {
	struct target_ops *ops;
	struct descriptors *descriptors;
	struct watched *threads;
	struct watched *round;
	int looks;
};

struct lookout *lookout_create(struct target_ops *ops,
			       struct descriptors *descriptors)
{
	struct lookout *lookout = calloc(1, sizeof(*lookout));

	if (lookout) {
		lookout->ops = ops;
		lookout->descriptors = descriptors;
		lookout->looks = LOOK_BURST;
	}
	return lookout;
}

void lookout_destroy(struct lookout *lookout)
{
	hash_clear(lookout->threads, free);
	free(lookout);
}

int lookout_follow(struct lookout *lookout, int32_t pid, int32_t tid)
{
	struct watched *thread = hash_find(lookout->threads, tid);

	if (thread)
		return 0;
	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return -ENOMEM;
	thread->pid = pid;
	thread->tid = tid;
	if (hash_add(lookout->threads, tid, thread)) {
		free(thread);
		return -ENOMEM;
	}
	DL_APPEND(lookout->round, thread);
	return 0;
}

void lookout_forget(struct lookout *lookout, int32_t tid)
{
	struct watched *thread = hash_find(lookout->threads, tid);

	if (!thread)
		return;
	DL_DELETE(lookout->round, thread);
	HASH_DEL(lookout->threads, thread);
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

static int look_at(struct lookout *lookout, struct watched *thread)
{
	uint64_t now_ns = target_now(lookout->ops);
	struct proc_call call =
		current_call(lookout->ops, thread->pid, thread->tid);
	bool moved = call.number != thread->call.number ||
		     call.arguments[0] != thread->call.arguments[0];
	int32_t owner = call.number == SYS_futex ?
				mutex_owner(lookout->ops, thread->tid,
					    call.arguments[0]) :
				0;
	int fd = polled_descriptor(lookout->ops, thread->tid, &call);

	thread->call = call;
	if (moved || fd >= 0 || !thread->pause_ns)
		thread->pause_ns = SHORTEST_PAUSE_NS;
	else
		thread->pause_ns = MIN(2 * thread->pause_ns, LONGEST_PAUSE_NS);
	thread->due_ns = now_ns + thread->pause_ns;

	if (owner || fd >= 0) {
		thread->sightings[1] = thread->sightings[0];
		thread->sightings[0] =
			(struct sighting){ call.arguments[0], now_ns,
					   target_now(lookout->ops),
					   owner ?: fd };
	}
	if (takes_descriptor(call.number))
		fd = (int)call.arguments[0];
	return fd < 0 ? 0 :
			descriptors_look(lookout->descriptors, thread->pid, fd);
}

int lookout_tick(struct lookout *lookout, uint64_t now_ns)
{
	unsigned int turns = MIN(HASH_COUNT(lookout->threads), LOOK_BURST);
	int error = 0;

	lookout->looks = MIN(lookout->looks + LOOKS_PER_TICK, LOOK_BURST);
	for (; turns && lookout->looks && !error; turns--) {
		struct watched *thread = lookout->round;

		DL_DELETE(lookout->round, thread);
		DL_APPEND(lookout->round, thread);
		if (now_ns < thread->due_ns)
			continue;
		lookout->looks--;
		error = look_at(lookout, thread);
	}
	return error;
}

int32_t lookout_recall(struct lookout *lookout, int32_t tid, uint64_t argument,
		       uint64_t from_ns, uint64_t to_ns)
{
	const struct watched *thread = hash_find(lookout->threads, tid);

	for (size_t i = 0; thread && i < ARRAY_SIZE(thread->sightings); i++) {
		const struct sighting *seen = &thread->sightings[i];

		if (seen->argument == argument && seen->from_ns >= from_ns &&
		    seen->to_ns <= to_ns)
			return seen->value;
	}
	return -1;
}
