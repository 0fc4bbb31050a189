/* SPDX-License-Identifier: GPL-2.0 */
/* What a reader must know about a report, as sentences. Any may be empty. */
#ifndef OUTPUT_SUMMARY_H
#define OUTPUT_SUMMARY_H

#include "output/label.h"

/* "3.02 s, 4 threads in 2 processes" */
struct label summary_scope(const struct profile *profile);

/* Where the threads' time went: on CPU, preempted, blocked. */
struct label summary_thread_times(const struct profile *profile);

/*
 * The filters in force and how much they left out; the back end, whether figures
 * are estimates, and how many stacks are whole.
 */
struct label summary_caveats(const struct profile *profile);

/* The blocked time by state, and then summary_caveats(). */
struct label summary_small_print(const struct profile *profile);

/* What went missing. */
struct label summary_losses(const struct profile *profile);

/* Why there is nothing to show, if that is so. */
struct label summary_empty(const struct profile *profile);

/* "state S,D, min 1.00 ms" */
struct label label_filter(const struct filter *filter);

#endif
