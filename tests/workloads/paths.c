// SPDX-License-Identifier: GPL-2.0
/*
 * paths COUNT
 *
 * Sleeps once at the end of each of COUNT call paths, which spell their numbers
 * in the frames zero() and one().
 */
#include <stdlib.h>

#include "workload.h"

#define BITS 16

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

int main(int argc, char **argv)
{
	for (int path = 0; path < atoi(argv[1]); path++)
		descend(path, BITS);
	return 0;
}
