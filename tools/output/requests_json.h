/* SPDX-License-Identifier: GPL-2.0 */
#ifndef OUTPUT_REQUESTS_JSON_H
#define OUTPUT_REQUESTS_JSON_H

#include <jansson.h>

#include "output/report.h"

/* An object whose members belong in the report's own. NULL: out of memory. */
json_t *requests_json(const struct report *report);

/* Adds the members that listeners and upstreams have in common to own, and gives it. */
json_t *json_endpoint_sum(const struct endpoint_sum *sum, json_t *own);
json_t *json_time_part(const struct time_part *part);

#endif
