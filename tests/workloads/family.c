// SPDX-License-Identifier: GPL-2.0
/*
 * A process with a child. It prints "ready" and the child's pid. At a line on
 * standard input the child starts a grandchild, and that prints "born" once it is
 * asleep. They all end with the parent.
 */
#include <signal.h>
#include <sys/prctl.h>

#include "asleep.h"

static pid_t descend(const char *name)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_NAME, name);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return pid;
}

static void await_sleep(pid_t pid)
{
	while (!task_is_asleep(pid, pid))
		nap(MS);
}

static FRAME void rest(void)
{
	for (;;)
		pause();
}

int main(void)
{
	pid_t pid = descend("child");
	char byte;

	if (pid) {
		await_sleep(pid);
		dprintf(STDOUT_FILENO, "ready %d\n", pid);
	} else if (read(STDIN_FILENO, &byte, 1) == 1) {
		pid = descend("grandchild");
		if (!pid)
			rest();
		await_sleep(pid);
		dprintf(STDOUT_FILENO, "born\n");
	}
	rest();
}
