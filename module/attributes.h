/* SPDX-License-Identifier: GPL-2.0 */
/* /sys/kernel/sleepprof: all a listener needs that tracefs would hide. */
#ifndef SLEEPPROF_ATTRIBUTES_H
#define SLEEPPROF_ATTRIBUTES_H

int attributes_init(void);
void attributes_deinit(void);

#endif
