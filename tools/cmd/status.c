// SPDX-License-Identifier: GPL-2.0
#include "cmd/status.h"

#include <stdio.h>
#include <string.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/duration.h"

#define UPDATE_NS (500 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

void status_init(struct status *status, bool wanted, uint64_t start_ns)
{
	const char *terminal = getenv("TERM");

	*status = (struct status){
		.enabled = wanted && !(terminal && !strcmp(terminal, "dumb")),
		.start_ns = start_ns,
		.last.time_ns = start_ns,
	};
}

void status_update(struct status *status, const struct progress *progress)
{
	uint64_t passed_ns = progress->time_ns - status->last.time_ns;
	struct winsize size = {};
	char line[160];

	if (!status->enabled || passed_ns < UPDATE_NS)
		return;
	snprintf(
		line, sizeof(line),
		"%.1f s  %.0f sleeps/s%s  %llu records lost  (Ctrl-C for the report)",
		(double)(progress->time_ns - status->start_ns) / NS_PER_S,
		(double)(progress->sleeps - status->last.sleeps) * NS_PER_S /
			(double)passed_ns,
		progress->current_threshold_ns ? ", sampled" : "",
		(unsigned long long)progress->lost_records);
	status->last = *progress;
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;

	/* A line that wrapped could not be taken back. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	fprintf(stderr, CLEAR_LINE "%.*s", size.ws_col ? size.ws_col - 1 : -1,
		line);
	status->shown = true;
}

void status_clear(struct status *status)
{
	if (status->shown)
		fputs(CLEAR_LINE, stderr);
	status->shown = false;
}
