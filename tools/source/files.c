// SPDX-License-Identifier: GPL-2.0
#include "source/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "source/proc.h"
#include "source/remote.h"

#define PATH_FLAGS (O_PATH | O_CLOEXEC)
#define PROC_PATH_SIZE 96
#define READ_SIZE_MIN 4096
/* Start times are rounded, and so are those of files. */
#define CLOCK_SLACK_S 2

struct perf_map_place {
	int32_t pid;
	/* Its /tmp, and its name for itself. */
	int folder;
	int32_t inner_pid;
	uid_t owner;
	time_t started;
};

/* Reading these can block, or act on the machine. */
static bool is_kernel_interface(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC ||
	       system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
	       system.f_type == TRACEFS_MAGIC;
}

/* Takes over an O_PATH descriptor, which has opened nothing yet. */
static int open_if_regular(int path_fd)
{
	__cleanup(closep) int handle = path_fd;
	char path[PROC_PATH_SIZE];
	struct stat status;
	int fd;

	if (handle < 0 || fstat(handle, &status))
		return -ENOENT;
	if (!S_ISREG(status.st_mode) || !status.st_size ||
	    is_kernel_interface(handle))
		return -EINVAL;

	/* Its owner's lease would hold up a blocking open. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Where openat2() is missing or forbidden, no link is followed at all. */
static int resolve_without_links(int root, const char *path)
{
	__cleanup(closep) int at = openat(root, ".", PATH_FLAGS);
	__cleanup(freep) char *copy = strdup(path);
	char *rest = copy, *name;

	if (!copy)
		return -1;
	while (at >= 0 && (name = strsep(&rest, "/"))) {
		__cleanup(closep) int parent = take_fd(&at);

		if (strcmp(name, "..") != 0)
			at = openat(parent, *name ? name : ".",
				    PATH_FLAGS | O_NOFOLLOW);
	}
	return take_fd(&at);
}

/* Gives an O_PATH descriptor, or -1. */
static int resolve(int32_t pid, const char *path)
{
	struct open_how how = {
		.flags = PATH_FLAGS,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	__cleanup(closep) int root = -1;
	char root_path[PROC_PATH_SIZE];
	int fd;

	if (!pid)
		return open(path, PATH_FLAGS);
	snprintf(root_path, sizeof(root_path), "/proc/%d/root", pid);
	root = open(root_path, PATH_FLAGS);
	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return resolve_without_links(root, path);
	return fd;
}

int files_open(int32_t pid, const char *path)
{
	return open_if_regular(resolve(pid, path));
}

int files_open_mapped(int32_t pid, uint64_t start, uint64_t end)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		 pid, start, end);
	return files_open(0, path);
}

int files_open_program(int32_t pid)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return files_open(0, path);
}

size_t files_read_memory(int32_t pid, uint64_t address, void *to, size_t size)
{
	ssize_t got = remote_try_read(pid, address, to, size);

	return MAX(got, 0);
}

char *files_read(const char *path, size_t *size)
{
	__cleanup(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	__cleanup(freep) char *text = NULL;
	size_t capacity = 0;
	ssize_t got = 1;

	for (*size = 0; fd >= 0 && got > 0; *size += MAX(got, 0)) {
		if (capacity - *size < READ_SIZE_MIN / 2) {
			char *larger;

			capacity = MAX(2 * capacity, READ_SIZE_MIN);
			larger = realloc(text, capacity);
			if (!larger)
				return NULL;
			text = larger;
		}
		got = TEMP_FAILURE_RETRY(
			read(fd, text + *size, capacity - *size - 1));
	}
	if (got)
		return NULL;
	text[*size] = '\0';
	return take_pointer(text);
}

char *files_read_of(int32_t pid, const char *name, size_t *size)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return files_read(path, size);
}

static time_t start_time(int32_t pid)
{
	struct timespec uptime;
	struct proc_stat stat;

	if (proc_read_stat(pid, &stat) ||
	    clock_gettime(CLOCK_BOOTTIME, &uptime))
		return 0;
	return time(NULL) - uptime.tv_sec +
	       (time_t)stat.start_ticks / sysconf(_SC_CLK_TCK);
}

struct perf_map_place *perf_map_locate(int32_t pid, bool live)
{
	struct perf_map_place *place = malloc(sizeof(*place));
	struct proc_status status;

	if (!place)
		return NULL;
	*place = (struct perf_map_place){ .pid = pid,
					  .folder = -1,
					  .owner = geteuid() };
	if (live && !proc_read_status(pid, &status)) {
		place->folder = resolve(pid, "/tmp");
		place->inner_pid = status.inner_pid;
		place->owner = status.uid;
		place->started = start_time(pid);
	}
	return place;
}

/*
 * Anyone may write in /tmp, and an earlier process with this pid may have. So
 * the file must be its own or root's, and no older than it.
 */
static int perf_map_try(const struct perf_map_place *place, int folder,
			const char *prefix, int32_t pid)
{
	__cleanup(closep) int handle = -1;
	char path[PROC_PATH_SIZE];
	struct stat status;

	snprintf(path, sizeof(path), "%sperf-%d.map", prefix, pid);
	handle = openat(folder, path, PATH_FLAGS | O_NOFOLLOW);
	if (handle < 0 || fstat(handle, &status))
		return -ENOENT;
	if ((status.st_uid && status.st_uid != place->owner) ||
	    status.st_mtime + CLOCK_SLACK_S < place->started)
		return -EPERM;
	return open_if_regular(take_fd(&handle));
}

int perf_map_open(const struct perf_map_place *place)
{
	int fd = -ENOENT;

	if (place->folder >= 0)
		fd = perf_map_try(place, place->folder, "", place->inner_pid);
	return fd >= 0 ? fd :
			 perf_map_try(place, AT_FDCWD, "/tmp/", place->pid);
}

void perf_map_forget(struct perf_map_place *place)
{
	closep(&place->folder);
	free(place);
}
