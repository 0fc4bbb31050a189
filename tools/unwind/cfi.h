/* SPDX-License-Identifier: GPL-2.0 */
/* A file's call frame information, as rules. Addresses are link-time ones. */
#ifndef UNWIND_CFI_H
#define UNWIND_CFI_H

#include "symbols/elf_file.h"
#include "unwind/rule.h"

/* All zeroes is a file that has none. */
struct cfi {
	Dwarf_CFI *eh_frame;
	/* Belongs to the file's DWARF. */
	Dwarf_CFI *debug_frame;
	/* The sorted table of .eh_frame_hdr, relative to index_base. */
	const uint8_t *index;
	uint32_t index_count;
	uint64_t index_base;
};

void cfi_init(struct cfi *cfi, const struct elf_file *file);
void cfi_deinit(struct cfi *cfi);

/* Gives a rule to free(), -ENOENT or -ENOMEM. */
int cfi_rule(const struct cfi *cfi, uint64_t address, struct rule **rule);

/* For an address that has a rule. It is its own start if nothing says better. */
uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address);

#endif
