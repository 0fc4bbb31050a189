/* SPDX-License-Identifier: GPL-2.0 */
/* Builds the list of parts of a chosen request: one that was sampled for tracing. */
#ifndef REQUEST_PARTS_H
#define REQUEST_PARTS_H

#include "model/requests.h"

/*
 * Adds the stretch between two moments, as far as it lies in the request. like has
 * the kind, the thread and the upstream. Stretches with no thread are summed by kind,
 * and so are all once the list is nearly full.
 */
void parts_add(struct chosen_request *request, struct request_part like,
	       uint64_t from_ns, uint64_t to_ns);

/* Puts the parts in order of time. */
void parts_sort(struct chosen_request *request);

#endif
