// SPDX-License-Identifier: GPL-2.0
#include "source/container.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "source/files.h"
#include "source/proc.h"

#define COMMAND_SIZE 4096
#define ID_LENGTH 64
/* As the runtimes' own tools abbreviate it. */
#define SHORT_ID_LENGTH 12

/* The last of the numbers on a line. Returns how many there are. */
static int numbers_parse(const char *text, const char *label, long *last)
{
	const char *at = strstr(text, label);
	int count = 0;
	char *end;

	if (!at)
		return 0;
	for (at += strlen(label); *at == '\t'; at = end, count++)
		*last = strtol(at + 1, &end, 10);
	return count;
}

/* The kernel escapes a newline in the task's name, so labels cannot be faked. */
int task_status_parse(const char *text, struct task_status *status)
{
	long pid = 0, tid = 0, uid = 0;
	int depth = numbers_parse(text, "\nNStgid:", &pid);

	if (!depth || !numbers_parse(text, "\nNSpid:", &tid) ||
	    !numbers_parse(text, "\nUid:", &uid))
		return -EINVAL;
	*status = (struct task_status){ (int32_t)pid, (int32_t)tid, depth > 1,
					(uid_t)uid };
	return 0;
}

int task_status_read(int32_t pid, int32_t tid, struct task_status *status)
{
	__cleanup(freep) char *text = NULL;
	char name[32];
	size_t size;

	snprintf(name, sizeof(name), "task/%d/status", tid);
	text = files_read_of(pid, name, &size);
	return text ? task_status_parse(text, status) : -ESRCH;
}

uint64_t pid_namespace_read(int32_t pid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* The unified hierarchy; where that is unused, the first one that is not. */
const char *cgroup_parse(char *text)
{
	const char *found = NULL;
	char *line;

	while ((line = strsep(&text, "\n"))) {
		const char *number = strsep(&line, ":");

		strsep(&line, ":");
		if (!line || line[0] != '/')
			continue;
		if (!found || !found[1] || (line[1] && !strcmp(number, "0")))
			found = line;
	}
	return found;
}

static const char *id_runtime(const char *cgroup, const char *id)
{
	static const char *const runtimes[][2] = {
		{ "docker", "docker" },		{ "libpod", "podman" },
		{ "containerd", "containerd" }, { "crio", "crio" },
		{ "kubepods", "kubernetes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (memmem(cgroup, id - cgroup, runtimes[i][0],
			   strlen(runtimes[i][0])))
			return runtimes[i][1];
	return "container";
}

/* The innermost id counts. A runtime's monitor is outside its container. */
static bool name_by_id(const char *cgroup, char *name)
{
	const char *id = NULL;

	for (const char *at = cgroup; *at;) {
		size_t length = strspn(at, "0123456789abcdef");

		if (length == ID_LENGTH)
			id = at;
		at += length ?: 1;
	}
	if (!id || strstr(cgroup, "-conmon-"))
		return false;
	snprintf(name, CONTAINER_NAME_SIZE, "%s:%.*s", id_runtime(cgroup, id),
		 SHORT_ID_LENGTH, id);
	return true;
}

bool container_name(const char *cgroup, char name[CONTAINER_NAME_SIZE])
{
	static const char *const prefixes[][2] = {
		{ "/lxc.payload.", "lxc" },
		{ "/lxc/", "lxc" },
		{ "/systemd-nspawn@", "machine" },
		{ "/machine.slice/machine-", "machine" },
	};

	if (name_by_id(cgroup, name))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *at = strstr(cgroup, prefixes[i][0]);

		if (!at)
			continue;
		at += strlen(prefixes[i][0]);
		snprintf(name, CONTAINER_NAME_SIZE, "%s:%.*s", prefixes[i][1],
			 (int)strcspn(at, "/."), at);
		return true;
	}
	return false;
}

char *command_read(int32_t pid, bool arguments)
{
	char text[COMMAND_SIZE];
	int size = file_read_text(text, sizeof(text), "/proc/%d/cmdline", pid);

	while (size > 0 && !text[size - 1])
		size--;
	if (size <= 0)
		return NULL;
	text[size] = '\0';

	/* A process that sets its title joins the words itself. */
	if (!arguments)
		return strndup(text, strcspn(text, " "));
	for (int i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	return strdup(text);
}

bool region_parse(char *text, uint64_t address, struct region *region)
{
	struct proc_mapping mapping;
	char *line;

	while ((line = strsep(&text, "\n"))) {
		if (proc_parse_mapping(line, &mapping) ||
		    address < mapping.start || address >= mapping.end)
			continue;
		region->start = mapping.start;
		region->end = mapping.end;
		snprintf(region->name, sizeof(region->name), "%s",
			 strcmp(mapping.path, "//anon") ?
				 basename(mapping.path) :
				 "[anon]");
		return true;
	}
	return false;
}
