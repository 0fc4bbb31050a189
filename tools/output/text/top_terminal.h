/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The terminal, while top has it. Whatever else would be written there, by a
 * launched command or by sleepprof, is held back until top is done.
 */
#ifndef OUTPUT_TEXT_TOP_TERMINAL_H
#define OUTPUT_TEXT_TOP_TERMINAL_H

#include "output/text/line.h"

enum top_key {
	TOP_KEY_NONE = -1,
	/* Below these, a key is its character. */
	TOP_KEY_UP = 0x1000,
	TOP_KEY_DOWN,
	TOP_KEY_PAGE_UP,
	TOP_KEY_PAGE_DOWN,
	TOP_KEY_OPEN,
	TOP_KEY_BACK,
};

struct terminal;

/* Before a command is launched. It fails if standard output is no terminal. */
int terminal_create(struct terminal **terminal);
/* Puts everything back as it was. */
void terminal_destroy(struct terminal *terminal);
DEFINE_CLEANUP(struct terminal *, terminal_destroy)

/* Takes the screen over. What follows may be called only after this. */
int terminal_start(struct terminal *terminal);

/* Does not wait. A change of size counts as a key that means nothing. */
int terminal_key(void);

/* Starts a picture, and gives the size of the terminal as it is now. */
struct screen terminal_begin(const struct terminal *terminal);
void terminal_put(unsigned int row, const struct line *line, bool reversed);
void terminal_show(void);

#endif
