/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's functions, from the text of /proc/kallsyms. */
#ifndef SYMBOLS_KALLSYMS_H
#define SYMBOLS_KALLSYMS_H

#include <stdint.h>

#include "base/array.h"

struct kernel_symbol {
	uint64_t address;
	uint32_t name; /* an offset in names */
	uint32_t object; /* an index in objects */
};

struct kernel_object {
	uint64_t base;
	uint32_t name; /* of a module; empty for the kernel itself */
};

/* All zeroes is the empty table, which hidden addresses give too. */
struct kallsyms {
	char *names;
	ARRAY(struct kernel_symbol) symbols;
	ARRAY(struct kernel_object) objects;
};

/* Takes over text, which is from malloc() and ends with a NUL. */
int kallsyms_init(struct kallsyms *table, char *text);
void kallsyms_deinit(struct kallsyms *table);

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table,
					  uint64_t address);
/* This one is slow. */
const struct kernel_symbol *kallsyms_find_name(const struct kallsyms *table,
					       const char *name);
const struct kernel_object *kallsyms_find_object(const struct kallsyms *table,
						 const char *name);

#endif
