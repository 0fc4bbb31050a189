/* SPDX-License-Identifier: GPL-2.0 */
/* Small files of /proc and /sys. Failures are silent. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <stddef.h>

#include "base/macros.h"

/* Gives the length, which leaves room for the NUL, or a negative errno. */
__printf(3, 4) int file_read_text(char *buffer, size_t size, const char *path,
				  ...);

__printf(2, 3) int file_read_number(long long *number, const char *path, ...);

/* All of such a file, and a NUL, for free(). NULL on failure. */
__printf(2, 3) char *file_read_all(size_t *size, const char *path, ...);

#endif
