// SPDX-License-Identifier: GPL-2.0
/* Sleeps on a stack of makecontext()'s, which leads to no entry point. */
#include <ucontext.h>

#include "workload.h"

FRAME static void in_fiber(void)
{
	nap(100 * MS);
}

int main(void)
{
	static char stack[1 << 16];
	ucontext_t caller, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &caller;
	makecontext(&fiber, in_fiber, 0);
	return swapcontext(&caller, &fiber);
}
