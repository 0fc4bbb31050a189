/* SPDX-License-Identifier: GPL-2.0 */
/* Names from a target are arbitrary bytes. These make them text. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Returns the length of the UTF-8 character at text, or 0 if it is invalid. */
size_t text_decode(const char *text, uint32_t *code);

/*
 * Turns into '?', in place, each byte that is not valid UTF-8, and each
 * character that a terminal would obey or that reorders or breaks a line.
 */
void text_sanitize(char *text);

#endif
