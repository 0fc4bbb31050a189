// SPDX-License-Identifier: GPL-2.0
#include "request/login.h"

#include "base/macros.h"

/*
 * A client that rotates through a few kinds of request repeats its first within this
 * many turns.
 */
#define TURNS_BEFORE_VOTE 16
/* A shorter answer, such as "OK", may follow a login as well as a request. */
#define TELLING_ANSWER_BYTES 16
#define VOTERS_LEAST 3
#define VOTERS_ENOUGH 8
/* Past this many, earlier votes count for half, so that a change of clients shows. */
#define VOTERS_MOST 64

void login_see(struct login *login, struct first_turns *first, uint32_t size,
	       uint16_t answer_size)
{
	for (int i = 0; i < MIN(first->count, LOGIN_TURNS); i++)
		if (first->sizes[i] == size ||
		    (first->answer_sizes[i] == answer_size &&
		     answer_size >= TELLING_ANSWER_BYTES))
			first->repeated |= BIT(i);
	if (first->count < LOGIN_TURNS) {
		first->sizes[first->count] = size;
		first->answer_sizes[first->count] = answer_size;
	}
	if (++first->count == TURNS_BEFORE_VOTE)
		login_vote(login, first);
}

static void vote_on(struct login_turn *turn, uint32_t size, bool fits)
{
	if (fits && !turn->lead && size != turn->size) {
		turn->size = size;
		turn->agreeing = 0;
	}
	fits &= size == turn->size;
	if (fits)
		turn->lead = MIN(turn->lead + 1, VOTERS_MOST);
	else
		turn->lead -= !!turn->lead;
	turn->agreeing += fits;
	if (++turn->voters == VOTERS_MOST) {
		turn->agreeing /= 2;
		turn->voters /= 2;
	}
}

void login_vote(struct login *login, struct first_turns *first)
{
	if (first->voted || !first->count)
		return;
	first->voted = true;
	login->voters += login->voters < VOTERS_ENOUGH;
	for (int i = 0; i < MIN(first->count, LOGIN_TURNS); i++) {
		bool is_last = i + 1 == first->count;

		/* A health check says nothing about the other clients' login. */
		if (!is_last || first->sizes[i] == login->turns[i].size)
			vote_on(&login->turns[i], first->sizes[i],
				!is_last && !(first->repeated & BIT(i)));
	}
}

bool login_is_known(const struct login *login)
{
	return login->voters >= VOTERS_ENOUGH;
}

bool login_covers(const struct login *login, const struct first_turns *first)
{
	if (first->count > LOGIN_TURNS)
		return false;
	for (int i = 0; i < first->count; i++) {
		const struct login_turn *turn = &login->turns[i];

		if (first->sizes[i] != turn->size ||
		    turn->agreeing < VOTERS_LEAST ||
		    turn->agreeing * 4 < turn->voters * 3)
			return false;
	}
	return true;
}
