// SPDX-License-Identifier: GPL-2.0
/*
 * A rule is found by running the code on symbolic values: from the function's
 * start to the pc, or from the pc to a return. A path counts only if it accounts
 * for every register that a function must preserve.
 */
#include "unwind/inference.h"

#include <errno.h>
#include <string.h>

#include "unwind/arch.h"

#define STEPS_MAX 2048
#define PENDING_MAX 64
#define SLOTS_MAX 32
#define FRAME_SIZE_MAX (8 << 20)
#define STACK_ALIGNMENT 16
/* How far before a pc its function may start, and how far off it may be called. */
#define FUNCTION_SIZE_MAX 4096
#define CALLER_DISTANCE_MAX (16 << 10)

#define KEPT_REGS (ARCH_PRESERVED_REGS | BIT(ARCH_RETURN_REG))
#define for_each_reg(reg, mask)                                 \
	for (unsigned int reg = 0; reg < ARCH_REG_COUNT; reg++) \
		if ((mask)&BIT(reg))

/* In terms of the registers and the memory as they were at the path's start. */
struct symbolic {
	enum {
		SYMBOLIC_UNKNOWN,
		SYMBOLIC_SUM,
		SYMBOLIC_LOADED
	} kind;
	/* reg + offset, or what is in memory there. */
	uint32_t reg;
	int64_t offset;
};

struct code_path {
	uint64_t address;
	struct symbolic regs[ARCH_REG_COUNT];
	/* What it has stored on the stack, of the registers that matter. */
	struct stack_slot {
		struct symbolic address, value;
	} slots[SLOTS_MAX];
	unsigned int slot_count;
};

struct exploration {
	const struct elf_file *file;
	/* Where the paths are to end; 0 for at a return. */
	uint64_t goal;
	bool is_return;
	struct rule_buffer *buffer;
	/* The one being followed, and in the end the one that counts. */
	struct code_path path;
	/* A queue. */
	struct code_path pending[PENDING_MAX];
	unsigned int taken, added;
	/* A hash table of the instructions that some path has run. */
	struct code_visit {
		uint64_t address;
		struct symbolic sp;
	} visits[2 * STEPS_MAX];
	unsigned int steps;
};

static struct symbolic sum_of(uint32_t reg, int64_t offset)
{
	return (struct symbolic){ SYMBOLIC_SUM, reg, offset };
}

static bool is_same(struct symbolic a, struct symbolic b)
{
	return a.kind == b.kind && a.reg == b.reg && a.offset == b.offset;
}

static bool is_on_stack(struct symbolic value)
{
	return value.kind == SYMBOLIC_SUM &&
	       (value.reg == ARCH_REG_SP || value.reg == ARCH_REG_FP);
}

static struct symbolic plus(struct symbolic value, int64_t offset)
{
	if (value.kind == SYMBOLIC_SUM)
		return sum_of(value.reg, value.offset + offset);
	return offset ? (struct symbolic){} : value;
}

static struct symbolic slot_load(const struct code_path *path,
				 struct symbolic address)
{
	if (!is_on_stack(address))
		return (struct symbolic){};
	for (unsigned int i = path->slot_count; i--;)
		if (is_same(path->slots[i].address, address))
			return path->slots[i].value;
	address.kind = SYMBOLIC_LOADED;
	return address;
}

static void effect_apply(struct code_path *path, const struct effect *effect)
{
	struct symbolic *reg = &path->regs[effect->reg];
	struct symbolic address =
		plus(path->regs[effect->base], effect->offset);

	if (effect->kind == EFFECT_ADD)
		*reg = address;
	else if (effect->kind == EFFECT_LOAD)
		*reg = slot_load(path, address);
	else if (effect->kind == EFFECT_CONSTANT)
		*reg = (struct symbolic){};
	else if (KEPT_REGS & BIT(effect->reg) && is_on_stack(address) &&
		 path->slot_count < SLOTS_MAX)
		path->slots[path->slot_count++] =
			(struct stack_slot){ address, *reg };
}

static void instruction_apply(struct code_path *path,
			      const struct instruction *instruction)
{
	uint64_t clobbered = instruction->clobbered;

	if (instruction->flow == FLOW_CALL)
		clobbered = ~(ARCH_PRESERVED_REGS | BIT(ARCH_REG_SP));
	for (unsigned int i = 0; i < instruction->effect_count; i++)
		effect_apply(path, &instruction->effects[i]);
	for_each_reg(reg, clobbered) path->regs[reg] = (struct symbolic){};
	path->address += instruction->length;
}

/* The path has just returned, so its registers are the caller's. */
static bool rule_from_return(const struct exploration *exploration,
			     const struct code_path *path)
{
	struct symbolic cfa = path->regs[ARCH_REG_SP];

	if (!is_on_stack(cfa) || cfa.offset < 0 || cfa.offset > FRAME_SIZE_MAX)
		return false;
	/* The call never returns, and we have run on through the next function. */
	if (exploration->is_return && cfa.reg == ARCH_REG_SP &&
	    cfa.offset <= ARCH_CALL_PUSHES)
		return false;
	rule_begin(exploration->buffer, cfa.reg, cfa.offset);
	for_each_reg(reg, KEPT_REGS)
	{
		struct symbolic value = path->regs[reg];

		if (value.kind == SYMBOLIC_LOADED && value.reg == cfa.reg &&
		    value.offset < cfa.offset)
			rule_save(exploration->buffer, reg,
				  value.offset - cfa.offset);
		else if (!is_same(value, sum_of(reg, 0)))
			return false;
	}
	return true;
}

static const struct stack_slot *slot_holding(const struct code_path *path,
					     uint32_t reg)
{
	for (unsigned int i = 0; i < path->slot_count; i++)
		if (path->slots[i].address.reg == ARCH_REG_SP &&
		    is_same(path->slots[i].value, sum_of(reg, 0)))
			return &path->slots[i];
	return NULL;
}

/* The path began with the caller's registers, and has come to the pc. */
static bool rule_from_start(const struct exploration *exploration,
			    const struct code_path *path)
{
	uint32_t base = path->regs[ARCH_REG_SP].kind ? ARCH_REG_SP :
						       ARCH_REG_FP;
	struct symbolic value = path->regs[base];

	if (!is_on_stack(value) || value.reg != ARCH_REG_SP ||
	    value.offset > 0 || value.offset < -FRAME_SIZE_MAX)
		return false;
	rule_begin(exploration->buffer, base, ARCH_CALL_PUSHES - value.offset);
	for_each_reg(reg, KEPT_REGS)
	{
		const struct stack_slot *slot = slot_holding(path, reg);

		if (reg == ARCH_REG_PC)
			rule_save(exploration->buffer, reg, -ARCH_CALL_PUSHES);
		else if (slot)
			rule_save(exploration->buffer, reg,
				  slot->address.offset - ARCH_CALL_PUSHES);
		else if (!is_same(path->regs[reg], sum_of(reg, 0)))
			return false;
	}
	return true;
}

static struct code_visit *visit_of(struct exploration *exploration,
				   uint64_t address)
{
	size_t i = address * 7 % ARRAY_SIZE(exploration->visits);

	while (exploration->visits[i].address &&
	       exploration->visits[i].address != address)
		i = (i + 1) % ARRAY_SIZE(exploration->visits);
	return &exploration->visits[i];
}

static void path_defer(struct exploration *exploration,
		       const struct code_path *path, uint64_t address)
{
	struct code_path *copy =
		&exploration->pending[exploration->added % PENDING_MAX];

	if (exploration->added - exploration->taken == PENDING_MAX)
		return;
	*copy = *path;
	copy->address = address;
	exploration->added++;
}

static void path_branch(struct exploration *exploration, struct code_path *path,
			uint64_t target)
{
	const struct code_visit *visit = visit_of(exploration, target);

	if (!visit->address)
		path_defer(exploration, path, target);
	/* A loop that moves the stack pointer, as one that probes a large frame. */
	else if (target < path->address && exploration->goal &&
		 !is_same(visit->sp, path->regs[ARCH_REG_SP]))
		path->regs[ARCH_REG_SP] = (struct symbolic){};
}

/* Runs a path as far as the next call, which might not return. */
static bool path_follow(struct exploration *exploration, struct code_path *path)
{
	while (path->address && exploration->steps++ < STEPS_MAX) {
		struct code_visit *visit = visit_of(exploration, path->address);
		uint8_t code[INSTRUCTION_SIZE_MAX];
		struct instruction instruction;

		if (path->address == exploration->goal &&
		    !exploration->is_return)
			return rule_from_start(exploration, path);
		if (visit->address)
			return false;
		*visit = (struct code_visit){ path->address,
					      path->regs[ARCH_REG_SP] };
		elf_file_read(exploration->file, path->address, code,
			      sizeof(code));
		arch_decode(code, path->address, &instruction);
		instruction_apply(path, &instruction);

		switch (instruction.flow) {
		case FLOW_NEXT:
			break;
		case FLOW_JUMP:
			path->address = instruction.target;
			break;
		case FLOW_BRANCH:
			path_branch(exploration, path, instruction.target);
			break;
		case FLOW_CALL:
			if (path->address == exploration->goal)
				return rule_from_start(exploration, path);
			path_defer(exploration, path, path->address);
			return false;
		case FLOW_RETURN:
			return !exploration->goal &&
			       rule_from_return(exploration, path);
		default:
			return false;
		}
	}
	return false;
}

static bool explore(struct exploration *exploration, uint64_t start,
		    uint64_t goal)
{
	struct code_path *path = &exploration->path;

	*path = (struct code_path){};
	for_each_reg(reg, KEPT_REGS | BIT(ARCH_REG_SP))
		path->regs[reg] = sum_of(reg, 0);
	if (!goal && exploration->is_return)
		path->regs[ARCH_RETURN_REG] = (struct symbolic){};
	memset(exploration->visits, 0, sizeof(exploration->visits));
	exploration->taken = exploration->added = exploration->steps = 0;
	exploration->goal = goal;
	path_defer(exploration, path, start);
	while (exploration->taken < exploration->added) {
		*path = exploration->pending[exploration->taken++ % PENDING_MAX];
		if (path_follow(exploration, path))
			return true;
	}
	return false;
}

static struct exploration *exploration_create(const struct elf_file *file,
					      bool is_return,
					      struct rule_buffer *buffer)
{
	struct exploration *exploration = malloc(sizeof(*exploration));

	if (!exploration)
		return NULL;
	exploration->file = file;
	exploration->is_return = is_return;
	exploration->buffer = buffer;
	return exploration;
}

int frame_pointer_infer(const struct elf_file *file, uint64_t function_start,
			uint64_t pc, bool is_return, int64_t *offset)
{
	struct rule_buffer buffer;
	__cleanup(freep) struct exploration *exploration =
		exploration_create(file, is_return, &buffer);
	struct symbolic sp, fp;

	if (!exploration)
		return -ENOMEM;
	if (!explore(exploration, function_start, pc))
		return -ENOENT;
	sp = exploration->path.regs[ARCH_REG_SP];
	fp = exploration->path.regs[ARCH_REG_FP];
	if (!is_on_stack(sp) || !is_on_stack(fp) || sp.reg != fp.reg)
		return -ENOENT;
	*offset = fp.offset - sp.offset;
	return 0;
}

int code_operands(const struct elf_file *file, uint64_t start, uint64_t size,
		  struct address_list *addresses)
{
	/* Arm builds an address in two instructions. */
	uint64_t constants[ARCH_REG_COUNT] = {};
	struct instruction instruction;

	for (uint64_t at = 0; at < size; at += instruction.length) {
		const struct effect *effect = instruction.effects;
		uint8_t code[INSTRUCTION_SIZE_MAX];
		uint64_t address;

		elf_file_read(file, start + at, code, sizeof(code));
		arch_decode(code, start + at, &instruction);
		address = instruction.flow == FLOW_CALL ? instruction.target :
							  instruction.operand;
		if (instruction.effect_count &&
		    effect->kind != EFFECT_CONSTANT && constants[effect->base])
			address = constants[effect->base] + effect->offset;
		if (instruction.effect_count && effect->kind != EFFECT_STORE)
			constants[effect->reg] =
				effect->kind == EFFECT_CONSTANT ?
					effect->offset :
					0;
		if (address && array_push(&addresses->list, address))
			return -ENOMEM;
	}
	return 0;
}

/* A function that never returns has no epilogue, but some neighbour calls it. */
static int start_guess(const struct elf_file *file, uint64_t pc,
		       uint64_t *start)
{
	__cleanup(address_list_deinit) struct address_list addresses = {};
	uint64_t from = pc > CALLER_DISTANCE_MAX ? pc - CALLER_DISTANCE_MAX : 0;

	if (code_operands(file, from, 2 * CALLER_DISTANCE_MAX, &addresses))
		return -ENOMEM;
	*start = 0;
	array_for_each(address, &addresses.list)
		if (*address < pc && pc - *address < FUNCTION_SIZE_MAX)
			*start = MAX(*start, *address);
	return *start ? 0 : -ENOENT;
}

int rule_infer(const struct elf_file *file, uint64_t function_start,
	       uint64_t pc, bool is_return, struct rule_buffer *buffer)
{
	__cleanup(freep) struct exploration *exploration =
		exploration_create(file, is_return, buffer);
	int error;

	if (!exploration)
		return -ENOMEM;
	if ((function_start && explore(exploration, function_start, pc)) ||
	    explore(exploration, pc, 0))
		return 0;
	if (function_start || !is_return)
		return -ENOENT;

	error = start_guess(file, pc, &function_start);
	if (error)
		return error;
	/* If that was the function before, its frame has been added to ours. */
	return explore(exploration, function_start, pc) &&
			       buffer->rule.cfa.offset % STACK_ALIGNMENT == 0 ?
		       0 :
		       -ENOENT;
}
