/* SPDX-License-Identifier: GPL-2.0 */
/* The part of perf's filter language that the tool uses. */
#ifndef TESTS_SIMULATION_FILTER_H
#define TESTS_SIMULATION_FILTER_H

#include <stdbool.h>
#include <stdint.h>

struct filter_field {
	const char *name; /* NULL after the last */
	uint64_t value;
};

bool filter_matches(const char *text, const struct filter_field *fields);

#endif
