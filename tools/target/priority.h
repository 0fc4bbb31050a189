/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Our own priority. It is the same work either way, but done late it lets the
 * rings overflow, and keeps the target paying for stacks that should have been
 * turned off.
 */
#ifndef TARGET_PRIORITY_H
#define TARGET_PRIORITY_H

/* Asks to run promptly, as far as we may. Call it after the fork. */
void priority_raise(void);

#endif
