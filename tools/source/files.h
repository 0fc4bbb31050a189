/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Opens the files of a target, which chooses their paths and may mean harm.
 * What comes back is a regular file that is not empty, opened for reading, or a
 * negative errno with no message. No FIFO or device is ever opened.
 */
#ifndef SOURCE_FILES_H
#define SOURCE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As pid sees the path: links cannot lead out of its root. 0 is ourselves. */
int files_open(int32_t pid, const char *path);

/* This takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
int files_open_mapped(int32_t pid, uint64_t start, uint64_t end);
int files_open_program(int32_t pid);

/*
 * Gives how much of pid's memory it read. A page that was never written then
 * maps the kernel's page of zeroes, which pid cannot tell.
 */
size_t files_read_memory(int32_t pid, uint64_t address, void *to, size_t size);

/* A process's /tmp, and what its map file must look like. */
struct perf_map_place;

/* With live unset the process is long gone, and ran in our namespaces. */
struct perf_map_place *perf_map_locate(int32_t pid, bool live);
int perf_map_open(const struct perf_map_place *place);
void perf_map_forget(struct perf_map_place *place);

/* All of a file of /proc or /sys, and a NUL, for free(). NULL on failure. */
char *files_read(const char *path, size_t *size);
char *files_read_of(int32_t pid, const char *name, size_t *size);

#endif
