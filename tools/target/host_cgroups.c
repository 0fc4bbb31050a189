// SPDX-License-Identifier: GPL-2.0
#include "target/host_cgroups.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "target/proc.h"

#define UP "/.."

/* The best mount so far. */
struct choice {
	bool legacy;
	/* How many levels its root lies above that of our namespace; -1 for none. */
	int height;
};

/* Moves past the leading "/..", and gives their number. */
static int skip_ups(const char **name)
{
	size_t length = strlen(UP);
	int count = 0;

	for (; !strncmp(*name, UP, length) && strchr("/", (*name)[length]);
	     *name += length)
		count++;
	return count;
}

bool cgroup_is_outside(const char *name)
{
	return skip_ups(&name);
}

static bool has_option(char *options, const char *wanted)
{
	while (options)
		if (!strcmp(strsep(&options, ","), wanted))
			return true;
	return false;
}

/* A controller is in the unified hierarchy, unless a legacy one has it. */
static void consider_mount(struct host_cgroups *host, struct choice *choice,
			   const char *controller, const char *prefix,
			   const char *line)
{
	char root_text[256], point[128], type[16], options[256];
	const char *root = root_text, *tail = strstr(line, " - ");
	bool legacy;
	int height;

	if (!tail || sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
	    sscanf(line, "%*d %*d %*s %255s %127s", root_text, point) != 2)
		return;
	legacy = controller && !strcmp(type, "cgroup") &&
		 has_option(options, controller);
	if (!legacy && (choice->legacy || strcmp(type, "cgroup2") != 0))
		return;
	if (legacy && !choice->legacy)
		*choice = (struct choice){ true, -1 };
	height = skip_ups(&root);
	/* A mount whose root has a name in it holds only one container's cgroups. */
	if (strlen(root) > 1 || height <= choice->height)
		return;
	choice->height = height;
	snprintf(host->mount, sizeof(host->mount), "%s%s", prefix, point);
}

/* mountinfo gives each mount's root relative to our namespace too. */
static void consider_mounts(struct target_ops *ops, struct host_cgroups *host,
			    struct choice *choice, const char *controller,
			    const char *process, const char *prefix)
{
	size_t size;
	__cleanup(freep) char *text =
		target_read_all(ops, &size, "/proc/%s/mountinfo", process);
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n")))
		consider_mount(host, choice, controller, prefix, line);
}

static bool holds_us(struct target_ops *ops, const char *mount,
		     const char *cgroup)
{
	size_t size;
	__cleanup(freep) char *text =
		target_read_all(ops, &size, "%s%s/cgroup.procs", mount, cgroup);
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n")))
		if (strtol(line, NULL, 10) == ops->own_pids[0])
			return true;
	return false;
}

/*
 * The kernel tells only how deep our namespace's root lies. It is the one cgroup at
 * that depth in which, or below which, we find ourselves. This extends host->own_root,
 * and leaves it as it was on failure.
 */
static bool find_own_root(struct target_ops *ops, struct host_cgroups *host,
			  int depth, const char *own_name)
{
	size_t length = strlen(host->own_root), size = 0;
	__cleanup(freep) char *names = NULL;
	struct cgroup_path folder;

	snprintf(folder.text, sizeof(folder.text), "%s%s", host->mount,
		 host->own_root);
	if (!depth)
		return holds_us(ops, folder.text, own_name);
	names = ops->read_all(ops, QUERY_FOLDER, folder.text, SIZE_MAX, &size);
	for (const char *name = names; names && name < names + size;
	     name += strlen(name) + 1) {
		if (*name != '/')
			continue;
		snprintf(host->own_root + length,
			 sizeof(host->own_root) - length, "%s", name);
		if (find_own_root(ops, host, depth - 1, own_name))
			return true;
	}
	host->own_root[length] = '\0';
	return false;
}

const char *cgroup_name_in(char *text, const char *controller)
{
	const char *name = NULL;
	char *line;

	while ((line = strsep(&text, "\n"))) {
		bool unified = !strcmp(strsep(&line, ":"), "0");
		char *controllers = strsep(&line, ":");

		if ((unified && !name) ||
		    (controller && has_option(controllers, controller)))
			name = line;
	}
	return name && *name == '/' ? name : NULL;
}

static bool search(struct target_ops *ops, struct host_cgroups *host,
		   const char *controller)
{
	size_t size;
	__cleanup(freep) char *text =
		target_read_all(ops, &size, "/proc/self/cgroup");
	const char *own_name = cgroup_name_in(text, controller);
	struct choice choice = { .height = -1 };

	if (!own_name || cgroup_is_outside(own_name))
		return false;
	consider_mounts(ops, host, &choice, controller, "self", "");
	/* Any other pid 1 is a container's, whose mounts could make a read hang. */
	if (proc_read_pid_namespace(ops, 1) == INITIAL_PID_NAMESPACE)
		consider_mounts(ops, host, &choice, controller, "1",
				"/proc/1/root");
	return !choice.height ||
	       (choice.height > 0 &&
		find_own_root(ops, host, choice.height, own_name));
}

int host_cgroups_find(struct target_ops *ops, struct host_cgroups *host,
		      const char *controller, const char *name,
		      struct cgroup_path *folder)
{
	int ups = skip_ups(&name);
	const char *end;

	if (!host->searched && !search(ops, host, controller))
		host->mount[0] = '\0';
	host->searched = true;
	end = host->own_root + (ups ? strlen(host->own_root) : 0);
	for (; ups && end; ups--)
		end = memrchr(host->own_root, '/', end - host->own_root);
	if (!host->mount[0] || !end)
		return -ENOENT;
	name += strspn(name, "/");
	snprintf(folder->text, sizeof(folder->text), "%s%.*s%s%s", host->mount,
		 (int)(end - host->own_root), host->own_root,
		 *name || end == host->own_root ? "/" : "", name);
	return (int)strlen(host->mount);
}
