/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the rings of all CPUs as one series of records, in order of time. */
#ifndef PERF_DRAIN_H
#define PERF_DRAIN_H

#include "model/target_ops.h"
#include "perf/decode.h"

typedef int record_handler(void *context, const struct record *record);

struct drain;

struct drain *drain_create(struct target_ops *ops, const struct ring *rings,
			   size_t count, struct decoder *decoder,
			   record_handler *handle, void *context);
void drain_destroy(struct drain *drain);
DEFINE_CLEANUP(struct drain *, drain_destroy)

/* Adds a record of our own, with no pointers in it, to come at its time. */
int drain_schedule(struct drain *drain, const struct record *record);

/*
 * Hands over every record up to until_ns, which must not be in the future.
 * Where a ring has been full, a RECORD_GAP comes at the start of the loss.
 */
int drain_until(struct drain *drain, uint64_t until_ns);

/* What the rings themselves have reported, which is always late. */
uint64_t drain_lost_count(const struct drain *drain);

#endif
