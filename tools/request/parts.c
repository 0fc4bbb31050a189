// SPDX-License-Identifier: GPL-2.0
#include "request/parts.h"

#include <rules/turn.h>

#include "base/macros.h"

/*
 * A request's list of parts keeps its last slots for sums of similar parts, and the
 * very last for one sum of each kind.
 */
#define STRETCHES_MAX (REQUEST_PART_MAX - 4 * PART_KIND_COUNT)
#define SUMS_MAX (REQUEST_PART_MAX - PART_KIND_COUNT)

/*
 * Finds the latest part with the same kind, thread and upstream, as it is nearest in
 * time.
 */
static struct request_part *find_alike(struct chosen_request *request,
				       const struct request_part *like)
{
	for (uint32_t i = request->part_count; i-- > 0;) {
		struct request_part *part = &request->parts[i];

		if (part->kind == like->kind && part->tid == like->tid &&
		    part->upstream == like->upstream)
			return part;
	}
	return NULL;
}

void parts_add(struct chosen_request *request, struct request_part like,
	       uint64_t from_ns, uint64_t to_ns)
{
	struct request_part *part = NULL;

	from_ns = time_since(request->start_ns, from_ns);
	to_ns = MIN(time_since(request->start_ns, to_ns), request->time_ns);
	if (from_ns >= to_ns)
		return;
	if (!like.tid || request->part_count >= STRETCHES_MAX)
		part = find_alike(request, &like);
	if (!part && request->part_count >= SUMS_MAX) {
		like = (struct request_part){ .kind = like.kind };
		part = find_alike(request, &like);
	}
	if (!part) {
		part = &request->parts[request->part_count++];
		*part = like;
		part->from_ns = from_ns;
	}
	part->count++;
	part->from_ns = MIN(part->from_ns, from_ns);
	part->to_ns = MAX(part->to_ns, to_ns);
	part->time_ns += to_ns - from_ns;
}

static int compare_starts(const void *first, const void *second)
{
	const struct request_part *a = first, *b = second;

	return compare_numbers(a->from_ns, b->from_ns);
}

void parts_sort(struct chosen_request *request)
{
	qsort(request->parts, request->part_count, sizeof(*request->parts),
	      compare_starts);
}
