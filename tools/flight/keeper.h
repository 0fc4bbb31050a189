/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The side of a flight recorder that may be slow: it holds the segments, asks the
 * trigger, and writes the files. One thread uses it at a time.
 */
#ifndef FLIGHT_KEEPER_H
#define FLIGHT_KEEPER_H

#include "flight/flight.h"
#include "store/segment.h"

/* Of compressed segments. Beyond it, less is kept than --keep asks. */
#define KEEPER_SIZE_LIMIT (128U << 20)

struct keeper_tally {
	uint64_t files;
	uint64_t stalls;
	/* How many stalls got no file. */
	uint64_t skipped;
	/* The first failure, which has been reported. */
	int error;
};

struct keeper_file {
	/* To be freed. NULL if no file was due. */
	char *path;
	/* The failure has been reported. */
	bool failed;
};

struct keeper;

/* Refuses a path that cannot be written. The config must outlive it. */
int keeper_create(const struct flight_config *config, struct keeper **keeper);
void keeper_destroy(struct keeper *keeper);
DEFINE_CLEANUP(struct keeper *, keeper_destroy)

/*
 * Takes ownership of the segment. If it does not follow the last, the older ones are
 * dropped.
 */
void keeper_add(struct keeper *keeper, struct segment *segment);

/* Each gives the file that it tried to write. */
struct keeper_file keeper_check(struct keeper *keeper, bool is_last);
struct keeper_file keeper_dump(struct keeper *keeper);

const struct keeper_tally *keeper_tally(const struct keeper *keeper);

#endif
