// SPDX-License-Identifier: GPL-2.0
/* sleepprof check: what this machine and user can do, and how to do more. */
#include <errno.h>
#include <sys/resource.h>

#include "base/log.h"
#include "capture/check.h"
#include "cmd/commands.h"
#include "cmd/option.h"
#include "target/live.h"

int cmd_check(int argc, char **argv)
{
	static const struct usage usage = {
		.name = "sleepprof check",
		.synopsis = "sleepprof check\n",
		.summary =
			"Says what this machine and user can do, and what lifts each limit.\n"
			"The exit status is 125 if nothing can be profiled.",
	};
	__cleanup(live_target_destroyp) struct target_ops *ops = NULL;
	int first;
	int result = options_parse(&usage, argc, argv, &first);

	if (result)
		return MIN(result, 0);
	if (first < argc)
		return log_fail(
			-EINVAL,
			"check takes no arguments; to profile a program of that name, run: sleepprof -- check ...");
	result = live_target_create(&ops) ?: capture_check(ops, stdout);
	return result ? MIN(result, 0) : EXIT_SLEEPPROF_FAILED;
}
