/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Our end of the socket to the file server of file_server.h. No call waits long for
 * the server. If the server is killed or stopped, a new one is started, and a note
 * says so.
 */
#ifndef TARGET_FILE_LINK_H
#define TARGET_FILE_LINK_H

#include "model/target_ops.h"
#include "target/file_server.h"

#define UNANSWERED_MAX 128

/* To begin, set the first two members and leave the rest zero. */
struct file_link {
	/* Its own_pids and its notes are kept up to date. */
	struct target_ops *target;
	/* Its generation goes up whenever a server ends. */
	struct target_files *files;
	/* 0 while there is none. The socket is open only while there is one. */
	pid_t server;
	int socket;
	uint64_t paused_until_ns;
	uint64_t serial;
	/* While a request is unanswered, no other of its kind and device is sent. */
	struct unanswered {
		uint64_t serial;
		enum file_operation operation;
		enum target_file_kind kind;
		uint64_t device;
	} unanswered[UNANSWERED_MAX];
	size_t unanswered_count;
};

/* These fail silently. */
int file_link_start(struct file_link *link);
void file_link_stop(struct file_link *link);

/*
 * Gives the reply's result, -ETIMEDOUT or -ECHILD, as base/target_file.h has
 * them. data has room for request->size bytes. request->handle must be of the
 * present generation, and is dropped if the server has to be replaced.
 */
int file_link_ask(struct file_link *link, const struct target_path *where,
		  struct file_request *request, size_t text_size,
		  struct file_reply *reply, void *data);

/* Takes any result of FILE_OPEN or FILE_COPY of the present generation. */
void file_link_close_handle(struct file_link *link, int handle);

#endif
