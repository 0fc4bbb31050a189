// SPDX-License-Identifier: GPL-2.0
/*
 * two_waits NAME
 *
 * Takes NAME as its thread's name, says so, and then waits in two places until
 * it is killed: four times as long in long_wait() as in short_wait().
 */
#include <sys/prctl.h>

#include "workload.h"

static FRAME void short_wait(void)
{
	nap(20 * MS);
}

static FRAME void long_wait(void)
{
	nap(80 * MS);
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NAME, argv[1]);
	puts("two_waits has begun");
	fflush(stdout);
	for (;;) {
		short_wait();
		long_wait();
	}
}
