// SPDX-License-Identifier: GPL-2.0
#include "unwind/unwind.h"

#include "base/cursor.h"
#include "unwind/arch.h"
#include "unwind/pc_info.h"
#include "unwind/text_copy.h"
#include "unwind/walk.h"

/* No --stack-size gets noticeably more than a copy of this size. */
#define COPY_LARGEST (60 << 10)
/* An address further than this above the copy is not on the same stack. */
#define STACK_SIZE_MAX (8 << 20)
/* Saved registers lie just below a return address, and callers above it. */
#define OUTER_BELOW 256
#define OUTER_READS_MAX 16
/* More than any thread sends for one sleep. */
#define HEAP_COPY_MAX (256 << 10)

void unwinder_deinit(struct unwinder *unwinder)
{
	for (size_t i = 0; i < ARRAY_SIZE(unwinder->heap_copies); i++)
		array_deinit(&unwinder->heap_copies[i].bytes);
}

struct heap_copy *unwinder_heap_copy(struct unwinder *unwinder, int32_t tid)
{
	struct heap_copy *copy =
		&unwinder->heap_copies[(uint32_t)tid %
				       ARRAY_SIZE(unwinder->heap_copies)];

	if (copy->tid != tid)
		copy->bytes.count = 0;
	copy->tid = tid;
	return copy;
}

int unwinder_add_heap_frames(struct unwinder *unwinder,
			     const struct record *record)
{
	struct heap_copy *copy = unwinder_heap_copy(unwinder, record->tid);
	/* perf pads raw data by 4 bytes. */
	size_t size = record->heap_frames.size & ~7UL;

	/* A dropped sample leaves its heap frames behind, so bound what accumulates. */
	if (copy->bytes.count > HEAP_COPY_MAX)
		copy->bytes.count = 0;
	if (array_reserve(&copy->bytes, copy->bytes.count + size + 1))
		return -ENOMEM;
	memcpy(copy->bytes.items + copy->bytes.count, record->heap_frames.bytes,
	       size);
	copy->bytes.count += size;
	return 0;
}

bool snapshot_still_holds(const struct stack_context *context,
			  const struct raw_stack *raw)
{
	struct schedstat now;

	return raw->runs &&
	       target_read_schedstat(context->files->ops, raw->tid, &now) &&
	       now.runs == raw->runs;
}

static size_t slot_of(uint64_t version, uint64_t key, unsigned int bits)
{
	return (key + (version << 20)) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* *site is NULL if no file is mapped there. */
static int pc_info_find(struct walk *walk, uint64_t pc,
			const struct pc_info **info)
{
	const struct space *space = walk->process->space;
	uint64_t key = pc << 1 | walk->is_return;
	struct cached_pc_info *cached = &walk->unwinder->cache[slot_of(
		space->version, key, PC_INFO_CACHE_BITS)];
	const struct mapping *mapping;

	*info = cached->info;
	if (cached->key == key && cached->version == space->version)
		return 0;

	*info = NULL;
	mapping = space_find(space, pc - walk->is_return);
	if (!mapping || !mapping->binary ||
	    !text_copy_holds(walk->unwinder->context,
			     process_member(walk->process), mapping,
			     pc - walk->is_return))
		return 0;
	*info = pc_info_get(mapping->binary, walk->unwinder->context,
			    process_member(walk->process),
			    pc - mapping->start + mapping->offset,
			    walk->is_return);
	if (!*info)
		return -ENOMEM;
	if (!(*info)->owes_note && !(*info)->is_scratch)
		*cached = (struct cached_pc_info){ space->version, key, *info };
	return 0;
}

static int jit_push(struct walk *walk, uint64_t pc)
{
	struct jit *jit = process_jit(walk->process, walk->unwinder->context);
	const struct frame *frame;

	if (!jit || (!walk->refreshed && jit_refresh(jit)))
		return -ENOMEM;
	walk->refreshed = true;
	frame = jit_frame(jit, pc - walk->is_return);
	if (!frame)
		return -ENOMEM;
	callchain_push(walk->callchain, frame);
	return WALK_ON;
}

/* Adds the frames at a pc. *site is NULL for generated code. */
static int frames_push(struct walk *walk, uint64_t pc,
		       const struct pc_info **info)
{
	if (pc_info_find(walk, pc, info))
		return -ENOMEM;
	if (!callchain_has_room(walk->callchain, SCOPE_MAX + 1))
		return ENDING_TOO_DEEP;
	if (!*info) {
		if (space_find(walk->process->space, pc - walk->is_return))
			return jit_push(walk, pc);
		return walk->doubt ?: ENDING_UNMAPPED;
	}
	if (walk->doubt && !(*info)->returnable)
		return walk->doubt;

	for (uint32_t i = 0; i < (*info)->frame_count; i++)
		callchain_push(walk->callchain, (*info)->frames[i]);
	return WALK_ON;
}

static size_t process_read(const struct walk *walk, uint64_t address,
			   size_t size)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct stack_context *context = unwinder->context;
	ssize_t got;

	if (!context->live)
		return 0;
	/*
	 * Reading a page that was never written maps the zero page, which the target
	 * cannot notice.
	 */
	got = target_read_memory(context->files->ops,
				 process_member(walk->process), address,
				 unwinder->memory,
				 MIN(size, sizeof(unwinder->memory)));
	return MAX(got, 0);
}

static enum ending ending_of_miss(const struct walk *walk)
{
	const struct memory *memory = &walk->memory;
	uint64_t distance = memory->missed - memory->start;
	uint32_t limit = walk->raw->memory_limit;

	if (distance > STACK_SIZE_MAX)
		return walk->doubt ?: ENDING_OTHER_STACK;
	if (limit && distance + sizeof(uint64_t) > limit &&
	    (memory->size >= limit || !walk->doubt))
		return limit < COPY_LARGEST ? ENDING_COPY_TOO_SMALL :
					      ENDING_COPY_AT_LIMIT;
	if (walk->doubt || walk->outer_reads)
		return walk->doubt ?: walk->fallback;

	/*
	 * The kernel stops copying at a page that was never written, such as
	 * one of a large buffer. What lies above may have changed by now, so
	 * this stack stays short; but reading the page lets later ones through.
	 */
	if (limit)
		process_read(walk, memory->start, distance + sizeof(uint64_t));
	return ENDING_COPY_STOPPED;
}

/*
 * Marks the frames from here on as tentative. They are kept only if they lead to the
 * thread's entry point.
 */
static void walk_venture(struct walk *walk, enum ending fallback)
{
	walk->doubt = fallback;
	if (walk->fallback)
		return;
	walk->fallback = fallback;
	walk->certain_count = walk->callchain->count;
}

/*
 * Continues the walk in memory that was read from the process. The result counts only
 * if the thread has not run since the snapshot.
 */
static int walk_outside(struct walk *walk, uint64_t start, size_t size,
			enum ending fallback)
{
	if (!size)
		return fallback;
	if (!walk->fallback) {
		walk->fallback = fallback;
		walk->certain_count = walk->callchain->count;
	}
	walk->outer_reads++;
	walk->memory =
		(struct memory){ walk->unwinder->memory, start, size, 0 };
	return WALK_ON;
}

/*
 * A stack can be larger than any copy, and so can one frame, as those with git's
 * packet buffer are. The rest is read from the process, if the thread still sleeps.
 */
static int outer_frames_read(struct walk *walk)
{
	uint64_t start = walk->memory.missed - OUTER_BELOW;
	uint64_t frame_size = start - walk->registers.values[ARCH_REG_SP];
	bool too_large = !walk->doubt && frame_size >= COPY_LARGEST &&
			 frame_size <= STACK_SIZE_MAX;
	enum ending ending = too_large ? ENDING_FRAME_TOO_LARGE :
					 ending_of_miss(walk);

	if (!too_large && ending != ENDING_COPY_AT_LIMIT)
		return ending;
	walk->unwinder->needed_snapshot = true;
	if (!walk->raw->runs || walk->outer_reads == OUTER_READS_MAX)
		return ending;
	return walk_outside(walk, start, process_read(walk, start, SIZE_MAX),
			    ending);
}

static int step_take(struct walk *walk, const struct rule *rule)
{
	uint64_t cfa;
	enum step_result step =
		rule_step(rule, &walk->registers, &walk->memory, &cfa);

	if (step == STEP_NO_MEMORY) {
		int result = outer_frames_read(walk);

		if (result != WALK_ON)
			return result;
		step = rule_step(rule, &walk->registers, &walk->memory, &cfa);
	}

	switch (step) {
	case STEP_DONE:
		break;
	case STEP_NO_REGISTER:
		if (walk->raw->regs_mask != ARCH_REG_MASK)
			return ENDING_PARTIAL;
		return ENDING_NO_CFI;
	default:
		return ENDING_NO_CFI;
	}

	/* Only a function that has made no call may have no frame. */
	if (!rule->signal && cfa < walk->floor + walk->is_return)
		return walk->doubt ?: ENDING_NO_CFI;
	walk->floor = rule->signal ? 0 : cfa;
	walk->is_return = !rule->signal;
	if (walk->registers.values[ARCH_REG_PC] || !walk->is_return)
		return WALK_ON;
	/* Some coroutine libraries end a stack so. On Arm, musl clears both registers. */
	if (!ARCH_CALL_PUSHES && rule->cfa.reg == ARCH_REG_SP &&
	    walk_knows(walk, ARCH_REG_FP) &&
	    !walk->registers.values[ARCH_REG_FP])
		return ENDING_WHOLE;
	return walk->doubt ?: ENDING_WHOLE;
}

static int step_by_frame_pointer(struct walk *walk, enum ending doubt)
{
	uint64_t pointer = walk->registers.values[ARCH_REG_FP];
	struct rule_buffer buffer;

	if (walk->registers.known & BIT(ARCH_REG_FP) &&
	    (pointer < walk->floor || pointer % sizeof(pointer)))
		return doubt;
	if (walk_knows(walk, ARCH_REG_FP))
		walk->unwinder->places[walk->callchain->count - 1].fp = pointer;
	walk->doubt = doubt;
	arch_frame_pointer_rule(&buffer);
	return step_take(walk, &buffer.rule);
}

static int step_from_jit(struct walk *walk)
{
	struct stack_context *context = walk->unwinder->context;
	struct rule_buffer buffer;

	for_each_runtime(runtime, context->runtimes) {
		if (runtime->stub_rule &&
		    runtime->stub_rule(callchain_root(walk->callchain)[0],
				       &walk->registers, &buffer,
				       &context->notes)) {
			walk->doubt = ENDING_NO_FRAME_POINTER;
			return step_take(walk, &buffer.rule);
		}
	}
	return step_by_frame_pointer(walk, ENDING_NO_FRAME_POINTER);
}

/* For the frames from that index on, which are all at the walk's pc. */
static void places_set(struct walk *walk, uint32_t index)
{
	while (walk->process->runtimes.count && index < walk->callchain->count)
		walk->unwinder->places[index++] = (struct frame_place){
			walk->registers.values[ARCH_REG_SP], 0
		};
}

/* One frame of code that a runtime made, and can describe. */
static int step_by_runtime(struct walk *walk)
{
	uint32_t before = walk->callchain->count;
	struct rule_buffer buffer;
	int result = WALK_DECLINED;

	array_for_each(each, &walk->process->runtimes) {
		if (result != WALK_DECLINED || !each->state ||
		    !each->runtime->step)
			continue;
		if (!callchain_has_room(walk->callchain, SCOPE_MAX + 1))
			return ENDING_TOO_DEEP;
		walk->instance = each;
		result = each->runtime->step(walk, &buffer);
	}
	if (result != WALK_ON)
		return result;
	places_set(walk, before);
	walk->doubt = ENDING_WHOLE;
	return step_take(walk, &buffer.rule);
}

/* /proc does not give the frame pointer, but the code tells where it is. */
static int frame_pointer_recover(struct walk *walk, const struct pc_info *info)
{
	struct registers *registers = &walk->registers;
	int64_t offset;
	int error;

	if (registers->known & BIT(ARCH_REG_FP))
		return 0;
	error = pc_info_frame_pointer(info, &offset);
	if (error)
		return error == -ENOENT ? 0 : error;
	registers->values[ARCH_REG_FP] =
		registers->values[ARCH_REG_SP] + offset;
	registers->known |= BIT(ARCH_REG_FP);
	walk_venture(walk, ENDING_PARTIAL);
	return 0;
}

/* No sample holds the other stack, so that too is read while the thread sleeps. */
static int stack_switch_back(struct walk *walk, struct previous_stack previous)
{
	int result = WALK_ON;

	if (previous.top_address) {
		walk->unwinder->needed_snapshot = true;
		if (!walk->raw->runs || walk->outer_reads ||
		    process_read(walk, previous.top_address,
				 sizeof(previous.sp)) != sizeof(previous.sp))
			return ENDING_OTHER_STACK;
		memcpy(&previous.sp, walk->unwinder->memory,
		       sizeof(previous.sp));
		previous.sp -= previous.depth;
		result = walk_outside(walk, previous.sp,
				      process_read(walk, previous.sp,
						   previous.depth),
				      ENDING_OTHER_STACK);
		walk->floor = previous.sp;
	}
	walk->registers.values[ARCH_REG_SP] = previous.sp;
	return result;
}

static int step_to_previous_stack(struct walk *walk, const struct pc_info *info)
{
	struct previous_stack previous;
	int result = ENDING_OTHER_STACK;

	for_each_runtime(runtime, walk->unwinder->context->runtimes)
		if (info->frame_count && runtime->previous_stack &&
		    runtime->previous_stack(walk, info->frames[0], &previous))
			result = stack_switch_back(walk, previous);
	return result == WALK_ON ? step_take(walk, info->rule) : result;
}

static int step_from(struct walk *walk, const struct pc_info *info)
{
	walk->doubt = ENDING_WHOLE;
	if (!info)
		return step_from_jit(walk);

	switch (info->exit) {
	case EXIT_RULE:
		if (frame_pointer_recover(walk, info))
			return -ENOMEM;
		if (info->inferred)
			walk->doubt = ENDING_NO_CFI;
		return step_take(walk, info->rule);
	case EXIT_FRAME_POINTER:
		return step_by_frame_pointer(walk, ENDING_NO_CFI);
	case EXIT_OUTERMOST:
		return ENDING_WHOLE;
	case EXIT_NO_FILE:
		return ENDING_NO_FILE;
	case EXIT_FILE_TIMED_OUT:
		return ENDING_FILE_TIMED_OUT;
	case EXIT_OTHER_STACK:
		return step_to_previous_stack(walk, info);
	default:
		return ENDING_NO_CFI;
	}
}

static int step_native(struct walk *walk)
{
	uint32_t before = walk->callchain->count;
	const struct pc_info *info;
	int result =
		frames_push(walk, walk->registers.values[ARCH_REG_PC], &info);

	places_set(walk, before);
	return result == WALK_ON ? step_from(walk, info) : result;
}

static int walk_memory(struct walk *walk)
{
	const struct raw_stack *raw = walk->raw;
	int result;

	walk->registers.known = raw->regs_mask;
	memcpy(walk->registers.values, raw->regs, sizeof(raw->regs));
	walk->floor = raw->regs[ARCH_REG_SP];
	walk->memory = (struct memory){ .bytes = raw->memory,
					.start = walk->floor,
					.size = raw->memory_size };
	do {
		result = step_by_runtime(walk);
		if (result == WALK_DECLINED)
			result = step_native(walk);
	} while (result == WALK_ON);

	if (result < 0 || !walk->fallback)
		return result;
	if (result == ENDING_WHOLE &&
	    (!walk->outer_reads ||
	     snapshot_still_holds(walk->unwinder->context, raw)))
		return result;
	walk->callchain->count = walk->certain_count;
	return walk->fallback;
}

/* The kernel followed frame pointers, whether or not the code keeps them. */
static int walk_chain(struct walk *walk)
{
	struct cursor cursor = cursor_over(
		walk->raw->user, walk->raw->user_count * sizeof(uint64_t));

	while (cursor.left) {
		uint64_t pc = arch_code_address(cursor_u64(&cursor));
		const struct pc_info *info;
		int result = frames_push(walk, pc, &info);

		if (result != WALK_ON)
			return result;
		if (info && info->exit == EXIT_OUTERMOST)
			return ENDING_WHOLE;
		walk->is_return = true;
		walk->doubt = ENDING_CHAIN;
	}
	return ENDING_CHAIN;
}

static int walk_with_runtimes(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	struct process *process = walk->process;
	int result;

	remote_begin(&unwinder->remote, unwinder->context->files->ops,
		     walk->raw->runs ? walk->raw->tid :
				       process_member(process));
	if (process_attach_runtimes(process, unwinder->context))
		return -ENOMEM;
	result = walk_memory(walk);
	array_for_each(each, &process->runtimes) {
		walk->instance = each;
		if (result >= 0 && each->state && each->runtime->expand)
			result = each->runtime->expand(walk, result);
	}
	unwinder_heap_copy(unwinder, walk->raw->tid)->bytes.count = 0;
	if (unwinder->remote.denied)
		notes_raise(&unwinder->context->notes, NOTE_RUNTIME_DENIED,
			    NULL);
	return result;
}

int unwind(struct unwinder *unwinder, struct process *process,
	   const struct raw_stack *raw, struct callchain *callchain)
{
	const uint64_t needed = BIT(ARCH_REG_PC) | BIT(ARCH_REG_SP);
	bool has_registers = (raw->regs_mask & needed) == needed;
	struct walk walk = {
		.unwinder = unwinder,
		.process = process,
		.raw = raw,
		.callchain = callchain,
		.first = callchain->count,
	};

	unwinder->needed_snapshot = false;
	if (!has_registers && !raw->user_count)
		return ENDING_NO_USER_STACK;
	if (raw->compat || (process && process->compat))
		return ENDING_COMPAT;
	if (!process || !process->space)
		return ENDING_UNMAPPED;
	if (has_registers && (raw->memory_size || !raw->user_count))
		return process->runtimes.count ? walk_with_runtimes(&walk) :
						 walk_memory(&walk);
	return walk_chain(&walk);
}
