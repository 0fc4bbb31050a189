/* SPDX-License-Identifier: GPL-2.0 */
/* The line on a terminal that shows how a run is going. */
#ifndef OUTPUT_TEXT_STATUS_H
#define OUTPUT_TEXT_STATUS_H

#include "model/stream.h"

struct status {
	struct sink sink;
	struct sink *next;
	bool shown;
	uint64_t start_ns;
	struct progress last;
};

/*
 * Gives a sink that passes the stream on to next. The line is shown only while
 * standard error is a terminal with us in the foreground.
 */
struct sink *status_init(struct status *status, struct sink *next);

#endif
