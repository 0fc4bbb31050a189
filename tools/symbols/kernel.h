/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's part of a stack. */
#ifndef SYMBOLS_KERNEL_H
#define SYMBOLS_KERNEL_H

#include "symbols/context.h"
#include "model/callchain.h"

struct kernel;

/* Reads the kernel's symbols. NULL when out of memory. */
struct kernel *kernel_create(struct stack_context *context);
void kernel_destroy(struct kernel *kernel);

void kernel_keep(const struct kernel *kernel);

/* Where the kernel or a module was when perf made a recording. */
int kernel_mapping(struct kernel *kernel, const struct mmap_record *mapping);

/* What the kernel's frames say about the user frames beneath them. */
enum kernel_trait {
	/* Entered from nowhere, as a kernel thread is. */
	KERNEL_BORN = 1 << 0,
	/* In exit or exec, which take the address space away. */
	KERNEL_LEAVING = 1 << 1,
};

/* Begins an empty callchain. Returns the traits, or -ENOMEM. */
int kernel_resolve(struct kernel *kernel, const struct raw_stack *raw,
		   struct callchain *callchain);

#endif
