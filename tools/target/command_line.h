/* SPDX-License-Identifier: GPL-2.0 */
/* How much of a command line goes into a profile. Arguments can be secrets. */
#ifndef TARGET_COMMAND_LINE_H
#define TARGET_COMMAND_LINE_H

#include "model/target_ops.h"

enum arguments_kept {
	/* Those that name existing files. */
	ARGUMENTS_FILES,
	ARGUMENTS_NONE,
	ARGUMENTS_ALL,
};

/*
 * Takes words that each end in a NUL, and leaves one string of those that are
 * kept. Files are looked for as pid would, or as we would if it is 0.
 */
void command_line_join(struct target_files *files, int32_t pid,
		       enum arguments_kept kept, char *words, size_t size);

/* That of a running process, for free(); or NULL. */
char *command_line_read(struct target_ops *ops, int32_t pid,
			enum arguments_kept kept);

#endif
