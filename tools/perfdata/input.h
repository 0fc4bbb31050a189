/* SPDX-License-Identifier: GPL-2.0 */
/* A perf.data file, as typed records in order of time. */
#ifndef PERFDATA_INPUT_H
#define PERFDATA_INPUT_H

#include "perf/decode.h"
#include "perfdata/rounds.h"
#include "perfdata/file.h"

/* A thread that moves to another CPU leaves its loss untold until too late. */
#define PERF_LOSS_ADVICE \
	"perf lost records, so sleeps are missing, and one that spans a loss may be too long; give perf record a larger -m."

/* All zeroes is closed. */
struct perf_input {
	const char *name;
	struct perf_file *file;
	const struct perf_description *description;
	/* One for each event of the description. */
	struct event_layout *layouts;
	/* Bits by enum event_role. */
	uint32_t roles;
	bool has_switch_records;
	struct decoder *decoder;
	struct rounds rounds;
	bool drained;
	/*
	 * Records may be missing up to this time. A ring tells of a loss only
	 * when it is over, so this is set as soon as it is read, out of order.
	 */
	uint64_t loss_until_ns;
	/*
	 * As the rings told it, and as perf added it up at the end. A ring that
	 * is never written again tells nothing, and perf before 6.1 adds nothing.
	 */
	uint64_t lost_by_rings;
	uint64_t lost_by_perf;

	/* The latest record; raw is NULL at the end. */
	struct perf_event_header *raw;
	struct record record;
};

/*
 * The caller has read the magic. A file in which no sleep has both of its ends
 * is refused.
 */
int perf_input_open(struct perf_input *input, FILE *stream, const char *name);
void perf_input_close(struct perf_input *input);

int perf_input_next(struct perf_input *input);

/* The records known to be lost, as far as the file has been read. */
uint64_t perf_input_lost_count(const struct perf_input *input);

#endif
