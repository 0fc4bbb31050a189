/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the target's descriptors stood for, and when. A sleep is heard of only
 * after its end, when its descriptor may be another file's, so descriptors are
 * looked at ahead of need, within a fixed budget. Only /proc's own links are
 * read, and never the file systems behind them.
 */
#ifndef TARGET_DESCRIPTOR_H
#define TARGET_DESCRIPTOR_H

#include <stdbool.h>

#include "base/cleanup.h"
#include "model/object.h"
#include "target/socket.h"

enum open_file_type {
	OPEN_FILE_OTHER,
	OPEN_FILE_PATH,
	OPEN_FILE_PIPE,
	OPEN_FILE_SOCKET,
};

struct poll_once {
	uint64_t from_ns;
	uint64_t to_ns;
};

/* One thing that a descriptor has stood for. */
struct open_file {
	enum open_file_type type;
	char *link; /* the path, for OPEN_FILE_PATH */
	uint32_t inode; /* of a pipe or a socket */
	bool writes; /* of a pipe */
	bool reused; /* the descriptor was something else before */
	struct socket_info *socket; /* NULL until it is known */
	/* For the caller to keep. It is cleared when socket is set. */
	const struct object *object;
	/* Set by descriptors_find(): not just seen before and after. */
	bool proven;

	/* The looks that showed it, with no other thing in between. */
	struct poll_once first;
	uint64_t last_ns;
	uint64_t widest_gap_ns;
	struct poll_once recent[4];
	uint64_t polls;
	/* How many looks it takes to trust it between them. */
	uint32_t polls_needed;
	/* When to ask about the socket again, or to seek the other end again. */
	uint64_t describe_ns;
	uint64_t seek_ns;
	int32_t other_end_tid;
	/* For the caller to set: the last thread that waited on it. */
	int32_t user_tid;
};

struct descriptors;

struct descriptors *descriptors_create(struct target_ops *ops);
void descriptors_destroy(struct descriptors *descriptors);
DEFINE_CLEANUP(struct descriptors *, descriptors_destroy)

int descriptors_follow(struct descriptors *descriptors, int32_t pid);
/* Its last threads may yet be heard of, so it is kept a little longer. */
void descriptors_forget(struct descriptors *descriptors, int32_t pid);

/* Clears every open_file.object. */
void descriptors_drop_objects(struct descriptors *descriptors);

/* Call it every 15 to 60 ms. */
int descriptors_tick(struct descriptors *descriptors, uint64_t now_ns);

/* Looks now, whatever the budget, and keeps looking for a while. */
int descriptors_poll(struct descriptors *descriptors, int32_t pid, int fd);
/* The same in one system call or two: it leaves a socket to be described later. */
int descriptors_glance(struct descriptors *descriptors, int32_t pid, int fd);

/*
 * What fd stood for from from_ns to to_ns. *found is NULL unless that was seen in
 * the interval, or steadily both before and after it. Valid until the next call.
 */
int descriptors_find(struct descriptors *descriptors, int32_t pid, int fd,
		     uint64_t from_ns, uint64_t to_ns,
		     struct open_file **found);

/*
 * Who is at the other end of a pipe or a socket of pid: the thread that last
 * waited on that end, or else the one other process that holds it; or 0.
 */
int32_t descriptors_other_end(struct descriptors *descriptors, int32_t pid,
			      struct open_file *file);

#endif
