// SPDX-License-Identifier: GPL-2.0
#include "target/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/redact.h"
#include "target/file_link.h"

/* Of files that cannot be held open: for one, and for all together. */
#define COPY_SIZE_MAX (8U << 20)
#define COPIES_SIZE_MAX (64U << 20)

struct file_client {
	struct target_files ops;
	struct file_link link;
	uint64_t copies_size;
};

static struct file_client *client_of(const struct target_files *files)
{
	return container_of(files, struct file_client, ops);
}

static int handle_of(const struct target_file *file)
{
	return file && target_file_is_held(file) ? file->handle : -1;
}

/* Takes the result of FILE_OPEN or FILE_COPY. */
static void hold(struct target_file *file, int result)
{
	if (result == FILE_NO_ROOM)
		result = -EMFILE;
	file->handle = result == FILE_NOT_HELD ? -1 : result;
	file->generation = file->files->generation;
}

static int ask_about(const struct target_file *file,
		     enum file_operation operation, uint64_t offset, void *data,
		     size_t size, struct file_reply *reply)
{
	size_t length = strlen(file->where.path);
	struct file_request request = {
		.operation = operation,
		.handle = handle_of(file->where.folder ?: file),
		.stat = file->stat,
		.offset = offset,
		.size = size,
	};

	if (length >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(request.text, file->where.path, length);
	return file_link_ask(&client_of(file->files)->link, &file->where,
			     &request, length + 1, reply, data);
}

/* If we are preempted between the two clocks, it errs on the early side. */
static uint64_t to_monotonic(struct target_ops *ops, uint64_t realtime_ns)
{
	uint64_t now_ns = target_now(ops);
	uint64_t age_ns = ops->clock(ops, CLOCK_REALTIME) - realtime_ns;

	return age_ns < now_ns ? now_ns - age_ns : 0;
}

static int open_file(struct target_files *files,
		     const struct target_path *where, struct target_file *file)
{
	struct target_ops *ops = client_of(files)->link.target;
	struct target_file opened = { .files = files,
				      .where = *where,
				      .handle = -1 };
	struct file_reply reply = {};
	int result = ask_about(&opened, FILE_OPEN, 0, NULL, 0, &reply);

	if (result < 0)
		return result;
	hold(&opened, result);
	opened.stat = reply.stat;
	opened.stat.recent_ns = to_monotonic(ops, reply.stat.recent_ns);
	opened.stat.changed_ns = to_monotonic(ops, reply.stat.changed_ns);
	opened.where.folder = NULL;
	opened.where.path = strdup(where->path);
	if (!opened.where.path) {
		file_link_close_handle(&client_of(files)->link, opened.handle);
		return -ENOMEM;
	}
	*file = opened;
	return 0;
}

static bool is_too_large_to_copy(const struct target_file *file)
{
	return file->stat.size > COPY_SIZE_MAX ||
	       client_of(file->files)->copies_size + file->stat.size >
		       COPIES_SIZE_MAX;
}

/*
 * Notes that a binary is gone, and would still be readable had we been able to keep
 * it open.
 */
static void note_loss(const struct target_file *file)
{
	const char *cause = "it was restarted";

	if (file->handle == -EMFILE || file->handle == -EFBIG)
		cause = "of its limit on open files or on a file's size (ulimit -n, -f)";
	else if (file->handle < 0 && is_too_large_to_copy(file))
		cause = "it copies at most 8 MiB of a file, and 64 MiB in all";
	else if (file->handle < 0)
		return;
	target_note(
		client_of(file->files)->link.target, TARGET_NOTE_FILE_NOT_KEPT,
		"A program or library was deleted or unmounted before it had been read. " FILE_SERVER_NAME
		" could not keep it, because %s.",
		cause);
}

static ssize_t read_file(const struct target_file *file, uint64_t offset,
			 void *to, size_t size)
{
	struct file_reply reply;
	size_t done = 0;

	while (done < size) {
		size_t wanted = MIN(size - done, FILE_READ_MAX);
		int got = ask_about(file, FILE_READ, offset + done,
				    (char *)to + done, wanted, &reply);

		if (got == -ESTALE && file->where.kind == TARGET_FILE_BINARY)
			note_loss(file);
		if (got < 0)
			return got;
		done += got;
		if ((size_t)got < wanted)
			break;
	}
	return (ssize_t)done;
}

static void keep_file(struct target_file *file)
{
	struct file_client *client = client_of(file->files);
	struct file_reply reply;

	if (file->handle >= 0 || is_too_large_to_copy(file))
		return;
	hold(file, ask_about(file, FILE_COPY, 0, NULL, 0, &reply));
	file->copied = file->handle >= 0;
	client->copies_size += file->copied ? file->stat.size : 0;
}

static void close_file(struct target_file *file)
{
	struct file_client *client = client_of(file->files);

	client->copies_size -= file->copied ? file->stat.size : 0;
	file_link_close_handle(&client->link, handle_of(file));
	free((char *)file->where.path);
}

static size_t filter_arguments(struct target_files *files, int32_t pid,
			       char *words, size_t size)
{
	struct target_path where = { .kind = TARGET_FILE_ARGUMENT,
				     .pid = pid ?: getpid() };
	struct file_request request = { .operation = FILE_FILTER_ARGUMENTS,
					.size = MIN(size, PATH_MAX) + 1 };
	size_t program_length = title_length(words);
	char kept[PATH_MAX + 2];
	struct file_reply reply;
	int result = -EINVAL;

	memcpy(request.text, words, request.size - 1);
	if (program_length + 1 < size)
		result = file_link_ask(&client_of(files)->link, &where,
				       &request, request.size, &reply, kept);
	if (result > 0) {
		memcpy(words, kept, result);
		return result;
	}
	words[program_length] = '\0';
	return program_length + 1;
}

ssize_t files_read_memory(struct target_files *files, int32_t pid,
			  const struct memory_range *range, void *to)
{
	struct target_path where = { .kind = TARGET_FILE_MEMORY,
				     .pid = range->tid,
				     .device = pid };
	struct file_request request = { .operation = FILE_READ_MEMORY,
					.offset = range->address,
					.size = range->size };
	struct file_reply reply;

	return file_link_ask(&client_of(files)->link, &where, &request, 0,
			     &reply, to);
}

int files_create(struct target_ops *ops, struct target_files **files)
{
	__cleanup(freep) struct file_client *client =
		calloc(1, sizeof(*client));
	int error;

	if (!client)
		return -ENOMEM;
	client->ops = (struct target_files){
		.open = open_file,
		.read = read_file,
		.keep = keep_file,
		.close = close_file,
		.filter_arguments = filter_arguments,
	};
	client->link.target = ops;
	client->link.files = &client->ops;
	error = file_link_start(&client->link);
	if (error)
		return log_fail(error, "cannot start " FILE_SERVER_NAME ": %s",
				strerror(-error));
	*files = &take_pointer(client)->ops;
	return 0;
}

void files_destroy(struct target_files *files)
{
	struct file_client *client = client_of(files);

	file_link_stop(&client->link);
	free(client);
}
