/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a table entry for a kernel socket, and says which socket it is. This is
 * the rare path. The socket may be freed meanwhile, so nothing here can fault.
 *
 * The includer gives the kernel's types, what socket.h needs, and:
 *
 * RULE_PEEK_AT(type, pointer, member)  as RULE_PEEK(). In BPF it is quicker to run,
 *                                      and slower to verify
 * RULE_NET(sk)                         the address of its network namespace
 * RULE_NOW(), RULE_JIFFIES()           the clocks, and RULE_TICK_NS for a jiffy
 */
#ifndef RULES_SOCKET_ENTRY_H
#define RULES_SOCKET_ENTRY_H

#include <rules/connection.h>
#include <rules/socket.h>

#define PEEK_AS(type, sk, member) RULE_PEEK(((const type *)(sk))->member)
#define PEEK_SOCK(sk, member) PEEK_AS(struct sock, sk, member)
#define PEEK_COMMON(sk, member) PEEK_SOCK(sk, __sk_common.member)
#define PEEK_TCP(sk, member) PEEK_AS(struct tcp_sock, sk, member)
#define PEEK_UNIX(sk, member) PEEK_AS(struct unix_sock, sk, member)

/* Both ports as one number, which is only ever compared. */
#ifdef __CHECKER__
#define PORTS(pair) ((__force __u32)(pair))
#else
#define PORTS(pair) (pair)
#endif

/* No delayed ACK takes this long. */
#define LATEST_ACK_NS 500000000

RULE_APART int socket_log_address(struct watch *watch, __u64 key, __u32 slot);
RULE_APART int socket_find_role(struct watch *watch, __u64 key);
RULE_APART int connection_restart(struct watch *watch,
				  struct connection *connection, __u64 key,
				  __u8 role, __u8 flags);
RULE_APART int socket_adopt(struct watch *watch, __u64 key, __s32 owner,
			    __u8 flags);
RULE_APART int tcp_seed(struct connection *connection, __u64 key, __u64 now);
RULE_APART int tcp_last_speaker(__u64 key, __u64 in_ns, __u64 out_ns,
				__u32 written, __s32 last_bytes);
RULE_APART int connection_fits(const struct connection *connection, __u64 key,
			       __u8 role);

static inline const struct sock *socket_at(__u64 key)
{
	return (const struct sock *)(unsigned long)key;
}

/* 0 before accept(), and after close(). */
static inline __u32 socket_inode(const struct sock *sk)
{
	const struct socket *socket =
		sk ? RULE_PEEK_AT(struct sock, sk, sk_socket) : NULL;

	return socket ? RULE_PEEK_AT(struct socket_alloc, socket,
				     vfs_inode.i_ino) :
			0;
}

static __always_inline struct socket_identity
socket_identify(const struct sock *sk, bool is_unix)
{
	if (!is_unix)
		return (struct socket_identity){
			PORTS(PEEK_COMMON(sk, skc_portpair)), 0
		};
	return (struct socket_identity){ socket_inode(sk),
					 socket_inode(PEEK_UNIX(sk, peer)) };
}

/*
 * Data arrives in an interrupt, before anyone has accepted the connection. This
 * byte says whether its listener may be a target's. A false yes costs an entry.
 */
static inline __u8 *socket_filter(struct watch *watch, const struct sock *sk,
				  bool is_unix)
{
	/* A listener shares its struct unix_address with all that it accepts. */
	return watch_filter(watch,
			    is_unix ? (unsigned long)PEEK_UNIX(sk, addr) >> 4 :
				      PEEK_COMMON(sk, skc_num));
}

static inline bool socket_may_be_served(struct watch *watch,
					const struct sock *sk, bool is_unix)
{
	const __u8 *filter = socket_filter(watch, sk, is_unix);

	return filter && RULE_READ_ONCE(*filter);
}

static inline void socket_mark_served(struct watch *watch,
				      const struct sock *sk, bool is_unix)
{
	__u8 *filter = socket_filter(watch, sk, is_unix);

	if (filter)
		RULE_WRITE_ONCE(*filter, 1);
}

/* A client's own address, if it has one, is shared with no other socket. */
static inline bool unix_was_accepted(const struct sock *sk)
{
	const struct unix_address *address = sk ? PEEK_UNIX(sk, addr) : NULL;

	return address && RULE_PEEK(address->refcnt.refs.counter) > 1;
}

static inline bool socket_is_stream(const struct sock *sk)
{
	__u16 family = PEEK_COMMON(sk, skc_family);

	return (family == AF_UNIX || family == AF_INET || family == AF_INET6) &&
	       PEEK_SOCK(sk, sk_type) == SOCK_STREAM;
}

RULE_APART int socket_find_role(struct watch *watch, __u64 key)
{
	const struct sock *sk = socket_at(key);
	__u16 role;
	__u8 state;

	if (!socket_is_stream(sk))
		return ROLE_NONE;
	state = PEEK_COMMON(sk, skc_state);
	if (state == TCP_LISTEN)
		return ROLE_LISTENER;
	if (state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT)
		return ROLE_NONE;
	if (PEEK_COMMON(sk, skc_family) == AF_UNIX) {
		if (unix_was_accepted(sk))
			return ROLE_SERVER;
		return unix_was_accepted(PEEK_UNIX(sk, peer)) ? ROLE_CLIENT :
								ROLE_NONE;
	}
	if (PEEK_SOCK(sk, sk_protocol) != IPPROTO_TCP)
		return ROLE_NONE;
	role = tcp_role(sk);
	/* After listen(fd, 0) or a client's bind(), only the port can tell. */
	return role == SLEEPPROF_FILE_SERVER ||
			       (!role &&
				socket_may_be_served(watch, sk, false)) ?
		       ROLE_SERVER :
		       ROLE_CLIENT;
}

static inline void unix_read_address(const struct sock *sk,
				     struct socket_address *out)
{
	const struct unix_address *address = PEEK_UNIX(sk, addr);
	__u32 length = RULE_PEEK(address->len) - sizeof(__u16);

	out->space = (unsigned long)address;
	if (length > SOCKET_PATH_SIZE)
		length = SOCKET_PATH_SIZE;
	RULE_COPY(out->path, (const char *)&address->name + sizeof(__u16),
		  length);
}

/* Gives SOCKET_* flags. */
static inline __u8 tcp_read_address(const struct sock *sk, bool remote,
				    struct socket_address *out)
{
	__u64 own[2] = {}, other[2] = {};
	__u8 flags = 0;

	out->space = (unsigned long)RULE_NET(sk);
	out->port = remote ? RULE_NTOHS(PEEK_COMMON(sk, skc_dport)) :
			     PEEK_COMMON(sk, skc_num);
	if (PEEK_COMMON(sk, skc_family) == AF_INET) {
		RULE_COPY(own, &sk->__sk_common.skc_rcv_saddr, 4);
		RULE_COPY(other, &sk->__sk_common.skc_daddr, 4);
	} else {
		RULE_COPY_IPV6(own, sk, skc_v6_rcv_saddr);
		RULE_COPY_IPV6(other, sk, skc_v6_daddr);
		flags = SOCKET_IS_IPV6;
	}
	if (own[0] == other[0] && own[1] == other[1])
		flags |= SOCKET_IS_LOCAL;
	if (remote)
		__builtin_memcpy(out->ip, other, sizeof(out->ip));
	else
		__builtin_memcpy(out->ip, own, sizeof(out->ip));
	return flags;
}

/* Fills in the address of a record that has its role and flags. */
static inline void socket_read_address(const struct sock *sk,
				       struct request_record *record)
{
	bool remote = record->role == ROLE_CLIENT;

	__builtin_memset(&record->address, 0, sizeof(record->address));
	if (record->flags & SOCKET_IS_UNIX)
		unix_read_address(remote ? PEEK_UNIX(sk, peer) : sk,
				  &record->address);
	else
		record->flags |= tcp_read_address(sk, remote, &record->address);
}

/* A sweep calls this without the lock. At worst it names a socket that has gone. */
RULE_APART int socket_log_address(struct watch *watch, __u64 key, __u32 slot)
{
	struct connection *connection = watch_connection(watch, slot);
	__u32 stamp = 0;
	struct request_record *record =
		connection ? record_begin(watch, connection, REQUEST_SOCKET,
					  &stamp) :
			     NULL;

	if (!record)
		return 0;
	socket_read_address(socket_at(key), record);
	connection->call_key =
		call_key(&record->address, record->flags & SOCKET_IS_UNIX);
	connection->described = true;
	record_commit(record, stamp);
	return 0;
}

static inline __u64 tcp_age_ns(__u32 then)
{
	__s32 ticks = (__u32)RULE_JIFFIES() - then;

	return ticks > 0 ? (__u64)ticks * RULE_TICK_NS : 0;
}

/* Monotonic time that long ago, but never 0, which means "not yet". */
static inline __u64 time_ago(__u64 now, __u64 age_ns)
{
	return time_since(age_ns, now) ?: 1;
}

enum tcp_speaker {
	TCP_NEITHER_LAST,
	TCP_RECEIVED_LAST,
	TCP_SENT_LAST
};

static inline __u64 tcp_received_age_ns(const struct sock *sk)
{
	return tcp_age_ns(PEEK_TCP(sk, inet_conn.icsk_ack.lrcvtime));
}

static inline __u64 tcp_sent_age_ns(const struct sock *sk, __u32 written)
{
	return written != PEEK_TCP(sk, snd_nxt) ?
		       0 :
		       tcp_age_ns(PEEK_TCP(sk, lsndtime));
}

/*
 * For a socket that has both sent and received. TCP's own times of the last data in and
 * out count jiffies, and a quick answer or a quick next question falls into the same one.
 * Then @last_bytes, by the sequence number of the peer's latest segment, tells whether
 * that segment had data, or only acknowledged ours. Gives an enum tcp_speaker.
 */
RULE_APART int tcp_last_speaker(__u64 key, __u64 in_ns, __u64 out_ns,
				__u32 written, __s32 last_bytes)
{
	const struct sock *sk = socket_at(key);

	if (in_ns != out_ns)
		return in_ns < out_ns ? TCP_RECEIVED_LAST : TCP_SENT_LAST;
	if (last_bytes > 0 && PEEK_TCP(sk, snd_una) == written)
		return TCP_RECEIVED_LAST;
	/* A later ACK, as of a keep-alive probe, has wiped that evidence. */
	return tcp_age_ns(PEEK_TCP(sk, rcv_tstamp)) + LATEST_ACK_NS > out_ns ?
		       TCP_SENT_LAST :
		       TCP_NEITHER_LAST;
}

/* Finds the turn that is under way. */
RULE_APART int tcp_seed(struct connection *connection, __u64 key, __u64 now)
{
	const struct sock *sk = socket_at(key);
	bool fin = PEEK_COMMON(sk, skc_state) == TCP_CLOSE_WAIT;
	__u32 data_end = PEEK_TCP(sk, rcv_nxt) - fin;
	__u32 written = PEEK_TCP(sk, write_seq);
	__s32 unread = data_end - PEEK_TCP(sk, copied_seq);
	__s32 last_bytes = data_end - PEEK_TCP(sk, snd_wl1);
	bool sent = written != PEEK_TCP(sk, snd_nxt) ||
		    PEEK_TCP(sk, bytes_sent);
	bool received = PEEK_TCP(sk, bytes_received) > fin;
	__u64 in_ns = tcp_received_age_ns(sk);
	__u64 out_ns = tcp_sent_age_ns(sk, written);
	int speaker = received ? TCP_RECEIVED_LAST :
		      sent     ? TCP_SENT_LAST :
				 TCP_NEITHER_LAST;
	struct turn_part part = {};
	bool received_last;

	if (!connection)
		return 0;
	if (sent && received)
		speaker = tcp_last_speaker(key, in_ns, out_ns, written,
					   last_bytes);
	received_last = speaker == TCP_RECEIVED_LAST;
	connection->received_fin = fin;
	connection->written = written;
	connection->read = data_end - (unread > 0 ? unread : 0);
	if (sent && received)
		connection->flags |= SOCKET_JOINED;
	if (unread > 0) {
		connection->flags |= SOCKET_UNREAD_EARLIER;
		connection_arrive(connection, time_ago(now, in_ns), unread,
				  written);
		return 0;
	}
	if (connection->role == ROLE_SERVER ? !received_last :
					      speaker != TCP_SENT_LAST)
		return 0;
	part.came_ns = part.taken_ns =
		time_ago(now, received_last ? in_ns : out_ns);
	part.bytes = part.fresh_bytes =
		received_last && last_bytes > 0 ? last_bytes : 0;
	turn_ask(&connection->turn, &part, 0);
	connection->turn.flags |= TURN_BEGAN_EARLIER;
	return 0;
}

/* A Unix socket keeps no times, so only unread data shows a turn. */
static inline void unix_seed(struct connection *connection,
			     const struct sock *sk, __u64 now)
{
	if (!(connection->flags & SOCKET_JOINED) ||
	    !PEEK_SOCK(sk, sk_receive_queue.qlen))
		return;
	connection->flags |= SOCKET_UNREAD_EARLIER;
	connection_arrive(connection, now, 0, 0);
}

/* Whether the entry is that of the socket which is at @key now. */
RULE_APART int connection_fits(const struct connection *connection, __u64 key,
			       __u8 role)
{
	const struct sock *sk = socket_at(key);
	bool is_unix = PEEK_COMMON(sk, skc_family) == AF_UNIX;

	return connection && connection->role == role &&
	       connection_is(connection, socket_identify(sk, is_unix), is_unix);
}

/* Makes a locked entry that of the socket at @key, with the turn that is under way. */
RULE_APART int connection_restart(struct watch *watch,
				  struct connection *connection, __u64 key,
				  __u8 role, __u8 flags)
{
	bool is_unix = flags & SOCKET_IS_UNIX;
	__u64 now = RULE_NOW();

	if (!connection)
		return 0;
	connection_end(watch, connection, 0);
	connection_init(watch, connection, role, flags, now);
	connection->identity = socket_identify(socket_at(key), is_unix);
	if (role != ROLE_LISTENER && is_unix)
		unix_seed(connection, socket_at(key), now);
	else if (role != ROLE_LISTENER)
		tcp_seed(connection, key, now);
	return 0;
}

/*
 * Gives a socket that is in use an entry, unless it has one or is of no interest.
 * @owner is the followed task that has it, or 0. @flags may be SOCKET_JOINED for a
 * Unix socket; TCP knows by itself.
 */
RULE_APART int socket_adopt(struct watch *watch, __u64 key, __s32 owner,
			    __u8 flags)
{
	const struct sock *sk = socket_at(key);
	__u8 role = socket_find_role(watch, key);
	struct connection *connection;
	bool is_unix;
	__u32 slot;

	if (!role || (!owner && role != ROLE_SERVER))
		return 0;
	is_unix = PEEK_COMMON(sk, skc_family) == AF_UNIX;
	if (owner && role != ROLE_CLIENT)
		socket_mark_served(watch, sk, is_unix);
	slot = slot_find(watch, key);
	connection = slot == NO_SLOT ? NULL : watch_connection(watch, slot);
	/* Taking the lock could make a hook give up. */
	if (connection && connection_fits(connection, key, role) &&
	    (connection->owner || !owner))
		return 0;
	connection = connection_lock(
		watch, slot == NO_SLOT ? slot = slot_insert(watch, key) : slot,
		key);
	if (!connection)
		return 0;
	if (!connection_fits(connection, key, role))
		connection_restart(watch, connection, key, role,
				   is_unix ? flags | SOCKET_IS_UNIX : 0);
	if (owner && !connection->owner) {
		connection->owner = owner;
		socket_log_address(watch, key, slot);
	}
	connection_unlock(connection);
	return 0;
}

#endif
