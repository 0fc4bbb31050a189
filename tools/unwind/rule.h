/* SPDX-License-Identifier: GPL-2.0 */
/* How to get from a frame's registers to its caller's, and taking that step. */
#ifndef UNWIND_RULE_H
#define UNWIND_RULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arch.h"

/* Numbered as perf numbers them. Bit n of known is for values[n]. */
struct registers {
	uint64_t known;
	uint64_t values[ARCH_REG_COUNT];
};

/* The copy of a stack. */
struct memory {
	const uint8_t *bytes;
	uint64_t start;
	uint64_t size;
	/* The last address that was asked for and is not in the copy. */
	uint64_t missed;
};

/* With no operations, the offset alone says it all. */
struct location {
	const Dwarf_Op *ops;
	uint32_t op_count;
	uint32_t reg;
	int64_t offset;
};

#define RULE_SAVED_MAX ARCH_REG_COUNT

struct rule {
	/* The canonical frame address (CFA): reg plus offset. */
	struct location cfa;
	/* Where the caller's registers are: reg is at the CFA plus offset. */
	const struct location *saved;
	uint8_t saved_count;
	/* The register that then holds the caller's pc. */
	uint8_t return_reg;
	/* The caller made no call here: it was interrupted. */
	bool signal;
	/* There is no caller. */
	bool outermost;
	/* The CFA is not the caller's stack pointer, which stays unknown. */
	bool loses_sp;
};

/* A rule with room for its own locations. */
struct rule_buffer {
	struct rule rule;
	struct location saved[RULE_SAVED_MAX];
};

void rule_begin(struct rule_buffer *buffer, uint32_t cfa_reg,
		int64_t cfa_offset);
void rule_save(struct rule_buffer *buffer, uint32_t reg, int64_t offset);

/* One allocation, for free(). The operations are copied too. */
struct rule *rule_copy(const struct rule *rule);

enum step_result {
	STEP_DONE,
	STEP_NO_MEMORY, /* see memory.missed */
	STEP_NO_REGISTER,
	STEP_BAD_RULE,
};

/* Turns registers into the caller's, or leaves them alone if it cannot. */
enum step_result rule_step(const struct rule *rule, struct registers *registers,
			   struct memory *memory, uint64_t *cfa);

#endif
