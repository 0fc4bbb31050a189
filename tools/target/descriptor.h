/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a descriptor stands for at this moment, by /proc. Only /proc's own links
 * are read, and never the file systems behind them.
 */
#ifndef TARGET_DESCRIPTOR_H
#define TARGET_DESCRIPTOR_H

#include <uapi/sleepprof.h>

#include "model/target_ops.h"

/* Gives false unless it is a path, a pipe or a socket. Of a socket it gives only the inode. */
bool descriptor_read(struct target_ops *ops, int32_t pid, int32_t tid, int fd,
		     struct sleepprof_file *file);

typedef int descriptor_visitor(void *context, int32_t pid,
			       const struct sleepprof_file *file);

/* Visits each of them, and takes it off *budget. Gives -E2BIG if that runs out. */
int descriptors_visit(struct target_ops *ops, int32_t pid, size_t *budget,
		      descriptor_visitor *visit, void *context);

#endif
