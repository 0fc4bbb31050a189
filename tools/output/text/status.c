// SPDX-License-Identifier: GPL-2.0
#include "output/text/status.h"

#include <stdio.h>
#include <string.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/duration.h"

#define UPDATE_NS (500 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static void status_update(struct status *status,
			  const struct progress *progress)
{
	uint64_t passed_ns = progress->time_ns - status->last.time_ns;
	struct winsize size = {};
	char line[160];

	if (passed_ns < UPDATE_NS)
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

static void status_clear(struct status *status)
{
	if (status->shown)
		fputs(CLEAR_LINE, stderr);
	status->shown = false;
}

static int status_put(struct sink *sink, const struct item *item)
{
	struct status *status = container_of(sink, struct status, sink);
	int result;

	if (item->type == ITEM_BEGIN)
		status->start_ns = status->last.time_ns = item->info->start_ns;
	else if (item->type == ITEM_TICK)
		status_update(status, item->progress);
	else if (item->type == ITEM_CUT || item->type == ITEM_END)
		status_clear(status);
	result = status->next->put(status->next, item);
	if (result)
		status_clear(status);
	return result;
}

struct sink *status_init(struct status *status, struct sink *next)
{
	const char *terminal = getenv("TERM");

	*status = (struct status){ .sink.put = status_put, .next = next };
	return terminal && !strcmp(terminal, "dumb") ? next : &status->sink;
}
