/* SPDX-License-Identifier: GPL-2.0 */
/* Symbols, sorted for look-up by address. */
#ifndef SYMBOLS_SYMBOLS_H
#define SYMBOLS_SYMBOLS_H

#include "base/array.h"
#include "symbols/elf_file.h"

struct symbol {
	uint64_t start;
	const char *name; /* in the file, which must outlive the table */
	uint32_t size; /* 0 if unknown */
	bool local;
	/* From a table that has every function, not just the exported ones. */
	bool complete;
};

/* All zeroes is the empty table. */
struct symbols {
	ARRAY(struct symbol) list;
};

enum symbol_kind {
	SYMBOL_CODE,
	SYMBOL_DATA,
};

/* Fills the table from files, of which any may be NULL. */
int symbols_init(struct symbols *symbols, enum symbol_kind kind,
		 struct elf_file *const *files, size_t file_count);
void symbols_deinit(struct symbols *symbols);

/*
 * The symbol that covers an address, under the plainest of its names. Failing
 * that the last one before it if it has no size, for the caller to judge.
 */
const struct symbol *symbols_find(const struct symbols *symbols,
				  uint64_t address);

#endif
