/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The launched command, and the signals of a run. The command gets the signal
 * mask, dispositions, limits and descriptors that we were started with.
 */
#ifndef TARGET_CHILD_H
#define TARGET_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct child {
	/* The signals that we take in turn, and no longer die of. */
	int signal_fd;
	sigset_t old_mask;
	struct sigaction old_sigchld;
	/* 0 if there is no command. */
	pid_t pid;
	/* Our end of a socket to the command, until it has called exec. */
	int release_pipe;
	bool running;
	int status; /* as a shell gives it */
};

/*
 * Takes the signals over and, if argv is set, forks the command, which then
 * waits. With divert its standard output is our standard error.
 */
int child_init(struct child *child, char **argv, bool divert);

/* Waits for the command, or ends it if it was never released. */
void child_deinit(struct child *child);

/* Lets it exec. Gives 0, or the errno of an exec that failed, negated. */
int child_release(struct child *child);

/* Handles the signals that have come, and says whether the run is over. */
bool child_take_signals(struct child *child);

/*
 * Leaves the signals to base/interrupt.h, unless the command still needs them
 * passed on.
 */
void child_restore_signals(struct child *child);

#endif
