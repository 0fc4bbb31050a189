/* SPDX-License-Identifier: GPL-2.0 */
/* The line on a terminal that shows how a run is going. */
#ifndef CMD_STATUS_H
#define CMD_STATUS_H

#include "sleep/stream.h"

struct status {
	bool enabled;
	bool shown;
	uint64_t start_ns;
	struct progress last;
};

/* It stays off unless standard error is a terminal with us in the foreground. */
void status_init(struct status *status, bool wanted, uint64_t start_ns);
void status_update(struct status *status, const struct progress *progress);
void status_clear(struct status *status);

#endif
