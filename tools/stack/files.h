/* SPDX-License-Identifier: GPL-2.0 */
/* What stack/ asks of source/, which cmd/ wires in: it opens nothing itself. */
#ifndef STACK_FILES_H
#define STACK_FILES_H

#include "record/record.h"

/*
 * Each gives a descriptor of a regular file, or a negative errno without a
 * message. The caller checks that it is the file it wants. The first three
 * refuse an empty one.
 */
struct stack_files {
	/* As pid sees the path, and never outside its root. 0 is ourselves. */
	int (*open)(struct stack_files *files, int32_t pid, const char *path);
	/* The very file behind a mapping or a process, even if it is deleted. */
	int (*open_mapped)(int32_t pid, uint64_t start, uint64_t end);
	int (*open_program)(int32_t pid);
	/* The debug file for a build id, from a server. May be NULL. */
	int (*fetch)(struct stack_files *files, const char *build_id,
		     const char *object);

	/* Gives how much of pid's memory it read. NULL unless the run is live. */
	size_t (*read_memory)(int32_t pid, uint64_t address, void *to,
			      size_t size);

	/* Where pid's perf map is or will be. It outlasts the process. */
	struct perf_map_place *(*perf_map_locate)(struct stack_files *files,
						  int32_t pid);
	int (*perf_map_open)(const struct perf_map_place *place);
	void (*perf_map_forget)(struct perf_map_place *place);

	/* A whole file of /proc or /sys, with a NUL after it, for free(). */
	char *(*read_kernel)(const char *path, size_t *size);
};

#endif
