/* SPDX-License-Identifier: GPL-2.0 */
/* The main() of a unit test. The file that includes this gives add_tests(). */
#ifndef SUITE_H
#define SUITE_H

#include <check.h>

static void add_tests(TCase *tests);

int main(int argc, char **argv)
{
	Suite *suite = suite_create(argv[0]);
	TCase *tests = tcase_create("all");
	SRunner *runner = srunner_create(suite);
	int failed;

	tcase_set_timeout(tests, 120);
	add_tests(tests);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_NORMAL);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}

#endif
