// SPDX-License-Identifier: GPL-2.0
#include "target/syscall_poller.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"
#include "target/epoll_set.h"
#include "target/proc.h"
#include "target/socket.h"

#define POLLS_PER_TICK 8
/* The budget of polls that were not used accumulates up to this many. */
#define POLL_BURST 64
/* The pause between two polls of a thread doubles for as long as the thread has not run. */
#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_PAUSE_NS (800 * NS_PER_MS)

/* An epoll set that has many members is left alone for this long. */
#define CROWDED_SET_NS (10 * NS_PER_S)

#define RESULTS_KEPT 4
#define TID_LIMIT (1 << 22)
#define MUTEX_KIND_MASK 0x3ff

struct watched {
	UT_hash_handle hh;
	int32_t tid;
	int32_t pid;
	struct proc_call call;
	uint64_t due_ns;
	uint64_t pause_ns;
	/* Of the socket that the last poll found, or 0. */
	uint64_t inode;
	uint64_t set_due_ns;
	/* NULL, or the last few that found something, in a ring. */
	struct poll_result *results;
	unsigned int result_count;
	struct watched *prev, *next;
};

struct syscall_poller {
	struct target_ops *ops;
	struct sockets *sockets;
	bool with_files;
	socket_visitor *visit;
	void *context;
	struct watched *threads;
	struct watched *round;
	int polls;
};

struct syscall_poller *syscall_poller_create(struct target_ops *ops,
					     bool with_files,
					     socket_visitor *visit,
					     void *context)
{
	struct syscall_poller *poller = malloc(sizeof(*poller));

	if (!poller)
		return NULL;
	*poller = (struct syscall_poller){ .ops = ops,
					   .sockets = sockets_create(ops),
					   .with_files = with_files,
					   .visit = visit,
					   .context = context,
					   .polls = POLL_BURST };
	if (poller->sockets)
		return poller;
	free(poller);
	return NULL;
}

static void watched_destroy(struct watched *thread)
{
	free(thread->results);
	free(thread);
}

void syscall_poller_destroy(struct syscall_poller *poller)
{
	hash_clear(poller->threads, watched_destroy);
	sockets_destroy(poller->sockets);
	free(poller);
}

int syscall_poller_list(const struct syscall_poller *poller,
			struct id_list *pids)
{
	for (const struct watched *each = poller->threads; each;
	     each = each->hh.next)
		if (each->tid == each->pid && array_push(&pids->ids, each->pid))
			return -ENOMEM;
	return 0;
}

int syscall_poller_follow(struct syscall_poller *poller, int32_t pid,
			  int32_t tid)
{
	struct watched *thread = hash_find(poller->threads, tid);

	if (thread)
		return 0;
	thread = hash_create(poller->threads, tid, tid);
	if (!thread)
		return -ENOMEM;
	thread->pid = pid;
	DL_APPEND(poller->round, thread);
	return 0;
}

void syscall_poller_forget(struct syscall_poller *poller, int32_t tid)
{
	struct watched *thread = hash_find(poller->threads, tid);

	if (!thread)
		return;
	DL_DELETE(poller->round, thread);
	HASH_DEL(poller->threads, thread);
	watched_destroy(thread);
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

static bool read_whole(struct target_ops *ops, int32_t tid, uint64_t address,
		       void *to, size_t size)
{
	return target_read_memory(ops, tid, address, to, size) == (ssize_t)size;
}

static int32_t mutex_owner(struct target_ops *ops, int32_t tid,
			   uint64_t address)
{
	pthread_mutex_t mutex;
	const struct __pthread_mutex_s *fields = &mutex.__data;

	if (!read_whole(ops, tid, address, &mutex, sizeof(mutex)))
		return 0;
	/*
	 * Another C library's mutex has other fields here, so check that the values
	 * fit glibc's.
	 */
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

/* The one descriptor that the call polls, or -1. Gives its SLEEPPROF_FILE_* flags too. */
static int polled_descriptor(struct target_ops *ops, int32_t tid,
			     const struct proc_call *call, uint16_t *flags)
{
	bool is_poll = call->number == SYS_ppoll;
	struct pollfd entry;

#ifdef SYS_poll
	is_poll |= call->number == SYS_poll;
#endif
	if (!is_poll || call->arguments[1] != 1 ||
	    !read_whole(ops, tid, call->arguments[0], &entry, sizeof(entry)))
		return -1;
	*flags = SLEEPPROF_FILE_POLLED |
		 (entry.events & POLLOUT ? SLEEPPROF_FILE_POLLED_OUT : 0);
	return entry.fd;
}

static bool takes_epoll_set(long number)
{
#ifdef SYS_epoll_wait
	if (number == SYS_epoll_wait)
		return true;
#endif
	return number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
}

static bool look_into_set(struct target_ops *ops, struct watched *thread,
			  int set, struct sleepprof_file *file)
{
	uint64_t now_ns = target_now(ops);
	int count;

	if (now_ns < thread->set_due_ns)
		return false;
	count = epoll_set_count_sockets(ops, thread->pid, thread->tid, set,
					file);
	if (count > 1)
		thread->set_due_ns = now_ns + CROWDED_SET_NS;
	if (count != 1)
		file->mode = 0;
	return count == 1;
}

/*
 * Reads the mutex or file that the call's argument refers to. Gives whether there is
 * one.
 */
static bool look_behind(struct target_ops *ops, struct watched *thread,
			const struct proc_call *call,
			struct poll_result *result)
{
	int32_t tid = thread->tid;
	uint16_t flags = 0;
	int fd = takes_descriptor(call->number) ?
			 (int)call->arguments[0] :
			 polled_descriptor(ops, tid, call, &flags);

	result->argument = call->arguments[0];
	result->owner = call->number == SYS_futex ?
				mutex_owner(ops, tid, call->arguments[0]) :
				0;
	result->file.mode = 0;
	result->is_in_set = takes_epoll_set(call->number) &&
			    look_into_set(ops, thread, (int)call->arguments[0],
					  &result->file);
	if (fd >= 0 &&
	    descriptor_read(ops, thread->pid, tid, fd, &result->file))
		result->file.flags |= flags;
	return result->owner || result->file.mode;
}

/*
 * A socket stays the one that its inode says, so this need not be inside the sleep,
 * unless it sets a flag that is as of this moment.
 */
static int describe(struct syscall_poller *poller, int32_t tid,
		    struct sleepprof_file *file)
{
	return S_ISSOCK(file->mode) ?
		       sockets_describe(poller->sockets, tid, file) :
		       0;
}

bool syscall_poller_poll(struct syscall_poller *poller, int32_t pid,
			 int32_t tid, uint64_t argument,
			 struct poll_result *result)
{
	struct watched unknown = { .tid = tid, .pid = pid };
	struct watched *thread = hash_find(poller->threads, tid) ?: &unknown;
	struct target_ops *ops = poller->ops;
	struct proc_call before = current_call(ops, pid, tid), after;

	if (before.number < 0 || before.arguments[0] != argument ||
	    !look_behind(ops, thread, &before, result) ||
	    describe(poller, tid, &result->file))
		return false;
	after = current_call(ops, pid, tid);
	return !memcmp(&before, &after, sizeof(before));
}

static int keep_result(struct syscall_poller *poller, struct watched *thread,
		       struct poll_result *result)
{
	thread->results = thread->results ?:
					    calloc(RESULTS_KEPT, sizeof(*result));
	if (!thread->results || describe(poller, thread->tid, &result->file))
		return -ENOMEM;
	if (result->file.flags &
	    (SLEEPPROF_FILE_RECEIVED_LAST | SLEEPPROF_FILE_POLLED_OUT))
		result->to_ns = target_now(poller->ops);
	thread->results[thread->result_count++ % RESULTS_KEPT] = *result;
	return S_ISSOCK(result->file.mode) ?
		       poller->visit(poller->context, thread->pid,
				     &result->file) :
		       0;
}

static int poll_thread(struct syscall_poller *poller, struct watched *thread)
{
	struct poll_result result = { .from_ns = target_now(poller->ops) };
	struct proc_call call =
		current_call(poller->ops, thread->pid, thread->tid);
	bool found = look_behind(poller->ops, thread, &call, &result);
	uint64_t inode = S_ISSOCK(result.file.mode) ? result.file.inode : 0;
	bool moved = call.number != thread->call.number ||
		     call.arguments[0] != thread->call.arguments[0] ||
		     inode != thread->inode;

	result.to_ns = target_now(poller->ops);
	thread->call = call;
	thread->inode = inode;
	/* The same call on a descriptor may well be another sleep. */
	if (moved || (poller->with_files && result.file.mode) ||
	    !thread->pause_ns)
		thread->pause_ns = SHORTEST_PAUSE_NS;
	else
		thread->pause_ns = MIN(2 * thread->pause_ns, LONGEST_PAUSE_NS);
	thread->due_ns = result.from_ns + thread->pause_ns;
	/* Describing a new socket takes milliseconds, which only a long wait is worth. */
	if (!found ||
	    !(poller->with_files || result.owner || (inode && !moved)))
		return 0;
	return keep_result(poller, thread, &result);
}

int syscall_poller_tick(struct syscall_poller *poller, uint64_t now_ns)
{
	unsigned int turns = MIN(HASH_COUNT(poller->threads), POLL_BURST);
	int error = 0;

	poller->polls = MIN(poller->polls + POLLS_PER_TICK, POLL_BURST);
	for (; turns && poller->polls && !error; turns--) {
		struct watched *thread = poller->round;

		DL_DELETE(poller->round, thread);
		DL_APPEND(poller->round, thread);
		if (now_ns < thread->due_ns)
			continue;
		poller->polls--;
		error = poll_thread(poller, thread);
	}
	return error;
}

const struct poll_result *
syscall_poller_recall(const struct syscall_poller *poller, int32_t tid,
		      uint64_t argument, uint64_t from_ns, uint64_t to_ns)
{
	const struct watched *thread = hash_find(poller->threads, tid);

	for (size_t i = 0; thread && thread->results && i < RESULTS_KEPT; i++) {
		const struct poll_result *seen = &thread->results[i];

		if (seen->argument == argument && seen->from_ns >= from_ns &&
		    seen->to_ns <= to_ns)
			return seen;
	}
	return NULL;
}
