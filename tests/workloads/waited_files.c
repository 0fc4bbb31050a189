// SPDX-License-Identifier: GPL-2.0
/*
 * waited_files FOLDER
 *
 * Waits once on each of several files, in a function named after it. A helper
 * thread ends each wait once it has seen it begin. It prints the TCP port.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "asleep.h"

static int answer_fd;
static char byte;

static void *answer(void *unused)
{
	task_await_sleep(getpid(), getpid());
	if (write(answer_fd, "", 1) != 1)
		err(1, "write");
	return NULL;
}

#define WAITER(name, call)                                   \
	static FRAME void name(int fd, int other, int quiet) \
	{                                                    \
		pthread_t thread;                            \
                                                             \
		answer_fd = other;                           \
		pthread_create(&thread, NULL, answer, NULL); \
		if ((call) != 1)                             \
			err(1, #name);                       \
		pthread_join(thread, NULL);                  \
	}

static inline int poll_both(int fd, int quiet)
{
	struct pollfd polls[] = { { quiet, POLLIN }, { fd, POLLIN } };

	return poll(polls, 2, -1);
}

static inline int select_both(int fd, int quiet)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	FD_SET(quiet, &set);
	return select(32, &set, NULL, NULL, NULL);
}

static inline int epoll_both(int fd, int quiet)
{
	struct epoll_event event = { EPOLLIN };
	int set = epoll_create1(0);

	epoll_ctl(set, EPOLL_CTL_ADD, quiet, &event);
	epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
	return epoll_wait(set, &event, 1, -1);
}

#define DRAINED(call) ((call) == 1 ? read(fd, &byte, 1) : -1)

WAITER(on_first_fifo, read(fd, &byte, 1))
WAITER(on_second_fifo, read(fd, &byte, 1))
WAITER(on_pipe, read(fd, &byte, 1))
WAITER(on_tcp_client, read(fd, &byte, 1))
WAITER(on_tcp_server, read(fd, &byte, 1))
WAITER(on_unix_client, read(fd, &byte, 1))
WAITER(on_unix_server, read(fd, &byte, 1))
WAITER(on_lone_poll, DRAINED(poll(&(struct pollfd){ fd, POLLIN }, 1, -1)))
WAITER(on_poll, DRAINED(poll_both(fd, quiet)))
WAITER(on_select, DRAINED(select_both(fd, quiet)))
WAITER(on_epoll, DRAINED(epoll_both(fd, quiet)))

static void connect_pair(void *address, socklen_t size, int *ends)
{
	int family = ((struct sockaddr *)address)->sa_family;
	int listener = socket(family, SOCK_STREAM, 0);

	ends[0] = socket(family, SOCK_STREAM, 0);
	if (bind(listener, address, size) || listen(listener, 1) ||
	    getsockname(listener, address, &size) ||
	    connect(ends[0], address, size))
		err(1, "connect");
	ends[1] = accept(listener, NULL, NULL);
}

/* Both get the same descriptor. */
static void fifo_wait(const char *name, void (*wait)(int, int, int))
{
	int fd;

	mkfifo(name, 0600);
	fd = open(name, O_RDWR);
	wait(fd, fd, -1);
	close(fd);
}

int main(int argc, char **argv)
{
	struct sockaddr_in inet = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "server.sock" };
	int tcp[2], unix_ends[2], pipe_ends[2];

	if (argc != 2 || chdir(argv[1]) || pipe(pipe_ends))
		return 2;
	connect_pair(&inet, sizeof(inet), tcp);
	connect_pair(&local, sizeof(local), unix_ends);
	fifo_wait("first", on_first_fifo);
	fifo_wait("second", on_second_fifo);
	on_pipe(pipe_ends[0], pipe_ends[1], -1);
	on_tcp_client(tcp[0], tcp[1], -1);
	on_tcp_server(tcp[1], tcp[0], -1);
	on_unix_client(unix_ends[0], unix_ends[1], -1);
	on_unix_server(unix_ends[1], unix_ends[0], -1);
	on_lone_poll(tcp[0], tcp[1], -1);
	on_poll(tcp[0], tcp[1], pipe_ends[0]);
	on_select(tcp[0], tcp[1], pipe_ends[0]);
	on_epoll(tcp[0], tcp[1], pipe_ends[0]);
	printf("%d\n", ntohs(inet.sin_port));
	return 0;
}
