/* SPDX-License-Identifier: GPL-2.0 */
/* From the stream to a finished report, in the format that the options ask. */
#ifndef CMD_VIEW_H
#define CMD_VIEW_H

#include "cmd/option.h"
#include "sleep/stream.h"

/* What to keep: --state, --min, --max, --wall and the like. */
struct filter_options {
	/* states is 0 until --state is given. */
	struct selection selection;
	bool wakers;
};

/* All zeroes are the defaults. */
struct view_options {
	struct filter_options filter;
	const char *format;
	const char *path;
};

extern const struct option_spec filter_option_specs[];
extern const struct option_spec view_option_specs[];

/* With the defaults filled in: what a capture must deliver. */
struct selection filter_selection(const struct filter_options *options);

struct view;

/*
 * Refuses options that contradict each other and a path that cannot be written,
 * so call it before starting a command. An existing file stays as it is until
 * the new one is whole.
 */
int view_create(const struct view_options *options, struct view **view);
void view_destroy(struct view *view);
DEFINE_CLEANUP(struct view *, view_destroy)

/* The report is written at ITEM_END. */
struct sink *view_sink(struct view *view);

/* Whether a format other than tree goes to standard output. */
bool view_needs_stdout(const struct view *view);

#endif
