// SPDX-License-Identifier: GPL-2.0
/* Connections of our own over loopback, as /proc shows them. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/socket.h"
#include "suite.h"
#include "target/live.h"

static struct sockaddr_in address;

/* It has room for one connection that has not been accepted. */
static int listener_open(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	address = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	ck_assert(!bind(fd, (struct sockaddr *)&address, size));
	ck_assert(!listen(fd, 0));
	ck_assert(!getsockname(fd, (struct sockaddr *)&address, &size));
	return fd;
}

static int client_open(int flags)
{
	int fd = socket(AF_INET, SOCK_STREAM | flags, 0);

	ck_assert(!connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
		  errno == EINPROGRESS);
	return fd;
}

static uint32_t inode_of(int fd)
{
	struct stat status;

	ck_assert(!fstat(fd, &status));
	return status.st_ino;
}

static struct socket_info describe(int fd)
{
	__cleanup(live_target_destroyp) struct target_ops *ops = NULL;
	struct sockets *sockets;
	struct socket_info info;

	ck_assert(!live_target_create(&ops));
	sockets = sockets_create(ops);

	ck_assert(!sockets_describe(sockets, getpid(), inode_of(fd), true,
				    &info));
	sockets_destroy(sockets);
	return info;
}

START_TEST(provisional_until_accepted)
{
	int listener = listener_open(), client = client_open(0), server;
	struct socket_info info;

	ck_assert(describe(client).provisional);
	server = accept(listener, NULL, NULL);
	info = describe(client);
	ck_assert(!info.provisional);
	ck_assert_int_eq(info.role, SOCKET_CLIENT);
	ck_assert_uint_eq(info.peer_inode, inode_of(server));
}
END_TEST

START_TEST(provisional_during_the_handshake)
{
	struct pollfd listener = { .fd = listener_open(), .events = POLLIN };

	client_open(0);
	ck_assert_int_eq(poll(&listener, 1, -1), 1);
	/* The queue is full, so this one's SYN is dropped. */
	ck_assert(describe(client_open(SOCK_NONBLOCK)).provisional);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, provisional_until_accepted);
	tcase_add_test(tests, provisional_during_the_handshake);
}
