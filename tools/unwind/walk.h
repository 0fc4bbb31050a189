/* SPDX-License-Identifier: GPL-2.0 */
/* A walk of a user stack that is under way, as a runtime sees it. */
#ifndef UNWIND_WALK_H
#define UNWIND_WALK_H

#include "base/cursor.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

/* Beside the endings, which are not negative, and errors. */
#define WALK_ON ENDING_COUNT
/* From a runtime's step(): the code is not its own. */
#define WALK_DECLINED (ENDING_COUNT + 1)

struct walk {
	struct unwinder *unwinder;
	struct process *process;
	/* The one of the process's runtimes that is being asked. */
	struct runtime_instance *instance;
	const struct raw_stack *raw;
	struct callchain *callchain;
	/* The frames before this one are the kernel's. */
	uint32_t first;
	struct registers registers;
	struct memory memory;
	/* The CFA of the last frame: callers lie above it. */
	uint64_t floor;
	bool is_return;
	/* How the walk ends if the pc came from a guess that proves false. */
	enum ending doubt;
	/*
	 * If the walk does not reach the entry point, the callchain is cut back to
	 * this length, with this ending.
	 */
	uint32_t certain_count;
	enum ending fallback;
	/* Of parts of the stack beyond the copy. */
	unsigned int outer_reads;
	bool refreshed;
	/* The first of the runtime's frames that nothing has confirmed yet; 0 for none. */
	uint32_t unconfirmed;
};

/* Frames count from the leaf. */
static inline const struct frame **walk_frame(const struct walk *walk,
					      uint32_t index)
{
	return &walk->callchain->frames[CALLCHAIN_MAX - 1 - index];
}

/*
 * Gives the ending that begins a stack with this marker, a constant. If it ends in
 * "frames not read]", findings name none of the stack's native functions.
 */
static inline int walk_end_with(struct walk *walk, const char *marker)
{
	walk->unwinder->marker = marker;
	return ENDING_RUNTIME;
}

/*
 * Puts these frames, of which there is at least one, innermost first, in place of those
 * from one index up to another. It keeps the places true. Gives false if there is no room.
 */
bool walk_replace(struct walk *walk, uint32_t from, uint32_t to,
		  const struct frame *const *frames, uint32_t count);

static inline bool walk_knows(const struct walk *walk, int reg)
{
	return walk->registers.known & BIT(reg);
}

/* A word of the copy that the walk began with, or 0. */
static inline uint64_t walk_copied_word(const struct walk *walk,
					uint64_t address)
{
	struct cursor cursor =
		cursor_over(walk->raw->memory, walk->raw->memory_size);

	cursor_bytes(&cursor, address - walk->raw->regs[ARCH_REG_SP]);
	return cursor_u64(&cursor);
}

#endif
