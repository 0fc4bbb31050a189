// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cmd/commands.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "check", cmd_check },	  { "diff", cmd_diff },
	{ "inject", cmd_inject }, { "record", cmd_record },
	{ "report", cmd_report }, { "top", cmd_top },
};

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	return cmd_profile(argc, argv);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	if (status == -ENOMEM)
		log_message("out of memory");
	return status < 0 ? EXIT_SLEEPPROF_FAILED : status;
}
