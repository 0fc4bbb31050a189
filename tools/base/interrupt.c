// SPDX-License-Identifier: GPL-2.0
#include "base/interrupt.h"

#include <signal.h>

#include "base/macros.h"

static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
static volatile sig_atomic_t noted;

static void note(int number)
{
	noted = 1;
}

static void replace_handler(void (*from)(int), void (*to)(int))
{
	const struct sigaction wanted = { .sa_handler = to,
					  .sa_flags = SA_RESTART };
	struct sigaction action;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigaction(numbers[i], NULL, &action) &&
		    action.sa_handler == from)
			sigaction(numbers[i], &wanted, NULL);
}

void interrupts_catch(void)
{
	replace_handler(SIG_DFL, note);
}

bool interrupted(void)
{
	struct sigaction action;
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigismember(&pending, numbers[i]) &&
		    !sigaction(numbers[i], NULL, &action) &&
		    action.sa_handler != SIG_IGN)
			return true;
	return noted;
}

void interrupts_release(void)
{
	replace_handler(note, SIG_DFL);
}
