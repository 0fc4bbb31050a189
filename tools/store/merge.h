/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Joins several streams into one, with their windows laid end to end. Parts of
 * one run, as --interval writes them, share their threads; other runs do not.
 */
#ifndef STORE_MERGE_H
#define STORE_MERGE_H

#include "model/stream.h"

struct merge;

struct merge *merge_create(struct sink *out);
void merge_destroy(struct merge *merge);
DEFINE_CLEANUP(struct merge *, merge_destroy)

/* Announces a stream by its ITEM_BEGIN. The name must outlive the merge. */
int merge_add(struct merge *merge, const char *name,
	      const struct run_info *info);

/* Once all are announced: which to play into the sink now; NULL at the end. */
const char *merge_next(struct merge *merge);
struct sink *merge_sink(struct merge *merge);

#endif
