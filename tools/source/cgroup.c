// SPDX-License-Identifier: GPL-2.0
#include "source/cgroup.h"

#include <errno.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"

DEFINE_CLEANUP(FILE *, endmntent)

/* perf uses the unified hierarchy, unless a legacy one has its controller. */
static int find_below_root(const char *name, struct cgroup_path *folder)
{
	__cleanup(endmntentp)
		FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	int error = -ENOENT;

	while (mounts && (mount = getmntent(mounts))) {
		bool legacy = !strcmp(mount->mnt_type, "cgroup") &&
			      hasmntopt(mount, "perf_event");

		if (!legacy &&
		    (!error || strcmp(mount->mnt_type, "cgroup2") != 0))
			continue;
		snprintf(folder->text, sizeof(folder->text), "%s/%s",
			 mount->mnt_dir, name + strspn(name, "/"));
		error = 0;
		if (legacy)
			break;
	}
	return error;
}

static bool is_cgroup(const char *path)
{
	struct statfs status;

	return !statfs(path, &status) &&
	       (status.f_type == CGROUP2_SUPER_MAGIC ||
		status.f_type == CGROUP_SUPER_MAGIC);
}

static bool is_in_any_hierarchy(const char *name)
{
	__cleanup(endmntentp)
		FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	struct cgroup_path folder;

	while (mounts && (mount = getmntent(mounts))) {
		snprintf(folder.text, sizeof(folder.text), "%s/%s",
			 mount->mnt_dir, name);
		if (!strncmp(mount->mnt_type, "cgroup", strlen("cgroup")) &&
		    is_cgroup(folder.text))
			return true;
	}
	return false;
}

int cgroup_find(const char *name, struct cgroup_path *folder)
{
	struct stat root, given;

	if (!is_cgroup(name)) {
		if (!find_below_root(name, folder) && is_cgroup(folder->text))
			return 0;
		return is_in_any_hierarchy(name) ? -EXDEV : -ENOENT;
	}
	if (find_below_root("/", folder) || stat(folder->text, &root) ||
	    stat(name, &given) || root.st_dev != given.st_dev)
		return -EXDEV;
	snprintf(folder->text, sizeof(folder->text), "%s", name);
	return 0;
}

struct cgroup_names cgroup_parse(char *text)
{
	struct cgroup_names names = {};
	char *line;

	while ((line = strsep(&text, "\n"))) {
		bool unified = !strcmp(strsep(&line, ":"), "0");
		const char *controllers = strsep(&line, ":");

		if (!line || line[0] != '/')
			continue;
		if (!names.shown || !names.shown[1] || (unified && line[1]))
			names.shown = line;
		if (strstr(controllers, "perf_event") ||
		    (unified && !names.perf))
			names.perf = line;
	}
	return names;
}

int cgroup_of_thread(int32_t tid, struct cgroup_path *folder)
{
	size_t size;
	__cleanup(freep) char *text =
		file_read_all(&size, "/proc/%d/cgroup", tid);
	const char *name = cgroup_parse(text).perf;

	if (!name || !name[1] || find_below_root(name, folder) ||
	    !is_cgroup(folder->text))
		return -ENOENT;
	return 0;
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

int cgroup_list_threads(const char *folder, struct id_list *list)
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
		if (cgroup_list_threads(child, list) == -ENOMEM)
			return -ENOMEM;
	}
	return error;
}
