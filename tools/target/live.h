/* SPDX-License-Identifier: GPL-2.0 */
/* The target_ops of this machine, at this moment. */
#ifndef TARGET_LIVE_H
#define TARGET_LIVE_H

#include "base/cleanup.h"
#include "model/target_ops.h"

/* For a look at the machine or its files. It changes nothing about us. */
int live_target_create(struct target_ops **ops);

/*
 * For a capture: it takes our signals over and raises our priority. If argv has
 * a command, that is forked first, and waits for release(). With divert, its
 * standard output is our standard error.
 */
int live_target_launch(char **argv, bool divert, struct target_ops **ops);

/* Waits for the command, if there is one, and gives its status as a shell does. */
int live_target_destroy(struct target_ops *ops);
DEFINE_CLEANUP(struct target_ops *, live_target_destroy)

#endif
