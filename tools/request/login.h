/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Learns which of an endpoint's first turns are a login, with no knowledge of the
 * protocol. A login's question has the same size on nearly every connection, other
 * turns follow it, and neither its size nor its answer's comes again. Each connection
 * votes for the sizes that it began with.
 */
#ifndef REQUEST_LOGIN_H
#define REQUEST_LOGIN_H

#include <stdbool.h>
#include <stdint.h>

/* PostgreSQL's login with SCRAM takes this many turns, beside TLS's usual two. */
#define LOGIN_TURNS 5

/* The sizes of one connection's first questions. All zeroes to begin with. */
struct first_turns {
	uint32_t sizes[LOGIN_TURNS];
	uint16_t answer_sizes[LOGIN_TURNS]; /* of their last parts */
	uint8_t count; /* of all its turns, until it has voted */
	uint8_t repeated; /* a bit for each of the sizes that came again */
	bool voted;
};

/* All zeroes knows of no login. */
struct login {
	struct login_turn {
		uint32_t size; /* the commonest, by a majority vote */
		uint32_t lead;
		uint32_t agreeing, voters;
	} turns[LOGIN_TURNS];
	uint32_t voters;
};

/* Adds a turn. The connection votes once it has had enough of them. */
void login_see(struct login *login, struct first_turns *first, uint32_t size,
	       uint16_t answer_size);
/* For a connection that will have no more turns. */
void login_vote(struct login *login, struct first_turns *first);

/* Whether enough connections have voted for login_covers() to be trusted. */
bool login_is_known(const struct login *login);
/* Whether the latest of these turns is part of the login. */
bool login_covers(const struct login *login, const struct first_turns *first);

#endif
