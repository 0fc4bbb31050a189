// SPDX-License-Identifier: GPL-2.0
#include "unwind/rule.h"

#include <stdlib.h>

#include "base/macros.h"
#include "unwind/expression.h"
#include "unwind/arch.h"

void rule_begin(struct rule_buffer *buffer, uint32_t cfa_reg,
		int64_t cfa_offset)
{
	buffer->rule = (struct rule){
		.cfa = { .reg = cfa_reg, .offset = cfa_offset },
		.saved = buffer->saved,
		.return_reg = ARCH_RETURN_REG,
	};
}

void rule_save(struct rule_buffer *buffer, uint32_t reg, int64_t offset)
{
	buffer->saved[buffer->rule.saved_count++] =
		(struct location){ .reg = reg, .offset = offset };
}

static void location_move_ops(struct location *location, Dwarf_Op **room)
{
	if (!location->op_count)
		return;
	location->ops = memcpy(*room, location->ops,
			       location->op_count * sizeof(Dwarf_Op));
	*room += location->op_count;
}

struct rule *rule_copy(const struct rule *rule)
{
	size_t op_count = rule->cfa.op_count;
	struct location *saved;
	struct rule *copy;
	Dwarf_Op *room;

	for (unsigned int i = 0; i < rule->saved_count; i++)
		op_count += rule->saved[i].op_count;
	copy = malloc(sizeof(*copy) + rule->saved_count * sizeof(*saved) +
		      op_count * sizeof(*room));
	if (!copy)
		return NULL;
	saved = (struct location *)(copy + 1);
	room = (Dwarf_Op *)(saved + rule->saved_count);

	*copy = *rule;
	copy->saved = saved;
	location_move_ops(&copy->cfa, &room);
	for (unsigned int i = 0; i < rule->saved_count; i++) {
		saved[i] = rule->saved[i];
		location_move_ops(&saved[i], &room);
	}
	return copy;
}

/*
 * After a step that lost the stack pointer. The frame pointer points at where
 * its own old value is saved, and the rule says how far from the CFA that is.
 */
static enum step_result cfa_from_frame_record(const struct rule *rule,
					      const struct registers *registers,
					      uint64_t *cfa)
{
	if (rule->cfa.reg != ARCH_REG_SP ||
	    !(registers->known & BIT(ARCH_REG_FP)))
		return STEP_NO_REGISTER;

	for (unsigned int i = 0; i < rule->saved_count; i++) {
		const struct location *saved = &rule->saved[i];

		if (saved->reg == ARCH_REG_FP && !saved->op_count) {
			*cfa = registers->values[ARCH_REG_FP] - saved->offset;
			return STEP_DONE;
		}
	}
	return STEP_NO_REGISTER;
}

static enum step_result cfa_compute(const struct rule *rule,
				    const struct registers *registers,
				    struct memory *memory, uint64_t *cfa)
{
	if (rule->cfa.op_count)
		return expression_evaluate(&rule->cfa, registers, memory, NULL,
					   cfa);
	if (!(registers->known & BIT(rule->cfa.reg)))
		return cfa_from_frame_record(rule, registers, cfa);
	*cfa = registers->values[rule->cfa.reg] + rule->cfa.offset;
	return STEP_DONE;
}

static enum step_result saved_read(const struct location *saved,
				   const struct registers *registers,
				   struct memory *memory, const uint64_t *cfa,
				   uint64_t *value)
{
	enum step_result step;

	if (saved->op_count)
		return expression_evaluate(saved, registers, memory, cfa,
					   value);
	step = memory_read(memory, *cfa + saved->offset, value);

	/* An epilogue has popped it, and compilers do not bother to say so. */
	if (step != STEP_DONE && memory->missed < memory->start &&
	    saved->reg != ARCH_REG_PC && registers->known & BIT(saved->reg)) {
		*value = registers->values[saved->reg];
		return STEP_DONE;
	}
	return step;
}

enum step_result rule_step(const struct rule *rule, struct registers *registers,
			   struct memory *memory, uint64_t *cfa)
{
	uint64_t known = registers->known & ARCH_PRESERVED_REGS;
	uint64_t values[RULE_SAVED_MAX];
	enum step_result step;

	step = cfa_compute(rule, registers, memory, cfa);
	if (step != STEP_DONE)
		return step;

	/* A function that calls nothing leaves the link register alone. */
	known |= registers->known & BIT(rule->return_reg) & ~BIT(ARCH_REG_PC);
	for (unsigned int i = 0; i < rule->saved_count; i++) {
		const struct location *saved = &rule->saved[i];

		step = saved_read(saved, registers, memory, cfa, &values[i]);
		if (step == STEP_DONE) {
			known |= BIT(saved->reg);
			continue;
		}
		if (saved->reg == rule->return_reg)
			return step;
		known &= ~BIT(saved->reg);
		values[i] = 0;
	}
	if (!(known & BIT(rule->return_reg)))
		return STEP_NO_REGISTER;

	registers->values[ARCH_REG_SP] = *cfa;
	for (unsigned int i = 0; i < rule->saved_count; i++)
		registers->values[rule->saved[i].reg] = values[i];
	registers->values[ARCH_REG_PC] =
		arch_code_address(registers->values[rule->return_reg]);
	registers->known = (known & ~BIT(rule->return_reg)) | BIT(ARCH_REG_PC) |
			   (rule->loses_sp ? 0 : BIT(ARCH_REG_SP));
	return STEP_DONE;
}
