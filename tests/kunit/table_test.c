// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/prandom.h>

#include "table.h"

/* Spaced as a slab of tasks is. Keys are never followed. */
static const void *key_of(unsigned long number)
{
	return (const void *)(0x10000000 + number * 9792);
}

static void table_release(void *table)
{
	table_deinit(table);
}

static struct table *table_for(struct kunit *test, unsigned int slots)
{
	struct table *table = kunit_kzalloc(test, sizeof(*table), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, table);
	KUNIT_ASSERT_EQ(test, table_init(table, slots), 0);
	KUNIT_ASSERT_EQ(
		test, kunit_add_action_or_reset(test, table_release, table), 0);
	return table;
}

/* The cookie says whose account it is. */
static struct task_acct *insert(struct table *table, unsigned long number)
{
	return table_insert(table, key_of(number), ACCT_NEW, 0, number);
}

static void expect_present(struct kunit *test, struct table *table,
			   unsigned long number)
{
	struct task_acct *acct = table_find(table, key_of(number));

	KUNIT_ASSERT_NOT_NULL(test, acct);
	KUNIT_ASSERT_EQ(test, acct->cookie, number);
}

static void fill(struct kunit *test, struct table *table, unsigned long count)
{
	while (count--)
		KUNIT_ASSERT_NOT_NULL(test, insert(table, count));
}

static unsigned long next_with_home(struct table *table, unsigned long number,
				    unsigned int home)
{
	do
		number++;
	while (table_home(table, key_of(number)) != home);
	return number;
}

static void rounds_its_size(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, table_for(test, 0)->slots, TABLE_REACH);
	KUNIT_EXPECT_EQ(test, table_for(test, 1000)->slots, 1024);
}

static void holds_half_its_size(struct kunit *test)
{
	struct table *table = table_for(test, 16384);
	unsigned long i;

	fill(test, table, 8192);
	for (i = 0; i < 8192; i++) {
		expect_present(test, table, i);
		KUNIT_ASSERT_NULL(test, table_find(table, key_of(8192 + i)));
		KUNIT_ASSERT_FALSE(test,
				   table_may_have_refused(table, key_of(i)));
	}
}

static void second_insertion_changes_nothing(struct kunit *test)
{
	struct table *table = table_for(test, 0);
	struct task_acct *acct = insert(table, 1);

	KUNIT_EXPECT_PTR_EQ(
		test, table_insert(table, key_of(1), ACCT_UNSEEN, 5, 6), acct);
	KUNIT_EXPECT_EQ(test, acct->phase, ACCT_NEW);
	expect_present(test, table, 1);
}

static void overflow_evicts_nobody_and_is_remembered(struct kunit *test)
{
	struct table *table = table_for(test, TABLE_REACH);
	unsigned long i;

	fill(test, table, TABLE_REACH);
	KUNIT_EXPECT_FALSE(test, table_may_have_refused(table, key_of(1000)));
	KUNIT_EXPECT_NULL(test, insert(table, 1000));
	KUNIT_EXPECT_NULL(test, insert(table, 1000));
	for (i = 0; i < TABLE_REACH; i++)
		expect_present(test, table, i);

	table_remove(table, table_find(table, key_of(7)));
	KUNIT_EXPECT_TRUE(test, table_may_have_refused(table, key_of(1000)));
	KUNIT_EXPECT_NOT_NULL(test, insert(table, 1000));
	expect_present(test, table, 1000);
}

/* From the last slot, so the search also wraps. */
static void search_is_bounded_and_passes_holes(struct kunit *test)
{
	struct table *table = table_for(test, 1024);
	unsigned long first = next_with_home(table, 0, 1023), last = first;
	unsigned int i;

	insert(table, first);
	for (i = 1; i < TABLE_REACH; i++) {
		last = next_with_home(table, last, 1023);
		KUNIT_ASSERT_NOT_NULL(test, insert(table, last));
	}
	KUNIT_EXPECT_NULL(test,
			  insert(table, next_with_home(table, last, 1023)));
	KUNIT_EXPECT_FALSE(
		test, table_may_have_refused(
			      table, key_of(next_with_home(table, 0, 500))));

	table_remove(table, table_find(table, key_of(first)));
	expect_present(test, table, last);
	KUNIT_EXPECT_PTR_EQ(test, insert(table, last),
			    table_find(table, key_of(last)));
	KUNIT_EXPECT_NULL(test, table->keys[1023]);
}

static void reused_address_starts_afresh(struct kunit *test)
{
	struct table *table = table_for(test, 0);
	struct task_acct *acct = insert(table, 1);

	acct->totals.sleeps = 9;
	acct->waker.kind = SLEEPPROF_WAKER_TIMER;
	table_remove(table, acct);
	KUNIT_EXPECT_NULL(test, table_find(table, key_of(1)));

	acct = insert(table, 1);
	KUNIT_EXPECT_EQ(test, acct->totals.sleeps, 0);
	KUNIT_EXPECT_EQ(test, acct->waker.kind, SLEEPPROF_WAKER_NONE);
}

static void churn_agrees_with_a_plain_array(struct kunit *test)
{
	struct table *table = table_for(test, 128);
	bool present[300] = {};
	struct rnd_state random;
	int i, refusals = 0;

	prandom_seed_state(&random, 3);
	for (i = 0; i < 200000; i++) {
		u32 number = prandom_u32_state(&random) % ARRAY_SIZE(present);

		if (present[number]) {
			expect_present(test, table, number);
			table_remove(table, table_find(table, key_of(number)));
			present[number] = false;
		} else {
			KUNIT_ASSERT_NULL(test,
					  table_find(table, key_of(number)));
			present[number] = insert(table, number);
			refusals += !present[number];
		}
	}
	KUNIT_EXPECT_GT(test, refusals, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rounds_its_size),
	KUNIT_CASE(holds_half_its_size),
	KUNIT_CASE(second_insertion_changes_nothing),
	KUNIT_CASE(overflow_evicts_nobody_and_is_remembered),
	KUNIT_CASE(search_is_bounded_and_passes_holes),
	KUNIT_CASE(reused_address_starts_afresh),
	KUNIT_CASE(churn_agrees_with_a_plain_array),
	{}
};

static struct kunit_suite suite = { .name = "sleepprof_table",
				    .test_cases = cases };
kunit_test_suite(suite);
