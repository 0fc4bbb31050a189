// SPDX-License-Identifier: GPL-2.0
#include "source/socket.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"

/* The tables in /proc have no index, and a busy server's are long. */
#define LINE_LIMIT 4096
/* Linux gives a connecting socket a port from here up. */
#define FIRST_CLIENT_PORT 32768

struct endpoint {
	char address[33]; /* in hexadecimal, by words in the machine's order */
	unsigned int port;
};

static void unix_path(struct socket_info *info, const char *path, size_t length)
{
	bool abstract = length && !path[0];

	snprintf(info->address, sizeof(info->address), "%s%.*s",
		 abstract ? "@" : "", (int)(length - abstract),
		 path + abstract);
}

static void unix_parse(struct cursor reply, struct socket_info *info)
{
	while (reply.left >= sizeof(struct nlattr)) {
		size_t size = cursor_u16(&reply) - sizeof(struct nlattr);
		uint16_t type = cursor_u16(&reply);
		const char *data = cursor_bytes(&reply, size);

		if (!data)
			return;
		if (type == UNIX_DIAG_NAME)
			unix_path(info, data, size);
		else if (type == UNIX_DIAG_PEER &&
			 size == sizeof(info->peer_inode))
			memcpy(&info->peer_inode, data, size);
		cursor_bytes(&reply, NLA_ALIGN(size) - size);
	}
}

/* Gives the socket's own path and its peer. Only our network namespace answers. */
static bool unix_query(uint32_t inode, struct socket_info *info)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = NLM_F_REQUEST },
		{ .sdiag_family = AF_UNIX,
		  .udiag_ino = inode,
		  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
		  .udiag_cookie = { ~0U, ~0U } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		char attributes[512];
	} reply;
	const ssize_t fixed = offsetof(typeof(reply), attributes);
	__cleanup(closep) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC,
					  NETLINK_SOCK_DIAG);
	ssize_t size;

	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
		return false;
	size = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);
	if (size < fixed || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	unix_parse(cursor_over(reply.attributes, size - fixed), info);
	return true;
}

static bool describe_unix(uint32_t inode, struct socket_info *info)
{
	struct socket_info peer = { 0 };

	if (!unix_query(inode, info))
		return false;
	if (info->peer_inode)
		unix_query(info->peer_inode, &peer);

	if (*peer.address) {
		info->role = *info->address ? SOCKET_PEER : SOCKET_CLIENT;
		memcpy(info->address, peer.address, sizeof(info->address));
	} else if (*info->address) {
		info->role = SOCKET_SERVER;
	} else if (info->peer_inode) {
		info->role = SOCKET_PEER;
	}
	return true;
}

static FILE *table_open(int32_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/net/%s", pid, name);
	return fopen(path, "re");
}

/* In another network namespace, only a server's end shows what it is. */
static bool describe_foreign_unix(int32_t pid, uint32_t inode,
				  struct socket_info *info)
{
	__cleanup(fclosep) FILE *table = table_open(pid, "unix");
	char line[256], path[110];
	unsigned int found;

	for (int i = 0;
	     table && i < LINE_LIMIT && fgets(line, sizeof(line), table); i++) {
		int fields = sscanf(line,
				    "%*s %*s %*s %*s %*s %*s %u %109[^\n]",
				    &found, path);

		if (fields < 1 || found != inode)
			continue;
		info->role = fields == 2 ? SOCKET_SERVER : SOCKET_PEER;
		if (fields == 2)
			unix_path(info, path, strlen(path));
		return true;
	}
	return false;
}

static void endpoint_append(struct socket_info *info, const char *lead,
			    const struct endpoint *endpoint, bool with_port)
{
	size_t used = strlen(info->address),
	       words = strlen(endpoint->address) / 8;
	char text[INET6_ADDRSTRLEN] = "", port[16] = "";
	struct in6_addr address = { 0 };
	bool is_v6;

	for (size_t i = 0; i < words; i++) {
		char word[9] = "";

		memcpy(word, endpoint->address + 8 * i, 8);
		address.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
	}
	is_v6 = words == 4 && !IN6_IS_ADDR_V4MAPPED(&address);
	inet_ntop(is_v6 ? AF_INET6 : AF_INET,
		  &address.s6_addr32[words == 4 && !is_v6 ? 3 : 0], text,
		  sizeof(text));
	if (with_port)
		snprintf(port, sizeof(port), "%s:%u", is_v6 ? "]" : "",
			 endpoint->port);
	snprintf(info->address + used, sizeof(info->address) - used, "%s%s%s%s",
		 lead, is_v6 && with_port ? "[" : "", text, port);
}

static enum socket_role inet_role(const struct endpoint *local,
				  const struct endpoint *remote,
				  const bool *listening)
{
	bool is_loop = strcmp(local->address, remote->address) == 0;

	if (listening[local->port] || !remote->port)
		return local->port ? SOCKET_SERVER : SOCKET_UNKNOWN;
	if (is_loop && listening[remote->port])
		return SOCKET_CLIENT;
	if ((local->port >= FIRST_CLIENT_PORT) ==
	    (remote->port >= FIRST_CLIENT_PORT))
		return SOCKET_PEER;
	return local->port >= FIRST_CLIENT_PORT ? SOCKET_CLIENT : SOCKET_SERVER;
}

/* The kernel lists the listening sockets first. */
static bool describe_inet(int32_t pid, const char *name, uint32_t inode,
			  struct socket_info *info)
{
	__cleanup(fclosep) FILE *table = table_open(pid, name);
	bool listening[UINT16_MAX + 1] = { false };
	struct endpoint local, remote;
	unsigned int state, found;
	char line[256];

	for (int i = 0;
	     table && i < LINE_LIMIT && fgets(line, sizeof(line), table); i++) {
		if (sscanf(line,
			   "%*s %32[0-9A-F]:%4x %32[0-9A-F]:%4x %x %*s %*s %*s %*s %*s %u",
			   local.address, &local.port, remote.address,
			   &remote.port, &state, &found) != 6)
			continue;
		listening[local.port] |= state == TCP_LISTEN;
		if (found != inode)
			continue;

		info->role = inet_role(&local, &remote, listening);
		if (info->role != SOCKET_UNKNOWN)
			endpoint_append(info, "",
					info->role == SOCKET_SERVER ? &local :
								      &remote,
					true);
		/* With its port, each client would be an object of its own. */
		if (info->role == SOCKET_SERVER && remote.port)
			endpoint_append(info, " from ", &remote, false);
		return true;
	}
	return false;
}

void socket_describe(int32_t pid, uint32_t inode, struct socket_info *info)
{
	static const char *const tables[] = { "tcp", "tcp6", "udp", "udp6" };

	memset(info, 0, sizeof(*info));
	if (describe_unix(inode, info))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (describe_inet(pid, tables[i], inode, info))
			return;
	describe_foreign_unix(pid, inode, info);
}
