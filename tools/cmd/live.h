/* SPDX-License-Identifier: GPL-2.0 */
/* A live run: from the options that choose a target to the stream of sleeps. */
#ifndef CMD_LIVE_H
#define CMD_LIVE_H

#include "cmd/naming.h"
#include "cmd/option.h"
#include "sleep/stream.h"
#include "source/proc.h"

enum backend_choice {
	CHOOSE_AUTO,
	CHOOSE_MODULE,
	CHOOSE_STOCK,
};

/* All zeroes are the defaults. */
struct live_options {
	/* Set by live_option_specs. */
	struct id_list pids;
	struct id_list tids;
	const char *cgroup;
	bool all;
	uint64_t duration_ns;
	enum backend_choice backend;
	bool exact;
	uint64_t stack_size;

	/* Set by naming_option_specs. */
	struct naming_options naming;

	/* Set by the subcommand. */
	char **command; /* the operands, which end with NULL */
	struct selection selection;
	bool wakers;
	/* The command's standard output goes to standard error. */
	bool divert_output;
	/* The sink owns the terminal: no status line. */
	bool no_status;
	/* How often there is an ITEM_CUT; 0 for never. */
	uint64_t cut_interval_ns;
	/* The ledgers also come every second, and not only at the end. */
	bool running_ledgers;
};

extern const struct option_spec live_option_specs[];

void live_options_deinit(struct live_options *options);

/* Refuses an output that would take the place of the command's program. */
int live_check_output(const struct live_options *options, const char *path);

/*
 * Runs to the end, with the whole stream going to sink. Stacks are interned in
 * pool. Returns the exit status for the run, or a negative errno. If the
 * command cannot be run, that is 126 or 127 and the sink gets nothing. A sink
 * that fails ends the capture, but a launched command is left to finish.
 */
int live_run(const struct live_options *options, struct pool *pool,
	     struct sink *sink);

#endif
