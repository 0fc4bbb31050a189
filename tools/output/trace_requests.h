/* SPDX-License-Identifier: GPL-2.0 */
/* Requests in Chrome's trace format. */
#ifndef OUTPUT_TRACE_REQUESTS_H
#define OUTPUT_TRACE_REQUESTS_H

#include <inttypes.h>

#include "output/report.h"

/* A member of an event, and a comma. The format counts in microseconds. */
static inline void trace_put_time(FILE *out, const char *name, uint64_t ns)
{
	fprintf(out, "\"%s\":%" PRIu64 ".%03" PRIu64 ",", name,
		(uint64_t)(ns / NS_PER_US), (uint64_t)(ns % NS_PER_US));
}

/* As further members of traceEvents, if it has begun. Gives 0 or -ENOMEM. */
int trace_put_requests(FILE *out, const struct report *report, bool begun);

#endif
