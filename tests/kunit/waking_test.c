// SPDX-License-Identifier: GPL-2.0
/* Every order in which a wake-up and the switches around it can arrive. */
#include <kunit/test.h>
#include <linux/ctype.h>

#include <rules/task_acct.h>

#define STEP_NS 10

/*
 * A script has one step a letter:
 *
 *   1-9  sched_waking, by that tid
 *   u    sched_wakeup: the task is runnable again. We do not hook it, and it
 *        is here to tell the orders apart.
 *   s    switch-out, asleep
 *   c    switch-out in S, but a pending signal has cancelled the sleep
 *   p    switch-out, preempted
 *   i    switch-in
 *
 * The rest is what the last switch-in must report.
 */
struct order {
	const char *name;
	enum task_acct_phase phase;
	const char *script;
	pid_t waker;
	u64 runqueue_steps;
	bool found_asleep; /* by the last waking */
};

static const struct order orders[] = {
	{ "switch-out first", ACCT_ON_CPU, "s1ui", 1, 2, true },
	{ "waking overtakes the switch-out", ACCT_ON_CPU, "1sui", 1, 2, false },
	{ "woken with no switch, then a sleep", ACCT_ON_CPU, "1us2ui", 2, 2,
	  true },
	{ "woken with no switch, then overtaken", ACCT_ON_CPU, "1u2sui", 2, 2,
	  false },
	{ "woken with no switch, then preempted", ACCT_ON_CPU, "1upi", 0, 0,
	  false },
	{ "woken with no switch, then cancelled", ACCT_ON_CPU, "1uci", 0, 0,
	  false },
	{ "woken while preempted", ACCT_ON_CPU, "p1ui", 0, 0, false },
	{ "woken while preempted, then a sleep", ACCT_ON_CPU, "p1uis2ui", 2, 2,
	  true },
	{ "waking spans a preemption and the sleep", ACCT_ON_CPU, "p1isui", 1,
	  2, false },
	{ "two sleeps", ACCT_ON_CPU, "s1uis2ui", 2, 2, true },
	{ "a sleep, then a cancelled one", ACCT_ON_CPU, "s1uici", 0, 0, true },
	{ "a sleep, then one whose waking is missed", ACCT_ON_CPU, "s1uisui", 0,
	  0, true },
	{ "asleep before arming", ACCT_UNSEEN, "1ui", 1, 2, false },
	{ "woken before arming", ACCT_UNSEEN, "ui", 0, 0, false },
	{ "running at arming, and overtaken", ACCT_UNSEEN, "1sui", 1, 2,
	  false },
};

KUNIT_ARRAY_PARAM_DESC(order, orders, name);

static bool wake(struct task_acct *acct, pid_t tid, u64 now)
{
	acct->waker = (struct task_waker){ now, SLEEPPROF_WAKER_TASK, tid,
					   100 + tid };
	return task_acct_is_asleep(acct);
}

static void order_gives_the_right_waker(struct kunit *test)
{
	const struct order *order = test->param_value;
	struct sleepprof_finish_event event = {};
	bool found_asleep = false;
	u64 now = 0, runqueue_ns = 0;
	struct task_acct acct;
	const char *step;

	task_acct_init(&acct, order->phase, now, 0);
	for (step = order->script; *step; step++) {
		now += STEP_NS;
		if (isdigit(*step)) {
			found_asleep = wake(&acct, *step - '0', now);
		} else if (*step == 'i') {
			KUNIT_ASSERT_EQ(test,
					task_acct_switch_in(&acct, now, false,
							    &event),
					1);
			runqueue_ns += event.runqueue_ns;
		} else if (*step != 'u') {
			task_acct_switch_out(
				&acct, now,
				*step == 'p' ? SLEEPPROF_STATE_PREEMPTED :
					       SLEEPPROF_STATE_INTERRUPTIBLE,
				*step != 's', 0);
		}
	}

	KUNIT_EXPECT_EQ(test, found_asleep, order->found_asleep);
	KUNIT_EXPECT_EQ(test, event.waker_kind,
			order->waker ? SLEEPPROF_WAKER_TASK :
				       SLEEPPROF_WAKER_NONE);
	KUNIT_EXPECT_EQ(test, event.waker_tid, order->waker);
	KUNIT_EXPECT_EQ(test, event.waker_tgid,
			order->waker ? 100 + order->waker : 0);
	KUNIT_EXPECT_EQ(test, event.runqueue_ns,
			order->runqueue_steps * STEP_NS);
	KUNIT_EXPECT_EQ(test, acct.totals.runqueue_ns, runqueue_ns);
}

static void waking_stamped_after_the_switch_in_is_clamped(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct task_acct acct;

	task_acct_init(&acct, ACCT_ON_CPU, 0, 0);
	task_acct_switch_out(&acct, 10, SLEEPPROF_STATE_INTERRUPTIBLE, false,
			     0);
	wake(&acct, 1, 55);
	task_acct_switch_in(&acct, 50, false, &event);
	KUNIT_EXPECT_EQ(test, event.waker_tid, 1);
	KUNIT_EXPECT_EQ(test, event.runqueue_ns, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(order_gives_the_right_waker, order_gen_params),
	KUNIT_CASE(waking_stamped_after_the_switch_in_is_clamped),
	{}
};

static struct kunit_suite suite = { .name = "sleepprof_waking",
				    .test_cases = cases };
kunit_test_suite(suite);
