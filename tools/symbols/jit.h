/* SPDX-License-Identifier: GPL-2.0 */
/* The code that a process makes as it runs, named by its perf map file. */
#ifndef SYMBOLS_JIT_H
#define SYMBOLS_JIT_H

#include "symbols/context.h"

struct generated;

/*
 * A forked process still runs its parent's code, so parent, which may be NULL,
 * is asked second. NULL when out of memory.
 */
struct generated *generated_create(struct stack_context *context, int32_t pid,
				   struct generated *parent);
/* All three take NULL. */
struct generated *generated_hold(struct generated *generated);
void generated_put(struct generated *generated);
void generated_keep(struct generated *generated);

/* Reads what has been added to the file: once for a stack is enough. */
int generated_refresh(struct generated *generated);

/* NULL when out of memory. */
const struct frame *generated_frame(struct generated *generated,
				    uint64_t address);

/*
 * Tries again for the frames that got no name, as some runtimes write the file
 * only on request or at exit. Returns how many still have none, or -ENOMEM.
 */
int generated_settle(struct generated *generated, bool last);

#endif
