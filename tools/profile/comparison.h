/* SPDX-License-Identifier: GPL-2.0 */
/* Two profiles side by side, wait by wait. */
#ifndef PROFILE_COMPARISON_H
#define PROFILE_COMPARISON_H

#include "profile/merge.h"

/*
 * Rewrites the entries of two settled profiles that share a pool, so that the
 * same wait reads the same in both though the program was rebuilt or renamed.
 */
int profiles_align(struct profile *before, struct profile *after);

/* Multiplies the times and counts of a settled profile's entries. */
void profile_scale(struct profile *profile, double factor);

struct amount {
	uint64_t time_ns;
	uint64_t count; /* times COUNT_ONE */
	double variance; /* of time_ns */
};

/* A wait is a thread's name, a call site and a state; never a kernel path. */
struct change {
	const struct entry *entry; /* of either profile; NULL in the total */
	struct amount before;
	struct amount after;
};

/* All zeroes is empty. */
struct comparison {
	/* The greatest growth first, and the greatest fall last. */
	ARRAY(struct change) changes;
	struct change total;
};

int comparison_init(struct comparison *comparison, const struct profile *before,
		    const struct profile *after);
/* The same for the two profiles' suspended tasks. */
int comparison_init_tasks(struct comparison *comparison,
			  const struct profile *before,
			  const struct profile *after);
void comparison_deinit(struct comparison *comparison);

/* How many frames from the root make the call site. All, if none is a user's. */
uint32_t call_site_depth(const struct stack *stack);

void change_add(struct change *sum, const struct change *change);

/* After less before, and the standard error of that. */
double change_growth(const struct change *change);
double change_error(const struct change *change);

/* Sampling alone can explain a change of up to so many standard errors. */
#define STANDARD_ERRORS 2

/* True if the change is an estimate, and no larger than that. */
bool change_is_noise(const struct change *change);

#endif
