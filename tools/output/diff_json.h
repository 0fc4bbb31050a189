/* SPDX-License-Identifier: GPL-2.0 */
/* The comparison of two runs, for scripts. */
#ifndef OUTPUT_DIFF_JSON_H
#define OUTPUT_DIFF_JSON_H

#include <jansson.h>

#include "output/report.h"
#include "profile/comparison.h"

/* An object with the members "endpoints" and "upstreams". NULL: out of memory. */
json_t *request_diff_json(const struct report *before,
			  const struct report *after);

/* Gives 0 or -ENOMEM. */
int diff_json_write(FILE *out, const struct comparison *comparison,
		    const struct report *before, const struct report *after);

#endif
