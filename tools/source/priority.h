/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOURCE_PRIORITY_H
#define SOURCE_PRIORITY_H

/*
 * Asks the scheduler to run us promptly, as far as we may. It is the same work
 * either way, but done late it lets the rings overflow, and keeps the target
 * paying for stacks that should have been turned off. Call it after the fork.
 */
void priority_raise(void);

#endif
