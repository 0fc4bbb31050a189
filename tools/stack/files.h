/* SPDX-License-Identifier: GPL-2.0 */
/* What stack/ asks of source/, which cmd/ wires in: it opens nothing itself. */
#ifndef STACK_FILES_H
#define STACK_FILES_H

#include "base/target_file.h"
#include "record/record.h"

struct stack_files {
	/* The caller checks that a file is the one it wants. */
	struct target_files *target;
	/* The path of a build id's debug file from a server, for free(). May be NULL. */
	char *(*fetch)(struct stack_files *files, const char *build_id,
		       const char *object);

	/* Gives how much of pid's memory it read. NULL unless the run is live. */
	size_t (*read_memory)(int32_t pid, uint64_t address, void *to,
			      size_t size);

	/* Where pid's perf map is or will be. It outlasts the process. */
	struct perf_map_place *(*perf_map_locate)(struct stack_files *files,
						  int32_t pid);
	int (*perf_map_open)(const struct perf_map_place *place,
			     struct target_file *file);
	void (*perf_map_forget)(struct perf_map_place *place);

	/* A whole file of /proc or /sys, with a NUL after it, for free(). */
	char *(*read_kernel)(const char *path, size_t *size);
};

#endif
