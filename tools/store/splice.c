// SPDX-License-Identifier: GPL-2.0
#include "store/splice.h"

#include "base/array.h"
#include "base/hash.h"

/* A sleep that was unfinished at a cut, and waits for its next part. */
struct held_sleep {
	UT_hash_handle hh;
	struct thread thread;
	struct sleep sleep;
	/* A part of it came in the segment that is playing. */
	bool fresh;
};

struct splice {
	struct sink sink;
	struct sink *out;
	enum splice_mode mode;
	struct pool *pool;
	bool begun;
	/* Of the segments that have ended. */
	struct progress total;
	struct held_sleep *held;
	ARRAY(const char *) notes;
};

static int pass(struct splice *splice, struct item item)
{
	return splice->out->put(splice->out, &item);
}

static int release(struct splice *splice, struct held_sleep *held)
{
	__cleanup(freep) struct held_sleep *own = held;

	HASH_DEL(splice->held, own);
	return pass(splice, (struct item){ ITEM_SLEEP, .sleep = &own->sleep });
}

static int release_stale(struct splice *splice)
{
	struct held_sleep *held, *next;
	int error = 0;

	for (held = splice->held; held && !error; held = next) {
		next = held->hh.next;
		if (held->fresh)
			held->fresh = false;
		else
			error = release(splice, held);
	}
	return error;
}

static bool is_exact(const struct sleep *sleep)
{
	return sleep->time_ns == sleep->end_ns - sleep->start_ns &&
	       !sleep->error_ns;
}

static bool continues(const struct sleep *earlier, const struct sleep *later)
{
	return later->flags & SLEEP_CONTINUED &&
	       later->start_ns == earlier->end_ns &&
	       later->state == earlier->state && is_exact(earlier) &&
	       is_exact(later);
}

static struct sleep joined(const struct sleep *earlier, struct sleep later)
{
	uint32_t own = SLEEP_BEGAN_EARLIER | SLEEP_CONTINUED;

	if (earlier->stack->flags & ~later.stack->flags & STACK_WHOLE) {
		later.stack = earlier->stack;
		own |= SLEEP_STACK_LOST;
	}
	if (!later.owner_tid)
		own |= SLEEP_OWNER_IS_THREAD;
	later.flags = (later.flags & ~own) | (earlier->flags & own);
	later.start_ns = earlier->start_ns;
	later.time_ns += earlier->time_ns;
	later.count = earlier->count;
	later.object = later.object ?: earlier->object;
	later.owner_tid = later.owner_tid ?: earlier->owner_tid;
	later.tcp_delay = later.tcp_delay ?: earlier->tcp_delay;
	if (!later.peer.pid && peer_is_known(&earlier->peer))
		later.peer = earlier->peer;
	return later;
}

static int hold(struct splice *splice, const struct sleep *sleep)
{
	struct held_sleep *held = malloc(sizeof(*held));

	if (!held)
		return -ENOMEM;
	*held = (struct held_sleep){ .thread = *sleep->thread,
				     .sleep = *sleep,
				     .fresh = true };
	held->sleep.thread = &held->thread;
	if (!hash_add(splice->held, thread.id, held))
		return 0;
	free(held);
	return -ENOMEM;
}

static int take_sleep(struct splice *splice, struct sleep sleep)
{
	struct held_sleep *held = hash_find(splice->held, sleep.thread->id);
	int error = 0;

	if (held && continues(&held->sleep, &sleep)) {
		sleep = joined(&held->sleep, sleep);
		HASH_DEL(splice->held, held);
		free(held);
	} else if (held) {
		error = release(splice, held);
	}
	if (error)
		return error;
	if (sleep.flags & SLEEP_UNFINISHED)
		return hold(splice, &sleep);
	return pass(splice, (struct item){ ITEM_SLEEP, .sleep = &sleep });
}

static int take_thread_times(struct splice *splice, const struct item *item)
{
	const struct thread *thread = item->thread_times->thread;
	struct held_sleep *held = hash_find(splice->held, thread->id);

	if (held)
		held->thread = *thread;
	return (held && thread->exit_ns ? release(splice, held) : 0) ?:
		       pass(splice, *item);
}

/* Drops duplicates, since every segment repeats the notes that hold for the whole run. */
static int take_note(struct splice *splice, const char *note)
{
	note = pool_string(splice->pool, note);
	array_for_each(known, &splice->notes)
		if (*known == note)
			return 0;
	if (!note || array_push(&splice->notes, note))
		return -ENOMEM;
	return pass(splice, (struct item){ ITEM_NOTE, .note = note });
}

static int take_progress(struct splice *splice, const struct item *item)
{
	struct progress sum = progress_after(&splice->total, *item->progress);
	bool ends = item->type == ITEM_END;
	enum item_type type = ends && splice->mode == SPLICE_CUTS ? ITEM_CUT :
								    ITEM_TICK;

	if (ends)
		splice->total = sum;
	return (ends ? release_stale(splice) : 0) ?:
		       pass(splice, (struct item){ type, .progress = &sum });
}

static int splice_put(struct sink *sink, const struct item *item)
{
	struct splice *splice = container_of(sink, struct splice, sink);

	switch (item->type) {
	case ITEM_BEGIN:
		if (splice->begun)
			return 0;
		splice->begun = true;
		break;
	case ITEM_SLEEP:
		if (splice->mode == SPLICE_WHOLE &&
		    item->sleep->kind != SLEEP_ON_CPU &&
		    !(item->sleep->flags & SLEEP_AGGREGATE))
			return take_sleep(splice, *item->sleep);
		break;
	case ITEM_THREAD_TIMES:
		return take_thread_times(splice, item);
	case ITEM_NOTE:
		return take_note(splice, item->note);
	case ITEM_TICK:
	case ITEM_END:
		return take_progress(splice, item);
	default:
		break;
	}
	return pass(splice, *item);
}

struct splice *splice_create(struct sink *out, enum splice_mode mode)
{
	__cleanup(freep) struct splice *splice = malloc(sizeof(*splice));

	if (!splice)
		return NULL;
	*splice = (struct splice){ .sink.put = splice_put,
				   .out = out,
				   .mode = mode,
				   .pool = pool_create() };
	return splice->pool ? take_pointer(splice) : NULL;
}

void splice_destroy(struct splice *splice)
{
	hash_clear(splice->held, free);
	array_deinit(&splice->notes);
	pool_destroy(splice->pool);
	free(splice);
}

int splice_add(struct splice *splice, const struct segment *segment)
{
	return segment_play(segment, splice->pool, &splice->sink);
}

int splice_end(struct splice *splice)
{
	return release_stale(splice) ?:
				       pass(splice,
					    (struct item){ ITEM_END,
							   .progress = &splice->total });
}
