/* SPDX-License-Identifier: GPL-2.0 */
/* What unwind/ asks of target/, which cmd/ wires in: it opens nothing itself. */
#ifndef MODEL_STACK_FILES_H
#define MODEL_STACK_FILES_H

#include "model/target_ops.h"
#include "model/record.h"

struct stack_files {
	struct target_ops *ops;
	/* The path of a build id's debug file from a server, for free(). May be NULL. */
	char *(*fetch)(struct stack_files *files, const char *build_id,
		       const char *object);

	/* Where pid's perf map is or will be. It outlasts the process. */
	struct perf_map_place *(*perf_map_locate)(struct stack_files *files,
						  int32_t pid);
	int (*perf_map_open)(const struct perf_map_place *place,
			     struct target_file *file);
	void (*perf_map_forget)(struct perf_map_place *place);
};

#endif
