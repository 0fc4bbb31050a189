/* SPDX-License-Identifier: GPL-2.0 */
/* What a diagnosis is about. */
#ifndef CAUSE_SCOPE_H
#define CAUSE_SCOPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeroes is everything, by the default rules. */
struct cause_scope {
	/* The filters that cut through a wait site. */
	uint64_t min_ns;
	uint64_t max_ns;
	/* Counted from the start of the window. */
	uint64_t from_ns;
	uint64_t until_ns;
	/* Only some stacks are shown. */
	bool by_frame;
	/* All is shown, with no cause_show(), and only stalls and hangs are looked for. */
	bool stalls_only;
	/* Ordinary work is a finding only if it costs a span this much. */
	uint64_t slow_ns;
	/* The most requests of a listener that get a struct waterfall. */
	size_t requests_kept;
};

#endif
