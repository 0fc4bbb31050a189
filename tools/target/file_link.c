// SPDX-License-Identifier: GPL-2.0
#include "target/file_link.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <uapi/sleepprof.h>

#include "base/cleanup.h"
#include "base/duration.h"
#include "target/proc.h"

/* The timeout of one request. It is long enough for a disk that is merely busy. */
#define PATIENCE_MS 1000
/* The timeout of a request that involves no file system. */
#define SHORT_PATIENCE_MS 200
/* A request is sent to at most this many servers. Another would only wait as long. */
#define TRIES 2
#define PAUSE_NS (10 * NS_PER_S)
#define SUBJECT FILE_SERVER_NAME ", which reads the target's files,"

int file_link_start(struct file_link *link)
{
	int error, ends[2];
	pid_t server;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	server = fork();
	if (!server)
		file_server_run(ends[1]);
	error = server < 0 ? -errno : 0;
	close(ends[1]);
	if (error) {
		close(ends[0]);
		return error;
	}
	link->socket = ends[0];
	link->server = link->target->own_pids[1] = server;
	return 0;
}

/* Gives its wait status, or -1 if a thread of it is stuck in a file system. */
static int server_end(struct file_link *link)
{
	struct pollfd exited = { .fd = pidfd_open(link->server, 0),
				 .events = POLLIN };
	int status = -1;

	if (!waitpid(link->server, &status, WNOHANG)) {
		kill(link->server, SIGKILL);
		if (exited.fd >= 0)
			poll(&exited, 1,
			     link->unanswered_count ? SHORT_PATIENCE_MS :
						      PATIENCE_MS);
		waitpid(link->server, &status, WNOHANG);
	}
	closep(&exited.fd);
	close(link->socket);
	link->server = link->target->own_pids[1] = 0;
	link->unanswered_count = 0;
	link->files->generation++;
	return status;
}

void file_link_stop(struct file_link *link)
{
	if (link->server)
		server_end(link);
}

/* error is -ETIMEDOUT if the server is still there. The next request starts another. */
static void server_abandon(struct file_link *link, int error)
{
	int status = server_end(link);

	if (error == -ETIMEDOUT)
		target_note(
			link->target, TARGET_NOTE_RESTART,
			SUBJECT
			" was stopped, frozen or unable to start a thread, and has been replaced.");
	else
		target_note(link->target, TARGET_NOTE_RESTART,
			    SUBJECT " died (%s), and has been replaced.",
			    status >= 0 && WIFSIGNALED(status) ?
				    strsignal(WTERMSIG(status)) :
				    "cause unknown");
}

/* Whether the server waits for a CPU and not for a file system. If so, keep waiting. */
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

static bool await_socket(const struct file_link *link, short events,
			 int patience_ms)
{
	struct pollfd ready = { .fd = link->socket, .events = events };

	while (TEMP_FAILURE_RETRY(poll(&ready, 1, patience_ms)) <= 0)
		if (!is_runnable(link->target, link->server))
			return poll(&ready, 1, 0) > 0;
	return true;
}

/* Gives false if the server had to be abandoned. */
static bool send_request(struct file_link *link,
			 const struct file_request *request, size_t text_size)
{
	while (send(link->socket, request,
		    offsetof(struct file_request, text) + text_size,
		    MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
		int error = errno == EAGAIN ? -ETIMEDOUT : -EPIPE;

		if (error == -EPIPE ||
		    !await_socket(link, POLLOUT, PATIENCE_MS)) {
			server_abandon(link, error);
			return false;
		}
	}
	return true;
}

void file_link_close_handle(struct file_link *link, int handle)
{
	struct file_request request;

	memset(&request, 0, offsetof(struct file_request, text));
	request.operation = FILE_CLOSE;
	request.handle = handle;
	if (handle >= 0 && handle < FILE_NO_ROOM)
		send_request(link, &request, 0);
}

static void take_late_reply(struct file_link *link,
			    const struct file_reply *reply)
{
	for (size_t i = 0; i < link->unanswered_count; i++) {
		struct unanswered late = link->unanswered[i];

		if (late.serial != reply->serial)
			continue;
		link->unanswered[i] =
			link->unanswered[--link->unanswered_count];
		if (late.operation == FILE_OPEN || late.operation == FILE_COPY)
			file_link_close_handle(link, reply->result);
	}
}

static bool is_hung(struct file_link *link, const struct target_path *where)
{
	struct file_reply reply;

	while (link->unanswered_count) {
		ssize_t size =
			recv(link->socket, &reply, sizeof(reply), MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN)
			break;
		if (size > 0)
			take_late_reply(link, &reply);
		else
			server_abandon(link, -EPIPE);
	}
	for (size_t i = 0; i < link->unanswered_count; i++)
		if (link->unanswered[i].kind == where->kind &&
		    link->unanswered[i].device == where->device)
			return true;
	return false;
}

/* Gives false if no reply came in time, or if the server had to be abandoned. */
static bool exchange(struct file_link *link, struct file_request *request,
		     size_t text_size, struct file_reply *reply, void *data)
{
	struct iovec parts[] = { { reply, sizeof(*reply) },
				 { data, request->size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	int patience_ms = request->operation == FILE_PING ? SHORT_PATIENCE_MS :
							    PATIENCE_MS;

	request->serial = ++link->serial;
	send_request(link, request, text_size);
	while (link->server && await_socket(link, POLLIN, patience_ms)) {
		if (recvmsg(link->socket, &message, 0) <= 0) {
			server_abandon(link, -EPIPE);
			break;
		}
		if (reply->serial == request->serial)
			return true;
		take_late_reply(link, reply);
	}
	return false;
}

/*
 * A healthy server always has a spare thread. So if it answers a ping, a file system
 * is what holds up the last request.
 */
static bool is_sound(struct file_link *link)
{
	struct file_request ping = { .operation = FILE_PING };
	struct file_reply reply;

	if (exchange(link, &ping, 0, &reply, NULL))
		return true;
	if (link->server)
		server_abandon(link, -ETIMEDOUT);
	return false;
}

static int give_up(struct file_link *link, const char *cause, int error)
{
	target_note(link->target, TARGET_NOTE_FILES_UNREAD,
		    "Some stacks lack names or callers, because " SUBJECT
		    " %s%s.",
		    cause, error ? strerror(-error) : "");
	return -ECHILD;
}

int file_link_ask(struct file_link *link, const struct target_path *where,
		  struct file_request *request, size_t text_size,
		  struct file_reply *reply, void *data)
{
	if (clock_now() < link->paused_until_ns)
		return -ECHILD;
	if (is_hung(link, where))
		return -ETIMEDOUT;
	if (link->unanswered_count == UNANSWERED_MAX)
		return give_up(link, "has too many requests that hang", 0);
	request->kind = where->kind;
	request->pid = where->pid;
	for (int try = 0; try < TRIES; try++) {
		if (!link->server) {
			int error = file_link_start(link);

			if (error)
				return give_up(link,
					       "could not start: ", error);
			request->handle = -1;
		}
		if (exchange(link, request, text_size, reply, data))
			return is_shortage(reply->result) ?
				       give_up(link,
					       "met a limit: ", reply->result) :
				       reply->result;
		if (!link->server)
			continue;
		link->unanswered[link->unanswered_count++] =
			(struct unanswered){ request->serial,
					     request->operation, where->kind,
					     where->device };
		if (is_sound(link))
			return -ETIMEDOUT;
	}
	link->paused_until_ns = clock_now() + PAUSE_NS;
	return give_up(link, "died or was stopped twice in a row", 0);
}
