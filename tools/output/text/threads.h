/* SPDX-License-Identifier: GPL-2.0 */
/* Each thread's thread times, as a table. */
#ifndef OUTPUT_TEXT_THREADS_H
#define OUTPUT_TEXT_THREADS_H

#include "output/text/line.h"

void threads_write(FILE *out, const struct profile *profile,
		   const struct screen *screen);

#endif
