// SPDX-License-Identifier: GPL-2.0
#include "source/cgroup.h"

#include <errno.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <string.h>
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

int cgroup_find(const char *name, struct cgroup_path *folder)
{
	if (is_cgroup(name)) {
		snprintf(folder->text, sizeof(folder->text), "%s", name);
		return 0;
	}
	return !find_below_root(name, folder) && is_cgroup(folder->text) ?
		       0 :
		       -ENOENT;
}

int cgroup_of_thread(int32_t tid, struct cgroup_path *folder)
{
	char text[2 * PATH_MAX] = "\n";
	char *line;

	file_read_text(text + 1, sizeof(text) - 1, "/proc/%d/cgroup", tid);
	line = strstr(text, ":perf_event:") ?: strstr(text, "\n0::");
	line = line ? strchr(line, '/') : NULL;
	if (!line)
		return -ENOENT;
	line[strcspn(line, "\n")] = '\0';
	if (!line[1] || find_below_root(line, folder) ||
	    !is_cgroup(folder->text))
		return -ENOENT;
	return 0;
}
