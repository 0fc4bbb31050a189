/* SPDX-License-Identifier: GPL-2.0 */
/* Names that are found after their frames have gone out. */
#ifndef SYMBOLS_DEFERRED_H
#define SYMBOLS_DEFERRED_H

#include "symbols/context.h"
#include "symbols/dwarf.h"

/* Sets a frame's source and line. Gives 0 or -ENOMEM. */
int frame_place(struct pool *pool, struct frame *like,
		const struct dwarf_scope *scope);

/* The frame takes on like's name at the next late_deliver(). */
int deferred_rename(struct stack_context *context, const struct frame *frame,
		    const struct frame *like);

/* A server may know more about the frame at this link-time address. */
int deferred_want(struct stack_context *context, const struct frame *frame,
		  uint64_t address);

/* Asks the server, which is slow: never while recording. */
int deferred_fetch(struct stack_context *context);

int deferred_deliver(struct stack_context *context, struct sink *sink);
/* Call it after late_deliver(). */
void deferred_keep(const struct stack_context *context);
void deferred_deinit(struct stack_context *context);

#endif
