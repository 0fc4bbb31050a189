/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows the turns of one connection, in order. A turn is one question and its
 * answer. First come any greeting, TLS handshake and login, then requests, and
 * perhaps a goodbye. This also detects a protocol that does not take turns.
 */
#ifndef REQUEST_CONVERSATION_H
#define REQUEST_CONVERSATION_H

#include "request/tally.h"

/* To begin a conversation, set the first six members and leave the rest zero. */
struct conversation {
	struct live_endpoint *endpoint;
	uint32_t serial;
	bool serves;
	bool joined;
	/*
	 * The connection may have had turns before we read the log. Those are not
	 * counted.
	 */
	bool may_be_older;
	/*
	 * The first of the target's tasks to use the connection. Until one has, only
	 * the arrival of data counts.
	 */
	int32_t owner;

	bool is_greeted; /* and the login that follows a greeting is to come */
	bool is_tls;
	bool has_handshake;
	/* Why its turns are not requests, or DOUBT_NONE. */
	uint8_t irregular;
	uint32_t settled_position; /* of a turn that left no doubt of that, or 0 */
	uint32_t position; /* of the next turn to be taken */
	uint32_t finished_position; /* of the turn that ends the TLS handshake */
	uint32_t finished_bytes;
	uint32_t turns, signs; /* of not taking turns */
	uint32_t previous_bytes; /* of the last question that was answered */
	uint32_t previous_last_bytes; /* of that answer's last part */
	uint32_t unanswered_bytes; /* of one since that was not */
	uint64_t first_answered_ns; /* of its first turn, until another is answered */
	struct first_turns first;
	/* What may be TLS's first exchange, until the next turn tells; or NULL. */
	struct turn *hello;

	/* The turn that the latest sweep found, unless it has been taken since. */
	struct turn current;
	uint64_t unread_ns;
	/* When a sweep last saw it open. A Unix socket's close has no time. */
	uint64_t seen_ns;
};

void conversation_deinit(struct conversation *conversation);

/* For a REQUEST_TURN, REQUEST_STATE or REQUEST_CLOSE. */
int conversation_take(struct tallier *tallier,
		      struct conversation *conversation,
		      const struct request_record *record);

/*
 * Call it after a sweep of the kernel's table of sockets. Counts the connection's
 * open request in the endpoint's gauge. A turn is known to be over only when the next
 * begins, so at ITEM_CUT and ITEM_END this guesses whether the last one is, and
 * tallies it.
 */
int conversation_survey(struct tallier *tallier,
			struct conversation *conversation, enum item_type mark,
			uint64_t now_ns);

#endif
