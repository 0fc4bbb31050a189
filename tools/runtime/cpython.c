// SPDX-License-Identifier: GPL-2.0
/* CPython. With -X perf it calls each function through a stub that has its name. */
#include "runtime/runtimes.h"
#include "unwind/arch.h"
#include "symbols/words.h"

static void stub_rule(const struct registers *registers,
		      struct rule_buffer *buffer)
{
#ifdef __x86_64__
	/* The stub's frame is one word: padding in some builds, %rbp in others. */
	rule_begin(buffer, ARCH_REG_SP, 16);
	rule_save(buffer, ARCH_REG_PC, -8);
	if (registers->values[ARCH_REG_FP] == registers->values[ARCH_REG_SP])
		rule_save(buffer, ARCH_REG_FP, -16);
#else
	arch_frame_pointer_rule(buffer);
	buffer->rule.loses_sp = false;
#endif
}

static bool cpython_step(const struct frame *frame,
			 const struct registers *registers,
			 struct rule_buffer *rule, struct notes *notes)
{
	if (!starts_with(frame->name, "py::"))
		return false;
	notes_withdraw(notes, NOTE_PYTHON);
	stub_rule(registers, rule);
	return true;
}

static void cpython_notice(const struct frame *frame, struct notes *notes)
{
	static const char *const loops[] = { "_PyEval_EvalFrameDefault",
					     "PyEval_EvalFrameEx", NULL };

	if (is_any(frame->name, loops))
		notes_raise(notes, NOTE_PYTHON, NULL);
}

const struct runtime cpython_runtime = { .step = cpython_step,
					 .notice = cpython_notice };
