/* SPDX-License-Identifier: GPL-2.0 */
/* Small tests of names, and hexadecimal numbers in text. */
#ifndef SYMBOLS_WORDS_H
#define SYMBOLS_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Lists end with NULL. */
static inline bool starts_with_any(const char *text, const char *const *list)
{
	while (*list && !starts_with(text, *list))
		list++;
	return *list;
}

static inline bool is_any(const char *text, const char *const *list)
{
	while (*list && strcmp(text, *list) != 0)
		list++;
	return *list;
}

/*
 * Returns the end of the digits, or NULL if there are none or too many. Unlike
 * strtoull() it takes no sign and does not skip on to the next line.
 */
static inline const char *hex_parse(const char *text, uint64_t *value)
{
	const char *start = text;
	uint64_t sum = 0;

	for (;; text++) {
		unsigned int digit = *text - '0';
		unsigned int letter = (*text | ('a' - 'A')) - 'a';

		if (digit > 9 && letter > 5)
			break;
		if (sum >> 60)
			return NULL;
		sum = sum << 4 | (digit > 9 ? letter + 10 : digit);
	}
	*value = sum;
	return text > start ? text : NULL;
}

#endif
