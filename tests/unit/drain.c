// SPDX-License-Identifier: GPL-2.0
/* Rings in plain memory, written as the kernel writes them. */
#include "base/duration.h"
#include "perf/drain.h"

#include "suite.h"

#define RING_SIZE 256

/* 24 bytes, which do not divide the ring, so that some wrap. */
struct switch_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t time_ns;
};

static const struct event_layout layout = { .sample_type = PERF_SAMPLE_TID |
							   PERF_SAMPLE_TIME };
static struct perf_event_mmap_page controls[2];
static uint64_t data[2][RING_SIZE / sizeof(uint64_t)];
static struct ring rings[2];
static struct decoder *decoder;
static struct drain *drain;
static struct record seen[64];
static size_t seen_count;

static int take(void *context, const struct record *record)
{
	seen[seen_count++] = *record;
	return 0;
}

static uint64_t read_clock(struct target_ops *ops, clockid_t clock)
{
	return clock_now();
}

static void set_up(void)
{
	static struct target_ops ops = { .clock = read_clock };

	for (int i = 0; i < 2; i++)
		rings[i] = (struct ring){ RING_SWITCHES, &controls[i],
					  (uint8_t *)data[i], RING_SIZE,
					  sizeof(struct switch_record) };
	decoder = decoder_create(true);
	decoder_add_event(decoder, 1, &layout);
	drain = drain_create(&ops, rings, 2, decoder, take, NULL);
}

static void tear_down(void)
{
	drain_destroy(drain);
	decoder_destroy(decoder);
}

/* Drops the record if it does not fit. */
static void put(int ring, uint64_t time_ns)
{
	struct switch_record record = {
		{ PERF_RECORD_SWITCH, 0, sizeof(record) }, 1, ring + 1, time_ns
	};
	struct perf_event_mmap_page *control = &controls[ring];

	if (control->data_head + sizeof(record) - control->data_tail >
	    RING_SIZE)
		return;
	for (size_t i = 0; i < sizeof(record); i++)
		((char *)data[ring])[control->data_head++ % RING_SIZE] =
			((char *)&record)[i];
}

START_TEST(records_come_in_order_and_wait_their_turn)
{
	for (uint64_t time_ns = 1; time_ns <= 60; time_ns++) {
		put(time_ns % 3 == 0, time_ns);
		if (time_ns % 6 == 0) {
			ck_assert_int_eq(drain_until(drain, time_ns - 2), 0);
			ck_assert_uint_eq(seen_count, time_ns - 2);
		}
	}
	for (size_t i = 0; i < seen_count; i++) {
		ck_assert_uint_eq(seen[i].time_ns, i + 1);
		ck_assert_int_eq(seen[i].tid, 1 + ((i + 1) % 3 == 0));
	}
}
END_TEST

START_TEST(gap_comes_before_what_other_rings_wrote_in_it)
{
	for (uint64_t time_ns = 10; time_ns <= 200; time_ns += 10)
		put(0, time_ns);
	put(1, 150);
	ck_assert_int_eq(drain_until(drain, 300), 0);

	ck_assert_uint_eq(seen_count, 12);
	ck_assert_uint_eq(seen[9].time_ns, 100);
	ck_assert_int_eq(seen[10].type, RECORD_GAP);
	ck_assert_uint_eq(seen[10].time_ns, 101);
	ck_assert_uint_gt(seen[10].gap.until_ns, 300);
	ck_assert_uint_eq(seen[11].time_ns, 150);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, records_come_in_order_and_wait_their_turn);
	tcase_add_test(tests, gap_comes_before_what_other_rings_wrote_in_it);
}
