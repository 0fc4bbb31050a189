/* SPDX-License-Identifier: GPL-2.0 */
#ifndef OUTPUT_TEXT_REQUEST_DIFF_TEXT_H
#define OUTPUT_TEXT_REQUEST_DIFF_TEXT_H

#include "output/request_diff.h"

/* For each listener and upstream: an empty line, and its latency before and after. */
void request_diff_write(FILE *out, const struct request_diff *diff, bool full);

#endif
