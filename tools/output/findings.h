/* SPDX-License-Identifier: GPL-2.0 */
/* The diagnosis, for a reader and for a script. */
#ifndef OUTPUT_FINDINGS_H
#define OUTPUT_FINDINGS_H

#include <jansson.h>
#include <stdio.h>

#include "model/diagnosis.h"
#include "wait/classifier.h"

/* How much findings_write() prints. */
struct findings_layout {
	unsigned int columns;
	/* Every finding, every stall and whole stacks. The limits below are unused. */
	bool full;
	/* The most stalls to print, each with a different cause. */
	unsigned int stalls;
	/* The most lines for the stack of a hang. */
	unsigned int stack_lines;
};

/*
 * Each writes nothing, or wrapped paragraphs that end with an empty line. The
 * findings and stalls go above the tree. The details go below it: the critical
 * path, the processes, threads that were blocked the whole time, and chains.
 */
int findings_write(FILE *out, const struct diagnosis *diagnosis,
		   const struct findings_layout *layout);
/* The largest few of each, and no idle thread. */
int findings_write_details(FILE *out, const struct diagnosis *diagnosis,
			   unsigned int width);
int findings_write_all_details(FILE *out, const struct diagnosis *diagnosis,
			       unsigned int width);

/* An object whose members belong in the report's own. NULL: out of memory. */
json_t *findings_json(const struct diagnosis *diagnosis);

#endif
