// SPDX-License-Identifier: GPL-2.0
#include "target/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/macros.h"

/* The tables in /proc have no index, and a busy server's are long. */
#define TABLE_SIZE_MAX (600 << 10)
/* Linux gives a connecting socket a port from here up. */
#define FIRST_CLIENT_PORT 32768

struct endpoint {
	char address[33]; /* in hexadecimal, by words in the machine's order */
	unsigned int port;
};

/* A line of /proc/net/tcp, or of one of its like. */
struct row {
	struct endpoint local;
	struct endpoint remote;
	unsigned int state;
	unsigned int inode;
};

struct socket_table {
	ARRAY(struct row) rows;
};

static const char *const table_names[] = { "tcp", "tcp6", "udp", "udp6" };

struct sockets {
	struct target_ops *ops;
	struct socket_table tables[ARRAY_SIZE(table_names)];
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

/* Gives the socket's own path and its peer. */
static bool unix_query(struct target_ops *ops, uint32_t inode,
		       struct socket_info *info)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		char attributes[512];
	} reply;
	const ssize_t fixed = offsetof(typeof(reply), attributes);
	ssize_t size = target_query(ops, QUERY_UNIX_SOCKET, &reply,
				    sizeof(reply), "%u", inode);

	if (size < fixed || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	unix_parse(cursor_over(reply.attributes, size - fixed), info);
	return true;
}

static bool describe_unix(struct target_ops *ops, uint32_t inode,
			  struct socket_info *info)
{
	struct socket_info peer = { 0 };

	if (!unix_query(ops, inode, info))
		return false;
	if (info->peer_inode)
		unix_query(ops, info->peer_inode, &peer);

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

static char *table_read(struct target_ops *ops, int32_t pid, const char *name)
{
	char path[64];
	size_t size;

	snprintf(path, sizeof(path), "/proc/%d/net/%s", pid, name);
	return ops->read_all(ops, QUERY_FILE, path, TABLE_SIZE_MAX, &size);
}

/* A last line that the limit cut short is left out. */
static char *next_line(char **rest)
{
	char *line = strsep(rest, "\n");

	return *rest ? line : NULL;
}

/* In another network namespace, or with no unix_diag, only a server's end shows what it is. */
static bool describe_foreign_unix(struct target_ops *ops, int32_t pid,
				  uint32_t inode, struct socket_info *info)
{
	__cleanup(freep) char *table = table_read(ops, pid, "unix");
	char *rest = table, *line, path[110];
	unsigned int found;

	while ((line = next_line(&rest))) {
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

static bool endpoint_equals(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && strcmp(a->address, b->address) == 0;
}

static bool is_listening(const struct socket_table *table, unsigned int port)
{
	array_for_each(row, &table->rows)
		if (row->state == TCP_LISTEN && row->local.port == port)
			return true;
	return false;
}

static enum socket_role inet_role(const struct socket_table *table,
				  const struct row *row, bool is_loop)
{
	bool from_high = row->local.port >= FIRST_CLIENT_PORT;

	if (!row->remote.port || is_listening(table, row->local.port))
		return SOCKET_SERVER;
	if (is_loop && is_listening(table, row->remote.port))
		return SOCKET_CLIENT;
	if (from_high == (row->remote.port >= FIRST_CLIENT_PORT))
		return SOCKET_PEER;
	return from_high ? SOCKET_CLIENT : SOCKET_SERVER;
}

static void describe_row(const struct socket_table *table,
			 const struct row *own, struct socket_info *info)
{
	bool is_loop = false;

	/* In mid-handshake the other end has no row, or gets it as we read. */
	info->provisional =
		own->remote.port &&
		(own->state == TCP_SYN_SENT ||
		 strcmp(own->local.address, own->remote.address) == 0);
	array_for_each(row, &table->rows) {
		if (!endpoint_equals(&row->local, &own->remote) ||
		    !endpoint_equals(&row->remote, &own->local))
			continue;
		is_loop = true;
		info->peer_inode = row->inode;
		info->provisional = !row->inode &&
				    (row->state == TCP_SYN_RECV ||
				     row->state == TCP_ESTABLISHED);
	}
	info->role = inet_role(table, own, is_loop);
	endpoint_append(
		info, "",
		info->role == SOCKET_SERVER ? &own->local : &own->remote, true);
	/* With its port, each client would be an object of its own. */
	if (info->role == SOCKET_SERVER && own->remote.port)
		endpoint_append(info, " from ", &own->remote, false);
}

static bool describe_inet(const struct socket_table *table, uint32_t inode,
			  struct socket_info *info)
{
	array_for_each(row, &table->rows) {
		if (row->inode == inode) {
			describe_row(table, row, info);
			return true;
		}
	}
	return false;
}

static int table_load(struct target_ops *ops, struct socket_table *table,
		      int32_t pid, const char *name)
{
	__cleanup(freep) char *text = table_read(ops, pid, name);
	char *rest = text, *line;
	struct row row;

	table->rows.count = 0;
	while ((line = next_line(&rest)))
		if (sscanf(line,
			   "%*s %32[0-9A-F]:%4x %32[0-9A-F]:%4x %x %*s %*s %*s %*s %*s %u",
			   row.local.address, &row.local.port,
			   row.remote.address, &row.remote.port, &row.state,
			   &row.inode) == 6 &&
		    array_push(&table->rows, row))
			return -ENOMEM;
	return 0;
}

struct sockets *sockets_create(struct target_ops *ops)
{
	struct sockets *sockets = calloc(1, sizeof(*sockets));

	if (sockets)
		sockets->ops = ops;
	return sockets;
}

void sockets_destroy(struct sockets *sockets)
{
	for (size_t i = 0; i < ARRAY_SIZE(table_names); i++)
		array_deinit(&sockets->tables[i].rows);
	free(sockets);
}

int sockets_describe(struct sockets *sockets, int32_t pid, uint32_t inode,
		     bool afresh, struct socket_info *info)
{
	memset(info, 0, sizeof(*info));
	for (size_t i = 0; i < ARRAY_SIZE(table_names) && !afresh; i++)
		if (describe_inet(&sockets->tables[i], inode, info))
			return 0;
	if (describe_unix(sockets->ops, inode, info) ||
	    describe_foreign_unix(sockets->ops, pid, inode, info))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(table_names); i++) {
		int error = table_load(sockets->ops, &sockets->tables[i], pid,
				       table_names[i]);

		if (error || describe_inet(&sockets->tables[i], inode, info))
			return error;
	}
	return 0;
}
