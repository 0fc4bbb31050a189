// SPDX-License-Identifier: GPL-2.0
#include "request/conversation.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/duration.h"

/*
 * A connection does not take turns if it has shown this many signs of that, and in at
 * least one of SIGN_SHARE turns.
 */
#define SIGNS_LEAST 3
#define SIGN_SHARE 8
/* Past this many turns, earlier ones count for half. */
#define TURNS_REMEMBERED 256
/*
 * The TLS hello is among this many first turns: PostgreSQL and MySQL take one turn to
 * agree on TLS, and a retry of the hello takes another.
 */
#define HELLO_POSITIONS 3
/* A connection whose sizes fit TLS outweighs this many whose sizes do not. */
#define TLS_WEIGHT 4
#define TLS_ODDS_MOST 64
/* An answer whose last write is more recent than this may not be complete yet. */
#define STILL_LEAST_NS (10 * NS_PER_MS)

void conversation_deinit(struct conversation *conversation)
{
	free(conversation->hello);
}

static bool ends_handshake(const struct conversation *conversation,
			   const struct turn *turn)
{
	return conversation->is_tls &&
	       turn->position == conversation->finished_position;
}

static struct meaning meaning_of(const struct conversation *conversation,
				 const struct turn *turn, uint64_t next_ns,
				 bool is_last)
{
	bool after_handshake = ends_handshake(conversation, turn);
	struct meaning meaning = turn_plain_meaning(turn);

	/*
	 * TLS session tickets arrive during a client's first call, and are not its
	 * answer.
	 */
	if (conversation->is_tls && !conversation->serves)
		after_handshake |= turn->position ==
				   conversation->finished_position + 1;
	turn_judge(&meaning, turn,
		   &(struct turn_setting){
			   .serves = conversation->serves,
			   .is_last = is_last,
			   .is_tls = conversation->is_tls,
			   .joined = conversation->joined,
			   .after_handshake = after_handshake,
			   .next_ns = next_ns,
			   .previous_question_bytes =
				   conversation->previous_bytes,
			   .previous_last_bytes =
				   conversation->previous_last_bytes });
	return meaning;
}

static int take_handshake(struct tallier *tallier,
			  struct conversation *conversation,
			  const struct meaning *meaning)
{
	bool is_first = !conversation->has_handshake;

	conversation->has_handshake = true;
	return tally_handshake(tallier, conversation->endpoint, meaning,
			       is_first);
}

/* A connection stays irregular until its count of signs has decayed to almost nothing. */
static void count_sign(struct conversation *conversation, enum doubt doubt)
{
	if (++conversation->turns == TURNS_REMEMBERED) {
		conversation->turns /= 2;
		conversation->signs /= 2;
		if (!conversation->signs && !conversation->settled_position)
			conversation->irregular = DOUBT_NONE;
	}
	if (doubt && ++conversation->signs >= SIGNS_LEAST &&
	    conversation->signs * SIGN_SHARE >= conversation->turns)
		conversation->irregular = doubt;
}

static int take_early(struct tallier *tallier,
		      struct conversation *conversation,
		      const struct turn *turn, const struct meaning *meaning)
{
	struct live_endpoint *endpoint = conversation->endpoint;

	/* The end of a handshake may or may not share a turn with what follows it. */
	login_see(&endpoint->login, &conversation->first,
		  turn->question_bytes - (ends_handshake(conversation, turn) ?
						  conversation->finished_bytes :
						  0),
		  turn->last_bytes);
	if (conversation->first.count > LOGIN_TURNS)
		return tally_request(tallier, endpoint, conversation->serial,
				     turn, meaning);
	return tally_early(tallier, endpoint,
			   &(struct early_turn){ *turn, *meaning,
						 conversation->first,
						 conversation->serial,
						 conversation->has_handshake });
}

static int take_answered(struct tallier *tallier,
			 struct conversation *conversation,
			 const struct turn *turn, uint64_t next_ns,
			 bool is_last)
{
	struct meaning meaning =
		meaning_of(conversation, turn, next_ns, is_last);
	struct live_endpoint *endpoint = conversation->endpoint;

	if (is_last && turn_is_tls_close(turn) && turn->position &&
	    turn->question_bytes != conversation->previous_bytes)
		return 0;
	if (ends_handshake(conversation, turn) &&
	    turn->question_bytes == conversation->finished_bytes) {
		conversation->previous_bytes = 0;
		return take_handshake(tallier, conversation, &meaning);
	}
	/* What looked like HTTP/2's opening has come again, so it was a request. */
	if (conversation->settled_position &&
	    turn->position == conversation->settled_position + 1 &&
	    turn->question_bytes == conversation->previous_bytes)
		conversation->irregular = conversation->settled_position = 0;
	conversation->previous_bytes = turn->question_bytes;
	conversation->previous_last_bytes = turn->last_bytes;
	conversation->first_answered_ns = turn->position ? 0 :
							   turn->answered_ns;
	if (conversation->is_greeted) {
		conversation->is_greeted = false;
		return take_handshake(tallier, conversation, &meaning);
	}
	if (meaning.doubt == DOUBT_NO_ANSWER && !meaning.timed)
		endpoint->one_way_bytes = turn->paused_bytes;
	if (meaning.timed && turn->longest_pause_us)
		endpoint->longest_pause_ns =
			MAX(endpoint->longest_pause_ns,
			    turn->longest_pause_us * NS_PER_US);
	count_sign(conversation, meaning.doubt);
	if (meaning.is_decisive) {
		conversation->irregular = meaning.doubt;
		conversation->settled_position = turn->position;
	}
	if (conversation->irregular)
		return tally_irregular(tallier, endpoint,
				       conversation->irregular, meaning.end_ns);
	if (!conversation->joined && !conversation->first.voted)
		return take_early(tallier, conversation, turn, &meaning);
	return tally_request(tallier, endpoint, conversation->serial, turn,
			     &meaning);
}

/*
 * Gives the size of the client's Finished, or 0 if this is no handshake. Two requests
 * can have a handshake's sizes by chance, but only on a few connections.
 */
static uint32_t find_finished(struct live_endpoint *endpoint,
			      const struct turn *hello, const struct turn *next)
{
	bool fits = turns_are_tls_handshake(hello, next);

	/* The Finished message can arrive in one packet with the first request. */
	if (!fits && endpoint->tls_odds > 0 &&
	    hello->question_bytes == endpoint->hello_bytes &&
	    next->first_bytes > endpoint->finished_bytes &&
	    next->question_bytes != hello->question_bytes)
		return endpoint->finished_bytes;
	endpoint->tls_odds += fits ? TLS_WEIGHT : -1;
	endpoint->tls_odds =
		MAX(MIN(endpoint->tls_odds, TLS_ODDS_MOST), -TLS_ODDS_MOST);
	if (!fits || endpoint->tls_odds <= 0)
		return 0;
	endpoint->hello_bytes = hello->question_bytes;
	endpoint->finished_bytes = next->first_bytes;
	return next->first_bytes;
}

/* next is the turn after it, or NULL if there is none yet. */
static int release_hello(struct tallier *tallier,
			 struct conversation *conversation,
			 const struct turn *next, bool is_last)
{
	__cleanup(freep) struct turn *hello = take_pointer(conversation->hello);
	struct meaning meaning;

	if (!hello)
		return 0;
	conversation->finished_bytes =
		next ? find_finished(conversation->endpoint, hello, next) : 0;
	if (!conversation->finished_bytes)
		return take_answered(tallier, conversation, hello,
				     next ? next->asked_ns : 0, is_last);
	meaning = meaning_of(conversation, hello, 0, false);
	conversation->is_tls = true;
	conversation->finished_position = next->position;
	return take_handshake(tallier, conversation, &meaning);
}

/*
 * A write before any question is a greeting. A client that later receives data
 * unasked is a subscriber.
 */
static int take_unasked(struct tallier *tallier,
			struct conversation *conversation,
			const struct turn *turn)
{
	struct meaning meaning = { .start_ns = turn->asked_ns,
				   .end_ns = turn->answered_ns };

	if (conversation->serves && turn->answer_pauses >= SIGNS_LEAST)
		return tally_irregular(tallier, conversation->endpoint,
				       DOUBT_STREAM, turn->last_ns);
	if (conversation->joined || turn->position || turn->answer_pauses)
		return 0;
	meaning.end_ns = MAX(meaning.start_ns, meaning.end_ns);
	if (conversation->serves)
		meaning.queued_ns = meaning.end_ns - meaning.start_ns;
	conversation->is_greeted = true;
	return take_handshake(tallier, conversation, &meaning);
}

static int take_in_order(struct tallier *tallier,
			 struct conversation *conversation,
			 const struct turn *turn, uint64_t next_ns,
			 bool is_last)
{
	int error = release_hello(tallier, conversation,
				  turn->asked_ns ? turn : NULL,
				  is_last && !turn->asked_ns);

	if (error || !turn->asked_ns)
		return error;
	if (turn->flags & TURN_UNASKED)
		return take_unasked(tallier, conversation, turn);
	if (!turn->answered_ns) {
		conversation->unanswered_bytes = turn->question_bytes;
		return 0;
	}
	/* Unless the client was only asking again. */
	if (conversation->unanswered_bytes &&
	    conversation->unanswered_bytes != turn->question_bytes)
		conversation->endpoint->one_way_bytes =
			conversation->unanswered_bytes;
	conversation->unanswered_bytes = 0;
	if (conversation->joined || conversation->is_tls ||
	    turn->position >= HELLO_POSITIONS || !turn_may_be_tls_hello(turn))
		return take_answered(tallier, conversation, turn, next_ns,
				     is_last);
	conversation->hello = malloc(sizeof(*turn));
	if (!conversation->hello)
		return -ENOMEM;
	*conversation->hello = *turn;
	return 0;
}

static __noinline int take_turn(struct tallier *tallier,
				struct conversation *conversation,
				const struct turn *turn, uint64_t next_ns,
				bool is_last)
{
	int32_t missed = (int32_t)(turn->position - conversation->position);

	/*
	 * This turn was counted at an ITEM_CUT. If its answer then went on, wait
	 * longer before counting a turn at later cuts.
	 */
	if (missed < 0) {
		struct live_endpoint *endpoint = conversation->endpoint;

		if (!is_last)
			endpoint->longest_pause_ns =
				MAX(endpoint->longest_pause_ns,
				    turn->longest_pause_us * NS_PER_US);
		return 0;
	}
	conversation->position = turn->position + 1;
	conversation->current.asked_ns = conversation->unread_ns = 0;
	if (missed) {
		/*
		 * The missed turns' records were overwritten, so they are counted but
		 * not timed.
		 */
		int error = tally_count(
			tallier, conversation->endpoint,
			conversation->irregular ? TALLY_IRREGULAR :
						  TALLY_ANSWERED,
			missed, turn->asked_ns ?: conversation->seen_ns);

		conversation->joined = true;
		conversation->is_greeted = false;
		if (error)
			return error;
	}
	return take_in_order(tallier, conversation, turn, next_ns, is_last);
}

/* Whether somebody waits for the answer to a question that has had none. */
static bool awaits_answer(const struct conversation *conversation,
			  const struct turn *turn)
{
	bool is_finished =
		(conversation->hello || ends_handshake(conversation, turn)) &&
		turn_is_tls_finished(turn) &&
		turn->question_bytes == turn->first_bytes;

	return turn->asked_ns && !turn->answered_ns &&
	       !conversation->irregular && !is_finished &&
	       !turn_needs_no_answer(turn) &&
	       (!turn->question_bytes ||
		turn->question_bytes != conversation->endpoint->one_way_bytes);
}

/* A call is over when its answer arrives, whether or not it is ever read. */
static struct turn with_unread_answer(const struct conversation *conversation,
				      struct turn turn, uint64_t unread_ns)
{
	if (!conversation->serves && unread_ns && turn.asked_ns &&
	    !turn.answered_ns)
		turn_answer(&turn,
			    &(struct turn_part){ unread_ns, unread_ns, 0, 0 },
			    0);
	return turn;
}

static __noinline int take_close(struct tallier *tallier,
				 struct conversation *conversation,
				 const struct request_record *record)
{
	struct turn turn =
		with_unread_answer(conversation, record->turn, record->next_ns);
	uint64_t closed_ns = record->closed_ns ?: conversation->seen_ns;
	uint64_t asked_ns = 0;
	int error;

	/* A goodbye, or a request that timed out, gets only TLS's closing alert. */
	if (conversation->is_tls && turn_has_only_alert(&turn) &&
	    !turn_is_tls_close(&turn) &&
	    turn.question_bytes != conversation->previous_bytes)
		turn.answered_ns = 0;
	if (awaits_answer(conversation, &turn))
		asked_ns = turn.resumed_ns ?: turn.asked_ns;
	else if (conversation->serves && !conversation->irregular)
		asked_ns = record->next_ns;
	error = take_turn(tallier, conversation, &turn, 0, true) ?:
			release_hello(tallier, conversation, NULL, true);
	login_vote(&conversation->endpoint->login, &conversation->first);
	/* What came before the only answer was the end of its question. */
	if (error || asked_ns <= conversation->first_answered_ns ||
	    !turn_was_abandoned(asked_ns, closed_ns))
		return error;
	return tally_count(tallier, conversation->endpoint, TALLY_UNANSWERED, 1,
			   closed_ns);
}

/* Whether this is a plain next turn, on a connection that has shown nothing unusual. */
static bool is_routine(const struct conversation *conversation,
		       const struct turn *turn)
{
	return turn->position == conversation->position && turn->answered_ns &&
	       (conversation->joined || conversation->first.voted) &&
	       !conversation->signs && !conversation->irregular &&
	       !conversation->unanswered_bytes && !conversation->hello &&
	       turn_is_plain(turn, conversation->previous_last_bytes);
}

/* The fast path of take_turn(), for a routine turn. A busy server has little else. */
static int take_routine(struct tallier *tallier,
			struct conversation *conversation,
			const struct turn *turn)
{
	struct meaning meaning = turn_plain_meaning(turn);

	conversation->position++;
	conversation->current.asked_ns = conversation->unread_ns = 0;
	conversation->previous_bytes = turn->question_bytes;
	conversation->previous_last_bytes = turn->last_bytes;
	count_sign(conversation, DOUBT_NONE);
	return tally_request(tallier, conversation->endpoint,
			     conversation->serial, turn, &meaning);
}

int conversation_take(struct tallier *tallier,
		      struct conversation *conversation,
		      const struct request_record *record)
{
	if (conversation->may_be_older) {
		conversation->may_be_older = false;
		conversation->position = record->turn.position;
		conversation->joined |= record->turn.position != 0;
	}
	if (record->kind == REQUEST_TURN &&
	    is_routine(conversation, &record->turn))
		return take_routine(tallier, conversation, &record->turn);
	if (record->kind == REQUEST_TURN)
		return take_turn(tallier, conversation, &record->turn,
				 record->next_ns, false);
	if (record->kind == REQUEST_CLOSE)
		return take_close(tallier, conversation, record);
	/* A sweep's copy can be logged after the end of the turn that it shows. */
	if ((int32_t)(record->turn.position + 1 - conversation->position) < 0)
		return 0;
	conversation->unread_ns = record->next_ns;
	if (record->turn.position + 1 != conversation->position)
		conversation->current = record->turn;
	return 0;
}

static int take_current(struct tallier *tallier,
			struct conversation *conversation, enum item_type mark,
			uint64_t now_ns)
{
	struct turn turn = with_unread_answer(
		conversation, conversation->current, conversation->unread_ns);
	uint64_t unread_ns = conversation->unread_ns;
	uint64_t still_ns = MAX(2 * conversation->endpoint->longest_pause_ns,
				mark == ITEM_END ? 0 : STILL_LEAST_NS);
	bool is_still = time_since(turn.last_ns, now_ns) >= still_ns;
	int error = 0;

	if (turn.asked_ns && turn.answered_ns &&
	    (is_still || unread_ns || mark == ITEM_END)) {
		/* An answer that has not paused yet, where others did, may go on. */
		if (!is_still && !unread_ns && !turn.answer_pauses)
			turn.flags |= TURN_DAMAGED;
		error = take_turn(tallier, conversation, &turn, 0, true);
		conversation->unread_ns = conversation->serves ? unread_ns : 0;
	}
	return error ?:
		       release_hello(tallier, conversation,
				     conversation->current.asked_ns ? &turn :
								      NULL,
				     false);
}

int conversation_survey(struct tallier *tallier,
			struct conversation *conversation, enum item_type mark,
			uint64_t now_ns)
{
	const struct turn *turn = &conversation->current;
	struct live_endpoint *endpoint = conversation->endpoint;
	int error = mark == ITEM_TICK ?
			    0 :
			    take_current(tallier, conversation, mark, now_ns);

	conversation->seen_ns = now_ns;
	if (mark == ITEM_END)
		login_vote(&endpoint->login, &conversation->first);
	if (awaits_answer(conversation, turn) &&
	    (conversation->serves || !conversation->unread_ns))
		endpoint_add_open(
			endpoint,
			(struct open_request){ .start_ns = turn->asked_ns,
					       .taken_ns = turn->taken_ns,
					       .reader = turn->first_tid,
					       .owner = conversation->owner });
	else if (conversation->serves && conversation->unread_ns &&
		 !conversation->irregular)
		endpoint_add_open(endpoint,
				  (struct open_request){
					  .start_ns =
						  conversation->unread_ns });
	return error;
}
