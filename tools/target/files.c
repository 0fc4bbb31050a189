// SPDX-License-Identifier: GPL-2.0
#include "target/files.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <uapi/sleepprof.h>

#include "base/log.h"
#include "target/file_server.h"
#include "target/proc.h"

/* For one request. It is long enough for a disk that is merely busy. */
#define PATIENCE_MS 1000
#define UNANSWERED_MAX 32
/* Of files that cannot be held open: for one, and for all together. */
#define COPY_SIZE_MAX (8U << 20)
#define COPIES_SIZE_MAX (64U << 20)

/* While a request is unanswered, no other of its kind and device is sent. */
struct unanswered {
	uint64_t serial;
	enum file_operation operation;
	enum target_file_kind kind;
	uint64_t device;
};

struct file_client {
	struct target_files ops;
	struct target_ops *target;
	int socket;
	pid_t server;
	uint64_t serial;
	struct unanswered unanswered[UNANSWERED_MAX];
	size_t unanswered_count;
	uint64_t copies_size;
};

static struct file_client *client_of(const struct target_files *files)
{
	return container_of(files, struct file_client, ops);
}

static bool send_request(const struct file_client *client,
			 const struct file_request *request, size_t text_size)
{
	return send(client->socket, request,
		    offsetof(struct file_request, text) + text_size,
		    MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

static void close_handle(const struct file_client *client, int handle)
{
	struct file_request request;

	memset(&request, 0, offsetof(struct file_request, text));
	request.operation = FILE_CLOSE;
	request.handle = handle;
	if (handle >= 0 && handle != FILE_NOT_HELD)
		send(client->socket, &request,
		     offsetof(struct file_request, text), MSG_NOSIGNAL);
}

static void take_late_reply(struct file_client *client,
			    const struct file_reply *reply)
{
	for (size_t i = 0; i < client->unanswered_count; i++) {
		struct unanswered *late = &client->unanswered[i];

		if (late->serial != reply->serial)
			continue;
		if (late->operation == FILE_OPEN ||
		    late->operation == FILE_COPY)
			close_handle(client, reply->result);
		*late = client->unanswered[--client->unanswered_count];
	}
}

static bool is_hung(struct file_client *client, const struct target_path *where)
{
	struct file_reply reply;

	while (client->unanswered_count &&
	       recv(client->socket, &reply, sizeof(reply), MSG_DONTWAIT) > 0)
		take_late_reply(client, &reply);
	for (size_t i = 0; i < client->unanswered_count; i++)
		if (client->unanswered[i].kind == where->kind &&
		    client->unanswered[i].device == where->device)
			return true;
	return client->unanswered_count == UNANSWERED_MAX;
}

/* A server that waits for a CPU, and not for a file system, is waited for. */
static bool is_runnable(struct target_ops *ops, pid_t server)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	struct proc_stat stat;

	proc_list_threads(ops, server, &tids);
	array_for_each(tid, &tids.ids)
		if (!proc_read_stat(ops, *tid, &stat) &&
		    stat.state == SLEEPPROF_STATE_RUNNING)
			return true;
	return false;
}

static bool await_reply(const struct file_client *client)
{
	struct pollfd readable = { .fd = client->socket, .events = POLLIN };

	while (TEMP_FAILURE_RETRY(poll(&readable, 1, PATIENCE_MS)) <= 0)
		if (!is_runnable(client->target, client->server))
			return poll(&readable, 1, 0) > 0;
	return true;
}

/* Gives the reply's result. data has room for request->size bytes. */
static int ask(struct file_client *client, const struct target_path *where,
	       struct file_request *request, size_t text_size,
	       struct file_reply *reply, void *data)
{
	struct iovec parts[] = { { reply, sizeof(*reply) },
				 { data, request->size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };

	if (is_hung(client, where))
		return -ETIMEDOUT;
	request->serial = ++client->serial;
	request->kind = where->kind;
	request->pid = where->pid;
	if (!send_request(client, request, text_size))
		return -EIO;
	while (await_reply(client)) {
		if (recvmsg(client->socket, &message, 0) <= 0)
			return -EIO;
		if (reply->serial == request->serial)
			return reply->result;
		take_late_reply(client, reply);
	}
	client->unanswered[client->unanswered_count++] =
		(struct unanswered){ request->serial, request->operation,
				     where->kind, where->device };
	return -ETIMEDOUT;
}

static int ask_about(const struct target_file *file,
		     enum file_operation operation, uint64_t offset, void *data,
		     size_t size, struct file_reply *reply)
{
	size_t length = strlen(file->where.path);
	struct file_request request = { .operation = operation,
					.handle = file->handle,
					.stat = file->stat,
					.offset = offset,
					.size = size };

	if (length >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(request.text, file->where.path, length);
	return ask(client_of(file->files), &file->where, &request, length + 1,
		   reply, data);
}

static int open_file(struct target_files *files,
		     const struct target_path *where, struct target_file *file)
{
	struct target_file opened = { .files = files,
				      .where = *where,
				      .handle = where->folder ?
							where->folder->handle :
							-1 };
	struct file_reply reply = {};
	int result = ask_about(&opened, FILE_OPEN, 0, NULL, 0, &reply);

	if (result < 0)
		return result;
	opened.handle = result == FILE_NOT_HELD ? -1 : result;
	opened.stat = reply.stat;
	opened.where.folder = NULL;
	opened.where.path = strdup(where->path);
	if (!opened.where.path) {
		close_handle(client_of(files), result);
		return -ENOMEM;
	}
	*file = opened;
	return 0;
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

	if (file->handle >= 0 || file->stat.size > COPY_SIZE_MAX ||
	    client->copies_size + file->stat.size > COPIES_SIZE_MAX)
		return;
	file->handle = ask_about(file, FILE_COPY, 0, NULL, 0, &reply);
	file->copied = file->handle >= 0;
	client->copies_size += file->copied ? file->stat.size : 0;
}

static void close_file(struct target_file *file)
{
	struct file_client *client = client_of(file->files);

	client->copies_size -= file->copied ? file->stat.size : 0;
	close_handle(client, file->handle);
	free((char *)file->where.path);
}

static size_t filter_arguments(struct target_files *files, int32_t pid,
			       char *words, size_t size)
{
	struct target_path where = { .kind = TARGET_FILE_ARGUMENT,
				     .pid = pid ?: getpid() };
	struct file_request request = { .operation = FILE_FILTER_ARGUMENTS,
					.size = MIN(size, PATH_MAX) + 1 };
	size_t program_length = strcspn(words, " ");
	char kept[PATH_MAX + 2];
	struct file_reply reply;
	int result = -EINVAL;

	memcpy(request.text, words, request.size - 1);
	if (program_length + 1 < size)
		result = ask(client_of(files), &where, &request, request.size,
			     &reply, kept);
	if (result > 0) {
		memcpy(words, kept, result);
		return result;
	}
	words[program_length] = '\0';
	return program_length + 1;
}

int files_create(struct target_ops *ops, struct target_files **files)
{
	__cleanup(freep) struct file_client *client =
		calloc(1, sizeof(*client));
	int ends[2];

	if (!client)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return log_errno("cannot start " FILE_SERVER_NAME);
	client->ops = (struct target_files){ open_file, read_file, keep_file,
					     close_file, filter_arguments };
	client->target = ops;
	client->socket = ends[0];
	client->server = fork();
	if (!client->server)
		file_server_run(ends[1]);
	close(ends[1]);
	if (client->server < 0) {
		close(ends[0]);
		return log_errno("cannot start " FILE_SERVER_NAME);
	}
	*files = &take_pointer(client)->ops;
	return 0;
}

void files_destroy(struct target_files *files)
{
	struct file_client *client = client_of(files);
	struct pollfd exited = { .fd = pidfd_open(client->server, 0),
				 .events = POLLIN };

	close(client->socket);
	kill(client->server, SIGKILL);
	if (exited.fd >= 0 && !client->unanswered_count)
		poll(&exited, 1, PATIENCE_MS);
	waitpid(client->server, NULL, WNOHANG);
	closep(&exited.fd);
	free(client);
}

int32_t files_server_pid(const struct target_files *files)
{
	return client_of(files)->server;
}
