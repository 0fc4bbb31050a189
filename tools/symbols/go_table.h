/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table of functions that Go's runtime keeps for itself, from Go 1.18 on.
 * It survives stripping, and has both names and the sizes of frames.
 */
#ifndef SYMBOLS_GO_TABLE_H
#define SYMBOLS_GO_TABLE_H

#include "symbols/elf_file.h"

/* All zeroes for a file that is not Go. It points into the file. */
struct go_table {
	const uint8_t *bytes;
	size_t size;
	uint64_t function_count;
	uint64_t text_start;
	/* Offsets in bytes. */
	uint64_t names;
	uint64_t pc_values;
	uint64_t functions;
	uint8_t instruction_size;
	bool has_start_line;
};

struct go_function {
	const char *name;
	/* How far it has moved the stack pointer, at the address asked for. */
	uint32_t frame_size;
	bool outermost;
	bool switches_stack;
};

void go_table_init(struct go_table *table, const struct elf_file *file);
bool go_table_parse(struct go_table *table, const void *bytes, size_t size);
bool go_table_find(const struct go_table *table, uint64_t address,
		   struct go_function *function);

#endif
