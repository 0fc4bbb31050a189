// SPDX-License-Identifier: GPL-2.0
/*
 * states [FILE]
 *
 * Spends time in each state in turn: S in a sleep; D in synchronous writes to
 * FILE or, without one, as the parent of a vfork; and R behind a rival for its CPU.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

static char child_stack[1 << 16];

static FRAME void in_s(void)
{
	nap(100 * MS);
}

static int dawdle(void *unused)
{
	nap(100 * MS);
	return 0;
}

static FRAME void in_d(int fd)
{
	static const char block[4096];

	if (fd < 0)
		clone(dawdle, child_stack + sizeof(child_stack),
		      CLONE_VM | CLONE_VFORK, NULL);
	for (int i = 0; fd >= 0 && i < 30; i++)
		if (write(fd, block, sizeof(block)) < 0)
			exit(1);
}

static FRAME void in_r(void)
{
	struct rusage before, usage;

	getrusage(RUSAGE_SELF, &before);
	do {
		spin(200 * MS);
		getrusage(RUSAGE_SELF, &usage);
	} while (usage.ru_nivcsw == before.ru_nivcsw);
}

int main(int argc, char **argv)
{
	struct site sites[] = { { .name = "in_s" },
				{ .name = "in_d" },
				{ .name = "in_r" } };
	int fd = argc > 1 ? open(argv[1], O_WRONLY | O_CREAT | O_SYNC, 0600) :
			    -1;
	cpu_set_t one;
	pid_t rival;

	OFF_CPU(&sites[0], in_s());
	OFF_CPU(&sites[1], in_d(fd));

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	rival = fork();
	if (!rival) {
		spin(10 * SECOND);
		_exit(0);
	}
	OFF_CPU(&sites[2], in_r());
	kill(rival, SIGKILL);
	for (int i = 0; i < 3; i++)
		site_print(&sites[i]);
	return 0;
}
