/* SPDX-License-Identifier: GPL-2.0 */
/* The rules that give a stack its kind of wait. The first that fits wins. */
#ifndef WAIT_RULES_H
#define WAIT_RULES_H

#include "model/language.h"

/* A set of rules is kept as the bits of a __uint128_t, with one to spare. */
#define RULE_LIMIT 127

/* The rules of the kernel, of each language and of the C library, in the order tried. */
struct rule_table {
	const struct wait_rule *rules[RULE_LIMIT];
	unsigned int count;
};

void rule_table_init(struct rule_table *table);

#endif
