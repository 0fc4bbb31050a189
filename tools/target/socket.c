// SPDX-License-Identifier: GPL-2.0
#include "target/socket.h"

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
#include "base/duration.h"
#include "base/macros.h"
#include "target/sock_diag.h"
#include "target/tcp_state.h"

/* The tables in /proc have no index, and a busy server's are long. */
#define TABLE_SIZE_MAX (600 << 10)
/* Linux gives a connecting socket a port from here up. */
#define FIRST_CLIENT_PORT 32768
#define KNOWN_COUNT 64
#define SEARCH_SHARE 200
#define SEARCH_BURST_NS (50 * NS_PER_MS)

struct socket_end {
	char address[33]; /* in hexadecimal, by words in the machine's order */
	unsigned int port;
};

/* A line of /proc/net/tcp, tcp6, udp or udp6. */
struct row {
	struct socket_end local;
	struct socket_end remote;
	unsigned int state;
	unsigned int inode;
};

/* A line of /proc/net/unix. */
struct unix_row {
	unsigned int flags;
	unsigned int inode;
	char path[110];
};

/* In its flags: the kernel's __SO_ACCEPTCON. */
#define UNIX_LISTENS (1 << 16)

struct socket_table {
	ARRAY(struct row) rows;
};

/* UDP's comes first, as the kernel lists it in a small part of the time. */
static const char *const table_names[] = { "udp", "tcp" };

struct sockets {
	struct target_ops *ops;
	struct socket_table tables[ARRAY_SIZE(table_names)];
	/* By inode, modulo their number. */
	struct sleepprof_file known[KNOWN_COUNT];
	/* Likewise, the inodes that sock_diag does not know as TCP sockets. */
	uint64_t unanswered[KNOWN_COUNT];
	/*
	 * A rate limit. Each search moves this time on by SEARCH_SHARE times its
	 * duration.
	 */
	uint64_t paid_ns;
};

static void unix_path(struct sleepprof_file *file, const char *path,
		      size_t length)
{
	bool abstract = length && !path[0];

	snprintf(file->name, sizeof(file->name), "%s%.*s", abstract ? "@" : "",
		 (int)(length - abstract), path + abstract);
}

static void unix_parse(struct cursor attributes, struct sleepprof_file *file)
{
	struct cursor name = sock_diag_attribute(attributes, UNIX_DIAG_NAME);
	struct cursor peer = sock_diag_attribute(attributes, UNIX_DIAG_PEER);

	unix_path(file, (const char *)name.next, name.left);
	file->peer_inode = cursor_u32(&peer);
}

/* Gives the socket's own path and its peer. */
static bool unix_query(struct target_ops *ops, uint32_t inode,
		       struct sleepprof_file *file)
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
	unix_parse(cursor_over(reply.attributes, size - fixed), file);
	return true;
}

static bool describe_unix(struct target_ops *ops, struct sleepprof_file *file)
{
	struct sleepprof_file peer = {};

	if (!unix_query(ops, file->inode, file))
		return false;
	if (file->peer_inode)
		unix_query(ops, file->peer_inode, &peer);
	if (*peer.name) {
		file->flags |= *file->name ? 0 : SLEEPPROF_FILE_CLIENT;
		memcpy(file->name, peer.name, sizeof(file->name));
	} else if (*file->name) {
		file->flags |= SLEEPPROF_FILE_SERVER;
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

static bool unix_next_row(char **rest, struct unix_row *row)
{
	const char *line;

	do {
		line = next_line(rest);
		row->path[0] = '\0';
	} while (line && sscanf(line, "%*s %*s %*s %x %*s %*s %u %109[^\n]",
				&row->flags, &row->inode, row->path) < 2);
	return line;
}

/* In another network namespace, or with no unix_diag, only a server's end shows what it is. */
static bool describe_foreign_unix(struct target_ops *ops, int32_t pid,
				  struct sleepprof_file *file)
{
	__cleanup(freep) char *table = table_read(ops, pid, "unix");
	struct unix_row row;

	for (char *rest = table; unix_next_row(&rest, &row);) {
		if (row.inode != file->inode)
			continue;
		if (*row.path) {
			file->flags |= SLEEPPROF_FILE_SERVER;
			unix_path(file, row.path, strlen(row.path));
		}
		return true;
	}
	return false;
}

static void endpoint_decode(const struct socket_end *endpoint, uint8_t *address)
{
	for (size_t i = 0; i < strlen(endpoint->address) / 8; i++) {
		char digits[9] = "";
		uint32_t word;

		memcpy(digits, endpoint->address + 8 * i, 8);
		word = (uint32_t)strtoul(digits, NULL, 16);
		memcpy(address + 4 * i, &word, sizeof(word));
	}
}

static bool endpoint_equals(const struct socket_end *a,
			    const struct socket_end *b)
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

static const struct row *peer_row(const struct socket_table *table,
				  const struct row *own)
{
	array_for_each(row, &table->rows)
		if (endpoint_equals(&row->local, &own->remote) &&
		    endpoint_equals(&row->remote, &own->local))
			return row;
	return NULL;
}

static uint16_t inet_role(const struct socket_table *table,
			  const struct row *own)
{
	bool from_high = own->local.port >= FIRST_CLIENT_PORT;

	if (own->state == TCP_SYN_SENT)
		return SLEEPPROF_FILE_CLIENT;
	if (!own->remote.port || is_listening(table, own->local.port))
		return SLEEPPROF_FILE_SERVER;
	if (peer_row(table, own) && is_listening(table, own->remote.port))
		return SLEEPPROF_FILE_CLIENT;
	if (from_high == (own->remote.port >= FIRST_CLIENT_PORT))
		return 0;
	return from_high ? SLEEPPROF_FILE_CLIENT : SLEEPPROF_FILE_SERVER;
}

static bool describe_inet(const struct socket_table *table,
			  struct sleepprof_file *file)
{
	array_for_each(row, &table->rows) {
		if (row->inode != file->inode)
			continue;
		file->family = strlen(row->local.address) > 8 ? AF_INET6 :
								AF_INET;
		file->flags |= inet_role(table, row);
		file->peer_inode =
			peer_row(table, row) ? peer_row(table, row)->inode : 0;
		file->local_port = row->local.port;
		file->remote_port = row->remote.port;
		endpoint_decode(&row->local, file->local);
		endpoint_decode(&row->remote, file->remote);
		return true;
	}
	return false;
}

/* An IPv6 socket's IPv4 peer knows it by the address that is mapped. */
static void endpoint_unmap(struct socket_end *endpoint)
{
	static const char prefix[] = "0000000000000000FFFF0000";
	const char *rest = endpoint->address + strlen(prefix);

	if (!strncmp(endpoint->address, prefix, strlen(prefix)))
		memmove(endpoint->address, rest, strlen(rest) + 1);
}

static int table_append(struct target_ops *ops, struct socket_table *table,
			int32_t pid, const char *name)
{
	__cleanup(freep) char *text = table_read(ops, pid, name);
	char *rest = text, *line;
	struct row row;

	while ((line = next_line(&rest))) {
		if (sscanf(line,
			   "%*s %32[0-9A-F]:%4x %32[0-9A-F]:%4x %x %*s %*s %*s %*s %*s %u",
			   row.local.address, &row.local.port,
			   row.remote.address, &row.remote.port, &row.state,
			   &row.inode) != 6)
			continue;
		if (row.remote.port) {
			endpoint_unmap(&row.local);
			endpoint_unmap(&row.remote);
		}
		if (array_push(&table->rows, row))
			return -ENOMEM;
	}
	return 0;
}

/* Of both families, as the two ends of a connection can differ in that. */
static int table_load(struct target_ops *ops, struct socket_table *table,
		      int32_t pid, const char *name)
{
	char ipv6_name[8];

	snprintf(ipv6_name, sizeof(ipv6_name), "%s6", name);
	table->rows.count = 0;
	return table_append(ops, table, pid, name) ?:
		       table_append(ops, table, pid, ipv6_name);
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

static int search(struct sockets *sockets, int32_t pid,
		  struct sleepprof_file *file)
{
	if (describe_unix(sockets->ops, file) ||
	    describe_foreign_unix(sockets->ops, pid, file)) {
		file->family = AF_UNIX;
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(table_names); i++) {
		int error = table_load(sockets->ops, &sockets->tables[i], pid,
				       table_names[i]);

		if (error || describe_inet(&sockets->tables[i], file))
			return error;
	}
	return 0;
}

/* Only reading the tables again is expensive, so only that has a budget. */
static int search_within_budget(struct sockets *sockets, int32_t pid,
				struct sleepprof_file *file)
{
	struct target_ops *ops = sockets->ops;
	uint64_t now_ns = target_now(ops), began_ns;
	int error;

	for (size_t i = 0; i < ARRAY_SIZE(table_names); i++)
		if (describe_inet(&sockets->tables[i], file))
			return 0;
	if (sockets->paid_ns > now_ns + SEARCH_SHARE * SEARCH_BURST_NS)
		return 0;
	began_ns = ops->clock(ops, CLOCK_THREAD_CPUTIME_ID);
	error = search(sockets, pid, file);
	sockets->paid_ns =
		MAX(sockets->paid_ns, now_ns) +
		SEARCH_SHARE *
			(ops->clock(ops, CLOCK_THREAD_CPUTIME_ID) - began_ns);
	return error;
}

/* Its other end is on this machine, and had not been accepted when it was last seen. */
static bool lacks_peer(const struct sleepprof_file *file)
{
	return !file->peer_inode && tcp_is_local(file);
}

/* A failure is not repeated: without tcp_diag, each query would run modprobe. */
static void describe_traffic(struct sockets *sockets, int32_t pid,
			     struct sleepprof_file *file)
{
	uint64_t *unanswered = &sockets->unanswered[file->inode % KNOWN_COUNT];
	struct tcp_state state;

	if (!file->remote_port || !(file->flags & SLEEPPROF_FILE_CLIENT))
		return;
	if (*unanswered == file->inode ||
	    !tcp_state_read(sockets->ops, pid, file, TCP_END_OWN, &state)) {
		*unanswered = file->inode;
		/* A connect and a write would look the same. */
		if (file->flags & SLEEPPROF_FILE_POLLED_OUT)
			file->family = 0;
		return;
	}
	file->flags |=
		(state.received_last ? SLEEPPROF_FILE_RECEIVED_LAST : 0) |
		(state.is_connecting ? SLEEPPROF_FILE_CONNECTING : 0);
	if (!state.is_connecting && lacks_peer(file) &&
	    tcp_state_read(sockets->ops, pid, file, TCP_END_PEER, &state))
		file->peer_inode =
			sockets->known[file->inode % KNOWN_COUNT].peer_inode =
				state.inode;
}

int sockets_describe(struct sockets *sockets, int32_t pid,
		     struct sleepprof_file *file)
{
	const uint16_t polled_flags = SLEEPPROF_FILE_POLLED |
				      SLEEPPROF_FILE_POLLED_OUT;
	struct sleepprof_file *known =
		&sockets->known[file->inode % KNOWN_COUNT];
	bool is_known = known->inode == file->inode && known->family;
	uint16_t polled = file->flags & polled_flags;
	int error = is_known ? 0 : search_within_budget(sockets, pid, file);

	if (file->family)
		*known = *file;
	else if (is_known)
		*file = *known;
	file->flags = (file->flags & ~polled_flags) | polled;
	describe_traffic(sockets, pid, file);
	return error;
}

uint32_t unix_find_listener(struct target_ops *ops, int32_t pid,
			    const char *path)
{
	__cleanup(freep) char *table = table_read(ops, pid, "unix");
	uint32_t found = 0;
	struct unix_row row;

	for (char *rest = table; unix_next_row(&rest, &row);) {
		if (!(row.flags & UNIX_LISTENS) || strcmp(row.path, path) != 0)
			continue;
		if (found)
			return 0;
		found = row.inode;
	}
	return found;
}
