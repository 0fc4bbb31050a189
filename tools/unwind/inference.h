/* SPDX-License-Identifier: GPL-2.0 */
/* Reads machine code, for what no table says. Addresses are link-time ones. */
#ifndef UNWIND_INFERENCE_H
#define UNWIND_INFERENCE_H

#include "symbols/elf_file.h"
#include "unwind/rule.h"

/*
 * The rule for a pc in a function that has no CFI, as all of musl's have none.
 * function_start is 0 if it is not known. Gives 0, -ENOENT or -ENOMEM.
 */
int rule_infer(const struct elf_file *file, uint64_t function_start,
	       uint64_t pc, bool is_return, struct rule_buffer *buffer);

/* How far above the stack pointer the frame pointer is at a pc. Errors as above. */
int frame_pointer_infer(const struct elf_file *file, uint64_t function_start,
			uint64_t pc, bool is_return, int64_t *offset);

struct address_list {
	ARRAY(uint64_t) list;
};

static inline void address_list_deinit(struct address_list *addresses)
{
	array_deinit(&addresses->list);
}

/* Adds the addresses that a stretch of code calls, takes, reads or writes. */
int code_operands(const struct elf_file *file, uint64_t start, uint64_t size,
		  struct address_list *addresses);

#endif
