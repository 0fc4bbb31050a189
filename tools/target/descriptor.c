// SPDX-License-Identifier: GPL-2.0
#include "target/descriptor.h"

#include <assert.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <utlist.h>

#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"

/* Looks for each tick: at descriptors in use, after a sleep, and in scans. */
#define BUSY_POLLS 6
#define LATE_POLLS 16
#define SCAN_POLLS 2
/* A scan takes a process's first descriptors. Unused looks add up to as many. */
#define SCAN_LIMIT 64
#define SCAN_PERIOD_NS NS_PER_S
#define GRACE_NS (NS_PER_S / 2)
#define BUSY_NS (2 * NS_PER_S)
/* Sockets and the search for other ends each get 1/200 of a CPU, and can save. */
#define SEARCH_SHARE 200
#define SEARCH_BURST_NS ((int64_t)(20 * NS_PER_MS))
/* The first sockets are described whatever that takes on this machine. */
#define FREE_SOCKETS 16
#define RETRY_NS (100 * NS_PER_MS)

/*
 * A descriptor can be closed and reopened twice between two looks. The more
 * often it has been seen to change, the longer it must hold still to be trusted.
 */
#define LEAST_POLLS 3
#define MOST_POLLS 192
#define FILES_KEPT 3

struct descriptor {
	UT_hash_handle hh;
	int fd;
	struct table *table;
	/* The latest first. A closed descriptor is a file with an empty link. */
	struct open_file files[FILES_KEPT];
	/* It is in the list of busy descriptors while this is not 0. */
	uint64_t busy_until_ns;
	struct descriptor *prev, *next;
};

struct table {
	UT_hash_handle hh;
	int32_t pid;
	struct descriptor *descriptors;
	uint64_t scan_ns;
	uint64_t scan_period_ns;
	/* Once this is set it is in the list of the gone, not of the scans. */
	uint64_t expiry_ns;
	struct table *prev, *next;
};

struct descriptors {
	struct target_ops *ops;
	struct table *tables;
	/* Both lists are served from the front, and rejoined at the back. */
	struct table *scans;
	struct descriptor *busy;
	struct table *gone;
	uint64_t now_ns;
	int late_polls;
	int scan_polls;
	int64_t search_budget_ns;
	int64_t socket_budget_ns;
	uint64_t socket_count;
	struct sockets *sockets;
};

struct descriptors *descriptors_create(struct target_ops *ops)
{
	__cleanup(freep) struct descriptors *descriptors =
		calloc(1, sizeof(*descriptors));

	if (!descriptors)
		return NULL;
	descriptors->ops = ops;
	descriptors->now_ns = target_now(ops);
	descriptors->late_polls = LATE_POLLS;
	descriptors->scan_polls = SCAN_LIMIT;
	descriptors->search_budget_ns = SEARCH_BURST_NS;
	descriptors->socket_budget_ns = SEARCH_BURST_NS;
	descriptors->sockets = sockets_create(ops);
	return descriptors->sockets ? take_pointer(descriptors) : NULL;
}

static void file_deinit(struct open_file *file)
{
	free(file->link);
	free(file->socket);
}

static void descriptor_destroy(struct descriptor *descriptor)
{
	for (int i = 0; i < FILES_KEPT; i++)
		file_deinit(&descriptor->files[i]);
	free(descriptor);
}

static void table_destroy(struct table *table)
{
	hash_clear(table->descriptors, descriptor_destroy);
	free(table);
}

void descriptors_destroy(struct descriptors *descriptors)
{
	hash_clear(descriptors->tables, table_destroy);
	sockets_destroy(descriptors->sockets);
	free(descriptors);
}

static void table_expire(struct descriptors *descriptors, struct table *table)
{
	for (struct descriptor *each = table->descriptors; each;
	     each = each->hh.next)
		if (each->busy_until_ns)
			DL_DELETE(descriptors->busy, each);
	DL_DELETE(descriptors->gone, table);
	assert(descriptors->tables);
	HASH_DEL(descriptors->tables, table);
	table_destroy(table);
}

int descriptors_follow(struct descriptors *descriptors, int32_t pid)
{
	struct table *table = hash_find(descriptors->tables, pid);

	if (table && !table->expiry_ns)
		return 0;
	if (table)
		table_expire(descriptors, table);
	table = calloc(1, sizeof(*table));
	if (!table)
		return -ENOMEM;
	table->pid = pid;
	table->scan_period_ns = SCAN_PERIOD_NS / 128;
	if (hash_add(descriptors->tables, pid, table)) {
		free(table);
		return -ENOMEM;
	}
	DL_PREPEND(descriptors->scans, table);
	return 0;
}

void descriptors_forget(struct descriptors *descriptors, int32_t pid)
{
	struct table *table = hash_find(descriptors->tables, pid);

	if (!table || table->expiry_ns)
		return;
	table->expiry_ns = descriptors->now_ns + GRACE_NS;
	DL_DELETE(descriptors->scans, table);
	DL_APPEND(descriptors->gone, table);
}

void descriptors_drop_objects(struct descriptors *descriptors)
{
	for (struct table *table = descriptors->tables; table;
	     table = table->hh.next)
		for (struct descriptor *each = table->descriptors; each;
		     each = each->hh.next)
			for (int i = 0; i < FILES_KEPT; i++)
				each->files[i].object = NULL;
}

static struct descriptor *descriptor_get(struct table *table, int fd)
{
	struct descriptor *descriptor = hash_find(table->descriptors, fd);

	if (descriptor)
		return descriptor;
	descriptor = calloc(1, sizeof(*descriptor));
	if (!descriptor)
		return NULL;
	descriptor->fd = fd;
	descriptor->table = table;
	if (hash_add(table->descriptors, fd, descriptor)) {
		free(descriptor);
		return NULL;
	}
	return descriptor;
}

/* The file is new, and its link at path reads as link. */
static int descriptor_change(struct target_ops *ops,
			     struct descriptor *descriptor, const char *path,
			     const char *link)
{
	struct open_file *latest = descriptor->files;
	struct open_file file = { .link = strdup(link),
				  .polls_needed = LEAST_POLLS };
	struct target_node node;

	if (!file.link)
		return -ENOMEM;
	if (link[0] == '/')
		file.type = OPEN_FILE_PATH;
	else if (sscanf(link, "socket:[%u]", &file.inode) == 1)
		file.type = OPEN_FILE_SOCKET;
	else if (sscanf(link, "pipe:[%u]", &file.inode) == 1)
		file.type = OPEN_FILE_PIPE;
	/* The link's own mode is the descriptor's. */
	if (file.type == OPEN_FILE_PIPE &&
	    ops->read(ops, QUERY_LSTAT, path, &node, sizeof(node)) > 0)
		file.writes = node.mode & 0200;

	file.reused = latest->link && (latest->reused || *latest->link);
	if (latest->link &&
	    latest->polls < MAX(latest->polls_needed, MOST_POLLS / 4))
		file.polls_needed = MIN(4 * latest->polls_needed, MOST_POLLS);
	file_deinit(&latest[FILES_KEPT - 1]);
	memmove(latest + 1, latest, (FILES_KEPT - 1) * sizeof(*latest));
	*latest = file;
	return 0;
}

static uint64_t own_cpu_ns(const struct descriptors *descriptors)
{
	return descriptors->ops->clock(descriptors->ops,
				       CLOCK_THREAD_CPUTIME_ID);
}

static int file_describe(struct descriptors *descriptors, int32_t pid,
			 struct open_file *file)
{
	struct socket_info info;
	uint64_t began_ns;
	int error;

	if (file->type != OPEN_FILE_SOCKET ||
	    (file->socket && !file->socket->provisional) ||
	    descriptors->socket_budget_ns <= 0 ||
	    descriptors->now_ns < file->describe_ns)
		return 0;
	began_ns = own_cpu_ns(descriptors);
	error = sockets_describe(descriptors->sockets, pid, file->inode,
				 file->describe_ns, &info);
	if (descriptors->socket_count++ >= FREE_SOCKETS)
		descriptors->socket_budget_ns -=
			(int64_t)(own_cpu_ns(descriptors) - began_ns);
	/* The older it gets, the less likely it is to change. */
	file->describe_ns =
		descriptors->now_ns +
		MAX(RETRY_NS, target_now(descriptors->ops) - file->first.to_ns);
	if (error || info.role == SOCKET_UNKNOWN)
		return error;

	file->socket = file->socket ?: malloc(sizeof(info));
	if (!file->socket)
		return -ENOMEM;
	*file->socket = info;
	file->object = NULL;
	return 0;
}

static int descriptor_glance(struct target_ops *ops,
			     struct descriptor *descriptor)
{
	struct open_file *file = descriptor->files;
	char path[64], link[PATH_MAX];
	uint64_t before_ns, after_ns;
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", descriptor->table->pid,
		 descriptor->fd);
	before_ns = target_now(ops);
	length = ops->read(ops, QUERY_LINK, path, link, sizeof(link) - 1);
	after_ns = target_now(ops);
	link[MAX(length, 0)] = '\0';

	/* The span is kept narrow: from after the first look to before the last. */
	if (file->link && strcmp(file->link, link) == 0) {
		file->widest_gap_ns =
			MAX(file->widest_gap_ns, after_ns - file->last_ns);
	} else {
		if (descriptor_change(ops, descriptor, path, link))
			return -ENOMEM;
		file->first = (struct poll_once){ before_ns, after_ns };
	}
	file->last_ns = before_ns;
	file->recent[file->polls++ % ARRAY_SIZE(file->recent)] =
		(struct poll_once){ before_ns, after_ns };
	return 0;
}

static int descriptor_poll(struct descriptors *descriptors,
			   struct descriptor *descriptor)
{
	int error = descriptor_glance(descriptors->ops, descriptor);

	if (error || !descriptor->busy_until_ns)
		return error;
	return file_describe(descriptors, descriptor->table->pid,
			     descriptor->files);
}

static int table_scan(struct descriptors *descriptors, struct table *table)
{
	struct target_ops *ops = descriptors->ops;
	__cleanup(freep) char *names = NULL;
	int count = 0, error = 0;
	char path[32];
	size_t size;

	snprintf(path, sizeof(path), "/proc/%d/fd", table->pid);
	names = ops->read_all(ops, QUERY_FOLDER, path,
			      SCAN_LIMIT * sizeof("99999"), &size);
	for (const char *name = names;
	     names && name < names + size && !error && count < SCAN_LIMIT;
	     name += strlen(name) + 1) {
		struct descriptor *descriptor =
			descriptor_get(table, (int)strtol(name, NULL, 10));

		count++;
		error = descriptor ? descriptor_poll(descriptors, descriptor) :
				     -ENOMEM;
	}
	descriptors->scan_polls -= MAX(count, 1);
	table->scan_period_ns = MIN(2 * table->scan_period_ns, SCAN_PERIOD_NS);
	table->scan_ns = descriptors->now_ns + table->scan_period_ns;
	return error;
}

static int tick_scans(struct descriptors *descriptors)
{
	int error = 0;

	descriptors->scan_polls =
		MIN(descriptors->scan_polls + SCAN_POLLS, SCAN_LIMIT);
	for (int i = 0; i < SCAN_LIMIT / 8 && descriptors->scans &&
			descriptors->scan_polls > 0 && !error;
	     i++) {
		struct table *table = descriptors->scans;

		DL_DELETE(descriptors->scans, table);
		DL_APPEND(descriptors->scans, table);
		if (descriptors->now_ns >= table->scan_ns)
			error = table_scan(descriptors, table);
	}
	return error;
}

static int tick_busy(struct descriptors *descriptors)
{
	int error = 0;

	for (int i = 0; i < BUSY_POLLS && descriptors->busy && !error; i++) {
		struct descriptor *descriptor = descriptors->busy;

		if (descriptor->files[0].last_ns >= descriptors->now_ns)
			break;
		DL_DELETE(descriptors->busy, descriptor);
		if (descriptor->busy_until_ns < descriptors->now_ns) {
			descriptor->busy_until_ns = 0;
			continue;
		}
		DL_APPEND(descriptors->busy, descriptor);
		error = descriptor_poll(descriptors, descriptor);
	}
	return error;
}

int descriptors_tick(struct descriptors *descriptors, uint64_t now_ns)
{
	int64_t earned_ns =
		(int64_t)((now_ns - MIN(descriptors->now_ns, now_ns)) /
			  SEARCH_SHARE);

	descriptors->search_budget_ns =
		MIN(descriptors->search_budget_ns + earned_ns, SEARCH_BURST_NS);
	descriptors->socket_budget_ns =
		MIN(descriptors->socket_budget_ns + earned_ns, SEARCH_BURST_NS);
	descriptors->now_ns = now_ns;
	descriptors->late_polls = LATE_POLLS;
	while (descriptors->gone && descriptors->gone->expiry_ns < now_ns)
		table_expire(descriptors, descriptors->gone);
	return tick_busy(descriptors) ?: tick_scans(descriptors);
}

/* *descriptor is NULL for a process that is not followed. */
static int descriptor_use(struct descriptors *descriptors, int32_t pid, int fd,
			  struct descriptor **descriptor)
{
	struct table *table = hash_find(descriptors->tables, pid);

	*descriptor = NULL;
	if (!table || fd < 0)
		return 0;
	*descriptor = descriptor_get(table, fd);
	if (!*descriptor)
		return -ENOMEM;
	if (!(*descriptor)->busy_until_ns)
		DL_PREPEND(descriptors->busy, *descriptor);
	(*descriptor)->busy_until_ns = descriptors->now_ns + BUSY_NS;
	return 0;
}

int descriptors_poll(struct descriptors *descriptors, int32_t pid, int fd)
{
	struct descriptor *descriptor;
	int error = descriptor_use(descriptors, pid, fd, &descriptor);

	return descriptor ? descriptor_poll(descriptors, descriptor) : error;
}

int descriptors_glance(struct descriptors *descriptors, int32_t pid, int fd)
{
	struct descriptor *descriptor;
	int error = descriptor_use(descriptors, pid, fd, &descriptor);

	return descriptor ? descriptor_glance(descriptors->ops, descriptor) :
			    error;
}

static bool file_seen_during(const struct open_file *file, uint64_t from_ns,
			     uint64_t to_ns)
{
	if (file->first.from_ns >= from_ns ||
	    to_ns - from_ns > file->widest_gap_ns)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(file->recent); i++)
		if (file->recent[i].from_ns >= from_ns &&
		    file->recent[i].to_ns <= to_ns)
			return true;
	return false;
}

int descriptors_find(struct descriptors *descriptors, int32_t pid, int fd,
		     uint64_t from_ns, uint64_t to_ns, struct open_file **found)
{
	struct descriptor *descriptor;
	int error = descriptor_use(descriptors, pid, fd, &descriptor);

	*found = NULL;
	if (!descriptor)
		return error;
	if (descriptor->files[0].last_ns < from_ns &&
	    descriptors->late_polls > 0) {
		descriptors->late_polls--;
		error = descriptor_poll(descriptors, descriptor);
	}

	/* Another thread may close it during the sleep, which keeps the first. */
	for (int i = FILES_KEPT - 1; i >= 0; i--) {
		struct open_file *file = &descriptor->files[i];

		if (!file->link || file->first.to_ns > to_ns ||
		    file->last_ns < from_ns)
			continue;
		/* A pipe or a socket that was closed does not come back. */
		file->proven = file->inode ||
			       file_seen_during(file, from_ns, to_ns);
		if (file->type != OPEN_FILE_OTHER &&
		    (file->proven || file->polls >= file->polls_needed))
			*found = file;
		break;
	}
	return error ?: *found ? file_describe(descriptors, pid, *found) : 0;
}

static bool is_other_end(const struct open_file *file,
			 const struct open_file *other)
{
	if (other->type != file->type)
		return false;
	if (file->type == OPEN_FILE_PIPE)
		return other->inode == file->inode &&
		       other->writes != file->writes;
	return file->socket && other->inode == file->socket->peer_inode;
}

static int32_t seek_other_end(const struct descriptors *descriptors,
			      int32_t own_pid, const struct open_file *file)
{
	int32_t holder = 0, user = 0;
	unsigned int holders = 0, users = 0;

	for (const struct table *table = descriptors->tables; table;
	     table = table->hh.next) {
		for (const struct descriptor *each = table->descriptors; each;
		     each = each->hh.next) {
			/* One that the latest scan did not meet has been closed. */
			if (!is_other_end(file, each->files) ||
			    each->files[0].last_ns + table->scan_period_ns <
				    table->scan_ns)
				continue;
			holders += table->pid != holder;
			holder = table->pid;
			users += each->files[0].user_tid != 0;
			user = each->files[0].user_tid ?: user;
		}
	}
	if (users == 1)
		return user;
	return holders == 1 && holder != own_pid ? holder : 0;
}

int32_t descriptors_other_end(struct descriptors *descriptors, int32_t pid,
			      struct open_file *file)
{
	uint64_t began_ns;

	if (file->inode && descriptors->now_ns >= file->seek_ns &&
	    descriptors->search_budget_ns > 0) {
		began_ns = own_cpu_ns(descriptors);
		file->other_end_tid = seek_other_end(descriptors, pid, file);
		file->seek_ns =
			descriptors->now_ns +
			(file->other_end_tid ? SCAN_PERIOD_NS : RETRY_NS / 4);
		descriptors->search_budget_ns -=
			(int64_t)(own_cpu_ns(descriptors) - began_ns);
	}
	return file->other_end_tid;
}
