/* SPDX-License-Identifier: GPL-2.0 */
/* An output file that takes the place of an existing one only when it is whole. */
#ifndef OUTPUT_FILE_H
#define OUTPUT_FILE_H

#include <stdbool.h>

#include "base/cleanup.h"

struct output_file;

/*
 * NULL and "-" are standard output. A device or a pipe is written directly. All
 * failures here are reported. No descriptor leaks into a launched command.
 */
int output_file_open(const char *path, struct output_file **file);

/* What has not been committed is thrown away. */
void output_file_destroy(struct output_file *file);
DEFINE_CLEANUP(struct output_file *, output_file_destroy)

FILE *output_file_stream(const struct output_file *file);

/*
 * Whether what is written to path would mix with what a launched command writes
 * to standard output, as with NULL, "-" and "/dev/stdout".
 */
bool output_shares_stdout(const char *path);
bool output_paths_clash(const char *a, const char *b);

/*
 * Flushes, checks that every write succeeded, and puts the file in its place.
 * Writing may go on afterwards, with further commits to check it.
 */
int output_file_commit(struct output_file *file);

#endif
