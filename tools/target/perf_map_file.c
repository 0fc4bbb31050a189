// SPDX-License-Identifier: GPL-2.0
#include "target/perf_map_file.h"

#include <errno.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/duration.h"
#include "target/proc.h"

/* Start times are rounded, and so are those of files. */
#define CLOCK_SLACK_S 2

struct perf_map_place {
	struct target_files *files;
	int32_t pid;
	/* The process's /tmp, if it has a mount namespace of its own. */
	struct target_file folder;
	/* The process's pid in its own namespace; 0 if it was not seen alive. */
	int32_t inner_pid;
	uid_t owner;
	time_t started;
};

static time_t start_time(struct target_ops *ops, int32_t pid)
{
	uint64_t boot_ns = ops->clock(ops, CLOCK_REALTIME) -
			   ops->clock(ops, CLOCK_BOOTTIME);
	struct proc_stat stat;

	if (proc_read_stat(ops, pid, &stat))
		return 0;
	return (time_t)(boot_ns / NS_PER_S +
			stat.start_ticks / sysconf(_SC_CLK_TCK));
}

struct perf_map_place *perf_map_locate(struct target_ops *ops, int32_t pid,
				       bool live)
{
	struct target_path folder = { TARGET_FILE_FOLDER, pid, .path = "/tmp" };
	struct perf_map_place *place = malloc(sizeof(*place));
	struct proc_status status;

	if (!place)
		return NULL;
	*place = (struct perf_map_place){ .files = ops->files,
					  .pid = pid,
					  .owner = geteuid() };
	if (live && !proc_read_status(ops, pid, &status)) {
		ops->files->open(ops->files, &folder, &place->folder);
		place->inner_pid = status.inner_pid;
		place->owner = status.uid;
		place->started = start_time(ops, pid);
	}
	return place;
}

/*
 * Anyone may write in /tmp, and an earlier process with this pid may have. So
 * the file must be its own or root's, and no older than it.
 */
static int perf_map_try(const struct perf_map_place *place, int32_t root_pid,
			int32_t named_pid, struct target_file *file)
{
	const struct target_file *folder =
		root_pid && place->folder.files ? &place->folder : NULL;
	char path[32];
	struct target_path where = { TARGET_FILE_PERF_MAP, root_pid,
				     .folder = folder, .path = path };
	int error;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", named_pid);
	error = place->files->open(place->files, &where, file);
	if (error)
		return error;
	if ((!file->stat.owner || file->stat.owner == place->owner) &&
	    (time_t)(file->stat.modified_ns / NS_PER_S) + CLOCK_SLACK_S >=
		    place->started)
		return 0;
	target_file_close(file);
	return -EPERM;
}

int perf_map_open(const struct perf_map_place *place, struct target_file *file)
{
	if (place->inner_pid &&
	    !perf_map_try(place, place->pid, place->inner_pid, file))
		return 0;
	if (place->inner_pid && place->inner_pid != place->pid &&
	    !place->folder.files &&
	    !perf_map_try(place, 0, place->inner_pid, file))
		return 0;
	return perf_map_try(place, 0, place->pid, file);
}

void perf_map_forget(struct perf_map_place *place)
{
	target_file_close(&place->folder);
	free(place);
}
