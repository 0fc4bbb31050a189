// SPDX-License-Identifier: GPL-2.0
/* A library for "frames plugins". INSIDE is the name of its hidden function. */
#include "workload.h"

#ifndef INSIDE
#define INSIDE inside
#endif

void enter(void (*function)(void));

FRAME static void INSIDE(void (*function)(void))
{
	function();
	function();
}

FRAME void enter(void (*function)(void))
{
	INSIDE(function);
}
