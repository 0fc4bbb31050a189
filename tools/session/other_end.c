// SPDX-License-Identifier: GPL-2.0
#include "session/other_end.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/hash.h"

/* Each takes a system call or two. */
#define SEARCH_DESCRIPTORS 4096
#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S
#define SEARCH_SHARE 200

struct end_holder {
	UT_hash_handle hh;
	uint64_t key;
	int32_t pid; /* 0 for several */
	int fd;
};

/* The same for an IPv4 address and its IPv6 form. */
static uint64_t endpoint_hash(const struct sleepprof_file *file,
			      const uint8_t *address, uint16_t port)
{
	return XXH3_64bits_withSeed(
		address + (file->family == AF_INET ? 0 : 12), 4, port);
}

/* Of the file's own end, or of its other one. 0 if it has none. */
static uint64_t end_key(const struct sleepprof_file *file, bool other)
{
	bool writes = file->flags & SLEEPPROF_FILE_WRITABLE;
	uint64_t local, remote;

	if (S_ISFIFO(file->mode) && !*file->name)
		return file->inode * 3 + 1 + (writes != other);
	if (!S_ISSOCK(file->mode))
		return 0;
	if (!file->remote_port)
		return (other ? file->peer_inode : file->inode) * 3;
	local = endpoint_hash(file, file->local, file->local_port);
	remote = endpoint_hash(file, file->remote, file->remote_port);
	return other ? remote * 3 + local : local * 3 + remote;
}

void other_ends_deinit(struct other_ends *ends)
{
	hash_clear(ends->holders, free);
}

int32_t other_end_user(struct other_ends *ends, int32_t tid,
		       const struct sleepprof_file *file)
{
	uint64_t key = end_key(file, false), other_key = end_key(file, true);
	struct end_user *own = &ends->users[key % END_USER_COUNT];
	const struct end_user *other = &ends->users[other_key % END_USER_COUNT];

	if (!other_key)
		return 0;
	*own = (struct end_user){ key, own->key == key && own->tid != tid ?
					       0 :
					       tid };
	return other->key == other_key ? other->tid : 0;
}

static int holder_add(void *context, int32_t pid,
		      const struct sleepprof_file *file)
{
	struct other_ends *ends = context;
	uint64_t key = end_key(file, false);
	struct end_holder *holder = hash_find(ends->holders, key);

	if (holder && holder->pid != pid)
		holder->pid = 0;
	if (holder || !key)
		return 0;
	holder = malloc(sizeof(*holder));
	if (!holder)
		return -ENOMEM;
	*holder = (struct end_holder){ .key = key, .pid = pid, .fd = file->fd };
	if (!hash_add(ends->holders, key, holder))
		return 0;
	free(holder);
	return -ENOMEM;
}

/* A search that is cut short cannot say that a holder is the only one. */
static void search(struct other_ends *ends, struct target_ops *ops,
		   const struct syscall_poller *poller)
{
	__cleanup(id_list_deinit) struct id_list pids = {};
	size_t budget = SEARCH_DESCRIPTORS;
	int error = syscall_poller_list(poller, &pids);

	other_ends_deinit(ends);
	array_for_each(pid, &pids.ids)
		error = error ?:
				descriptors_visit(ops, *pid, &budget,
						  holder_add, ends);
	if (error)
		other_ends_deinit(ends);
}

void other_ends_tick(struct other_ends *ends, struct target_ops *ops,
		     const struct syscall_poller *poller, uint64_t now_ns)
{
	uint64_t began_ns;

	if (now_ns < ends->searched_to_ns + ends->pause_ns)
		return;
	began_ns = ops->clock(ops, CLOCK_THREAD_CPUTIME_ID);
	ends->searched_from_ns = target_now(ops);
	search(ends, ops, poller);
	ends->searched_to_ns = target_now(ops);
	ends->pause_ns =
		MIN(2 * ends->pause_ns + SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
	/* A small target's first searches are worth more than their share. */
	if (ends->pause_ns == LONGEST_PAUSE_NS)
		ends->pause_ns =
			MAX(ends->pause_ns,
			    SEARCH_SHARE *
				    (ops->clock(ops, CLOCK_THREAD_CPUTIME_ID) -
				     began_ns));
}

int32_t other_end_holder(const struct other_ends *ends, struct target_ops *ops,
			 const struct sleep *sleep,
			 const struct sleepprof_file *file)
{
	/* A search knows a socket only by its inode. */
	uint64_t key = S_ISSOCK(file->mode) ? file->peer_inode * 3 :
					      end_key(file, true);
	const struct end_holder *holder = hash_find(ends->holders, key);
	struct sleepprof_file held;

	if (!holder || !holder->pid || holder->pid == sleep->thread->pid ||
	    ends->searched_from_ns > sleep->end_ns)
		return 0;
	if (ends->searched_from_ns >= sleep->end_ns - sleep->length_ns)
		return holder->pid;
	/* It had it before the sleep. Does it still? */
	return descriptor_read(ops, holder->pid, holder->pid, holder->fd,
			       &held) &&
			       end_key(&held, false) == key ?
		       holder->pid :
		       0;
}
