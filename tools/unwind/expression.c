// SPDX-License-Identifier: GPL-2.0
#include "unwind/expression.h"

#include <dwarf.h>

#include "base/macros.h"
#include "unwind/arch.h"

#define DEPTH_MAX 16

struct evaluation {
	const struct registers *registers;
	struct memory *memory;
	const uint64_t *cfa;
	uint64_t values[DEPTH_MAX];
	unsigned int depth;
	/* The result is the value itself, and not its address. */
	bool direct;
};

static enum step_result push(struct evaluation *state, uint64_t value)
{
	if (state->depth == DEPTH_MAX)
		return STEP_BAD_RULE;
	state->values[state->depth++] = value;
	return STEP_DONE;
}

static enum step_result push_register(struct evaluation *state, uint64_t column,
				      uint64_t offset)
{
	int reg = arch_register(column);

	if (reg < 0 || !(state->registers->known & BIT(reg)))
		return STEP_NO_REGISTER;
	return push(state, state->registers->values[reg] + offset);
}

static enum step_result apply_binary(uint8_t atom, uint64_t *left,
				     uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		break;
	case DW_OP_minus:
		*left -= right;
		break;
	case DW_OP_mul:
		*left *= right;
		break;
	case DW_OP_and:
		*left &= right;
		break;
	case DW_OP_or:
		*left |= right;
		break;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		break;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		break;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		break;
	case DW_OP_lt:
		*left = (int64_t)*left < (int64_t)right;
		break;
	default:
		return STEP_BAD_RULE;
	}
	return STEP_DONE;
}

static enum step_result apply_to_top(struct evaluation *state,
				     const Dwarf_Op *op)
{
	uint64_t *top;

	if (!state->depth)
		return STEP_BAD_RULE;
	top = &state->values[state->depth - 1];

	switch (op->atom) {
	case DW_OP_deref:
		return memory_read(state->memory, *top, top);
	case DW_OP_plus_uconst:
		*top += op->number;
		return STEP_DONE;
	case DW_OP_dup:
		return push(state, *top);
	case DW_OP_drop:
		state->depth--;
		return STEP_DONE;
	case DW_OP_stack_value:
		state->direct = true;
		return STEP_DONE;
	default:
		if (--state->depth == 0)
			return STEP_BAD_RULE;
		return apply_binary(op->atom, top - 1, *top);
	}
}

static enum step_result apply(struct evaluation *state, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(state, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(state, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(state, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(state, op->number, op->number2);
	case DW_OP_regx:
		state->direct = true;
		return push_register(state, op->number, 0);
	case DW_OP_call_frame_cfa:
		return state->cfa ? push(state, *state->cfa) : STEP_BAD_RULE;
	default:
		return apply_to_top(state, op);
	}
}

enum step_result expression_evaluate(const struct location *location,
				     const struct registers *registers,
				     struct memory *memory, const uint64_t *cfa,
				     uint64_t *value)
{
	struct evaluation state = {
		.registers = registers,
		.memory = memory,
		.cfa = cfa,
		.direct = !cfa,
	};

	for (uint32_t i = 0; i < location->op_count; i++) {
		enum step_result step = apply(&state, &location->ops[i]);

		if (step != STEP_DONE)
			return step;
	}
	if (!state.depth)
		return STEP_BAD_RULE;
	*value = state.values[state.depth - 1];
	return state.direct ? STEP_DONE : memory_read(memory, *value, value);
}
