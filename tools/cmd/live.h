/* SPDX-License-Identifier: GPL-2.0 */
/* The options of a live run, and the run itself, for the commands that make one. */
#ifndef CMD_LIVE_H
#define CMD_LIVE_H

#include "cmd/option.h"
#include "session/session.h"

/* All zeroes are the defaults. */
struct live_options {
	/* live_option_specs set the target, the duration and most of the capture. */
	struct session_config session;
	/* The command's standard output goes to standard error. */
	bool divert_output;
	/* The sink owns the terminal: no status line. */
	bool no_status;
};

/* Their values are a struct session_config. */
extern const struct option_spec live_option_specs[];

void live_options_deinit(struct live_options *options);

/* Refuses an output that would take the place of the command's program. */
int live_check_output(const struct live_options *options, const char *path);

/*
 * As session_run(), on this machine, and gives the exit status for the run. A
 * launched command is always left to finish.
 */
int live_run(const struct live_options *options, struct pool *pool,
	     struct sink *sink);

#endif
