// SPDX-License-Identifier: GPL-2.0
#include "perfdata/rounds.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

/* A file that marks no rounds is sorted in pieces of this size. */
#define QUEUE_BYTES_MAX (512U << 20)

static size_t cost(const struct perf_event_header *header)
{
	return header->size + 2 * sizeof(struct queued_record);
}

void rounds_deinit(struct rounds *rounds)
{
	for (size_t i = rounds->next; i < rounds->queue.count; i++)
		free(rounds->queue.items[i].header);
	array_deinit(&rounds->queue);
}

int rounds_add(struct rounds *rounds, const struct perf_event_header *header,
	       uint64_t time_ns)
{
	struct queued_record record = { time_ns, rounds->serial++,
					malloc(header->size) };

	if (!record.header || array_push(&rounds->queue, record)) {
		free(record.header);
		return -ENOMEM;
	}
	memcpy(record.header, header, header->size);
	rounds->newest_ns = MAX(rounds->newest_ns, time_ns);
	rounds->bytes += cost(header);
	if (rounds->bytes > QUEUE_BYTES_MAX)
		rounds_finish(rounds, true);
	return 0;
}

static int compare_age(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->serial < b->serial ? -1 : 1;
}

void rounds_finish(struct rounds *rounds, bool last)
{
	struct queued_record *queue = rounds->queue.items;
	uint64_t limit_ns = last ? UINT64_MAX : rounds->safe_ns;
	size_t count = rounds->queue.count - rounds->next;

	rounds->safe_ns = rounds->newest_ns;
	/* Until a record has a time, nobody can say when the run began. */
	if (!count || !limit_ns)
		return;
	memmove(queue, queue + rounds->next, count * sizeof(*queue));
	qsort(queue, count, sizeof(*queue), compare_age);
	rounds->queue.count = count;
	rounds->next = 0;
	for (rounds->ready = 0;
	     rounds->ready < count && queue[rounds->ready].time_ns <= limit_ns;
	     rounds->ready++)
		if (!rounds->first_ns)
			rounds->first_ns = queue[rounds->ready].time_ns;
}

struct perf_event_header *rounds_take(struct rounds *rounds)
{
	struct perf_event_header *header;

	if (rounds->next == rounds->ready)
		return NULL;
	header = rounds->queue.items[rounds->next++].header;
	rounds->bytes -= cost(header);
	return header;
}
