/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A profile arranged for a reader: verdict, group, the program's frames, the
 * call that waited, what it waited on, the kernel's path, the waker.
 */
#ifndef OUTPUT_OUTLINE_H
#define OUTPUT_OUTLINE_H

#include "output/label.h"
#include "profile/calltree.h"

/* All zeroes is ready for outline_build(). */
struct outline {
	struct calltree tree;
	struct pool *names; /* those that are made up here */
	bool full;
	/*
	 * Set by the caller when rows are scarce. Leaves out objects that are bare
	 * addresses, and the kernel's frames of interruptible sleeps.
	 */
	bool terse;
	/* By verdict; NULL where there is no such time. */
	struct node *sections[VERDICT_IDLE + 1];
};

/* It points into the profile's entries. Gives 0 or -ENOMEM. */
int outline_build(struct outline *outline, const struct report *report);
void outline_deinit(struct outline *outline);

/* Whether idle time should make way for the rest. */
bool outline_folds_idle(const struct outline *outline,
			const struct report *report);

/* The call where an entry's time passed: "read()", "[page fault]". */
struct label label_call(const struct entry *entry);

#endif
