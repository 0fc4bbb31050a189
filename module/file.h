/* SPDX-License-Identifier: GPL-2.0 */
/* The file that the current task has just waited on. */
#ifndef MODULE_FILE_H
#define MODULE_FILE_H

#include <uapi/sleepprof.h>

/* For the end of a sleep in @state. It neither sleeps nor faults. */
void file_read_waited(struct sleepprof_file *out, u32 state);

#endif
