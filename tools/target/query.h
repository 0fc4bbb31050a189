/* SPDX-License-Identifier: GPL-2.0 */
/* The live answers to target_ops.read() and read_all(). */
#ifndef TARGET_QUERY_H
#define TARGET_QUERY_H

#include "model/target_ops.h"

ssize_t query_read(struct target_ops *ops, enum target_query query,
		   const char *path, void *to, size_t size);
char *query_read_all(struct target_ops *ops, enum target_query query,
		     const char *path, size_t limit, size_t *size);

#endif
