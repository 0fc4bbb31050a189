/* SPDX-License-Identifier: GPL-2.0 */
#ifndef OUTPUT_HTML_HTML_H
#define OUTPUT_HTML_HTML_H

#include "output/report.h"

/*
 * A flame graph coloured by what grew and what shrank. Stacks are matched by
 * their group and their frames' names.
 */
int html_write_diff(FILE *out, const struct report *before,
		    const struct report *after);

#endif
