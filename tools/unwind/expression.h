/* SPDX-License-Identifier: GPL-2.0 */
/* The DWARF expressions that call frame information uses. */
#ifndef UNWIND_EXPRESSION_H
#define UNWIND_EXPRESSION_H

#include <string.h>

#include "unwind/rule.h"

static inline enum step_result memory_read(struct memory *memory,
					   uint64_t address, uint64_t *value)
{
	uint64_t offset = address - memory->start;

	if (offset >= memory->size || memory->size - offset < sizeof(*value)) {
		memory->missed = address;
		return STEP_NO_MEMORY;
	}
	memcpy(value, memory->bytes + offset, sizeof(*value));
	return STEP_DONE;
}

/*
 * Computes the CFA if cfa is NULL, and otherwise the value of a saved register.
 * There are no branches, so a hostile expression cannot loop.
 */
enum step_result expression_evaluate(const struct location *location,
				     const struct registers *registers,
				     struct memory *memory, const uint64_t *cfa,
				     uint64_t *value);

#endif
