// SPDX-License-Identifier: GPL-2.0
/*
 * paths COUNT
 *
 * Sleeps once at the end of each of COUNT call paths, which spell their numbers
 * in the frames zero() and one(). It keeps to the pace of its parent, the
 * profiler, so that no ring overflows however slow that is.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define BITS 16
/* A small part of a ring. */
#define BATCH 50

static FRAME void descend(unsigned int path, int left);

static FRAME void zero(unsigned int path, int left)
{
	descend(path, left);
}

static FRAME void one(unsigned int path, int left)
{
	descend(path, left);
}

static FRAME void descend(unsigned int path, int left)
{
	long before;

	if (left) {
		(path & 1 ? one : zero)(path >> 1, left - 1);
		return;
	}
	/* So short a timer can expire before the thread has left the CPU. */
	before = voluntary_switches();
	for (uint64_t ns = US; voluntary_switches() == before; ns *= 2)
		nap(ns);
}

static char state_of_parent(void)
{
	char path[32], line[256];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
	file = fopen(path, "r");
	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	return strrchr(line, ')')[2];
}

int main(int argc, char **argv)
{
	for (int path = 0; path < atoi(argv[1]); path++) {
		while (path % BATCH == 0 && state_of_parent() != 'S')
			nap(5 * MS);
		descend(path, BITS);
	}
	return 0;
}
