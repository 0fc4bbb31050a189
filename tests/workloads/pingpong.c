// SPDX-License-Identifier: GPL-2.0
/*
 * pingpong ROUNDS [wait]
 *
 * Two processes pass a byte through pipes, and sleep once each per round. With
 * "wait" they print their pids and start when a line comes on standard input.
 * Each prints how often the kernel says that it slept during the rounds.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static FRAME void receive(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		exit(1);
}

static FRAME void pass(int fd)
{
	if (write(fd, "", 1) != 1)
		exit(1);
}

static void sleeps_print(const char *side, long count)
{
	dprintf(STDOUT_FILENO, "slept %s %ld times\n", side, count);
}

int main(int argc, char **argv)
{
	struct site site = { .name = "rounds" };
	struct rusage own, other;
	long rounds = atol(argv[1]);
	int there[2], back[2];
	uint64_t began;
	pid_t child;
	long slept;

	/* Preemption at wake-up would change the number of sleeps. */
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	if (pipe(there) || pipe(back))
		return 1;
	child = fork();
	if (!child) {
		slept = -voluntary_switches();
		for (long i = 0; i < rounds; i++) {
			receive(there[0]);
			pass(back[1]);
		}
		sleeps_print("child", slept + voluntary_switches());
		return 0;
	}
	if (argc > 2) {
		printf("%d,%d\n", getpid(), child);
		fflush(stdout);
		receive(STDIN_FILENO);
	}

	slept = -voluntary_switches();
	began = now();
	for (long i = 0; i < rounds; i++) {
		pass(there[1]);
		receive(back[0]);
	}
	site.ns = now() - began;
	sleeps_print("parent", slept + voluntary_switches());
	wait4(child, NULL, 0, &other);
	getrusage(RUSAGE_SELF, &own);
	site.count = own.ru_nvcsw + other.ru_nvcsw;
	site_print(&site);
	return 0;
}
