// SPDX-License-Identifier: GPL-2.0
/* Chosen orders of records, right and wrong. */
#include "tracker_feed.h"
#include "suite.h"

#define AT(ms) (START_NS + (ms)*NS_PER_MS)
#define S SLEEPPROF_STATE_INTERRUPTIBLE
#define D SLEEPPROF_STATE_UNINTERRUPTIBLE
#define ASSERT_MS(ns, ms) ck_assert_uint_eq(ns, (ms)*NS_PER_MS)

static void feed_finish(int start_ms, int end_ms, int total_ms, uint64_t rank)
{
	struct sleepprof_finish_event event = {
		.state = S,
		.start_ns = AT(start_ms),
		.blocked_ns = AT(end_ms) - AT(start_ms),
		.rank = rank,
		.totals = { .interruptible_ns = total_ms * NS_PER_MS,
			    .on_cpu_ns = (end_ms - total_ms) * NS_PER_MS },
	};

	feed_sample(1, AT(end_ms), EVENT_FINISH, 0,
		    (struct sample_record){ .finish = event });
}

START_TEST(switch_in_stamped_before_its_switch_out)
{
	feed_begin(0, BIT(STATE_S), AT(100));
	feed_out(1, AT(10), S, 0);
	feed_in(1, AT(20));
	feed_out(1, AT(50), S, 1);
	feed_in(1, AT(40));
	feed_out(1, AT(60), S, 2);
	feed_in(1, AT(65));

	ck_assert_uint_eq(feed_end().anomalies, 1);
	ASSERT_MS(sums[1].site_ns[1], 0);
	ASSERT_MS(sums[1].delivered_ns, 15);
	ASSERT_MS(sums[1].blocked_ns, 15);
}
END_TEST

START_TEST(the_same_after_sorting_by_time)
{
	feed_begin(0, BIT(STATE_S), AT(100));
	feed_in(1, AT(10));
	feed_in(1, AT(40));
	feed_out(1, AT(50), S, 1);
	feed_out(1, AT(60), S, 2);
	feed_in(1, AT(65));

	ck_assert_uint_eq(feed_end().anomalies, 2);
	ASSERT_MS(sums[1].site_ns[1], 0);
	ASSERT_MS(sums[1].delivered_ns, 5);
}
END_TEST

START_TEST(finish_stamped_before_its_switch)
{
	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed_sample(1, AT(50), EVENT_SWITCH, -1,
		    (struct sample_record){ .out.state = S });
	feed_finish(30, 40, 10, UINT64_MAX);

	ck_assert_uint_eq(feed_end().anomalies, 1);
	ASSERT_MS(sums[1].delivered_ns, 0);
}
END_TEST

/* The module stamps the switch, and the event fires a moment later. */
START_TEST(snapshot_between_a_switch_and_its_finish)
{
	struct sleepprof_snapshot look = { .flags = SLEEPPROF_FLAG_ON_CPU,
					   .since_ns = AT(0) - 10,
					   .time_ns = AT(1) };
	struct sleepprof_finish_event event = { .state = S,
						.start_ns = AT(0) - 30,
						.blocked_ns = 20 };

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed(1, AT(1),
	     (struct record){ .type = RECORD_SNAPSHOT,
			      .snapshot.totals = &look });
	feed_sample(1, AT(2), EVENT_FINISH, 0,
		    (struct sample_record){ .finish = event });

	ck_assert_uint_eq(feed_end().anomalies, 0);
	ASSERT_MS(sums[1].delivered_ns, 0);
}
END_TEST

START_TEST(a_sleep_that_a_snapshot_saw_is_paired)
{
	struct sleepprof_snapshot look = { .state = S,
					   .since_ns = AT(10),
					   .time_ns = AT(15),
					   .totals.on_cpu_ns = 10 * NS_PER_MS };
	bool has_switch = _i;

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	if (has_switch)
		feed_sample(1, AT(10), EVENT_SWITCH, -1,
			    (struct sample_record){ .out.state = S });
	feed(1, AT(15),
	     (struct record){ .type = RECORD_SNAPSHOT,
			      .snapshot.totals = &look });
	feed_finish(10, 20, 10, UINT64_MAX);

	ck_assert_uint_eq(feed_end().paired, has_switch);
}
END_TEST

START_TEST(a_snapshot_between_switch_in_and_finish_keeps_the_pair)
{
	bool is_this_sleep = _i;
	int in_ms = is_this_sleep ? 20 : 12;
	struct sleepprof_snapshot look = {
		.flags = SLEEPPROF_FLAG_ON_CPU,
		.since_ns = AT(in_ms),
		.time_ns = AT(in_ms),
		.totals = { .on_cpu_ns = 10 * NS_PER_MS,
			    .interruptible_ns = (in_ms - 10) * NS_PER_MS }
	};

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed_sample(1, AT(10), EVENT_SWITCH, -1,
		    (struct sample_record){ .out.state = S });
	feed(1, AT(in_ms),
	     (struct record){ .type = RECORD_SNAPSHOT,
			      .snapshot.totals = &look });
	feed_finish(is_this_sleep ? 10 : 12, 20, 10, UINT64_MAX);

	ck_assert_uint_eq(feed_end().paired, is_this_sleep);
}
END_TEST

static size_t count_overdue(int ms)
{
	struct thread_list list = {};
	size_t count;

	ck_assert(!tracker_list(tracker, THREADS_OVERDUE, AT(ms), &list));
	count = list.ids.count;
	array_deinit(&list.ids);
	return count;
}

START_TEST(a_look_that_met_the_mmap_lock_is_repeated)
{
	struct sleepprof_snapshot look = { .state = S,
					   .flags = SLEEPPROF_FLAG_MMAP_LOCKED,
					   .since_ns = AT(25),
					   .time_ns = AT(150) };

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(900));
	feed_finish(10, 20, 10, UINT64_MAX);
	ck_assert_uint_eq(count_overdue(150), 1);
	feed(1, AT(150),
	     (struct record){ .type = RECORD_SNAPSHOT,
			      .snapshot.totals = &look,
			      .snapshot.put_off = true });

	ck_assert_uint_eq(count_overdue(165), 0);
	ck_assert_uint_eq(count_overdue(300), 1);
	ck_assert_uint_eq(count_overdue(800), 0);
	feed_end();
}
END_TEST

START_TEST(so_is_one_of_the_stock_back_end)
{
	struct record look = {
		.type = RECORD_SNAPSHOT,
		.snapshot = { .began_ns = AT(50), .state = S, .put_off = true }
	};

	feed_begin(0, BIT(STATE_S), AT(900));
	feed(1, AT(10), (struct record){ .type = RECORD_SWITCH_OUT });
	ck_assert_uint_eq(count_overdue(50), 1);
	feed(1, AT(70), look);
	ck_assert_uint_eq(count_overdue(85), 1);
	look.snapshot.put_off = false;
	feed(1, AT(86), look);
	ck_assert_uint_eq(count_overdue(100), 0);
	feed_end();
}
END_TEST

/* A wanted sleep goes into the loss, and a filtered one comes out of it. */
START_TEST(no_pairing_across_a_gap)
{
	feed_begin(0, BIT(STATE_S), AT(100));
	feed_out(1, AT(10), D, 1);
	feed_in(1, AT(15));
	feed_out(1, AT(20), S, 0);
	feed_gap(AT(22), AT(80), GAP_SWITCHES);
	feed_in(1, AT(81));
	feed_out(1, AT(90), S, 0);
	feed_in(1, AT(93));

	ck_assert_uint_eq(feed_end().anomalies, 0);
	ASSERT_MS(sums[1].site_ns[0], 2 + 3);
	ASSERT_MS(sums[1].filtered_ns, 5);
	ASSERT_MS(sums[1].lost_ns, 58);
	ASSERT_MS(sums[1].life_ns, 100);
}
END_TEST

START_TEST(a_command_that_starts_inside_a_gap)
{
	feed_begin(0, BIT(STATE_S), AT(100));
	info.command_pid = 1;
	feed_gap(AT(0), AT(80), GAP_SWITCHES);
	feed(1, AT(5),
	     (struct record){ .type = RECORD_COMM,
			      .comm = { .name = "a", .exec = true } });
	feed_out(1, AT(90), S, 0);
	feed_end();

	ASSERT_MS(sums[1].lost_ns, 75);
	ASSERT_MS(sums[1].on_cpu_ns, 10);
	ASSERT_MS(sums[1].life_ns, 95);
}
END_TEST

/* Its events are enabled a moment before the kernel reports the exec. */
START_TEST(a_command_preempted_before_its_exec_record)
{
	struct sleepprof_finish_event resumed = {
		.state = SLEEPPROF_STATE_PREEMPTED,
		.start_ns = AT(30),
		.blocked_ns = 5 * NS_PER_MS,
		.rank = UINT64_MAX,
		.totals.preempted_ns = 5 * NS_PER_MS,
	};
	struct sleepprof_totals_event end = {
		.reason = SLEEPPROF_TOTALS_EXIT,
		.time_ns = AT(90),
		.totals = { .preempted_ns = 5 * NS_PER_MS,
			    .on_cpu_ns = 55 * NS_PER_MS },
	};
	bool module = _i;

	feed_begin(module ? CAPABILITY_TOTALS : 0, BIT(STATE_R), AT(90));
	info.command_pid = 1;
	if (module) {
		feed_sample(1, AT(35), EVENT_FINISH, 0,
			    (struct sample_record){ .finish = resumed });
	} else {
		feed_out(1, AT(30), 0, -1);
		feed_in(1, AT(35));
	}
	feed(1, AT(36),
	     (struct record){ .type = RECORD_COMM,
			      .comm = { .name = "a", .exec = true } });
	if (module)
		feed_sample(1, AT(90), EVENT_TOTALS, -1,
			    (struct sample_record){ .totals = end });
	feed_end();

	ASSERT_MS(sums[1].preempted_ns, 5);
	ASSERT_MS(sums[1].on_cpu_ns, 55);
	ASSERT_MS(sums[1].life_ns, 60);
}
END_TEST

START_TEST(a_snapshot_overtakes_a_finish)
{
	bool never_comes = _i & 1, flushed = _i & 2;
	struct sleepprof_snapshot look = {
		.flags = SLEEPPROF_FLAG_ON_CPU,
		.since_ns = AT(70),
		.time_ns = AT(71),
		.totals = { .interruptible_ns = 50 * NS_PER_MS,
			    .on_cpu_ns = 20 * NS_PER_MS },
	};

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed_finish(10, 20, 10, UINT64_MAX);
	feed(1, AT(71),
	     (struct record){ .type = RECORD_SNAPSHOT,
			      .snapshot.totals = &look });
	if (flushed)
		ck_assert(!tracker_flush_thread_times(tracker, AT(71)));
	if (!never_comes)
		feed_finish(30, 70, 50, UINT64_MAX);
	feed_finish(80, 85, 55, UINT64_MAX);
	ck_assert_uint_eq(feed_end().anomalies, 0);

	ASSERT_MS(sums[1].site_ns[0], (never_comes ? 15 : 55));
	ASSERT_MS(sums[1].stack_lost_ns, (never_comes ? 40 : 0));
	ASSERT_MS(sums[1].blocked_ns, 55);
}
END_TEST

/* Its snapshot comes while it waits for a CPU, or only after it has run. */
START_TEST(woken_between_the_attach_and_its_first_snapshot)
{
	bool queued = _i >= 1, followed_late = _i == 2;
	uint64_t found_ns = START_NS - 5 * NS_PER_MS;
	uint64_t since_ns = followed_late ? found_ns + 1 : found_ns - 1;
	struct sleepprof_snapshot look = {
		.state = SLEEPPROF_STATE_RUNNING,
		.flags = SLEEPPROF_FLAG_NO_SWITCH_OUT,
		.since_ns = since_ns,
		.time_ns = AT(15),
	};
	struct sleepprof_finish_event event = {
		.state = SLEEPPROF_STATE_UNKNOWN,
		.flags = SLEEPPROF_FLAG_NO_SWITCH_OUT,
		.start_ns = since_ns,
		.blocked_ns = AT(20) - since_ns,
		.rank = UINT64_MAX,
		.totals = { .unknown_ns = AT(20) - since_ns, .sleeps = 1 },
	};

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_D), AT(100));
	feed(1, found_ns,
	     (struct record){ .type = RECORD_FOUND,
			      .comm = { .name = "a", .state = S } });
	if (queued)
		feed(1, AT(15),
		     (struct record){ .type = RECORD_SNAPSHOT,
				      .snapshot.totals = &look });
	feed_sample(1, AT(20), EVENT_FINISH, 0,
		    (struct sample_record){ .finish = event });
	feed_end();

	/* The sleep that /proc showed may have ended before it was followed. */
	ASSERT_MS(sums[1].preempted_ns, (followed_late ? 20 : 0));
	ASSERT_MS(sums[1].blocked_ns, (followed_late ? 0 : 20));
	ASSERT_MS(sums[1].filtered_ns, (followed_late ? 0 : 20));
	ASSERT_MS(sums[1].delivered_ns, 0);
}
END_TEST

START_TEST(totals_give_the_time_of_lost_events)
{
	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed_finish(10, 20, 10, UINT64_MAX);
	feed_gap(AT(21), AT(70), GAP_STACKS);
	feed_finish(80, 85, 10 + 33 + 5, UINT64_MAX);
	feed_end();

	ASSERT_MS(sums[1].site_ns[0], 15);
	ASSERT_MS(sums[1].stack_lost_ns, 33);
	ASSERT_MS(sums[1].blocked_ns, 48);
}
END_TEST

START_TEST(two_levels_at_once_count_once)
{
	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	feed_level(AT(0), 16 * NS_PER_MS);
	feed_finish(10, 12, 2, 20 * NS_PER_MS);
	feed_finish(10, 12, 2, 20 * NS_PER_MS);
	feed_finish(20, 22, 4, 3 * NS_PER_MS);
	feed_finish(30, 70, 44, 50 * NS_PER_MS);

	ASSERT_MS(feed_end().threshold_ns, 16);
	ASSERT_MS(sums[1].site_ns[0], 16 + 40);
}
END_TEST

START_TEST(thread_attached_twice_counts_once)
{
	feed_begin(0, BIT(STATE_S), AT(100));
	feed_out(1, AT(10), S, 0);
	feed_out(1, AT(10) + 100, S, -1);
	feed_in(1, AT(30));
	feed_in(1, AT(30) + 100);

	ck_assert_uint_eq(feed_end().anomalies, 0);
	ASSERT_MS(sums[1].delivered_ns, 20);
	ASSERT_MS(sums[1].on_cpu_ns, 80);
}
END_TEST

/* One stack in ten, from two sites whose sleeps are 1 ms and 8 ms long. */
START_TEST(thinned_time_goes_to_stacks_of_its_length)
{
	feed_begin(0, BIT(STATE_S), AT(1200));
	feed_level(AT(0), 20 * NS_PER_MS);
	for (int i = 0; i < 100; i++) {
		feed_out(1, AT(11 * i + 1), S, i % 10 == 3 ? 0 : -1);
		feed_in(1, AT(11 * i + 2));
		feed_out(1, AT(11 * i + 3), S, i % 25 == 7 ? 1 : -1);
		feed_in(1, AT(11 * i + 11));
	}
	feed_end();

	ASSERT_MS(sums[1].site_ns[0], 100);
	ASSERT_MS(sums[1].site_ns[1], 800);
}
END_TEST

/* A broadcast wakes many threads before the first of them runs. */
START_TEST(wakers_stack_outlasts_other_wake_ups)
{
	struct sleepprof_finish_event event = {
		.state = S,
		.start_ns = AT(10),
		.blocked_ns = 20 * NS_PER_MS,
		.rank = UINT64_MAX,
		.cookie = 5000ULL << 32,
		.waker_kind = SLEEPPROF_WAKER_TASK,
		.waker_tid = 2,
		.totals = { .interruptible_ns = 20 * NS_PER_MS, .sleeps = 1 },
	};

	feed_begin(CAPABILITY_TOTALS, BIT(STATE_S), AT(100));
	for (uint64_t i = 1; i <= 9000; i++)
		feed_sample(2, AT(20), EVENT_WAKE, i == 5000 ? 1 : 2,
			    (struct sample_record){ .wake.cookie = i << 32 });
	feed_sample(1, AT(30), EVENT_FINISH, 0,
		    (struct sample_record){ .finish = event });

	ck_assert_ptr_eq(sums[1].waker_stack, sites[1]);
	feed_end();
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, switch_in_stamped_before_its_switch_out);
	tcase_add_test(tests, the_same_after_sorting_by_time);
	tcase_add_test(tests, finish_stamped_before_its_switch);
	tcase_add_test(tests, snapshot_between_a_switch_and_its_finish);
	tcase_add_loop_test(tests, a_sleep_that_a_snapshot_saw_is_paired, 0, 2);
	tcase_add_loop_test(
		tests, a_snapshot_between_switch_in_and_finish_keeps_the_pair,
		0, 2);
	tcase_add_test(tests, a_look_that_met_the_mmap_lock_is_repeated);
	tcase_add_test(tests, so_is_one_of_the_stock_back_end);
	tcase_add_test(tests, no_pairing_across_a_gap);
	tcase_add_test(tests, a_command_that_starts_inside_a_gap);
	tcase_add_loop_test(tests, a_command_preempted_before_its_exec_record,
			    0, 2);
	tcase_add_loop_test(tests, a_snapshot_overtakes_a_finish, 0, 4);
	tcase_add_loop_test(
		tests, woken_between_the_attach_and_its_first_snapshot, 0, 3);
	tcase_add_test(tests, totals_give_the_time_of_lost_events);
	tcase_add_test(tests, two_levels_at_once_count_once);
	tcase_add_test(tests, thread_attached_twice_counts_once);
	tcase_add_test(tests, thinned_time_goes_to_stacks_of_its_length);
	tcase_add_test(tests, wakers_stack_outlasts_other_wake_ups);
}
