// SPDX-License-Identifier: GPL-2.0
/* Every order in which a wake-up and the switches around it can arrive. */
#include <kunit/test.h>
#include <linux/ctype.h>

#include "ledger.h"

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
	enum ledger_phase phase;
	const char *script;
	pid_t waker;
	u64 runqueue_steps;
	bool found_asleep; /* by the last waking */
};

static const struct order orders[] = {
	{ "switch-out first", LEDGER_ON_CPU, "s1ui", 1, 2, true },
	{ "waking overtakes the switch-out", LEDGER_ON_CPU, "1sui", 1, 2,
	  false },
	{ "woken with no switch, then a sleep", LEDGER_ON_CPU, "1us2ui", 2, 2,
	  true },
	{ "woken with no switch, then overtaken", LEDGER_ON_CPU, "1u2sui", 2, 2,
	  false },
	{ "woken with no switch, then preempted", LEDGER_ON_CPU, "1upi", 0, 0,
	  false },
	{ "woken with no switch, then cancelled", LEDGER_ON_CPU, "1uci", 0, 0,
	  false },
	{ "woken while preempted", LEDGER_ON_CPU, "p1ui", 0, 0, false },
	{ "woken while preempted, then a sleep", LEDGER_ON_CPU, "p1uis2ui", 2,
	  2, true },
	{ "waking spans a preemption and the sleep", LEDGER_ON_CPU, "p1isui", 1,
	  2, false },
	{ "two sleeps", LEDGER_ON_CPU, "s1uis2ui", 2, 2, true },
	{ "a sleep, then a cancelled one", LEDGER_ON_CPU, "s1uici", 0, 0,
	  true },
	{ "a sleep, then one whose waking is missed", LEDGER_ON_CPU, "s1uisui",
	  0, 0, true },
	{ "asleep before arming", LEDGER_UNSEEN, "1ui", 1, 2, false },
	{ "woken before arming", LEDGER_UNSEEN, "ui", 0, 0, false },
	{ "running at arming, and overtaken", LEDGER_UNSEEN, "1sui", 1, 2,
	  false },
};

KUNIT_ARRAY_PARAM_DESC(order, orders, name);

static bool wake(struct ledger *ledger, pid_t tid, u64 now)
{
	ledger->waker =
		(struct waker){ now, SLEEPPROF_WAKER_TASK, tid, 100 + tid };
	return ledger_is_asleep(ledger);
}

static void order_gives_the_right_waker(struct kunit *test)
{
	const struct order *order = test->param_value;
	struct sleepprof_finish_event event = {};
	bool found_asleep = false;
	u64 now = 0, runqueue_ns = 0;
	struct ledger ledger;
	const char *step;

	ledger_init(&ledger, order->phase, now, 0);
	for (step = order->script; *step; step++) {
		now += STEP_NS;
		if (isdigit(*step)) {
			found_asleep = wake(&ledger, *step - '0', now);
		} else if (*step == 'i') {
			KUNIT_ASSERT_EQ(test,
					ledger_switch_in(&ledger, now, false,
							 &event),
					1);
			runqueue_ns += event.runqueue_ns;
		} else if (*step != 'u') {
			ledger_switch_out(&ledger, now,
					  *step == 'p' ?
						  SLEEPPROF_STATE_PREEMPTED :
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
	KUNIT_EXPECT_EQ(test, ledger.totals.runqueue_ns, runqueue_ns);
}

static void waking_stamped_after_the_switch_in_is_clamped(struct kunit *test)
{
	struct sleepprof_finish_event event;
	struct ledger ledger;

	ledger_init(&ledger, LEDGER_ON_CPU, 0, 0);
	ledger_switch_out(&ledger, 10, SLEEPPROF_STATE_INTERRUPTIBLE, false, 0);
	wake(&ledger, 1, 55);
	ledger_switch_in(&ledger, 50, false, &event);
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
