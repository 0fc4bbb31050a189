// SPDX-License-Identifier: GPL-2.0
/*
 * No reordering buffer is needed. The caller reads the clock before we read the
 * rings' heads, and whatever a record depends on (the thread's own switch-out,
 * its fork, a mapping) was complete in some ring before that record was
 * stamped. So the records up to that time are consistent, and are used in place.
 */
#include "perf/drain.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"

struct ring_reader {
	const struct ring *ring;
	uint64_t head;
	uint64_t tail;
	/* The tail as the kernel knows it. */
	uint64_t released;
	/* Of the record at the tail. */
	uint64_t time_ns;
};

struct drain {
	struct target_ops *ops;
	struct decoder *decoder;
	record_handler *handle;
	void *context;
	struct ring_reader *readers;
	size_t reader_count;
	/* Of the readers that have records, earliest first. */
	struct ring_reader **heap;
	size_t heap_size;
	/* Latest first. */
	ARRAY(struct record) scheduled;
	uint64_t lost;
	/* For a record that wraps round the end of its ring. */
	uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct drain *drain_create(struct target_ops *ops, const struct ring *rings,
			   size_t count, struct decoder *decoder,
			   record_handler *handle, void *context)
{
	__cleanup(drain_destroyp) struct drain *drain =
		calloc(1, sizeof(*drain));

	if (!drain)
		return NULL;
	drain->ops = ops;
	drain->decoder = decoder;
	drain->handle = handle;
	drain->context = context;
	drain->reader_count = count;
	drain->readers = calloc(count, sizeof(*drain->readers));
	drain->heap = calloc(count, sizeof(struct ring_reader *));
	if (!drain->readers || !drain->heap)
		return NULL;
	for (size_t i = 0; i < count; i++)
		drain->readers[i].ring = &rings[i];
	return take_pointer(drain);
}

void drain_destroy(struct drain *drain)
{
	array_deinit(&drain->scheduled);
	free(drain->heap);
	free(drain->readers);
	free(drain);
}

uint64_t drain_lost_count(const struct drain *drain)
{
	return drain->lost;
}

int drain_schedule(struct drain *drain, const struct record *record)
{
	size_t i = drain->scheduled.count;
	struct record *items;

	if (array_push(&drain->scheduled, *record))
		return -ENOMEM;
	items = drain->scheduled.items;
	for (; i && items[i - 1].time_ns <= record->time_ns; i--)
		items[i] = items[i - 1];
	items[i] = *record;
	return 0;
}

static int deliver_scheduled(struct drain *drain, uint64_t until_ns)
{
	while (drain->scheduled.count) {
		const struct record *next =
			&drain->scheduled.items[drain->scheduled.count - 1];
		struct record record;
		int error;

		if (next->time_ns > until_ns)
			break;
		record = *next;
		drain->scheduled.count--;
		error = drain->handle(drain->context, &record);
		if (error)
			return error;
	}
	return 0;
}

/* Records are a multiple of 8 bytes long, so a header never wraps. */
static const struct perf_event_header *header_at(const struct ring *ring,
						 uint64_t position)
{
	return (const void *)(ring->data + (position & (ring->size - 1)));
}

static __noinline const struct perf_event_header *
join(struct drain *drain, const struct ring *ring,
     const struct perf_event_header *header, size_t room)
{
	memcpy(drain->joined, header, room);
	memcpy((char *)drain->joined + room, ring->data, header->size - room);
	return (const void *)drain->joined;
}

static inline const struct perf_event_header *
record_at(struct drain *drain, const struct ring *ring, uint64_t position)
{
	const struct perf_event_header *header = header_at(ring, position);
	size_t room = ring->size - (position & (ring->size - 1));

	return header->size <= room ? header : join(drain, ring, header, room);
}

static uint64_t time_at(struct drain *drain, const struct ring *ring,
			uint64_t position)
{
	return decoder_time(drain->decoder, record_at(drain, ring, position));
}

static void read_head(struct ring_reader *reader)
{
	reader->head = __atomic_load_n(&reader->ring->control->data_head,
				       __ATOMIC_ACQUIRE);
}

/*
 * PERF_RECORD_LOST comes only with the next record that fits, and by then we
 * would have paired other CPUs' records across the loss. So any ring that has
 * been too full for its largest record is taken to have lost some.
 */
static bool is_full(const struct ring_reader *reader)
{
	return reader->head - reader->released + reader->ring->largest_record >
	       reader->ring->size;
}

/* The time of the record that left a full ring with too little room. */
static uint64_t time_of_filling(struct drain *drain,
				const struct ring_reader *reader)
{
	const struct ring *ring = reader->ring;
	uint64_t limit = reader->released + ring->size - ring->largest_record;
	uint64_t position = reader->released;

	while (header_at(ring, position)->size &&
	       position + header_at(ring, position)->size <= limit)
		position += header_at(ring, position)->size;
	return time_at(drain, ring, position);
}

static int release(struct drain *drain, struct ring_reader *reader)
{
	struct record gap = { .type = RECORD_GAP };

	/* Once released, the records that date the loss can be overwritten. */
	read_head(reader);
	if (is_full(reader))
		gap.time_ns = time_of_filling(drain, reader) + 1;
	else
		gap.time_ns = target_now(drain->ops);
	__atomic_store_n(&reader->ring->control->data_tail, reader->tail,
			 __ATOMIC_SEQ_CST);

	/* It may also have filled just now, if we were preempted. */
	read_head(reader);
	if (is_full(reader)) {
		gap.gap.until_ns = target_now(drain->ops);
		gap.gap.flags = 1U << reader->ring->kind;
	}
	reader->released = reader->tail;
	return gap.gap.flags ? drain_schedule(drain, &gap) : 0;
}

/* On a tie a fork goes before a stack, and a stack before its switch. */
static bool is_earlier(const struct ring_reader *a, const struct ring_reader *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns;
	return a->ring->kind < b->ring->kind;
}

static inline void sift_down(struct drain *drain, size_t i)
{
	struct ring_reader **heap = drain->heap;

	for (size_t child; (child = 2 * i + 1) < drain->heap_size; i = child) {
		struct ring_reader *parent = heap[i];

		if (child + 1 < drain->heap_size &&
		    is_earlier(heap[child + 1], heap[child]))
			child++;
		if (!is_earlier(heap[child], parent))
			break;
		heap[i] = heap[child];
		heap[child] = parent;
	}
}

/* Returns how far the rings are known to be complete, until_ns at most. */
static uint64_t fill_heap(struct drain *drain, uint64_t until_ns)
{
	drain->heap_size = 0;
	for (size_t i = 0; i < drain->reader_count; i++) {
		struct ring_reader *reader = &drain->readers[i];

		read_head(reader);
		if (reader->head == reader->tail)
			continue;
		if (is_full(reader)) {
			uint64_t filled_ns = time_of_filling(drain, reader);

			until_ns = MIN(until_ns, filled_ns);
		}
		reader->time_ns = time_at(drain, reader->ring, reader->tail);
		drain->heap[drain->heap_size++] = reader;
	}
	for (size_t i = drain->heap_size / 2; i--;)
		sift_down(drain, i);
	return until_ns;
}

static inline int deliver_earliest(struct drain *drain)
{
	struct ring_reader *reader = drain->heap[0];
	const struct perf_event_header *header =
		record_at(drain, reader->ring, reader->tail);
	struct record record;
	int error = decoder_decode(drain->decoder, header, &record);

	if (error)
		return log_fail(
			error,
			"the kernel wrote a record of type %u and %u bytes that makes no sense",
			header->type, header->size);
	if (record.type == RECORD_GAP)
		drain->lost += record.gap.count;
	else if (record.type != RECORD_IGNORED)
		error = drain->handle(drain->context, &record);

	reader->tail += header->size;
	if (reader->tail == reader->head)
		drain->heap[0] = drain->heap[--drain->heap_size];
	else
		reader->time_ns = time_at(drain, reader->ring, reader->tail);
	sift_down(drain, 0);
	return error;
}

static int drain_round(struct drain *drain, uint64_t horizon_ns)
{
	int error = 0;

	while (!error && drain->heap_size &&
	       drain->heap[0]->time_ns <= horizon_ns) {
		if (drain->scheduled.count)
			error = deliver_scheduled(drain,
						  drain->heap[0]->time_ns);
		if (!error)
			error = deliver_earliest(drain);
	}
	for (size_t i = 0; !error && i < drain->reader_count; i++) {
		struct ring_reader *reader = &drain->readers[i];

		if (reader->tail != reader->released)
			error = release(drain, reader);
	}
	return error ?: deliver_scheduled(drain, horizon_ns);
}

int drain_until(struct drain *drain, uint64_t until_ns)
{
	uint64_t horizon_ns;
	int error;

	do {
		horizon_ns = fill_heap(drain, until_ns);
		error = drain_round(drain, horizon_ns);
	} while (!error && horizon_ns < until_ns);
	return error;
}
