/* SPDX-License-Identifier: GPL-2.0 */
/* An output file that takes the place of an existing one only when it is whole. */
#ifndef BASE_OUTPUT_FILE_H
#define BASE_OUTPUT_FILE_H

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/magic.h"

struct output_file;

/*
 * NULL and "-" are standard output. A device or a pipe is written directly. All
 * failures here are reported. No descriptor leaks into a launched command.
 *
 * content is what will be written, MAGIC_OTHER for any report. Captured data is
 * replaced only by more of its own kind.
 */
int output_file_open(const char *path, enum magic content,
		     struct output_file **file);

/* The check of content that output_file_open() makes, for a caller that must know sooner. */
int output_check_replace(const char *path, enum magic content);

/* Refuses an output that is the same file as input, where "-" is standard input. */
int output_check_input(const char *path, const char *input);

/* Leaves the file to its owner alone. Call it before anything is written. */
void output_file_make_private(struct output_file *file);

/* Whether a write may wait for a reader, as to a pipe or a terminal. */
bool output_file_may_block(const struct output_file *file);

/* What has not been committed is thrown away. */
void output_file_destroy(struct output_file *file);
DEFINE_CLEANUP(struct output_file *, output_file_destroy)

FILE *output_file_stream(const struct output_file *file);

/*
 * Whether what is written to path would mix with what a launched command writes
 * to standard output, as with NULL, "-" and "/dev/stdout".
 */
bool output_shares_stdout(const char *path);

/* Whether two outputs, which need not exist yet, are one file. */
bool output_paths_clash(const char *a, const char *b);

/*
 * Flushes, checks that every write succeeded, and puts the file in its place.
 * Writing may go on afterwards, with further commits to check it.
 */
int output_file_commit(struct output_file *file);

#endif
