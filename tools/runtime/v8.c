// SPDX-License-Identifier: GPL-2.0
/* V8, as Node has it. */
#include "runtime/runtimes.h"
#include "symbols/words.h"

static bool v8_detect(const char *path)
{
	return !strcmp(basename(path), "node") ||
	       starts_with(basename(path), "libnode.so");
}

static bool v8_borrows_frame(const char *name)
{
	return starts_with(name, "Builtins_");
}

const struct runtime v8_runtime = { .detect = v8_detect,
				    .advice = NOTE_NODE,
				    .borrows_frame = v8_borrows_frame };
