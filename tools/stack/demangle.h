/* SPDX-License-Identifier: GPL-2.0 */
/* From a linker's name for something to a reader's. */
#ifndef STACK_DEMANGLE_H
#define STACK_DEMANGLE_H

#include "base/stack.h"

#define NAME_LENGTH_MAX 1024

/* Cuts off a symbol's version, and the suffixes of a compiler's clones. */
void symbol_drop_suffixes(char *name);

/*
 * Demangles C++ and Rust, and drops parameters, template arguments, hashes and
 * suffixes. Pooled.
 */
const char *demangle(struct pool *pool, const char *symbol);

#endif
