/* SPDX-License-Identifier: GPL-2.0 */
/* What unwinding knows about the processor: see x86_64.c and arm64.c. */
#ifndef UNWIND_ARCH_H
#define UNWIND_ARCH_H

#include <elf.h>
#include <stddef.h>

#include "base/macros.h"
#include "unwind/rule.h"

#if defined(__x86_64__)

#define ARCH_COLUMN_COUNT 17
#define ARCH_RETURN_REG PERF_REG_X86_IP
#define ARCH_PRESERVED_REGS                                                    \
	(BIT(PERF_REG_X86_BX) | BIT(PERF_REG_X86_BP) | BIT(PERF_REG_X86_R12) | \
	 BIT(PERF_REG_X86_R13) | BIT(PERF_REG_X86_R14) |                       \
	 BIT(PERF_REG_X86_R15))
#define ARCH_CODE_MASK UINT64_MAX
/* The bytes that a call puts on the stack. */
#define ARCH_CALL_PUSHES 8

#else

#define ARCH_COLUMN_COUNT 32
#define ARCH_RETURN_REG PERF_REG_ARM64_LR
#define ARCH_PRESERVED_REGS (BIT(PERF_REG_ARM64_LR) - BIT(PERF_REG_ARM64_X19))
/* Pointer authentication signs return addresses in the bits above. */
#define ARCH_CODE_MASK (BIT(48) - 1)
#define ARCH_CALL_PUSHES 0

#endif

static inline uint64_t arch_code_address(uint64_t pointer)
{
	return pointer & ARCH_CODE_MASK;
}

/* perf's number for a DWARF register, or -1. */
static inline int arch_register(uint64_t column)
{
#if defined(__x86_64__)
	static const uint8_t registers[ARCH_COLUMN_COUNT] = {
		PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,
		PERF_REG_X86_BX,  PERF_REG_X86_SI,  PERF_REG_X86_DI,
		PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,
		PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
		PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
		PERF_REG_X86_R15, PERF_REG_X86_IP,
	};

	return column < ARRAY_SIZE(registers) ? registers[column] : -1;
#else
	return column < ARCH_COLUMN_COUNT ? (int)column : -1;
#endif
}

/* The instructions on both sides of a pc. What could not be read is zero. */
struct code_window {
	uint8_t before[8];
	uint8_t after[16];
};

bool arch_follows_call(const struct code_window *code);

/* The length of the system call instruction that ends at the pc, or 0. */
unsigned int arch_follows_syscall(const struct code_window *code);

/* Gives the rule if the pc is at the code that returns from a signal. */
bool arch_sigreturn_rule(const struct code_window *code,
			 struct rule_buffer *buffer);

/* Whether the thread exits once the call before the pc returns, as in clone(). */
bool arch_exits_thread(const struct code_window *code);

#define INSTRUCTION_SIZE_MAX 16

enum flow {
	FLOW_UNKNOWN,
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_CALL,
	FLOW_RETURN,
};

enum effect_kind {
	EFFECT_ADD, /* reg = base + offset */
	EFFECT_LOAD, /* reg = *(base + offset) */
	EFFECT_STORE, /* *(base + offset) = reg */
	EFFECT_CONSTANT, /* reg = offset */
};

/* As much of an instruction as unwinding cares about. */
struct instruction {
	unsigned int length; /* never 0 */
	enum flow flow;
	/* Where it goes, and the address that it names relative to itself; or 0. */
	uint64_t target;
	uint64_t operand;
	/* On whole registers, in order. */
	struct effect {
		enum effect_kind kind;
		uint8_t reg;
		uint8_t base;
		int64_t offset;
	} effects[3];
	unsigned int effect_count;
	/* Bits for the registers that it writes in some other way. */
	uint64_t clobbered;
};

/* Does nothing if either register is negative. */
static inline void effect_add(struct instruction *instruction,
			      enum effect_kind kind, int reg, int base,
			      int64_t offset)
{
	if (reg < 0 || base < 0)
		return;
	instruction->effects[instruction->effect_count++] =
		(struct effect){ kind, reg, base, offset };
	if (kind != EFFECT_STORE)
		instruction->clobbered &= ~BIT(reg);
}

void arch_decode(const uint8_t code[INSTRUCTION_SIZE_MAX], uint64_t address,
		 struct instruction *instruction);

/* For a function that keeps a frame pointer. */
void arch_frame_pointer_rule(struct rule_buffer *buffer);

/* The start of a function, as far as it has been run. */
struct prologue {
	uint8_t code[256];
	size_t size;
};

bool arch_sets_frame_pointer(const struct prologue *prologue);

/*
 * How far above the stack pointer a function's prologue leaves its frame
 * pointer, or -1. It is wrong after alloca() or pushed arguments.
 */
int64_t arch_frame_pointer_offset(const struct rule *rule,
				  const struct prologue *prologue);

#endif
