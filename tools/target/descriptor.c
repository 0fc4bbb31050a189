// SPDX-License-Identifier: GPL-2.0
#include "target/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* By the thread, as one can have a table of its own. */
#define DESCRIPTOR_PATH "/proc/%d/task/%d/fd/%d"

bool descriptor_read(struct target_ops *ops, int32_t pid, int32_t tid, int fd,
		     struct sleepprof_file *file)
{
	char link[PATH_MAX];
	int length = target_query(ops, QUERY_LINK, link, sizeof(link) - 1,
				  DESCRIPTOR_PATH, pid, tid, fd);
	struct target_node node;

	*file = (struct sleepprof_file){ .fd = fd };
	link[MAX(length, 0)] = '\0';
	if (link[0] == '/') {
		size_t excess =
			length - MIN((size_t)length, sizeof(file->name) - 1);

		file->mode = S_IFREG;
		file->flags = excess ? SLEEPPROF_FILE_TRUNCATED : 0;
		memcpy(file->name, link + excess, length - excess);
	} else if (sscanf(link, "socket:[%llu]", &file->inode) == 1) {
		file->mode = S_IFSOCK;
	} else if (sscanf(link, "pipe:[%llu]", &file->inode) == 1) {
		file->mode = S_IFIFO;
		/* The link's own mode is the descriptor's. */
		if (target_query(ops, QUERY_LSTAT, &node, sizeof(node),
				 DESCRIPTOR_PATH, pid, tid, fd) > 0 &&
		    node.mode & 0200)
			file->flags = SLEEPPROF_FILE_WRITABLE;
	}
	return file->mode;
}

int descriptors_visit(struct target_ops *ops, int32_t pid, size_t *budget,
		      descriptor_visitor *visit, void *context)
{
	__cleanup(freep) char *names = NULL;
	struct sleepprof_file file;
	char path[32];
	size_t size;
	int error = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	names = ops->read_all(ops, QUERY_FOLDER, path,
			      (*budget + 1) * sizeof("9999999"), &size);
	for (const char *name = names; names && name < names + size && !error;
	     name += strlen(name) + 1) {
		if (!*budget)
			return -E2BIG;
		--*budget;
		if (descriptor_read(ops, pid, pid, (int)strtol(name, NULL, 10),
				    &file))
			error = visit(context, pid, &file);
	}
	return error;
}
