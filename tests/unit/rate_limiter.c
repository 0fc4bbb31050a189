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

static void pass_time(struct rate_limiter *limiter, uint64_t *now_ns,
		      uint64_t ns, double sleep_rate)
{
	limiter->demand[0] += sleep_rate * (double)ns / NS_PER_S;
	*now_ns += ns;
	ck_assert_int_eq(rate_limiter_decide(limiter, *now_ns), 1);
}

START_TEST(windows_grow_rarer_with_the_load)
{
	double rate = loads[_i].sleep_rate, stacks = 0;
	uint64_t now_ns = 0;
	struct rate_limiter limiter;

	rate_limiter_init(&limiter, NULL, 0, now_ns);
	limiter.overflowed = true;
	pass_time(&limiter, &now_ns, NS_PER_MS, rate);
	while (now_ns < SECONDS * NS_PER_S) {
		uint64_t window_ns = rate_limiter_burst_ns(&limiter);
		double taken = rate * (double)window_ns / NS_PER_S;
		double backoff;

		pass_time(&limiter, &now_ns, window_ns, rate);
		limiter.tokens -= taken;
		stacks += taken;
		backoff = rate_limiter_backoff(&limiter, loads[_i].threads);
		pass_time(&limiter, &now_ns,
			  rate_limiter_pause_ns(&limiter, backoff), rate);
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
