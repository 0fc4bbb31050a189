/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of the JSON report that other formats carry too. */
#ifndef OUTPUT_JSON_H
#define OUTPUT_JSON_H

#include "output/json_value.h"
#include "output/report.h"

/* Every member but "threads" and "stacks". */
json_t *json_summary(const struct report *report);
json_t *json_thread(const struct profile *profile,
		    const struct profile_thread *thread);

#endif
