/* SPDX-License-Identifier: GPL-2.0 */
/*
 * At each switch of a task the kernel schedules all its enabled events, and
 * visits the disabled ones. But it passes over a whole group whose leader is
 * disabled, and a member of that group still writes the records that are not
 * samples. So a dummy leader, the gate, makes switch records cheaper while it
 * is shut, and lets the members sample while it is open.
 */
#ifndef SOURCE_GATE_H
#define SOURCE_GATE_H

#include "source/perf.h"

/* Whether records get past a shut gate. No manual promises it, so it is tried. */
bool gate_passes_records(struct perf_kernel *kernel);

#endif
