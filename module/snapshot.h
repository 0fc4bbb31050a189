/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/sleepprof: where a task stands now, for sleeps that do not end. */
#ifndef SLEEPPROF_SNAPSHOT_H
#define SLEEPPROF_SNAPSHOT_H

int snapshot_init(void);
void snapshot_deinit(void);

#endif
