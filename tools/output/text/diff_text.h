/* SPDX-License-Identifier: GPL-2.0 */
/* Which waits grew and which shrank, as a table. */
#ifndef OUTPUT_TEXT_DIFF_TEXT_H
#define OUTPUT_TEXT_DIFF_TEXT_H

#include "output/label.h"
#include "profile/comparison.h"

/* With full, every wait and every frame, and not one screen of them. */
int diff_text_write(FILE *out, const struct comparison *comparison,
		    const struct report *before, const struct report *after,
		    bool full);

/* "server: main > flush > fsync" */
struct label label_wait(const struct entry *entry, bool full);

#endif
