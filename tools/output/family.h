/* SPDX-License-Identifier: GPL-2.0 */
/* The kinds of wait, in as many families as there are colours to tell apart. */
#ifndef OUTPUT_FAMILY_H
#define OUTPUT_FAMILY_H

#include "wait/classifier.h"

enum family {
	FAMILY_OTHER,
	FAMILY_LOCK,
	FAMILY_THREAD,
	FAMILY_IO,
	FAMILY_DISK,
	FAMILY_TIMER,
	FAMILY_CPU,
	FAMILY_PREEMPTED,
	FAMILY_COUNT,
};

enum family wait_family(enum wait_kind kind);

/* For a legend: "pipe, socket, poll". */
const char *family_name(enum family family);

#endif
