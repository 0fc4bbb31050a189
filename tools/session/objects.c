// SPDX-License-Identifier: GPL-2.0
#include "session/objects.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"
#include "session/file_name.h"
#include "session/other_end.h"
#include "session/tcp_watch.h"
#include "wait/classifier.h"
#include "target/syscall_poller.h"

/*
 * Each name is kept to the end of the run, so a stack that waits on a new object
 * every time gets only this many.
 */
#define NAMES_PER_STACK 256
/* A holder seen in a shorter wait is only one of several that took turns. */
#define OWNER_LEAST_NS (100 * NS_PER_MS)
/* A server that waits less than this for its client is not held up by it. */
#define CLIENT_LEAST_NS (20 * NS_PER_MS)
#define QUIET_CLIENT_COUNT 1024

/* A TCP client that had received data, after sending that many bytes, by since_ns. */
struct quiet_client {
	uint64_t inode;
	uint64_t since_ns;
	uint32_t sent_bytes;
};

struct admitted {
	UT_hash_handle hh;
	struct admitted_key {
		const struct stack *stack;
		uint64_t object;
	} key;
};

struct objects {
	struct target_ops *ops;
	struct pool *pool;
	uint64_t sweep_count;
	struct resolvers *resolvers;
	struct classifier *classifier;
	struct syscall_poller *poller;
	struct other_ends other_ends;
	struct peer_finder *peers;
	struct tcp_watch tcp_watch;
	struct admitted *admitted;
	ARRAY(uint32_t) name_counts; /* by the id of the stack */
	/* By inode, modulo their number. */
	struct quiet_client quiet_clients[QUIET_CLIENT_COUNT];
};

static int see_long_wait(void *context, int32_t pid,
			 const struct sleepprof_file *file)
{
	struct objects *objects = context;
	struct peer peer;

	tcp_watch_add(&objects->tcp_watch, pid, file, target_now(objects->ops));
	return peers_find(objects->peers, pid, file, &peer);
}

struct objects *objects_create(struct target_ops *ops,
			       const struct run_info *info,
			       struct resolvers *resolvers)
{
	__cleanup(objects_destroyp) struct objects *objects =
		calloc(1, sizeof(*objects));

	if (!objects)
		return NULL;
	objects->ops = ops;
	objects->pool = info->pool;
	objects->resolvers = resolvers;
	objects->classifier = classifier_create();
	objects->poller = syscall_poller_create(
		ops, !(info->capabilities & CAPABILITY_FILES), see_long_wait,
		objects);
	objects->peers = peers_create(ops, info);
	if (!objects->classifier || !objects->poller || !objects->peers)
		return NULL;
	return take_pointer(objects);
}

void objects_destroy(struct objects *objects)
{
	syscall_poller_destroyp(&objects->poller);
	other_ends_deinit(&objects->other_ends);
	peers_destroyp(&objects->peers);
	classifier_destroyp(&objects->classifier);
	hash_clear(objects->admitted, free);
	array_deinit(&objects->name_counts);
	free(objects);
}

int objects_cut(struct objects *objects)
{
	if (objects->sweep_count == pool_sweep_count(objects->pool))
		return 0;
	objects->sweep_count = pool_sweep_count(objects->pool);
	hash_clear(objects->admitted, free);
	array_deinit(&objects->name_counts);
	classifier_destroy(objects->classifier);
	objects->classifier = classifier_create();
	return objects->classifier ? 0 : -ENOMEM;
}

int objects_record(struct objects *objects, const struct record *record)
{
	if (record->type == RECORD_FORK || record->type == RECORD_FOUND ||
	    record->type == RECORD_COMM)
		return syscall_poller_follow(objects->poller, record->pid,
					     record->tid);
	if (record->type == RECORD_EXIT)
		syscall_poller_forget(objects->poller, record->tid);
	return 0;
}

int objects_tick(struct objects *objects, uint64_t now_ns)
{
	int error;

	other_ends_tick(&objects->other_ends, objects->ops, objects->poller,
			now_ns);
	error = syscall_poller_tick(objects->poller, now_ns);
	tcp_watch_tick(&objects->tcp_watch, objects->ops, now_ns);
	return error ?: peers_step(objects->peers, now_ns);
}

struct peer_finder *objects_peers(struct objects *objects)
{
	return objects->peers;
}

/* Gives 1 if the stack may have a name for this object, 0 if not, or -ENOMEM. */
static int admit(struct objects *objects, const struct stack *stack,
		 uint64_t object)
{
	struct admitted_key key = { stack, object };
	struct admitted *entry = hash_find(objects->admitted, key);

	if (entry)
		return 1;
	if (objects->name_counts.items[stack->id] == NAMES_PER_STACK)
		return 0;
	entry = hash_create(objects->admitted, key, key);
	if (!entry)
		return -ENOMEM;
	objects->name_counts.items[stack->id]++;
	return 1;
}

static int name_as(struct objects *objects, struct sleep *sleep,
		   enum object_type type, const char *name)
{
	sleep->object = pool_object(objects->pool, type, 0, name);
	return sleep->object ? 0 : -ENOMEM;
}

/* One address for all the futexes of a lock. It lies inside it, in any C library. */
static uint64_t futex_address(const struct wait *wait,
			      const struct syscall_args *args, size_t *size)
{
	/* A read-write lock's first word has this much when it is waited on. Its others have less. */
	const uint32_t readers_least = 4;
	uint64_t word = args->values[0], pair = word & ~7ULL;

	*size = 1;
	switch (wait->in_pthread ? wait->kind : WAIT_FUTEX) {
	case WAIT_CONDITION:
		/* On its way out of the wait it takes the mutex, with FUTEX_WAIT. */
		if ((args->values[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
			return word;
		*size = sizeof(pthread_cond_t);
		return pair;
	case WAIT_RWLOCK:
		*size = sizeof(pthread_rwlock_t);
		return (uint32_t)args->values[2] < readers_least ?
			       pair :
			       pair + sizeof(uint64_t);
	case WAIT_BARRIER:
		return pair;
	default:
		return word;
	}
}

/* The kernel's wake-up at a thread's exit is not private, and the word is its id. */
static bool is_join(const struct syscall_args *args)
{
	return (uint32_t)args->values[1] ==
		       (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) &&
	       (int32_t)args->values[2] > 1;
}

/* Only a poll inside the sleep shows what it waited on. If it goes on, one now is. */
static bool poll_of(struct objects *objects, const struct sleep *sleep,
		    uint64_t argument, struct poll_result *result)
{
	const struct thread *thread = sleep->thread;
	const struct poll_result *earlier = syscall_poller_recall(
		objects->poller, thread->tid, argument,
		sleep->end_ns - sleep->length_ns, sleep->end_ns);

	if (sleep->flags & SLEEP_UNFINISHED &&
	    syscall_poller_poll(objects->poller, thread->pid, thread->tid,
				argument, result))
		return true;
	if (earlier)
		*result = *earlier;
	return earlier;
}

static int32_t find_owner(struct objects *objects, const struct sleep *sleep,
			  uint64_t mutex)
{
	struct poll_result result;

	if (!(sleep->flags & SLEEP_UNFINISHED) &&
	    sleep->length_ns < OWNER_LEAST_NS)
		return 0;
	return poll_of(objects, sleep, mutex, &result) ? result.owner : 0;
}

static int name_futex(struct objects *objects, struct sleep *sleep,
		      const struct wait *wait, const struct syscall_args *args)
{
	size_t size;
	uint64_t address = futex_address(wait, args, &size);
	const char *name;
	int admitted;

	if (wait->kind == WAIT_FUTEX && is_join(args))
		return name_as(objects, sleep, OBJECT_THREAD_EXIT, NULL);
	if (!wait_class(wait->kind)->doing_to || wait->own_futex)
		return 0;
	if (wait->kind == WAIT_MUTEX && wait->in_pthread)
		sleep->owner_tid = find_owner(objects, sleep, address);

	admitted = admit(objects, sleep->stack, address);
	if (admitted <= 0)
		return admitted;
	name = resolvers_variable(objects->resolvers, sleep->thread, address,
				  size);
	return name ? name_as(objects, sleep, OBJECT_MEMORY, name) : -ENOMEM;
}

/* Another thread can close the descriptor during the sleep, and open another. */
static bool file_fits(const struct sleepprof_file *file, enum wait_kind kind)
{
	switch (kind) {
	case WAIT_OTHER:
	case WAIT_POLL:
		return true;
	case WAIT_PIPE_READ:
	case WAIT_PIPE_WRITE:
		return !S_ISSOCK(file->mode);
	case WAIT_SOCKET_READ:
	case WAIT_SOCKET_WRITE:
	case WAIT_CONNECT:
	case WAIT_ACCEPT:
		return S_ISSOCK(file->mode);
	default:
		return !S_ISSOCK(file->mode) && *file->name;
	}
}

static void find_other_end(struct objects *objects, struct sleep *sleep,
			   const struct sleepprof_file *file)
{
	int32_t tid =
		other_end_user(&objects->other_ends, sleep->thread->tid, file);

	/* Between two sockets of one machine, the waker is a soft interrupt. */
	if (sleep->waker.kind != WAKER_UNKNOWN &&
	    sleep->waker.kind != WAKER_INTERRUPT &&
	    sleep->length_ns < OWNER_LEAST_NS)
		return;
	if (tid)
		sleep->flags |= SLEEP_OWNER_IS_THREAD;
	else
		tid = other_end_holder(&objects->other_ends, objects->ops,
				       sleep, file);
	sleep->owner_tid = tid;
}

static int name_file(struct objects *objects, struct sleep *sleep,
		     const struct wait *wait, const struct sleepprof_file *file)
{
	struct file_name name;
	int admitted;

	if (!file_fits(file, wait->kind))
		return 0;
	file_name_make(file, &name);
	if (name.type == OBJECT_NONE)
		return 0;
	find_other_end(objects, sleep, file);
	admitted =
		admit(objects, sleep->stack,
		      name.id ?:
				XXH3_64bits_withSeed(name.name, strlen(name.name),
						     name.type));
	if (admitted <= 0)
		return admitted;
	sleep->object = pool_polled_object(objects->pool, name.type, name.id,
					   name.name, name.polled_for);
	return sleep->object ? 0 : -ENOMEM;
}

static int name_peer(struct objects *objects, struct sleep *sleep,
		     const struct sleepprof_file *file)
{
	if (file->flags & SLEEPPROF_FILE_SERVER &&
	    sleep->length_ns < CLIENT_LEAST_NS)
		return 0;
	return peers_find(objects->peers, sleep->thread->pid, file,
			  &sleep->peer);
}

/*
 * The kernel reads the file as the sleep ends, when a caller too has received last.
 * So an earlier sleep must have ended in that way, with nothing sent since.
 */
static bool was_quiet_before(struct objects *objects, const struct sleep *sleep,
			     const struct sleepprof_file *file)
{
	struct quiet_client *client =
		&objects->quiet_clients[file->inode % QUIET_CLIENT_COUNT];

	if (client->inode == file->inode &&
	    client->sent_bytes == file->sent_bytes)
		return client->since_ns <= sleep->end_ns - sleep->length_ns;
	*client = (struct quiet_client){ file->inode, sleep->end_ns,
					 file->sent_bytes };
	return false;
}

/* source is the flag that says where the kernel must have found the file, or 0. */
static int name_descriptor(struct objects *objects, struct sleep *sleep,
			   const struct wait *wait,
			   const struct syscall_args *args, uint16_t source)
{
	const uint16_t sources = SLEEPPROF_FILE_POLLED | SLEEPPROF_FILE_FAULT;
	const struct sleepprof_file *file = args->file;
	struct poll_result result;
	enum wait_kind kind;
	int error;

	if (file && (file->flags & sources) != source)
		return 0;
	if (!file) {
		if (source == SLEEPPROF_FILE_FAULT ||
		    !poll_of(objects, sleep, args->values[0], &result))
			return 0;
		file = &result.file;
		/* Whatever ends that wait, the thread has no other client to hear from. */
		if (result.is_in_set)
			return file->flags & SLEEPPROF_FILE_SERVER ?
				       name_peer(objects, sleep, file) :
				       0;
	}
	error = name_file(objects, sleep, wait, file);
	if (error || !object_is_socket(sleep->object))
		return error;
	kind = wait_refine(wait, sleep->object);
	if (file->flags & SLEEPPROF_FILE_RECEIVED_LAST &&
	    kind == WAIT_SOCKET_READ &&
	    (!args->file || was_quiet_before(objects, sleep, file)))
		sleep->flags |= SLEEP_UNASKED;
	sleep->tcp_delay =
		kind == WAIT_CONNECT ?
			tcp_watch_judge_connect(&objects->tcp_watch, sleep,
						file, args->file) :
			tcp_watch_judge(&objects->tcp_watch, sleep, file,
					wait->argument == ARGUMENT_EPOLL_SET);
	return name_peer(objects, sleep, file);
}

static int name_poll(struct objects *objects, struct sleep *sleep,
		     const struct wait *wait, const struct syscall_args *args,
		     int count)
{
	if (!count)
		return name_as(objects, sleep, OBJECT_NO_DESCRIPTOR, NULL);
	return name_descriptor(objects, sleep, wait, args,
			       SLEEPPROF_FILE_POLLED);
}

/* The stock back end cannot tell a timer from another interrupt, but the length can. */
static void infer_timeout(struct sleep *sleep, const struct wait *wait,
			  const struct syscall_args *args)
{
	int timeout_ms = 0;

	if (!strcmp(wait->syscall, "poll"))
		timeout_ms = (int)args->values[2];
	else if (!strcmp(wait->syscall, "epoll_wait") ||
		 !strcmp(wait->syscall, "epoll_pwait"))
		timeout_ms = (int)args->values[3];
	/* The timer starts a little before the thread leaves the CPU. */
	if (timeout_ms > 0 &&
	    (sleep->waker.kind == WAKER_UNKNOWN ||
	     sleep->waker.kind == WAKER_INTERRUPT) &&
	    !(sleep->flags & SLEEP_UNFINISHED) &&
	    sleep->length_ns >= timeout_ms * NS_PER_MS / 100 * 99)
		sleep->waker.kind = WAKER_TIMER;
}

int objects_name(struct objects *objects, struct sleep *sleep,
		 const struct syscall_args *args)
{
	const struct wait *wait;

	if (!args->known || sleep->kind != SLEEP_BLOCKED)
		return 0;
	wait = classifier_wait(objects->classifier, sleep->stack);
	if (!wait ||
	    array_reserve(&objects->name_counts, (size_t)sleep->stack->id + 1))
		return -ENOMEM;

	infer_timeout(sleep, wait, args);
	switch (wait->argument) {
	case ARGUMENT_FUTEX:
		return name_futex(objects, sleep, wait, args);
	case ARGUMENT_DESCRIPTOR:
		return name_descriptor(objects, sleep, wait, args, 0);
	case ARGUMENT_SELECT_COUNT:
		return name_poll(objects, sleep, wait, args,
				 (int)args->values[0]);
	case ARGUMENT_POLL_ARRAY:
		return name_poll(objects, sleep, wait, args,
				 (int)args->values[1]);
	case ARGUMENT_EPOLL_SET:
		return name_descriptor(objects, sleep, wait, args,
				       SLEEPPROF_FILE_POLLED);
	case ARGUMENT_FILE_FAULT:
		return name_descriptor(objects, sleep, wait, args,
				       SLEEPPROF_FILE_FAULT);
	default:
		return 0;
	}
}
