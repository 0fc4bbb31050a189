/* SPDX-License-Identifier: GPL-2.0 */
/* Writes the stream to a recording as it comes. */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "model/stream.h"

struct recording_writer;

/* The file stays the caller's, and is untouched until ITEM_BEGIN. */
struct recording_writer *recording_writer_create(FILE *file, const char *name);
void recording_writer_destroy(struct recording_writer *writer);
DEFINE_CLEANUP(struct recording_writer *, recording_writer_destroy)

struct sink *recording_writer_sink(struct recording_writer *writer);

#endif
