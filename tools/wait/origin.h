/* SPDX-License-Identifier: GPL-2.0 */
/* Whose code a frame is, and what a runtime's own frames say about a wait. */
#ifndef WAIT_ORIGIN_H
#define WAIT_ORIGIN_H

#include "model/language.h"

enum origin frame_origin(const struct frame *frame);
/* True for a named function of the program, as against its runtime's or a library's. */
bool frame_is_own(const struct frame *frame);

/* The row of a language's name_rules that has this user frame, or NULL. */
const struct name_rule *frame_name_rule(const struct frame *frame);

/* Whether a marker says that the frames of the stack's runtime were not read. */
bool stack_lacks_frames(const struct stack *stack);
/* The index of the innermost user frame with that pooled name, or -1. */
int stack_find_function(const struct stack *stack, const char *name);
/* The index of the nearest named caller that is the same kind of code, or -1. */
int stack_find_caller(const struct stack *stack, int place);

#endif
