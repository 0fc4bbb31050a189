// SPDX-License-Identifier: GPL-2.0
#include "source/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <uapi/sleepprof.h>

#include "base/cleanup.h"
#include "base/file.h"

void id_list_deinit(struct id_list *list)
{
	array_deinit(&list->ids);
}

bool id_list_has(const struct id_list *list, int32_t id)
{
	array_for_each(listed, &list->ids)
		if (*listed == id)
			return true;
	return false;
}

/* The letters are in the order of the bits of sched_switch's prev_state. */
static uint32_t state_of_letter(char letter)
{
	static const char letters[] = "SDTtXZPI";
	const char *found = letter ? strchr(letters, letter) : NULL;

	if (found)
		return 1U << (found - letters);
	return letter == 'R' ? SLEEPPROF_STATE_RUNNING :
			       SLEEPPROF_STATE_UNKNOWN;
}

int proc_parse_stat(const char *text, struct proc_stat *stat)
{
	/* The name may hold anything, brackets and newlines too. */
	const char *open = strchr(text, '(');
	const char *close = strrchr(text, ')');
	char letter;

	if (!open || !close || close < open ||
	    sscanf(close, ") %c %" SCNd32 " %*d %*d %*d %*d %" SCNu32, &letter,
		   &stat->parent_pid, &stat->flags) != 3)
		return -EINVAL;
	snprintf(stat->comm, sizeof(stat->comm), "%.*s",
		 (int)(close - open - 1), open + 1);
	stat->state = state_of_letter(letter);
	return 0;
}

int proc_parse_mapping(char *line, struct proc_mapping *mapping)
{
	char permissions[5] = "";
	int path = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line,
		   "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %" SCNx32
		   ":%" SCNx32 " %" SCNu64 " %n",
		   &mapping->start, &mapping->end, permissions,
		   &mapping->offset, &mapping->major, &mapping->minor,
		   &mapping->inode, &path) != 7 ||
	    mapping->end < mapping->start)
		return -EINVAL;
	mapping->executable = permissions[2] == 'x';
	/* This is what perf's records call a mapping with no file. */
	mapping->path = line[path] ? line + path : "//anon";
	return 0;
}

static void set_register(struct raw_stack *stack, int index, uint64_t value)
{
	stack->regs[index] = value;
	stack->regs_mask |= BIT(index);
}

int proc_parse_syscall(const char *text, struct raw_stack *stack)
{
	static const int arguments[SYSCALL_ARG_COUNT] = ARCH_SYSCALL_ARGS;
	/* The number, the arguments if it is in a system call, sp and pc. */
	uint64_t words[SYSCALL_ARG_COUNT + 3];
	size_t count = 0;

	for (char *end; count < ARRAY_SIZE(words); text = end) {
		words[count] = strtoull(text, &end, 0);
		if (end == text)
			break;
		count++;
	}
	if (count != 3 && count != ARRAY_SIZE(words))
		return -EINVAL;
	for (size_t i = 0; i + 3 < count; i++)
		set_register(stack, arguments[i], words[i + 1]);
	set_register(stack, ARCH_REG_SP, words[count - 2]);
	set_register(stack, ARCH_REG_PC, words[count - 1]);
	return 0;
}

uint32_t proc_parse_stack(char *text, const char **names, uint32_t capacity)
{
	uint32_t count = 0;
	char *line;

	/* "[<0>] do_select+0x5d0/0x7b0" */
	while (count < capacity && (line = strsep(&text, "\n"))) {
		char *name = strchr(line, ' ');

		if (!name)
			continue;
		name++;
		name[strcspn(name, "+ ")] = '\0';
		if (*name)
			names[count++] = name;
	}
	return count;
}

int proc_read_stat(int32_t tid, struct proc_stat *stat)
{
	char text[512];
	/* Without task/, the kernel would add up all the process's threads. */
	int length = file_read_text(text, sizeof(text), "/proc/%d/task/%d/stat",
				    tid, tid);

	return length < 0 ? length : proc_parse_stat(text, stat);
}

int proc_read_cpu_time(int32_t tid, uint64_t *cpu_ns)
{
	long long value = 0;
	int error = file_read_number(&value, "/proc/%d/schedstat", tid);

	*cpu_ns = value;
	/* A kernel that keeps no scheduler statistics shows zeroes. */
	return error ?: value > 0 ? 0 : -ENODATA;
}

int32_t proc_read_tgid(int32_t tid)
{
	static const char key[] = "\nTgid:";
	char text[512];
	int length = file_read_text(text, sizeof(text), "/proc/%d/status", tid);
	const char *line = strstr(text, key);

	if (length < 0)
		return length;
	return line ? (int32_t)strtol(line + strlen(key), NULL, 10) : -EINVAL;
}

static int list_numbers(const char *path, struct id_list *list)
{
	__cleanup(closedirp) DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return -errno;
	while ((entry = readdir(folder))) {
		int32_t id = (int32_t)strtol(entry->d_name, NULL, 10);

		if (id > 0 && array_push(&list->ids, id))
			return -ENOMEM;
	}
	return 0;
}

int proc_list_processes(struct id_list *list)
{
	return list_numbers("/proc", list);
}

int proc_list_threads(int32_t pid, struct id_list *list)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, list);
}

static int list_members(const char *folder, const char *name,
			struct id_list *list)
{
	__cleanup(fclosep) FILE *file = NULL;
	char path[PATH_MAX];
	char line[32];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (!file)
		return -errno;
	while (fgets(line, sizeof(line), file)) {
		/* A thread outside our pid namespace is listed as 0. */
		int32_t tid = (int32_t)strtol(line, NULL, 10);

		if (tid > 0 && array_push(&list->ids, tid))
			return -ENOMEM;
	}
	return 0;
}

int proc_list_cgroup(const char *folder, struct id_list *list)
{
	__cleanup(closedirp) DIR *children = opendir(folder);
	int error = list_members(folder, "cgroup.threads", list);
	const struct dirent *entry;

	if (error == -ENOENT)
		error = list_members(folder, "tasks", list);
	while (!error && children && (entry = readdir(children))) {
		__cleanup(freep) char *child = NULL;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		if (asprintf(&child, "%s/%s", folder, entry->d_name) < 0) {
			child = NULL;
			return -ENOMEM;
		}
		if (proc_list_cgroup(child, list) == -ENOMEM)
			return -ENOMEM;
	}
	return error;
}

int proc_visit_mappings(int32_t tid,
			int (*visit)(void *context,
				     const struct proc_mapping *mapping),
			void *context)
{
	__cleanup(fclosep) FILE *file = NULL;
	__cleanup(freep) char *line = NULL;
	size_t capacity = 0;
	char path[32];
	int error = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	file = fopen(path, "re");
	while (file && !error && getline(&line, &capacity, file) > 0) {
		struct proc_mapping mapping;

		if (!proc_parse_mapping(line, &mapping) && mapping.executable)
			error = visit(context, &mapping);
	}
	return error;
}
