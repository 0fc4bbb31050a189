/* SPDX-License-Identifier: GPL-2.0 */
/* Requests and calls, for a terminal. Each writes nothing if there are none. */
#ifndef OUTPUT_TEXT_REQUESTS_H
#define OUTPUT_TEXT_REQUESTS_H

#include "output/text/line.h"

/* A line for each listener and each upstream, and then an empty one. */
void requests_write(FILE *out, const struct report *report,
		    const struct screen *screen);

#endif
