// SPDX-License-Identifier: GPL-2.0
/* The table of the kinds of wait. test_report_causes.py classifies stacks. */
#include "wait/classifier.h"
#include "suite.h"

START_TEST(every_kind_has_words)
{
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		ck_assert(wait_class(kind)->name && wait_class(kind)->doing &&
			  wait_class(kind)->ended);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, every_kind_has_words);
}
