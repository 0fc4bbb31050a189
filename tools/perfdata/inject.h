/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFDATA_INJECT_H
#define PERFDATA_INJECT_H

#include "base/output_file.h"

/* in stands just after its magic. Commits the output if all goes well. */
int perf_inject(FILE *in, const char *name, struct output_file *output);

#endif
