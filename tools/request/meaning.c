// SPDX-License-Identifier: GPL-2.0
#include "request/meaning.h"

#include <rules/selection.h>

#include "base/duration.h"
#include "base/macros.h"

/* A time that is known only to a 10 ms tick is within 4% from this length on. */
#define GUESS_LEAST_NS (250 * NS_PER_MS)

/*
 * A message that takes no answer, such as MySQL's COM_STMT_CLOSE, looks like the
 * first part of the next request. Such messages are shorter than HTTP's headers.
 */
#define SHORT_MESSAGE_BYTES 64
/* A busy client pauses for less between two parts of one request. */
#define SHORT_MESSAGE_PAUSE_NS (10 * NS_PER_MS)
#define ANY_MESSAGE_PAUSE_NS (200 * NS_PER_MS)
/* A question that has paused this often is a series of messages, as in a log. */
#define ONE_WAY_PAUSES 8

/* An answer with this many pauses is a stream of messages. A long one needs fewer. */
#define STREAM_PAUSES 8
#define STREAM_NS NS_PER_S
#define STREAM_BYTES 4096
/* A server that is preempted between its header and its body pauses for less. */
#define LONE_PAUSE_NS (20 * NS_PER_MS)
/* An answer has a header and a body. More pauses than that are later messages. */
#define CALL_PAUSES 2

/* What TLS adds to a record: 1.3, then 1.2 with AES-GCM and with ChaCha20. */
static const uint32_t tls_overheads[] = { 22, 29, 21 };
/* Where each version's values begin in tls_overheads. */
enum tls_version {
	TLS_13,
	TLS_12
};
#define TLS_ALERT_BYTES 2
#define TLS_CLIENT_HELLO_LEAST 150
#define TLS_SERVER_HELLO_LEAST 90
/* The client's second flight in TLS 1.3, by SHA-256 and SHA-384. */
static const uint32_t tls13_finished_sizes[] = { 58, 74 };
#define TLS_CHANGE_CIPHER_BYTES 6
/* In 1.2 a key comes first: none in a resumption, X25519, P-256, P-384, P-521, RSA. */
static const uint32_t tls12_key_sizes[] = { 0, 42, 75, 107, 143, 267 };
#define TLS12_FINISHED_BYTES 16

/* HTTP/2's frames. */
#define PREFACE_BYTES 33
#define SETTINGS_ACK_BYTES 9
#define PING_BYTES 17

static bool is_tls_record(uint32_t bytes, uint32_t content_bytes,
			  enum tls_version from)
{
	for (size_t i = from; i < ARRAY_SIZE(tls_overheads); i++)
		if (bytes == content_bytes + tls_overheads[i])
			return true;
	return false;
}

static bool has_content(uint32_t bytes, uint32_t content_bytes)
{
	return bytes == content_bytes ||
	       is_tls_record(bytes, content_bytes, TLS_13);
}

bool turn_may_be_tls_hello(const struct turn *turn)
{
	return turn->question_bytes >= TLS_CLIENT_HELLO_LEAST &&
	       turn->answer_bytes >= TLS_SERVER_HELLO_LEAST;
}

bool turn_is_tls_finished(const struct turn *turn)
{
	uint32_t rest = turn->first_bytes - TLS_CHANGE_CIPHER_BYTES;

	for (size_t i = 0; i < ARRAY_SIZE(tls13_finished_sizes); i++)
		if (turn->first_bytes == tls13_finished_sizes[i] ||
		    rest == tls13_finished_sizes[i])
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(tls12_key_sizes); i++)
		if (is_tls_record(rest - tls12_key_sizes[i],
				  TLS12_FINISHED_BYTES, TLS_12))
			return true;
	return false;
}

bool turns_are_tls_handshake(const struct turn *hello, const struct turn *next)
{
	/* The same request twice is no handshake, whatever its size. */
	return turn_is_tls_finished(next) &&
	       (next->question_bytes != hello->question_bytes ||
		is_tls_record(next->last_bytes, TLS12_FINISHED_BYTES, TLS_12) ||
		(next->answer_bytes &&
		 next->answer_bytes * 2 <= hello->answer_bytes));
}

bool turn_has_only_alert(const struct turn *turn)
{
	return is_tls_record(turn->answer_bytes, TLS_ALERT_BYTES, TLS_13);
}

bool turn_is_tls_close(const struct turn *turn)
{
	return turn->question_bytes == turn->answer_bytes &&
	       turn_has_only_alert(turn);
}

bool turn_needs_no_answer(const struct turn *turn)
{
	return turn->question_pauses >= ONE_WAY_PAUSES;
}

bool turn_was_abandoned(uint64_t asked_ns, uint64_t closed_ns)
{
	return time_since(asked_ns, closed_ns) >= LONG_WAIT_NS;
}

/*
 * gRPC follows what it receives with a WINDOW_UPDATE and a PING, and the ping is
 * answered. A protocol whose messages always have those sizes is not gRPC. Under TLS the
 * sizes are 52 and 39, as are those of MySQL's reply to an update and of many a query.
 */
static bool is_grpc_ping(const struct turn *turn,
			 const struct turn_setting *setting)
{
	if (turn->question_bytes - turn->answer_bytes == WINDOW_UPDATE_BYTES &&
	    turn->question_bytes != setting->previous_question_bytes &&
	    has_content(turn->answer_bytes, PING_BYTES))
		return true;
	return setting->previous_last_bytes - turn->first_bytes ==
		       WINDOW_UPDATE_BYTES &&
	       turn->last_bytes != setting->previous_last_bytes &&
	       (setting->is_tls ? has_content(turn->first_bytes, PING_BYTES) :
				  turn->first_bytes == PING_BYTES);
}

/* An HTTP/2 client sends its preface, and then acknowledges the server's SETTINGS. */
static bool acknowledges_settings(const struct turn *turn,
				  const struct turn_setting *setting)
{
	return turn->position <= (setting->is_tls ? 3 : 1) &&
	       !setting->joined &&
	       setting->previous_question_bytes >= PREFACE_BYTES &&
	       turn->first_bytes ==
		       SETTINGS_ACK_BYTES +
			       (setting->is_tls ? tls_overheads[TLS_13] : 0);
}

/*
 * A short write, and then one a few times its size, is several messages of one size.
 * If the first size is a power of two, it is more likely a header before a body.
 */
static bool repeats_a_question(const struct turn *turn)
{
	uint32_t size = turn->first_bytes;

	return turn->question_parts > 1 && size <= SHORT_MESSAGE_BYTES &&
	       size & (size - 1) && turn->question_bytes % size == 0 &&
	       turn->question_bytes / size <= 2 * turn->question_parts;
}

/* An answer that comes bit by bit begins with a header, which has another size. */
static bool repeats_an_answer(const struct turn *turn)
{
	return turn->answer_pauses >= 2 &&
	       turn->last_bytes <= SHORT_MESSAGE_BYTES &&
	       turn->answer_bytes ==
		       turn->last_bytes * (turn->answer_pauses + 1);
}

static bool is_stream(const struct turn *turn)
{
	bool is_long = turn->last_ns - turn->answered_ns >= STREAM_NS;

	return turn->answer_pauses >= (is_long ? 1 : 2) * STREAM_PAUSES &&
	       turn->answer_bytes / turn->answer_pauses < STREAM_BYTES;
}

/*
 * A client that waits for the end of its answer asks again either at once or much
 * later. One that asks within the server's usual pause probably did not wait.
 */
static bool interrupts_the_answer(const struct turn *turn, uint64_t next_ns)
{
	uint64_t pause_ns = turn->longest_pause_us * NS_PER_US;
	uint64_t idle_ns = time_since(turn->last_ns, next_ns);

	return (turn->answer_pauses > 1 || pause_ns >= LONE_PAUSE_NS) &&
	       idle_ns > MAX(pause_ns / 8, TURN_PAUSE_NS) && idle_ns < pause_ns;
}

/* The answer's last part is TLS's close_notify, which may come at a timeout. */
static bool ends_with_alert(const struct turn *turn,
			    const struct turn_setting *setting)
{
	return setting->is_last && turn->answer_bytes > turn->last_bytes &&
	       is_tls_record(turn->last_bytes, TLS_ALERT_BYTES, TLS_13) &&
	       (setting->is_tls || setting->joined ||
		turn->last_pause_us * NS_PER_US >= ANY_MESSAGE_PAUSE_NS);
}

static void doubt_if(struct meaning *meaning, bool holds, enum doubt doubt)
{
	if (!holds || !meaning->timed)
		return;
	meaning->timed = false;
	meaning->doubt = doubt;
}

/*
 * If a question pauses, the time before the pause is the client's and not the
 * server's. The first part may also be a separate message that takes no answer.
 */
static void judge_pause(struct meaning *meaning, const struct turn *turn,
			const struct turn_setting *setting)
{
	uint64_t pause_ns = time_since(turn->taken_ns, turn->resumed_ns);
	bool is_short = turn->paused_bytes <= SHORT_MESSAGE_BYTES;

	if (setting->after_handshake &&
	    turn->paused_bytes == turn->first_bytes) {
		meaning->start_ns = turn->resumed_ns;
		meaning->queued_ns = 0;
		return;
	}
	/* A connection never opens with a message that takes no answer. */
	if (!turn->position && !setting->joined)
		return;
	if (is_short && meaning->timed)
		meaning->doubt = DOUBT_NO_ANSWER;
	doubt_if(meaning,
		 pause_ns >= (is_short ? SHORT_MESSAGE_PAUSE_NS :
					 ANY_MESSAGE_PAUSE_NS),
		 DOUBT_NO_ANSWER);
}

static void judge_parts(struct meaning *meaning, const struct turn *turn,
			const struct turn_setting *setting)
{
	uint64_t last_pause_ns = turn->last_pause_us * NS_PER_US;
	bool alert = ends_with_alert(turn, setting);
	bool late = !alert && last_pause_ns >= TURN_IDLE_NS;

	if (alert)
		meaning->end_ns -= MIN(last_pause_ns, meaning->end_ns);
	/*
	 * TLS 1.3's tickets cross the first request, and come before its answer. A server
	 * may answer a connection's only request before it reads the end, as php-fpm does.
	 */
	doubt_if(meaning,
		 !setting->after_handshake && turn->position &&
			 turn->flags & (TURN_CROSSED |
					(alert ? 0 : TURN_CROSSED_LAST)),
		 DOUBT_OVERLAP);
	if (turn->resumed_ns)
		judge_pause(meaning, turn, setting);
	if (repeats_a_question(turn) && !meaning->doubt)
		meaning->doubt = DOUBT_OVERLAP;
	if (!setting->serves) {
		/*
		 * The call ended with its first part. The later parts are pushed
		 * messages.
		 */
		if (turn->answer_pauses > CALL_PAUSES ||
		    (late && !setting->after_handshake))
			meaning->end_ns = turn->answered_ns;
		return;
	}
	if (repeats_an_answer(turn) && !meaning->doubt)
		meaning->doubt = DOUBT_STREAM;
	meaning->is_decisive |= setting->is_last && is_stream(turn);
	/*
	 * A last write after a long pause may belong to the answer, or announce the
	 * close.
	 */
	doubt_if(meaning,
		 meaning->is_decisive || (late && setting->is_last) ||
			 interrupts_the_answer(turn, setting->next_ns),
		 DOUBT_STREAM);
}

void turn_judge(struct meaning *meaning, const struct turn *turn,
		const struct turn_setting *setting)
{
	meaning->is_decisive = acknowledges_settings(turn, setting);
	doubt_if(meaning, meaning->is_decisive || is_grpc_ping(turn, setting),
		 DOUBT_CONTROL);
	judge_parts(meaning, turn, setting);
	meaning->end_ns = MAX(meaning->end_ns, meaning->start_ns);
	meaning->queued_ns =
		MIN(meaning->queued_ns, meaning->end_ns - meaning->start_ns);
	if (turn->flags & TURN_DAMAGED ||
	    (turn->flags & TURN_BEGAN_EARLIER &&
	     meaning->end_ns - meaning->start_ns < GUESS_LEAST_NS))
		meaning->timed = false;
}
