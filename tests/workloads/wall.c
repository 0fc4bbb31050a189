// SPDX-License-Identifier: GPL-2.0
/* One function spins for 700 ms and sleeps for 300. */
#include "workload.h"

static struct site spinning = { .name = "spinning" };
static struct site sleeping = { .name = "sleeping" };

static FRAME void work_and_rest(void)
{
	TIMED(&spinning, spin(700 * MS));
	TIMED(&sleeping, nap(300 * MS));
}

int main(void)
{
	work_and_rest();
	site_print(&spinning);
	site_print(&sleeping);
	return 0;
}
