// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/prandom.h>

#include <rules/task_acct.h>
#include <rules/rank.h>
#include "state.h"

static u64 totals_sum(const struct sleepprof_totals *totals)
{
	return totals->on_cpu_ns + totals->preempted_ns +
	       totals->interruptible_ns + totals->uninterruptible_ns +
	       totals->idle_ns + totals->stopped_ns + totals->unknown_ns;
}

/* Runs for 10 ns, then stays away for @ns. */
static struct sleepprof_finish_event stay_away(struct kunit *test,
					       struct task_acct *acct,
					       u32 state, u64 ns, bool iowait)
{
	u64 start = acct->since_ns + 10;
	struct sleepprof_finish_event event;

	task_acct_switch_out(acct, start, state, state_is_runnable(state),
			     ~start);
	KUNIT_EXPECT_EQ(
		test, task_acct_switch_in(acct, start + ns, iowait, &event), 1);
	task_acct_complete(acct, &event);
	KUNIT_EXPECT_EQ(test, event.state, state);
	KUNIT_EXPECT_EQ(test, event.start_ns, start);
	KUNIT_EXPECT_EQ(test, event.blocked_ns, ns);
	KUNIT_EXPECT_EQ(test, event.cookie, ~start);
	KUNIT_EXPECT_EQ(test, event.rank, rank_compute(ns, ~start));
	KUNIT_EXPECT_MEMEQ(test, &event.totals, &acct->totals,
			   sizeof(event.totals));
	return event;
}

static void each_state_has_its_total(struct kunit *test)
{
	const struct sleepprof_totals expected = {
		.on_cpu_ns = 80,
		.preempted_ns = 1 + 2,
		.interruptible_ns = 4,
		.uninterruptible_ns = 8,
		.idle_ns = 16,
		.stopped_ns = 32 + 64 + 128,
		.sleeps = 6,
	};
	struct task_acct acct;

	task_acct_init(&acct, ACCT_ON_CPU, 1000, 0);
	stay_away(test, &acct, SLEEPPROF_STATE_RUNNING, 1, false);
	stay_away(test, &acct, SLEEPPROF_STATE_PREEMPTED, 2, false);
	stay_away(test, &acct, SLEEPPROF_STATE_INTERRUPTIBLE, 4, false);
	stay_away(test, &acct, SLEEPPROF_STATE_UNINTERRUPTIBLE, 8, false);
	stay_away(test, &acct, SLEEPPROF_STATE_IDLE, 16, false);
	stay_away(test, &acct, SLEEPPROF_STATE_STOPPED, 32, false);
	stay_away(test, &acct, SLEEPPROF_STATE_TRACED, 64, false);
	stay_away(test, &acct, SLEEPPROF_STATE_PARKED, 128, false);
	KUNIT_EXPECT_MEMEQ(test, &acct.totals, &expected, sizeof(expected));
}

static void only_a_sleep_can_wait_for_io(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_ON_CPU, 0, 0);
	event = stay_away(test, &acct, SLEEPPROF_STATE_UNINTERRUPTIBLE, 70,
			  true);
	KUNIT_EXPECT_EQ(test, event.flags, SLEEPPROF_FLAG_IOWAIT);
	event = stay_away(test, &acct, SLEEPPROF_STATE_PREEMPTED, 5, true);
	KUNIT_EXPECT_EQ(test, event.flags, 0);
	KUNIT_EXPECT_EQ(test, acct.totals.iowait_ns, 70);
}

static void first_run_is_not_a_sleep(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_NEW, 100, 0);
	KUNIT_EXPECT_EQ(test, task_acct_switch_in(&acct, 130, false, &event),
			0);
	KUNIT_EXPECT_EQ(test, acct.totals.preempted_ns, 30);
	KUNIT_EXPECT_EQ(test, acct.totals.sleeps, 0);
}

static void asleep_since_before_arming(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_UNSEEN, 100, 77);
	KUNIT_EXPECT_EQ(test, task_acct_switch_in(&acct, 600, false, &event),
			1);
	KUNIT_EXPECT_EQ(test, event.state, 0x200);
	KUNIT_EXPECT_EQ(test, event.flags, SLEEPPROF_FLAG_NO_SWITCH_OUT);
	KUNIT_EXPECT_EQ(test, event.start_ns, 100);
	KUNIT_EXPECT_EQ(test, event.blocked_ns, 500);
	KUNIT_EXPECT_EQ(test, event.cookie, 77);
	KUNIT_EXPECT_EQ(test, acct.totals.unknown_ns, 500);
}

static void running_since_before_arming(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_UNSEEN, 100, 0);
	event = stay_away(test, &acct, SLEEPPROF_STATE_INTERRUPTIBLE, 5, false);
	KUNIT_EXPECT_EQ(test, event.flags, 0);
	KUNIT_EXPECT_EQ(test, acct.totals.on_cpu_ns, 10);
	KUNIT_EXPECT_EQ(test, acct.totals.unknown_ns, 0);
}

/* An offline CPU fires no tracepoint. */
static void missed_switches_go_into_no_total(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_ON_CPU, 0, 0);
	KUNIT_EXPECT_EQ(test, task_acct_switch_in(&acct, 500, false, &event),
			-1);
	KUNIT_EXPECT_EQ(test, totals_sum(&acct.totals), 0);

	task_acct_switch_out(&acct, 507, SLEEPPROF_STATE_INTERRUPTIBLE, false,
			     0);
	stay_away(test, &acct, SLEEPPROF_STATE_INTERRUPTIBLE, 20, false);
	KUNIT_EXPECT_EQ(test, acct.totals.on_cpu_ns, 7);
	KUNIT_EXPECT_EQ(test, acct.totals.interruptible_ns, 20);
}

static void totals_add_up_though_the_clock_steps_back(struct kunit *test)
{
	const u64 birth = 1000000;
	u64 now = birth, latest = birth;
	struct rnd_state random;
	struct sleepprof_finish_event event;
	struct task_acct acct;
	int i;

	prandom_seed_state(&random, 4);
	task_acct_init(&acct, ACCT_NEW, birth, 0);
	for (i = 0; i < 100000; i++) {
		u32 state = BIT(prandom_u32_state(&random) % 10) >> 1;

		now = now + prandom_u32_state(&random) % 100 - 20;
		latest = max(latest, now);
		if (i % 2)
			task_acct_switch_out(&acct, now, state,
					     state_is_runnable(state), 0);
		else
			task_acct_switch_in(&acct, now, false, &event);
		KUNIT_ASSERT_EQ(test, totals_sum(&acct.totals), latest - birth);
		KUNIT_ASSERT_EQ(test, acct.since_ns, latest);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_state_has_its_total),
	KUNIT_CASE(only_a_sleep_can_wait_for_io),
	KUNIT_CASE(first_run_is_not_a_sleep),
	KUNIT_CASE(asleep_since_before_arming),
	KUNIT_CASE(running_since_before_arming),
	KUNIT_CASE(missed_switches_go_into_no_total),
	KUNIT_CASE(totals_add_up_though_the_clock_steps_back),
	{}
};

static struct kunit_suite suite = { .name = "sleepprof_task_acct",
				    .test_cases = cases };
kunit_test_suite(suite);
