/* SPDX-License-Identifier: GPL-2.0 */
/* Requests and calls, for a terminal. Each writes nothing if there are none. */
#ifndef OUTPUT_TEXT_REQUESTS_H
#define OUTPUT_TEXT_REQUESTS_H

#include "output/text/line.h"

/*
 * A paragraph for each listener and each upstream, and then an empty line. With
 * brief, all but the main listener get one line.
 */
void requests_write(FILE *out, const struct report *report, bool brief,
		    const struct screen *screen);

#endif
