// SPDX-License-Identifier: GPL-2.0
#include "target/sock_diag.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define OWN_NETWORK "/proc/thread-self/ns/net"

static int open_here(void)
{
	return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* A socket answers for the network namespace in which it was made. Gives -1 and errno. */
static int open_beside(int32_t tid)
{
	__cleanup(closep) int home = -1, away = -1, fd = -1;
	struct stat own, other;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", tid);
	if (!tid || stat(path, &other) || stat(OWN_NETWORK, &own) ||
	    own.st_ino == other.st_ino)
		return open_here();
	home = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);
	away = open(path, O_RDONLY | O_CLOEXEC);
	/*
	 * First enter our own namespace, which proves that we will be allowed to
	 * return to it.
	 */
	if (setns(home, CLONE_NEWNET) || setns(away, CLONE_NEWNET))
		return -1;
	fd = open_here();
	return setns(home, CLONE_NEWNET) ? -1 : take_fd(&fd);
}

static ssize_t exchange(int32_t tid, void *request, size_t request_size,
			void *to, size_t size)
{
	struct nlmsghdr header = { .nlmsg_len = NLMSG_LENGTH(request_size),
				   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
				   .nlmsg_flags = NLM_F_REQUEST };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { request, request_size } };
	__cleanup(closep) int fd = open_beside(tid);
	ssize_t received;

	if (fd < 0 || writev(fd, parts, ARRAY_SIZE(parts)) < 0)
		return -errno;
	received = recv(fd, to, size, MSG_DONTWAIT);
	return received < 0 ? -errno : received;
}

ssize_t sock_diag_unix(const char *inode, void *to, size_t size)
{
	struct unix_diag_req request = {
		.sdiag_family = AF_UNIX,
		.udiag_ino = strtoul(inode, NULL, 10),
		.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
		.udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE },
	};

	return exchange(0, &request, sizeof(request), to, size);
}

ssize_t sock_diag_tcp(const char *ends, void *to, size_t size)
{
	struct inet_diag_req_v2 request = {
		.sdiag_family = strchr(ends, ':') ? AF_INET6 : AF_INET,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_ext = 1 << (INET_DIAG_INFO - 1),
		.id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE },
	};
	char local[INET6_ADDRSTRLEN], remote[INET6_ADDRSTRLEN];
	uint16_t local_port, remote_port;
	int32_t tid;

	if (sscanf(ends, "%45s %hu %45s %hu %d", local, &local_port, remote,
		   &remote_port, &tid) != 5 ||
	    !inet_pton(request.sdiag_family, local, request.id.idiag_src) ||
	    !inet_pton(request.sdiag_family, remote, request.id.idiag_dst))
		return -EINVAL;
	request.id.idiag_sport = htons(local_port);
	request.id.idiag_dport = htons(remote_port);
	return exchange(tid, &request, sizeof(request), to, size);
}

struct cursor sock_diag_attribute(struct cursor attributes, uint16_t wanted)
{
	while (attributes.left >= sizeof(struct nlattr)) {
		size_t size = cursor_u16(&attributes) - sizeof(struct nlattr);
		uint16_t type = cursor_u16(&attributes);
		const void *data = cursor_bytes(&attributes, size);

		if (data && type == wanted)
			return cursor_over(data, size);
		cursor_bytes(&attributes, NLA_ALIGN(size) - size);
	}
	return cursor_over("", 0);
}
