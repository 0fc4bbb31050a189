/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Asks the running kernel for one symbol at a time, through BPF. A profile needs a few
 * hundred, and printing all of /proc/kallsyms takes the kernel a tenth of a second.
 */
#ifndef SYMBOLS_KERNEL_QUERY_H
#define SYMBOLS_KERNEL_QUERY_H

#include "model/target_ops.h"

/* All zeroes cannot be asked. */
struct kernel_query {
	struct target_ops *ops;
	/* The kernel's own code. */
	uint64_t start, end;
	/* Holds the strings of the latest answer. */
	struct bpf_symbol answer;
};

struct kernel_function {
	const char *name;
	const char *module; /* empty for the kernel itself */
	uint64_t offset; /* from the start of either */
};

/* Leaves it all zeroes if BPF is not loaded, or the kernel hides its addresses. */
void kernel_query_init(struct kernel_query *query, struct target_ops *ops);

/* The address of a module in the text of /proc/modules, or 0. A space ends @name. */
uint64_t module_start(const char *modules, const char *name);

/* Each gives false if there is no such function. */
bool kernel_query_address(struct kernel_query *query, uint64_t address,
			  struct kernel_function *function);
bool kernel_query_name(struct kernel_query *query, const char *name,
		       struct kernel_function *function);

#endif
