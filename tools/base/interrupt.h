/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ctrl-C, SIGTERM and SIGHUP after the capture has ended. Dying of one then
 * would lose the profile, so they only ask us to hurry.
 */
#ifndef BASE_INTERRUPT_H
#define BASE_INTERRUPT_H

#include <stdbool.h>

/* From here on they are noted. One that was ignored stays so. */
void interrupts_catch(void);

/* Whether one has been noted, or waits behind the signal mask. */
bool interrupted(void);

/* Lets them kill us again: call it before a write that may block for ever. */
void interrupts_release(void);

#endif
