/* SPDX-License-Identifier: GPL-2.0 */
/* Each thread's ledger, as a table. */
#ifndef OUTPUT_THREADS_H
#define OUTPUT_THREADS_H

#include "output/line.h"

void threads_write(FILE *out, const struct profile *profile,
		   const struct screen *screen);

#endif
