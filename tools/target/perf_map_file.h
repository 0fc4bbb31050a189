/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the perf map that a process writes, or will write as it exits. */
#ifndef TARGET_PERF_MAP_FILE_H
#define TARGET_PERF_MAP_FILE_H

#include "model/target_ops.h"

/* A process's /tmp, and what its map file must look like. */
struct perf_map_place;

/* With live unset the process is long gone, and ran in our namespaces. */
struct perf_map_place *perf_map_locate(struct target_ops *ops, int32_t pid,
				       bool live);
int perf_map_open(const struct perf_map_place *place, struct target_file *file);
void perf_map_forget(struct perf_map_place *place);

#endif
