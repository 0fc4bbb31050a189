// SPDX-License-Identifier: GPL-2.0
#include "session/objects.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"
#include "wait/classifier.h"
#include "target/syscall_poller.h"

/*
 * Each name is kept to the end of the run, so a stack that waits on a new object
 * every time gets only this many.
 */
#define NAMES_PER_STACK 256
/* A holder seen in a shorter wait is only one of several that took turns. */
#define OWNER_LEAST_NS (100 * NS_PER_MS)

struct admitted {
	UT_hash_handle hh;
	struct admitted_key {
		const struct stack *stack;
		uint64_t object;
	} key;
};

struct stack_names {
	uint32_t count;
	const struct object *last_file;
};

struct objects {
	struct target_ops *ops;
	struct pool *pool;
	uint64_t sweep_count;
	struct resolvers *resolvers;
	struct classifier *classifier;
	struct descriptors *descriptors;
	struct syscall_poller *syscall_poller;
	struct admitted *admitted;
	ARRAY(struct stack_names) names; /* by the id of the stack */
	/* The descriptor of the latest sleep that lacked proof; pid 0 if none. */
	struct doubt {
		int32_t pid;
		int fd;
	} doubt;
};

struct objects *objects_create(struct target_ops *ops, struct pool *pool,
			       struct resolvers *resolvers)
{
	__cleanup(objects_destroyp) struct objects *objects =
		calloc(1, sizeof(*objects));

	if (!objects)
		return NULL;
	objects->ops = ops;
	objects->pool = pool;
	objects->resolvers = resolvers;
	objects->classifier = classifier_create();
	objects->descriptors = descriptors_create(ops);
	objects->syscall_poller =
		syscall_poller_create(ops, objects->descriptors);
	if (!objects->classifier || !objects->descriptors ||
	    !objects->syscall_poller)
		return NULL;
	return take_pointer(objects);
}

void objects_destroy(struct objects *objects)
{
	syscall_poller_destroyp(&objects->syscall_poller);
	descriptors_destroyp(&objects->descriptors);
	classifier_destroyp(&objects->classifier);
	hash_clear(objects->admitted, free);
	array_deinit(&objects->names);
	free(objects);
}

int objects_cut(struct objects *objects)
{
	/* An object must be interned in each period in which it is used. */
	descriptors_drop_objects(objects->descriptors);
	if (objects->sweep_count == pool_sweep_count(objects->pool))
		return 0;
	objects->sweep_count = pool_sweep_count(objects->pool);
	hash_clear(objects->admitted, free);
	array_deinit(&objects->names);
	classifier_destroy(objects->classifier);
	objects->classifier = classifier_create();
	return objects->classifier ? 0 : -ENOMEM;
}

int objects_record(struct objects *objects, const struct record *record)
{
	switch (record->type) {
	case RECORD_FORK:
	case RECORD_FOUND:
	case RECORD_COMM:
		return descriptors_follow(objects->descriptors, record->pid) ?:
			       syscall_poller_follow(objects->syscall_poller,
						     record->pid, record->tid);
	case RECORD_EXIT:
		syscall_poller_forget(objects->syscall_poller, record->tid);
		if (record->tid == record->pid)
			descriptors_forget(objects->descriptors, record->pid);
		return 0;
	default:
		return 0;
	}
}

int objects_tick(struct objects *objects, uint64_t now_ns)
{
	return syscall_poller_tick(objects->syscall_poller, now_ns) ?:
		       descriptors_tick(objects->descriptors, now_ns);
}

int objects_seek_proof(struct objects *objects)
{
	struct doubt doubt = objects->doubt;

	if (!doubt.pid)
		return 0;
	objects->doubt.pid = 0;
	return descriptors_glance(objects->descriptors, doubt.pid, doubt.fd);
}

/* Gives 1 if the stack may have a name for this object, 0 if not, or -ENOMEM. */
static int admit(struct objects *objects, const struct stack *stack,
		 uint64_t object)
{
	struct admitted_key key = { stack, object };
	struct admitted *entry = hash_find(objects->admitted, key);

	if (entry)
		return 1;
	if (objects->names.items[stack->id].count == NAMES_PER_STACK)
		return 0;
	entry = calloc(1, sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	entry->key = key;
	if (hash_add(objects->admitted, key, entry)) {
		free(entry);
		return -ENOMEM;
	}
	objects->names.items[stack->id].count++;
	return 1;
}

static int name_as(struct objects *objects, struct sleep *sleep,
		   enum object_type type, const char *name)
{
	sleep->object = pool_object(objects->pool, type, 0, name);
	return sleep->object ? 0 : -ENOMEM;
}

/* From the word that the kernel waits on to the start of glibc's object. */
static uint64_t futex_variable(enum wait_kind kind,
			       const struct syscall_args *args)
{
	uint64_t word = args->values[0], pair = word & ~7ULL;

	switch (kind) {
	case WAIT_CONDITION:
		/* On its way out of the wait it takes the mutex, with FUTEX_WAIT. */
		if ((args->values[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
			return word;
		return pair - offsetof(pthread_cond_t, __data.__g_signals);
	case WAIT_RWLOCK:
		return pair -
		       offsetof(pthread_rwlock_t, __data.__wrphase_futex);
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

static int32_t find_owner(struct objects *objects, const struct sleep *sleep,
			  uint64_t mutex)
{
	const struct thread *thread = sleep->thread;
	int32_t owner = 0;

	if (sleep->flags & SLEEP_UNFINISHED) {
		owner = mutex_owner(objects->ops, thread->tid, mutex);
		if (owner && thread_is_blocked_on(objects->ops, thread->pid,
						  thread->tid, mutex))
			return owner;
	}
	if (sleep->length_ns < OWNER_LEAST_NS)
		return 0;
	owner = syscall_poller_recall(objects->syscall_poller, thread->tid,
				      mutex, sleep->start_ns, sleep->end_ns);
	return MAX(owner, 0);
}

static int name_futex(struct objects *objects, struct sleep *sleep,
		      const struct wait *wait, const struct syscall_args *args)
{
	uint64_t address = wait->in_pthread ? futex_variable(wait->kind, args) :
					      args->values[0];
	const char *name;
	int admitted;

	if (wait->kind == WAIT_FUTEX && is_join(args))
		return name_as(objects, sleep, OBJECT_THREAD_EXIT, NULL);
	if (!wait_class(wait->kind)->doing_to)
		return 0;
	if (wait->kind == WAIT_MUTEX && wait->in_pthread)
		sleep->owner_tid = find_owner(objects, sleep, address);

	admitted = admit(objects, sleep->stack, address);
	if (admitted <= 0)
		return admitted;
	name = resolvers_variable(objects->resolvers, sleep->thread->pid,
				  address);
	return name ? name_as(objects, sleep, OBJECT_MEMORY, name) : -ENOMEM;
}

/* Sets file->object, unless nothing is known or the stack has had its share. */
static int file_identify(struct objects *objects, const struct stack *stack,
			 struct open_file *file)
{
	static const enum object_type sockets[] = {
		[SOCKET_PEER] = OBJECT_SOCKET_PEER,
		[SOCKET_CLIENT] = OBJECT_SOCKET_CLIENT,
		[SOCKET_SERVER] = OBJECT_SOCKET_SERVER,
	};
	enum object_type type = OBJECT_PIPE;
	const char *name = NULL;
	int admitted;

	if (file->type == OPEN_FILE_PATH) {
		type = OBJECT_FILE;
		name = file->link;
	} else if (file->type == OPEN_FILE_SOCKET) {
		if (!file->socket)
			return 0;
		name = *file->socket->address ? file->socket->address : NULL;
		type = name ? sockets[file->socket->role] : OBJECT_SOCKET;
	}
	admitted = admit(objects, stack,
			 name ? XXH3_64bits_withSeed(name, strlen(name), type) :
				file->inode);
	if (admitted <= 0)
		return admitted;
	file->object =
		pool_object(objects->pool, type, name ? 0 : file->inode, name);
	return file->object ? 0 : -ENOMEM;
}

/* One more guard against a descriptor that was reused. */
static bool file_fits(const struct open_file *file, enum wait_kind kind)
{
	switch (kind) {
	case WAIT_OTHER:
	case WAIT_POLL:
		return true;
	case WAIT_PIPE_READ:
	case WAIT_PIPE_WRITE:
		return file->type != OPEN_FILE_SOCKET;
	case WAIT_SOCKET_READ:
	case WAIT_SOCKET_WRITE:
	case WAIT_CONNECT:
	case WAIT_ACCEPT:
		return file->type == OPEN_FILE_SOCKET;
	default:
		return file->type == OPEN_FILE_PATH;
	}
}

static int find_file(struct objects *objects, const struct sleep *sleep,
		     uint64_t argument, struct open_file **file)
{
	const struct thread *thread = sleep->thread;
	struct descriptors *descriptors = objects->descriptors;
	int fd = (int)argument;
	int error = descriptors_find(descriptors, thread->pid, fd,
				     sleep->start_ns, sleep->end_ns, file);

	if (error || *file || !(sleep->flags & SLEEP_UNFINISHED))
		return error;
	/* If the sleep goes on, a look now is still a look during it. */
	error = descriptors_poll(descriptors, thread->pid, fd);
	if (error || !thread_is_blocked_on(objects->ops, thread->pid,
					   thread->tid, argument))
		return error;
	return descriptors_find(descriptors, thread->pid, fd, sleep->start_ns,
				target_now(objects->ops), file);
}

static int name_descriptor(struct objects *objects, struct sleep *sleep,
			   const struct wait *wait, uint64_t argument)
{
	struct stack_names *names = &objects->names.items[sleep->stack->id];
	struct doubt doubt = { sleep->thread->pid, (int)argument };
	struct open_file *file;
	int error = find_file(objects, sleep, argument, &file);

	if (!file)
		objects->doubt = doubt;
	if (error || !file || !file_fits(file, wait->kind))
		return error;
	file->user_tid = sleep->thread->tid;
	/* Between two sockets of one machine, the waker is a soft interrupt. */
	if (sleep->waker.kind == WAKER_UNKNOWN ||
	    sleep->waker.kind == WAKER_INTERRUPT ||
	    sleep->length_ns >= OWNER_LEAST_NS)
		sleep->owner_tid = descriptors_other_end(
			objects->descriptors, sleep->thread->pid, file);

	error = file->object ? 0 : file_identify(objects, sleep->stack, file);
	if (!file->object)
		return error;

	/*
	 * Between two looks a descriptor may have been another file and come back.
	 * If it is known to get reused, each stack needs proof, once, of its file.
	 */
	if (file->proven || !file->reused)
		names->last_file = file->object;
	if (names->last_file == file->object)
		sleep->object = file->object;
	else
		objects->doubt = doubt;
	return 0;
}

static int name_poll(struct objects *objects, struct sleep *sleep,
		     const struct wait *wait, const struct syscall_args *args)
{
	int fd;

	if (!(int)args->values[1])
		return name_as(objects, sleep, OBJECT_NO_DESCRIPTOR, NULL);
	fd = syscall_poller_recall(objects->syscall_poller, sleep->thread->tid,
				   args->values[0], sleep->start_ns,
				   sleep->end_ns);
	return fd < 0 ? 0 : name_descriptor(objects, sleep, wait, fd);
}

int objects_name(struct objects *objects, struct sleep *sleep,
		 const struct syscall_args *args)
{
	const struct wait *wait;

	if (!args->known || sleep->kind != SLEEP_BLOCKED)
		return 0;
	wait = classifier_wait(objects->classifier, sleep->stack);
	if (!wait ||
	    array_reserve(&objects->names, (size_t)sleep->stack->id + 1))
		return -ENOMEM;

	switch (wait->argument) {
	case ARGUMENT_FUTEX:
		return name_futex(objects, sleep, wait, args);
	case ARGUMENT_DESCRIPTOR:
		return name_descriptor(objects, sleep, wait, args->values[0]);
	case ARGUMENT_SELECT_COUNT:
		return (int)args->values[0] ?
			       0 :
			       name_as(objects, sleep, OBJECT_NO_DESCRIPTOR,
				       NULL);
	case ARGUMENT_POLL_ARRAY:
		return name_poll(objects, sleep, wait, args);
	default:
		return 0;
	}
}
