/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What one turn means, from its times and sizes alone: its latency, or why it has
 * none. Every threshold for that is in meaning.c.
 */
#ifndef REQUEST_MEANING_H
#define REQUEST_MEANING_H

#include <rules/request_log.h>

#include "base/macros.h"
#include "model/requests.h"

/* What is known of a turn's connection. */
struct turn_setting {
	bool serves;
	/* The connection has no later turn, or none so far. */
	bool is_last;
	bool is_tls;
	bool joined; /* its start was not seen, so it may be TLS too */
	/* The question began with the end of a TLS handshake. */
	bool after_handshake;
	uint64_t next_ns; /* when the next question came, or 0 */
	/* Of the last turn with an answer: its question, and its answer's last part. */
	uint32_t previous_question_bytes, previous_last_bytes;
};

struct meaning {
	uint64_t start_ns;
	uint64_t queued_ns;
	uint64_t end_ns;
	/* False if the turn is counted, but its latency is not known. */
	bool timed;
	/*
	 * Why the turn may not be a request. If it is timed all the same, the doubt
	 * only counts as a sign against its connection.
	 */
	enum doubt doubt;
	/* The doubt alone proves that the connection does not take turns. */
	bool is_decisive;
};

/* HTTP/2's frame of that name. */
#define WINDOW_UPDATE_BYTES 13
/* From this position on, no turn is part of a connection's opening. */
#define OPENING_POSITIONS 4

/* The meaning of an answered turn, if nothing about it is unusual. */
static inline struct meaning turn_plain_meaning(const struct turn *turn)
{
	return (struct meaning){ turn->asked_ns,
				 time_since(turn->asked_ns, turn->taken_ns),
				 MAX(turn->last_ns, turn->asked_ns),
				 .timed = true };
}

/* Most turns are one question and one answer, which turn_judge() would leave alone. */
static inline bool turn_is_plain(const struct turn *turn,
				 uint32_t previous_last_bytes)
{
	return !turn->flags && turn->question_parts == 1 &&
	       turn->answer_bytes == turn->last_bytes &&
	       turn->position >= OPENING_POSITIONS &&
	       turn->question_bytes - turn->answer_bytes !=
		       WINDOW_UPDATE_BYTES &&
	       previous_last_bytes - turn->first_bytes != WINDOW_UPDATE_BYTES;
}

/* Corrects the plain meaning. */
void turn_judge(struct meaning *meaning, const struct turn *turn,
		const struct turn_setting *setting);

/* By their sizes: a TLS handshake's first exchange, its second question, and both. */
bool turn_may_be_tls_hello(const struct turn *turn);
bool turn_is_tls_finished(const struct turn *turn);
bool turns_are_tls_handshake(const struct turn *hello, const struct turn *next);
/* Both ends only said that they would close. */
bool turn_is_tls_close(const struct turn *turn);
/* Whether the turn's whole answer has the size of TLS's closing alert. */
bool turn_has_only_alert(const struct turn *turn);

/* Whether a question with no answer is a series of messages that need none. */
bool turn_needs_no_answer(const struct turn *turn);

/* Whether anyone waited for the answer that never came. */
bool turn_was_abandoned(uint64_t asked_ns, uint64_t closed_ns);

#endif
