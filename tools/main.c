// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

/*
 * Keeps our files off the descriptors of closed standard streams, where messages
 * would go into them. Reading or writing the stand-in fails as it did before,
 * and a launched command finds the descriptor closed.
 */
static int reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/", O_PATH | O_CLOEXEC) != fd)
			return log_errno("cannot reserve descriptor %d", fd);
	return 0;
}

int main(int argc, char **argv)
{
	int status = reserve_standard_streams() ?: dispatch(argc, argv);

	if (status == -ENOMEM)
		log_message("out of memory");
	return status < 0 ? EXIT_SLEEPPROF_FAILED : status;
}
