/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The flight recorder holds the end of a live run in memory. It writes that as a
 * recording at a stall, at SIGUSR2, or when asked through its FIFO.
 *
 * It requests an ITEM_CUT for each segment, and also ends a segment at a cut that
 * another sink requested. A thread of its own does all that may block.
 */
#ifndef FLIGHT_FLIGHT_H
#define FLIGHT_FLIGHT_H

#include "model/stream.h"
#include "store/series.h"

struct flight_config {
	uint64_t keep_ns;
	/* At least one of these two. */
	uint64_t trigger_ns;
	const char *control;
	struct series series;
	/* As in struct interval_output. */
	bool shares_stream;
	/* The stream has whole command lines. */
	bool is_private;
};

struct flight;

/* Refuses a config that cannot work, so call it before starting a command. */
int flight_create(const struct flight_config *config, struct flight **flight);
void flight_destroy(struct flight *flight);
DEFINE_CLEANUP(struct flight *, flight_destroy)

/*
 * A file that cannot be written is reported at once, and the run goes on. ITEM_END
 * waits for the last file, and then gives that failure.
 */
struct sink *flight_sink(struct flight *flight);

#endif
