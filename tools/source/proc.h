/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc says of tasks. They come and go, so failures are silent. */
#ifndef SOURCE_PROC_H
#define SOURCE_PROC_H

#include "base/array.h"
#include "source/event.h"

/* In proc_stat.flags. */
#define PROC_EXITING 0x4
#define PROC_KERNEL_THREAD 0x200000

struct proc_stat {
	char comm[64];
	uint32_t state; /* SLEEPPROF_STATE_* */
	int32_t parent_pid;
	uint32_t flags;
};

struct proc_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;
	uint32_t major;
	uint32_t minor;
	bool executable;
	const char *path;
};

struct id_list {
	ARRAY(int32_t) ids;
};

void id_list_deinit(struct id_list *list);
bool id_list_has(const struct id_list *list, int32_t id);

/* The parsers take a file's text, and give 0 or -EINVAL. */
int proc_parse_stat(const char *text, struct proc_stat *stat);
/* Cuts the newline off the line, into which the path then points. */
int proc_parse_mapping(char *line, struct proc_mapping *mapping);
/* Sets the registers that the text gives. */
int proc_parse_syscall(const char *text, struct raw_stack *stack);
/* Cuts text up into names, leaf first, and returns how many. */
uint32_t proc_parse_stack(char *text, const char **names, uint32_t capacity);

int proc_read_stat(int32_t tid, struct proc_stat *stat);

int proc_read_cpu_time(int32_t tid, uint64_t *cpu_ns);

/* Gives the process that a thread belongs to, or a negative errno. */
int32_t proc_read_tgid(int32_t tid);

/* Each appends to list. */
int proc_list_processes(struct id_list *list);
int proc_list_threads(int32_t pid, struct id_list *list);
/* The threads of a cgroup and of all below it. */
int proc_list_cgroup(const char *folder, struct id_list *list);

/* Calls visit for each executable mapping, until it fails. */
int proc_visit_mappings(int32_t tid,
			int (*visit)(void *context,
				     const struct proc_mapping *mapping),
			void *context);

#endif
