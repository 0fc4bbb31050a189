/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the cgroups that perf can be limited to. Failures are silent. */
#ifndef SOURCE_CGROUP_H
#define SOURCE_CGROUP_H

#include <limits.h>
#include <stdint.h>

struct cgroup_path {
	char text[PATH_MAX];
};

/* name is a folder, or a path as /proc/PID/cgroup gives it. */
int cgroup_find(const char *name, struct cgroup_path *folder);

/* Gives -ENOENT for a thread in the root cgroup. */
int cgroup_of_thread(int32_t tid, struct cgroup_path *folder);

#endif
