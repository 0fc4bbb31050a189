/* SPDX-License-Identifier: GPL-2.0 */
/* Turns perf's records, from a ring or a file, into typed ones. */
#ifndef PERF_DECODE_H
#define PERF_DECODE_H

#include "base/cleanup.h"
#include "model/record.h"

struct decoder;

/*
 * Without build_ids no event has asked for them, and a mapping that claims to
 * have one got the flag from another listener, by a bug of the kernel's.
 */
struct decoder *decoder_create(bool build_ids);
void decoder_destroy(struct decoder *decoder);
DEFINE_CLEANUP(struct decoder *, decoder_destroy)

/*
 * Says how to read the records that carry this id. The layout must outlive the
 * decoder. As in perf, the first event tells where all of them keep their id
 * and their time, and sample_id_all must be set.
 */
int decoder_add_event(struct decoder *decoder, uint64_t id,
		      const struct event_layout *layout);

/*
 * Both take a whole record, whose header.size bytes are readable. The time is 0
 * if it has none. A record that is malformed gives -EBADMSG, silently, and one
 * of no interest RECORD_IGNORED. PERF_RECORD_LOST becomes a RECORD_GAP of no
 * length: only the reader knows when that ring's last record was written.
 */
uint64_t decoder_time(const struct decoder *decoder,
		      const struct perf_event_header *header);
int decoder_decode(struct decoder *decoder,
		   const struct perf_event_header *header,
		   struct record *record);

#endif
