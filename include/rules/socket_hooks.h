/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What each hook on a socket does. No payload is read. Beside what socket_entry.h
 * needs, the includer gives:
 *
 * RULE_READ(type, pointer, member)  a member of the socket that the hook is about
 * hook_identify(hook)               fills in the current task and this CPU's cursor
 *
 * TCP's bytes are counted from its sequence numbers, and not from what the hooks
 * say. So each hook makes up for any before it that is late, or never fired, as
 * none does when splice() takes data out of a socket.
 */
#ifndef RULES_SOCKET_HOOKS_H
#define RULES_SOCKET_HOOKS_H

#include <rules/socket_entry.h>

#define READ_COMMON(sk, member) RULE_READ(struct sock, sk, __sk_common.member)
#define READ_QUEUE(sk, member) \
	RULE_READ(struct sock, sk, sk_receive_queue.member)
#define READ_TCP(sk, member) RULE_READ(struct tcp_sock, sk, member)

RULE_APART int tcp_settle(struct watch *watch, __u64 key, __u32 slot,
			  int old_state, int state);

RULE_APART int unix_take_read(struct watch *watch, __u64 key, __u32 bytes);
RULE_APART int unix_take_write(struct watch *watch, __u64 key, __u64 inodes,
			       __u64 now, __u32 bytes);

static __always_inline bool
connection_is_tcp_at(const struct connection *connection, const struct sock *sk)
{
	return RULE_READ_ONCE(connection->serial) &&
	       !(connection->flags & SOCKET_IS_UNIX) &&
	       connection->identity.own == PORTS(READ_COMMON(sk, skc_portpair));
}

/* The first followed task to use a socket makes it the target's. */
static __always_inline void connection_claim(const struct hook_context *hook,
					     struct connection *connection,
					     __u64 key, __u32 slot)
{
	if (RULE_LIKELY(connection->owner || !hook->task.chain))
		return;
	connection->owner = hook->task.tid;
	socket_log_address(hook->watch, key, slot);
}

/*
 * The hook of a write runs after the data has gone, and a local peer that it woke
 * may have preempted us for milliseconds since. TCP knows when it sent the data.
 */
static __always_inline __u64 tcp_write_time(const struct sock *sk,
					    __u32 written)
{
	if (READ_TCP(sk, snd_nxt) != written)
		return RULE_NOW();
	if (READ_TCP(sk, snd_una) == written)
		return READ_TCP(sk, first_tx_mstamp) * 1000;
	return READ_TCP(sk, tcp_clock_cache);
}

static __always_inline bool tcp_take_write(const struct hook_context *hook,
					   struct connection *connection,
					   const struct sock *sk, bool unread)
{
	__u32 written = READ_TCP(sk, write_seq);

	/* Our FIN takes a sequence number too. */
	if (written == connection->written || connection->sent_fin)
		return false;
	connection_write(hook, connection, tcp_write_time(sk, written),
			 written - connection->written, unread);
	return true;
}

/* After a read or a write of a TCP socket whose entry is locked. */
static __always_inline void tcp_take_progress(const struct hook_context *hook,
					      struct connection *connection,
					      const struct sock *sk,
					      bool has_read)
{
	__u32 read = READ_TCP(sk, copied_seq);
	__s32 unread = READ_TCP(sk, rcv_nxt) - connection->received_fin - read;
	/* A read of the peer's FIN takes a sequence number too. */
	__s32 bytes = read + (unread < 0 ? unread : 0) - connection->read;
	__u64 arrived_ns = RULE_READ_ONCE(connection->arrived_ns);
	__u64 latest_ns = connection->latest_ns;
	bool came_twice = arrived_ns && latest_ns != arrived_ns;
	/* Some of this was read before a write that is only now seen: but how much? */
	bool is_in_doubt =
		has_read && tcp_take_write(hook, connection, sk, arrived_ns) &&
		(came_twice || connection->turn.flags & TURN_CROSSED_LAST);

	if (RULE_UNLIKELY(is_in_doubt))
		connection->turn.flags |= TURN_DAMAGED;
	if (bytes > 0) {
		__u32 written = connection->written_at_arrival;
		/* After a read that no hook saw, what waits may be the next question. */
		bool is_next =
			!has_read && unread > 0 && arrived_ns &&
			(__u32)bytes >= connection->arrived_bytes &&
			(!came_twice || written == READ_TCP(sk, write_seq));

		/* The arrival's hook was skipped. */
		is_in_doubt |= !arrived_ns && !connection->leftover;
		/* A read that no hook saw has no time of its own. */
		connection_read(hook, connection,
				has_read || !arrived_ns ? RULE_NOW() :
							  arrived_ns,
				bytes, unread > 0 && !is_next);
		if (is_next && came_twice)
			connection_arrive(connection, latest_ns, unread,
					  written);
	}
	/* The read may have begun another turn. */
	if (RULE_UNLIKELY(is_in_doubt))
		connection->turn.flags |= TURN_DAMAGED;
	/* Data whose own hook is yet to run has come only now, on another CPU. */
	if (!has_read)
		tcp_take_write(
			hook, connection, sk,
			unread > 0 && (connection->leftover ||
				       RULE_READ_ONCE(connection->arrived_ns)));
}

static __always_inline bool
connection_is_unix_at(struct connection *connection,
		      struct socket_identity identity)
{
	if (!connection_is(connection, identity, true))
		return false;
	connection->identity.own = connection->identity.own ?: identity.own;
	connection->identity.peer = connection->identity.peer ?: identity.peer;
	return true;
}

/*
 * The entry of a Unix socket. There is no hook at such a socket's close, so the
 * entry that is found may be that of an earlier one at the same address.
 */
static __always_inline struct connection *
unix_find(struct watch *watch, __u64 key, struct socket_identity identity,
	  __u32 *slot)
{
	struct connection *connection;

	*slot = slot_find(watch, key);
	connection = *slot == NO_SLOT ? NULL : watch_connection(watch, *slot);
	return connection && connection_is_unix_at(connection, identity) ?
		       connection :
		       NULL;
}

static __always_inline struct connection *
unix_lock(const struct hook_context *hook, __u64 key,
	  struct socket_identity identity, __u8 flags)
{
	struct connection *connection;
	__u32 slot;

	if (RULE_UNLIKELY(!unix_find(hook->watch, key, identity, &slot))) {
		if (!hook->task.chain)
			return NULL;
		socket_adopt(hook->watch, key, hook->task.tid, flags);
		if (!unix_find(hook->watch, key, identity, &slot))
			return NULL;
	}
	connection = connection_lock(hook->watch, slot, key);
	if (connection)
		connection_claim(hook, connection, key, slot);
	return connection;
}

RULE_APART int unix_take_read(struct watch *watch, __u64 key, __u32 bytes)
{
	struct hook_context hook = { .watch = watch };
	const struct sock *sk = socket_at(key);
	struct connection *connection;

	hook_identify(&hook);
	/* Had we been watching this server's socket, the data would have shown it. */
	connection = unix_lock(&hook, key, socket_identify(sk, true),
			       unix_was_accepted(sk) ?
				       SOCKET_JOINED | SOCKET_UNREAD_EARLIER :
				       0);
	if (!connection)
		return 0;
	connection_read(&hook, connection, RULE_NOW(), bytes, false);
	connection_unlock(connection);
	return 0;
}

/*
 * Before a write, with nothing left to read. If a question came after the turn's
 * latest part, the hook of its read gave up. Without that read, the answer would
 * join the previous one, or pass for a greeting.
 */
static __always_inline void
unix_take_missed_read(const struct hook_context *hook,
		      struct connection *connection)
{
	__u64 arrived_ns = RULE_READ_ONCE(connection->arrived_ns);

	if (RULE_LIKELY(arrived_ns <= connection->turn.last_ns) ||
	    connection->role != ROLE_SERVER)
		return;
	connection_read(hook, connection, arrived_ns, connection->arrived_bytes,
			false);
	connection->turn.flags |= TURN_DAMAGED;
}

/* @inodes has the writer's in its upper half, and the reader's in its lower. */
RULE_APART int unix_take_write(struct watch *watch, __u64 key, __u64 inodes,
			       __u64 now, __u32 bytes)
{
	struct hook_context hook = { .watch = watch };
	struct connection *connection;
	bool unread;

	hook_identify(&hook);
	connection = unix_lock(
		&hook, key,
		(struct socket_identity){ inodes >> 32, (__u32)inodes }, 0);
	if (!connection)
		return 0;
	unread = READ_QUEUE(socket_at(key), qlen);
	if (!unread)
		unix_take_missed_read(&hook, connection);
	connection_write(&hook, connection, now, bytes, unread);
	connection_unlock(connection);
	return 0;
}

/*
 * After a write: whether it began a call at which a stack is to be taken. The draw is
 * made before the call's length is known, so that it favours no caller. Two CPUs may
 * spend the same credit, which costs one more stack.
 */
static __always_inline bool call_is_chosen(struct hook_context *hook,
					   const struct connection *connection)
{
	struct call_choice *choice = watch_choice(hook->watch);
	const struct turn *turn = &connection->turn;
	__s32 credit = RULE_READ_ONCE(choice->credit);
	__u32 draw;

	if (RULE_LIKELY(credit <= 0) || connection->role != ROLE_CLIENT ||
	    turn->question_parts != 1 || turn->answered_ns)
		return false;
	draw = (turn->asked_ns * 0x9e3779b97f4a7c15ULL >> 32) * CALL_ODDS_ALL >>
	       32;
	if (draw >=
	    RULE_READ_ONCE(choice->odds[connection->call_key % CALL_KEYS]))
		return false;
	hook_identify(hook);
	if (!hook->task.chain || hook->task.tid != turn->first_tid)
		return false;
	RULE_WRITE_ONCE(choice->credit, credit - 1);
	return true;
}

/*
 * The current task has read @bytes from a socket, or with 0 has written to it. A
 * TCP socket's @bytes are not looked at. A Unix socket's write is left to
 * hook_arrival(), which runs before the peer can answer. A TCP socket that has no
 * entry, as one that another process has passed in, gets it at its next read.
 *
 * Gives the entry if the write began a call whose stack is wanted, or else NULL.
 */
static __always_inline const struct connection *
hook_transfer(struct hook_context *hook, __u64 key, __u32 bytes)
{
	const struct sock *sk = socket_at(key);
	__u32 slot = slot_find(hook->watch, key);
	struct connection *connection =
		slot == NO_SLOT ? NULL : watch_connection(hook->watch, slot);

	if (connection && !(connection->flags & SOCKET_IS_UNIX)) {
		__u32 written;
		bool is_same;

		if (!connection_try_lock(connection))
			return NULL;
		written = connection->written;
		is_same = connection_is_tcp_at(connection, sk);
		if (RULE_LIKELY(is_same)) {
			hook_identify(hook);
			connection_claim(hook, connection, key, slot);
			tcp_take_progress(hook, connection, sk, bytes);
		}
		connection_unlock(connection);
		/* Before Linux 6.3 the hook also runs when TCP sends older data. */
		if (!bytes && written == connection->written)
			return NULL;
		if (RULE_LIKELY(is_same) && bytes)
			return NULL;
	}
	if (!bytes)
		return connection && call_is_chosen(hook, connection) ?
			       connection :
			       NULL;
	hook_identify(hook);
	if (!connection && !hook->task.chain)
		return NULL;
	if (READ_COMMON(sk, skc_family) == AF_UNIX)
		unix_take_read(hook->watch, key, bytes);
	else if (hook->task.chain)
		socket_adopt(hook->watch, key, hook->task.tid, 0);
	return NULL;
}

/* A Unix socket's data arrives inside its peer's write, which is current. */
static __always_inline void unix_deliver(struct hook_context *hook, __u64 key)
{
	const struct sock *sk = socket_at(key), *peer = PEEK_UNIX(sk, peer);
	struct socket_identity identity;
	struct connection *connection;
	const struct sk_buff *latest;
	__u32 queued, bytes, slot;
	bool is_served;
	__u64 now;

	if (!peer)
		return;
	hook_identify(hook);
	is_served = socket_may_be_served(hook->watch, sk, true);
	if (!hook->task.chain && !is_served &&
	    slot_find(hook->watch, key) == NO_SLOT &&
	    slot_find(hook->watch, (unsigned long)peer) == NO_SLOT)
		return;
	now = RULE_NOW();
	identity = (struct socket_identity){ socket_inode(sk),
					     socket_inode(peer) };
	queued = READ_QUEUE(sk, qlen);
	latest = READ_QUEUE(sk, prev);
	bytes = queued ? RULE_PEEK_AT(struct sk_buff, latest, len) : 0;

	connection = unix_find(hook->watch, key, identity, &slot);
	if (RULE_UNLIKELY(!connection) && is_served) {
		socket_adopt(hook->watch, key, 0, 0);
		connection = unix_find(hook->watch, key, identity, &slot);
	}
	/* A reader that polls can take the data before this hook has dated it. */
	if (connection && queued == 1)
		RULE_WRITE_ONCE(connection->arrived_ns, 0);
	if (connection && queued)
		connection_arrive(connection, now, bytes, connection->written);

	unix_take_write(hook->watch, (unsigned long)peer,
			(__u64)identity.peer << 32 | identity.own, now,
			bytes ?: 1);
}

/* A socket has data, a FIN or a connection to accept. Any task may be current. */
static __always_inline void hook_arrival(struct hook_context *hook, __u64 key)
{
	const struct sock *sk = socket_at(key);
	__u32 slot = slot_find(hook->watch, key);
	struct connection *connection =
		slot == NO_SLOT ? NULL : watch_connection(hook->watch, slot);
	__u32 read, written;
	__s32 unread;

	if (!connection || !connection_is_tcp_at(connection, sk)) {
		if (READ_COMMON(sk, skc_family) == AF_UNIX)
			unix_deliver(hook, key);
		return;
	}
	if (connection->role == ROLE_LISTENER)
		return;
	read = READ_TCP(sk, copied_seq);
	unread = READ_TCP(sk, rcv_nxt) - connection->received_fin - read;
	if (unread <= 0)
		return;
	written = READ_TCP(sk, write_seq);
	/* All of the last arrival has been read, and no hook has said so yet. */
	if (RULE_UNLIKELY(RULE_READ_ONCE(connection->arrived_ns)) &&
	    read - connection->read >= connection->arrived_bytes)
		connection->written_at_arrival = written;
	connection_arrive(connection, RULE_NOW(), unread, written);
}

static __always_inline void tcp_establish(struct connection *connection,
					  const struct sock *sk)
{
	connection->identity.own = PORTS(READ_COMMON(sk, skc_portpair));
	connection->read = READ_TCP(sk, copied_seq);
	connection->written = READ_TCP(sk, write_seq);
	connection->connecting = false;
}

/* The current task may be any, so what it finds is no task's step. */
static __always_inline void tcp_finish(struct watch *watch,
				       struct connection *connection,
				       const struct sock *sk, int old_state)
{
	/* From FIN_WAIT2 the peer's FIN leads straight to the close. */
	__s32 unread = READ_TCP(sk, rcv_nxt) - READ_TCP(sk, copied_seq) -
		       (connection->received_fin || old_state == TCP_FIN_WAIT2);

	if (connection->role == ROLE_LISTENER ||
	    !connection_is_tcp_at(connection, sk)) {
		connection_end(watch, connection, 0);
		return;
	}
	/* A reset can come before a write's hook, and BPF's hooks can be skipped. */
	tcp_take_progress(&(struct hook_context){ .watch = watch }, connection,
			  sk, false);
	connection_end(watch, connection,
		       unread > 0 ? connection->arrived_ns ?: RULE_NOW() : 0);
}

/* Gives false unless the change of state makes a new entry. */
static __always_inline bool tcp_begin(struct hook_context *hook, __u64 key,
				      __u32 slot, int old_state, int state)
{
	bool connects = state == TCP_SYN_SENT;
	struct connection *connection;

	if (connects)
		hook_identify(hook);
	if (connects ? !hook->task.chain :
		       state != TCP_ESTABLISHED || old_state != TCP_SYN_RECV ||
			       !socket_may_be_served(hook->watch,
						     socket_at(key), false))
		return false;
	connection = connection_lock(
		hook->watch,
		slot == NO_SLOT ? slot_insert(hook->watch, key) : slot, key);
	if (!connection)
		return true;
	connection_end(hook->watch, connection, 0);
	connection_init(hook->watch, connection,
			connects ? ROLE_CLIENT : ROLE_SERVER, 0, RULE_NOW());
	connection->owner = hook->task.tid;
	connection->connecting = connects;
	if (!connects)
		tcp_establish(connection, socket_at(key));
	connection_unlock(connection);
	return true;
}

/* Gives true if data can still come or go, as it can to a client that has sent a FIN. */
static __always_inline bool tcp_half_close(struct connection *connection,
					   int state)
{
	if (!connection->closed_ns)
		connection->closed_ns = RULE_NOW();
	if (state == TCP_CLOSE_WAIT || state == TCP_CLOSING) {
		connection->received_fin = true;
		return true;
	}
	if (connection->role != ROLE_CLIENT ||
	    (state != TCP_FIN_WAIT1 && state != TCP_FIN_WAIT2))
		return false;
	connection->sent_fin = true;
	return true;
}

/* The socket's connect() has succeeded, or no more data can come or go. */
RULE_APART int tcp_settle(struct watch *watch, __u64 key, __u32 slot,
			  int old_state, int state)
{
	struct connection *connection = connection_lock(watch, slot, key);
	struct hook_context hook = { .watch = watch };

	if (!connection)
		return 0;
	if (state == TCP_ESTABLISHED && connection->connecting) {
		tcp_establish(connection, socket_at(key));
		socket_log_address(watch, key, slot);
		connection_unlock(connection);
		return 0;
	}
	/* Only close() and shutdown() lead to these. */
	if (!connection->owner && connection->serial &&
	    (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK)) {
		hook_identify(&hook);
		connection_claim(&hook, connection, key, slot);
	}
	tcp_finish(watch, connection, socket_at(key), old_state);
	connection_free(watch, connection, slot);
	return 0;
}

/* A TCP socket is about to change its state. The current task may be any. */
static __always_inline void hook_tcp_state(struct hook_context *hook, __u64 key,
					   int old_state, int state)
{
	__u32 slot = slot_find(hook->watch, key);
	struct connection *connection;

	if (tcp_begin(hook, key, slot, old_state, state) || slot == NO_SLOT)
		return;
	connection = watch_connection(hook->watch, slot);
	if (connection &&
	    (state == TCP_ESTABLISHED || !tcp_half_close(connection, state)))
		tcp_settle(hook->watch, key, slot, old_state, state);
}

#endif
