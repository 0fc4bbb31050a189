/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who a task is, from /proc. The task may be gone at any moment, so failures
 * are silent. The parsers take text that ends with a NUL.
 */
#ifndef SOURCE_CONTAINER_H
#define SOURCE_CONTAINER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct task_status {
	/* In the task's own pid namespace. */
	int32_t inner_pid;
	int32_t inner_tid;
	/* That namespace lies below the one of /proc. */
	bool nested;
	uid_t uid; /* the one that its files get */
};

int task_status_parse(const char *text, struct task_status *status);
int task_status_read(int32_t pid, int32_t tid, struct task_status *status);

/* The inode of a process's pid namespace, or 0. */
uint64_t pid_namespace_read(int32_t pid);

/* The path in the text of /proc/PID/cgroup, which is cut up for it; or NULL. */
const char *cgroup_parse(char *text);

#define CONTAINER_NAME_SIZE 96

/* "docker:0123456789ab", if a known runtime made the cgroup. */
bool container_name(const char *cgroup, char name[CONTAINER_NAME_SIZE]);

/* The arguments joined by spaces, or only the first. For free(); or NULL. */
char *command_read(int32_t pid, bool arguments);

#define REGION_NAME_SIZE 64

/* Any mapping, with a short name: "[heap]", "libc.so.6", "[anon]". */
struct region {
	uint64_t start;
	uint64_t end;
	char name[REGION_NAME_SIZE];
};

/* Finds an address in the text of /proc/PID/maps, which is cut up for it. */
bool region_parse(char *text, uint64_t address, struct region *region);

#endif
