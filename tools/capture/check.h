/* SPDX-License-Identifier: GPL-2.0 */
/* What this machine and user can do, and how to do more. */
#ifndef CAPTURE_CHECK_H
#define CAPTURE_CHECK_H

#include <stdio.h>

#include "model/target_ops.h"

/* Gives 1 if anything can be profiled, 0 if not, or a negative errno. */
int capture_check(struct target_ops *ops, FILE *out);

#endif
