// SPDX-License-Identifier: GPL-2.0
/* The tool's own priority, against a scheduler that is only a number. */
#include <sys/resource.h>

#include "base/duration.h"
#include "target/priority.h"
#include "suite.h"

#define PROMPT (-19)

static int nice_value;

/* These two take the place of the C library's. */
int getpriority(__priority_which_t which, id_t who)
{
	return nice_value;
}

int setpriority(__priority_which_t which, id_t who, int prio)
{
	nice_value = prio;
	return 0;
}

static struct priority raised(void)
{
	nice_value = PROMPT;
	return (struct priority){ .ours = true, .raised = true };
}

static int nice_after(struct priority *priority, bool urgent, uint64_t due_ms,
		      uint64_t now_ms)
{
	priority->due_ns = due_ms * NS_PER_MS;
	priority_adjust(priority, urgent, now_ms * NS_PER_MS);
	return nice_value;
}

START_TEST(only_urgent_work_goes_first)
{
	struct priority priority = raised();

	ck_assert_int_eq(nice_after(&priority, false, 100, 101), 0);
	ck_assert_int_eq(nice_after(&priority, true, 200, 201), PROMPT);
	/* Slow at the high priority is not starved. */
	ck_assert_int_eq(nice_after(&priority, false, 200, 300), 0);
}
END_TEST

START_TEST(late_work_raises_it_for_a_while)
{
	struct priority priority = raised();

	ck_assert_int_eq(nice_after(&priority, false, 100, 100), 0);
	ck_assert_int_eq(nice_after(&priority, false, 100, 150), PROMPT);
	ck_assert_int_eq(nice_after(&priority, false, 1000, 1000), PROMPT);
	ck_assert_int_eq(nice_after(&priority, false, 1200, 1200), 0);
}
END_TEST

START_TEST(renice_is_respected)
{
	struct priority priority = raised();

	nice_value = 5;
	ck_assert_int_eq(nice_after(&priority, false, 100, 100), 5);
	ck_assert_int_eq(nice_after(&priority, true, 200, 200), 5);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, only_urgent_work_goes_first);
	tcase_add_test(tests, late_work_raises_it_for_a_while);
	tcase_add_test(tests, renice_is_respected);
}
