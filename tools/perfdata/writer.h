/* SPDX-License-Identifier: GPL-2.0 */
/* Writes perf.data: its form for files if the stream can seek, else for pipes. */
#ifndef PERFDATA_WRITER_H
#define PERFDATA_WRITER_H

#include <stdbool.h>
#include <stdio.h>

#include "perfdata/format.h"

struct perf_writer {
	FILE *out;
	const struct perf_description *description;
	bool piped;
	uint64_t count;
	struct perf_file_header header;
};

/*
 * None of these reports a failure: that is for whoever closes the stream. The
 * signature is one of base/magic.h's.
 */
void perf_writer_begin(struct perf_writer *writer, FILE *out,
		       const struct perf_description *description,
		       const char *signature);
/* Records must come in order of time. */
void perf_writer_put(struct perf_writer *writer,
		     const struct perf_event_header *record);
void perf_writer_end(struct perf_writer *writer);

#endif
