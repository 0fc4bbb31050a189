// SPDX-License-Identifier: GPL-2.0
/* How many stacks the stock back end takes under a steady load. */
#include "base/duration.h"
#include "base/macros.h"
#include "capture/rate_limiter.h"
#include "suite.h"

#define SECONDS 100

static const struct {
	double sleep_rate;
	size_t threads;
	double stack_rate;
} loads[] = {
	{ 2000, 2, 1000 },  { 5000, 2, 500 },	 { 10000, 2, 250 },
	{ 100000, 2, 125 }, { 100000, 50, 500 }, { 100000, 5000, 1000 },
};

static void pass_time(struct pace *pace, uint64_t *now_ns, uint64_t ns,
		      double sleep_rate)
{
	pace->demand[0] += sleep_rate * (double)ns / NS_PER_S;
	*now_ns += ns;
	ck_assert_int_eq(pace_decide(pace, *now_ns), 1);
}

START_TEST(windows_grow_rarer_with_the_load)
{
	double rate = loads[_i].sleep_rate, stacks = 0;
	uint64_t now_ns = 0;
	struct pace pace;

	pace_init(&pace, NULL, 0, now_ns);
	pace.overflowed = true;
	pass_time(&pace, &now_ns, NS_PER_MS, rate);
	while (now_ns < SECONDS * NS_PER_S) {
		uint64_t window_ns = pace_window_ns(&pace);
		double taken = rate * (double)window_ns / NS_PER_S;
		double restraint;

		pass_time(&pace, &now_ns, window_ns, rate);
		pace.tokens -= taken;
		stacks += taken;
		restraint = pace_restraint(&pace, loads[_i].threads);
		pass_time(&pace, &now_ns, pace_pause_ns(&pace, restraint),
			  rate);
	}
	/* The windows themselves take time, and a pause may pay for a debt. */
	ck_assert_double_le(stacks / SECONDS, 1.1 * loads[_i].stack_rate);
	ck_assert_double_ge(stacks / SECONDS, 0.6 * loads[_i].stack_rate);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, windows_grow_rarer_with_the_load, 0,
			    ARRAY_SIZE(loads));
}
