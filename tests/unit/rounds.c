// SPDX-License-Identifier: GPL-2.0
/* Rings that are emptied in turn, as perf does it, come out in order of time. */
#include "perfdata/rounds.h"
#include "suite.h"

#define RING_COUNT 4

struct stamped {
	struct perf_event_header header;
	uint64_t time_ns;
};

struct taken {
	size_t count;
	uint64_t latest_ns;
};

static void add(struct rounds *rounds, uint64_t time_ns)
{
	struct stamped record = { .header.size = sizeof(record),
				  .time_ns = time_ns };

	ck_assert_int_eq(rounds_add(rounds, &record.header, time_ns), 0);
}

static void finish(struct rounds *rounds, bool last, struct taken *taken)
{
	struct stamped *record;

	rounds_finish(rounds, last);
	while ((record = (struct stamped *)rounds_take(rounds))) {
		ck_assert_uint_ge(record->time_ns, taken->latest_ns);
		taken->latest_ns = record->time_ns;
		taken->count++;
		free(record);
	}
}

START_TEST(records_come_in_order_and_soon)
{
	uint64_t written_ns[RING_COUNT] = {}, now_ns = 0;
	struct rounds rounds = {};
	struct taken taken = {};
	size_t added = 0;

	srand48(_i);
	for (int round = 0; round < 100; round++) {
		size_t added_earlier = added;

		for (int ring = 0; ring < RING_COUNT; ring++) {
			now_ns += 100 + lrand48() % 100;
			for (; written_ns[ring] + 50 < now_ns; added++)
				add(&rounds,
				    written_ns[ring] += 1 + lrand48() % 50);
			written_ns[ring] = now_ns;
		}
		finish(&rounds, false, &taken);
		ck_assert_uint_ge(taken.count, added_earlier);
	}
	finish(&rounds, true, &taken);
	ck_assert_uint_eq(taken.count, added);
	rounds_deinit(&rounds);
}
END_TEST

START_TEST(records_with_no_time_wait_for_the_start)
{
	struct rounds rounds = {};
	struct taken taken = {};

	add(&rounds, 0);
	finish(&rounds, false, &taken);
	finish(&rounds, false, &taken);
	add(&rounds, 70);
	finish(&rounds, false, &taken);
	ck_assert_uint_eq(taken.count, 0);
	add(&rounds, 60);
	finish(&rounds, false, &taken);
	ck_assert_uint_eq(taken.count, 3);
	ck_assert_uint_eq(rounds.first_ns, 60);
	rounds_deinit(&rounds);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, records_come_in_order_and_soon, 0, 4);
	tcase_add_test(tests, records_with_no_time_wait_for_the_start);
}
