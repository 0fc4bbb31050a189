/* SPDX-License-Identifier: GPL-2.0 */
/* Plays a recording, which is untrusted, as the stream that was written. */
#ifndef STORE_READER_H
#define STORE_READER_H

#include "model/stream.h"

/*
 * The caller has read the magic. A file that stops short gets a warning and an
 * ITEM_END marked incomplete. Any result of the sink but 0 ends the playing,
 * and is returned.
 */
int recording_play(FILE *file, const char *name, struct pool *pool,
		   struct sink *sink);

#endif
