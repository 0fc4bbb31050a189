/* SPDX-License-Identifier: GPL-2.0 */
/* The code that a process makes as it runs, named by its perf map file. */
#ifndef SYMBOLS_JIT_H
#define SYMBOLS_JIT_H

#include "symbols/context.h"

struct jit;

/*
 * A forked process still runs its parent's code, so parent, which may be NULL,
 * is asked second. NULL when out of memory.
 */
struct jit *jit_create(struct stack_context *context, int32_t pid,
		       struct jit *parent);
/* All three take NULL. */
struct jit *jit_hold(struct jit *jit);
void jit_put(struct jit *jit);
void jit_keep(struct jit *jit);

/* Reads what has been added to the file: once for a stack is enough. */
int jit_refresh(struct jit *jit);

/* NULL when out of memory. */
const struct frame *jit_frame(struct jit *jit, uint64_t address);

/*
 * Tries again for the frames that got no name, as some runtimes write the file
 * only on request or at exit. Returns how many still have none, or -ENOMEM.
 */
int jit_settle(struct jit *jit, bool last);

#endif
