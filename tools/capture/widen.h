/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moves a busy command from per-task events to CPU-wide ones. perf reschedules per-task
 * events at each switch, which costs more than the module's hooks do. A quiet command
 * keeps them, as CPU-wide events also get the sleeps that other listeners ask for.
 */
#ifndef CAPTURE_WIDEN_H
#define CAPTURE_WIDEN_H

struct capture;

/*
 * Tries it once, when the back end has allowed it and a threshold is in force. If the
 * CPU-wide events cannot be opened, the per-task ones stay.
 */
void widen_if_busy(struct capture *capture);

#endif
