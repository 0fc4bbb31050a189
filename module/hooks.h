/* SPDX-License-Identifier: GPL-2.0 */
/* Attaches the tracker to the kernel while somebody listens, and only then. */
#ifndef SLEEPPROF_HOOKS_H
#define SLEEPPROF_HOOKS_H

/* Arms once, so that a kernel we cannot work on refuses the load. */
int hooks_init(void);

/* Count listeners. Both sleep, and may come before hooks_init(). */
int hooks_get(void);
void hooks_put(void);

/* Holds off disarming until hooks_unlock(). Fails with -ENODATA if unarmed. */
int hooks_lock_armed(void);
void hooks_unlock(void);

#endif
