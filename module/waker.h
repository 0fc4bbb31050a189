/* SPDX-License-Identifier: GPL-2.0 */
/* Who, or what, is performing a wake-up. */
#ifndef SLEEPPROF_WAKER_H
#define SLEEPPROF_WAKER_H

#include <linux/sched.h>

#include "ledger.h"

/* Forgets timers that were running when the hooks were last taken away. */
void waker_reset(void);

/* Brackets a timer's callback. */
void waker_set_in_timer(bool in_timer);

/* Both need interrupts off. waker_identify() fills in all but the time. */
void waker_identify(struct waker *waker, const struct task_struct *sleeper);
bool waker_shares_user(const struct task_struct *sleeper);

#endif
