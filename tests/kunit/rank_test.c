// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/math.h>

#include <rules/rank.h>

#define COOKIE_FOR_ONE U64_MAX
#define COOKIE_FOR_HALF (U64_MAX >> 1)
#define COOKIE_FOR_LEAST 0

static void divides_by_the_random_number(struct kunit *test)
{
	static const u64 lengths[] = { 0,	   1,
				       12345,	   U32_MAX,
				       1ULL << 32, 86400 * NSEC_PER_SEC + 7 };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(lengths); i++) {
		u64 ns = lengths[i];

		KUNIT_EXPECT_EQ(test, rank_compute(ns, COOKIE_FOR_ONE), ns);
		KUNIT_EXPECT_EQ(test, rank_compute(ns, COOKIE_FOR_HALF),
				2 * ns);
	}
	KUNIT_EXPECT_EQ(test, rank_compute(3, COOKIE_FOR_LEAST), 3ULL << 32);
}

static void saturates(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rank_compute(1ULL << 32, COOKIE_FOR_LEAST),
			U64_MAX);
	KUNIT_EXPECT_EQ(test, rank_compute(1ULL << 63, COOKIE_FOR_HALF),
			U64_MAX);
	KUNIT_EXPECT_EQ(test, rank_compute(U64_MAX, COOKIE_FOR_ONE), U64_MAX);
}

/* So a sleep as long as the threshold is always kept. */
static void is_never_below_the_length(struct kunit *test)
{
	u64 seed = 1;
	int i;

	for (i = 0; i < 100000; i++) {
		u64 ns = cookie_draw(&seed) >> (i % 64);

		KUNIT_ASSERT_GE(test, rank_compute(ns, cookie_draw(&seed)), ns);
	}
}

/* Within four standard deviations of a Poisson count. */
static void expect_count(struct kunit *test, long count, long expected)
{
	KUNIT_EXPECT_LE_MSG(test, abs(count - expected), 4 * int_sqrt(expected),
			    "%ld for an expected %ld", count, expected);
}

static void keeps_in_proportion_to_the_length(struct kunit *test)
{
	const long draws = 100 * 1000 * 1000;
	const u64 ns = 1000;
	long kept[6] = {}, i;
	u64 seed = 2;

	for (i = 0; i < draws; i++) {
		u64 rank = rank_compute(ns, cookie_draw(&seed));
		u64 threshold = 10 * ns;
		size_t power;

		for (power = 0; power < ARRAY_SIZE(kept) && rank >= threshold;
		     power++, threshold *= 10)
			kept[power]++;
	}
	for (i = 0; i < ARRAY_SIZE(kept); i++)
		expect_count(test, kept[i], draws / int_pow(10, i + 1));
}

/* A loop's sleeps come in a fixed rotation, and no place in it is favoured. */
static void does_not_alias_with_a_rotation(struct kunit *test)
{
	const long rounds = 200000;
	long kept[12] = {}, i;
	u64 seed = 0;

	for (i = 0; i < rounds * ARRAY_SIZE(kept); i++)
		kept[i % ARRAY_SIZE(kept)] +=
			rank_compute(1000, cookie_draw(&seed)) >= 100000;
	for (i = 0; i < ARRAY_SIZE(kept); i++)
		expect_count(test, kept[i], rounds / 100);
}

static void the_short_cut_agrees(struct kunit *test)
{
	u64 seed = 1;
	int i;

	for (i = 0; i < 100000; i++) {
		u64 cookie = cookie_draw(&seed);
		u64 ns = cookie_draw(&seed) >> (i % 40 + 24);
		u64 rank = rank_compute(ns, cookie);

		KUNIT_ASSERT_TRUE(test, rank_reaches(ns, cookie, rank));
		KUNIT_ASSERT_TRUE(test,
				  rank == U64_MAX ||
					  !rank_reaches(ns, cookie, rank + 1));
	}
}

static struct kunit_case cases[] = { KUNIT_CASE(the_short_cut_agrees),
				     KUNIT_CASE(divides_by_the_random_number),
				     KUNIT_CASE(saturates),
				     KUNIT_CASE(is_never_below_the_length),
				     KUNIT_CASE_SLOW(
					     keeps_in_proportion_to_the_length),
				     KUNIT_CASE(does_not_alias_with_a_rotation),
				     {} };

static struct kunit_suite suite = { .name = "sleepprof_rank",
				    .test_cases = cases };
kunit_test_suite(suite);
