/* SPDX-License-Identifier: GPL-2.0 */
/* All that is known about one pc in a binary, worked out once. */
#ifndef UNWIND_PC_INFO_H
#define UNWIND_PC_INFO_H

#include "symbols/binary.h"
#include "unwind/rule.h"

enum pc_info_exit {
	/* By its rule. */
	EXIT_RULE,
	/* There is no rule, but there may be a frame pointer. */
	EXIT_FRAME_POINTER,
	/* The thread began here. */
	EXIT_OUTERMOST,
	EXIT_NO_CFI,
	EXIT_NO_FILE,
	EXIT_FILE_TIMED_OUT,
	EXIT_OTHER_STACK,
};

struct pc_info {
	UT_hash_handle hh;
	uint64_t key;
	enum pc_info_exit exit;
	struct rule *rule;
	/* If the rule needs the frame pointer. Read it by pc_info_frame_pointer(). */
	struct frame_pointer *frame_pointer;
	/*
	 * The rule was inferred from the code, so the return address that it gives is
	 * checked.
	 */
	bool inferred;
	/* The pc could be a return address. This is how an inferred rule is checked. */
	bool returnable;
	/*
	 * The pc has no name, and only background samples have met it, so no note
	 * says so yet.
	 */
	bool owes_note;
	/* It lasts only until the next pc_info_get() of its binary. */
	bool is_scratch;
	/* Innermost first: all but the last are inlined. A wrapper of Go's has none. */
	uint32_t frame_count;
	const struct frame *frames[];
};

/*
 * For the pc at an offset in a file that pid maps. A return address stands for
 * the call before it. The binary owns the site. NULL when out of memory.
 */
const struct pc_info *pc_info_get(struct binary *binary,
				  struct stack_context *context, int32_t pid,
				  uint64_t offset, bool is_return);

/*
 * How far above the stack pointer the frame pointer is, if the rule needs it. That is
 * wrong after alloca(), so the caller must check it. Gives 0, -ENOENT or -ENOMEM.
 */
int pc_info_frame_pointer(const struct pc_info *info, int64_t *offset);

/* Loads the binary and its unwind tables, unless that has been done. */
int unwind_table_load(struct binary *binary, struct stack_context *context,
		      int32_t pid);
void unwind_table_keep(const struct binary *binary, struct pool *pool);

#endif
