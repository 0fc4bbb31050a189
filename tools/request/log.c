// SPDX-License-Identifier: GPL-2.0
#include "request/log.h"

#include <errno.h>
#include <rules/state.h>

#include "base/macros.h"

void log_reader_init(struct log_reader *reader, const struct request_logs *logs)
{
	*reader = (struct log_reader){ .logs = *logs };
	reader->next = log_end(reader);
}

uint32_t log_end(const struct log_reader *reader)
{
	return RULE_READ_ONCE(reader->logs.records->head);
}

uint32_t log_overflows(const struct log_reader *reader)
{
	return RULE_READ_ONCE(reader->logs.records->overflows);
}

/*
 * Skips well past the overwritten records, or the writers would overtake us again at
 * once.
 */
static __noinline void skip_overwritten(struct log_reader *reader)
{
	uint32_t size = reader->logs.sizes.records;
	uint32_t oldest = log_end(reader) - size + size / 8;

	reader->lost += oldest - reader->next;
	reader->next = oldest;
}

bool log_next(struct log_reader *reader, uint32_t end,
	      struct request_record *record)
{
	uint32_t size = reader->logs.sizes.records;

	while ((int32_t)(end - reader->next) > 0) {
		const struct request_record *shared =
			&reader->logs.records[1 + (reader->next & (size - 1))];
		uint32_t stamp = RULE_READ_ONCE(shared->stamp);

		if (stamp == reader->next + 1) {
			RULE_ORDER_READS();
			*record = *shared;
			RULE_ORDER_READS();
			if (RULE_READ_ONCE(shared->stamp) == stamp) {
				reader->next++;
				return true;
			}
		}
		if (log_end(reader) - reader->next <= size)
			break;
		skip_overwritten(reader);
	}
	return false;
}

bool log_step(const struct log_reader *reader, uint32_t link,
	      uint64_t before_ns, struct request_step *step)
{
	const struct request_logs *logs = &reader->logs;

	if (!link || link > logs->cpus * logs->sizes.cpu_steps)
		return false;
	*step = logs->steps[link - 1];
	/* Pairs with the barrier in step_begin(). */
	RULE_ORDER_READS();
	return RULE_READ_ONCE(logs->steps[link - 1].time_ns) == step->time_ns &&
	       step->time_ns <= before_ns;
}

/* One CPU's steps. They are in order of time, from oldest round to oldest - 1. */
struct step_ring {
	const struct request_step *steps;
	uint32_t size;
	uint32_t oldest;
};

static uint32_t ring_index(const struct step_ring *ring, uint32_t age)
{
	return (ring->oldest + age) & (ring->size - 1);
}

static uint64_t ring_time(const struct step_ring *ring, uint32_t age)
{
	return RULE_READ_ONCE(ring->steps[ring_index(ring, age)].time_ns);
}

/* The first step that is on the other side of time_ns from step 0. */
static uint32_t ring_search(const struct step_ring *ring, uint64_t time_ns,
			    bool starts_later)
{
	uint32_t low = 0, high = ring->size;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if ((ring_time(ring, middle) >= time_ns) == starts_later)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int log_steps_between(const struct log_reader *reader, uint64_t from_ns,
		      uint64_t to_ns, struct step_list *list)
{
	uint32_t size = reader->logs.sizes.cpu_steps;

	for (uint32_t base = 0; base < reader->logs.cpus * size; base += size) {
		struct step_ring ring = { reader->logs.steps + base, size, 0 };
		struct request_step step;

		/* A step that was never written has the time 0. */
		if (!ring_time(&ring, 0))
			continue;
		ring.oldest = ring_search(&ring, ring_time(&ring, 0), true);
		if (ring_time(&ring, 0) > from_ns)
			return -ESTALE;
		for (uint32_t age = ring_search(&ring, from_ns, false);
		     age < size &&
		     log_step(reader, base + ring_index(&ring, age) + 1, to_ns,
			      &step);
		     age++)
			if (array_push(&list->steps, step))
				return -ENOMEM;
	}
	return 0;
}
