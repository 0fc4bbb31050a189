/* SPDX-License-Identifier: GPL-2.0 */
/* Reads what perf record wrote, to a file or to a pipe. It is untrusted. */
#ifndef PERFDATA_FILE_H
#define PERFDATA_FILE_H

#include <stdbool.h>

#include "base/cleanup.h"
#include "perfdata/format.h"

struct perf_file;

/* The caller has read the magic, and keeps the stream and the name. */
int perf_file_open(FILE *stream, const char *name, struct perf_file **file);
void perf_file_close(struct perf_file *file);
DEFINE_CLEANUP(struct perf_file *, perf_file_close)

/* It has at least one event. */
const struct perf_description *
perf_file_description(const struct perf_file *file);

/*
 * The next of the kernel's records, or PERF_RECORD_FINISHED_ROUND, in the order
 * of the file; NULL at its end. It is aligned, and valid until the next call.
 */
int perf_file_next(struct perf_file *file,
		   const struct perf_event_header **record);

/* At the end: whether a pipe stopped inside a record. */
bool perf_file_truncated(const struct perf_file *file);

#endif
