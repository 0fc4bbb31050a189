// SPDX-License-Identifier: GPL-2.0
#include "target/file_server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/duration.h"
#include "base/macros.h"
#include "base/redact.h"
#include "target/pages.h"

#define SOCKET_FD 0
#define PATH_FLAGS (O_PATH | O_CLOEXEC)
#define PROC_PATH_SIZE 64
#define IDLE_THREAD_MAX 2

struct answer {
	struct file_reply reply;
	char data[FILE_READ_MAX];
	size_t size;
};

static int open_proc_link(int32_t pid, const char *name)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, PATH_FLAGS);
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
static int resolve(int32_t pid, const char *path, int flags)
{
	struct open_how how = {
		.flags = PATH_FLAGS | flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	__cleanup(closep) int root = -1;
	int fd;

	if (!pid)
		return open(path, PATH_FLAGS | flags);
	root = open_proc_link(pid, "root");
	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return resolve_without_links(root, path);
	return fd;
}

static int link_flags(const struct file_request *request)
{
	return request->kind == TARGET_FILE_PERF_MAP ? O_NOFOLLOW : 0;
}

/* Reading these can block, or act on the machine. */
static bool is_kernel_interface(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC ||
	       system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
	       system.f_type == TRACEFS_MAGIC;
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Takes over an O_PATH descriptor, which has opened nothing yet. */
static int open_if_regular(int path_fd, struct target_stat *described)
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
	*described = (struct target_stat){
		.size = status.st_size,
		.device = status.st_dev,
		.inode = status.st_ino,
		.modified_ns = nanoseconds(status.st_mtim),
		.recent_ns = nanoseconds(status.st_mtim),
		.owner = status.st_uid,
		.changed_ns = nanoseconds(status.st_ctim),
	};

	/* Its owner's lease would hold up a blocking open. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static bool has_own_mounts(int32_t pid)
{
	char path[PROC_PATH_SIZE];
	struct stat ours, theirs;

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", pid);
	return pid && !stat("/proc/self/ns/mnt", &ours) &&
	       !stat(path, &theirs) && ours.st_ino != theirs.st_ino;
}

static uint64_t mount_id(int fd, const char *path)
{
	struct statx status;

	if (statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID,
		  &status) ||
	    !(status.stx_mask & STATX_MNT_ID))
		return 0;
	return status.stx_mnt_id;
}

/*
 * An open file keeps its mount busy, and no record tells when a library is
 * unloaded. So only files on the root of a mount namespace stay open.
 */
static bool may_hold(int fd, int32_t pid)
{
	uint64_t id = mount_id(fd, "");
	char root[PROC_PATH_SIZE];

	snprintf(root, sizeof(root), "/proc/%d/root/", pid);
	return id && (id == mount_id(AT_FDCWD, "/") ||
		      (has_own_mounts(pid) && id == mount_id(AT_FDCWD, root)));
}

/* A quarter of the descriptors is left for files that are opened for each read. */
static bool has_room_for(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) ||
	       (rlim_t)fd < limit.rlim_cur / 4 * 3;
}

/* Takes over the descriptor. */
static int handle_if_room(int fd)
{
	if (has_room_for(fd))
		return fd;
	close(fd);
	return FILE_NO_ROOM;
}

static int open_folder(const struct file_request *request)
{
	int fd = has_own_mounts(request->pid) ?
			 resolve(request->pid, request->text, O_DIRECTORY) :
			 -1;

	return fd < 0 ? -ENOENT : handle_if_room(fd);
}

static int open_file(const struct file_request *request,
		     struct target_stat *stat)
{
	bool in_folder = request->handle >= 0;
	__cleanup(closep) int fd = open_if_regular(
		in_folder ? openat(request->handle, basename(request->text),
				   PATH_FLAGS | O_NOFOLLOW) :
			    resolve(request->pid, request->text,
				    link_flags(request)),
		stat);

	if (fd < 0)
		return take_fd(&fd);
	return in_folder || may_hold(fd, request->pid) ?
		       handle_if_room(take_fd(&fd)) :
		       FILE_NOT_HELD;
}

/* Takes over an O_PATH descriptor. */
static int open_if_same(const struct file_request *request, int path_fd)
{
	const struct target_stat *wanted = &request->stat;
	struct target_stat found = {};
	__cleanup(closep) int fd = open_if_regular(path_fd, &found);

	if (fd < 0 || found.device != wanted->device ||
	    found.inode != wanted->inode ||
	    (request->kind != TARGET_FILE_PERF_MAP &&
	     found.modified_ns != wanted->modified_ns))
		return -ESTALE;
	return take_fd(&fd);
}

static int reopen(const struct file_request *request)
{
	int flags = link_flags(request);
	int fd = open_if_same(request,
			      resolve(request->pid, request->text, flags));

	if (fd < 0 && request->pid)
		fd = open_if_same(request, resolve(0, request->text, flags));
	if (fd < 0 && request->pid)
		fd = open_if_same(request, open_proc_link(request->pid, "exe"));
	return fd;
}

static int read_file(const struct file_request *request, struct answer *answer)
{
	__cleanup(closep) int own = request->handle < 0 ? reopen(request) : -1;
	int fd = request->handle < 0 ? own : request->handle;
	ssize_t size;

	if (fd < 0)
		return fd;
	size = pread(fd, answer->data, MIN(request->size, sizeof(answer->data)),
		     (off_t)request->offset);
	answer->size = MAX(size, 0);
	return size < 0 ? -errno : (int)size;
}

static int copy_file(const struct file_request *request, struct answer *answer)
{
	__cleanup(closep) int from = reopen(request);
	__cleanup(closep) int to = memfd_create("copy", MFD_CLOEXEC);

	if (from < 0 || to < 0)
		return -EIO;
	if (!has_room_for(to))
		return FILE_NO_ROOM;
	if (ftruncate(to, (off_t)request->stat.size))
		return -errno;
	for (uint64_t left = request->stat.size; left;) {
		ssize_t size = read(from, answer->data,
				    MIN(left, sizeof(answer->data)));

		if (size <= 0 || write(to, answer->data, size) != size)
			return -EIO;
		left -= size;
	}
	return take_fd(&to);
}

static bool names_a_file(int32_t pid, int folder, const char *word)
{
	__cleanup(closep) int fd = -1;

	/* An option may hold a secret, which a file server should not be asked for. */
	if (*word == '/')
		fd = resolve(pid, word, O_NOFOLLOW);
	else if (*word != '-')
		fd = openat(folder, word, PATH_FLAGS | O_NOFOLLOW);
	return fd >= 0;
}

static int filter_arguments(const struct file_request *request,
			    struct answer *answer)
{
	__cleanup(closep) int folder = open_proc_link(request->pid, "cwd");
	const char *end = request->text + request->size;

	for (const char *word = request->text; word < end;
	     word += strlen(word) + 1) {
		size_t length = strlen(word);

		if (word != request->text &&
		    !names_a_file(request->pid, folder, word))
			continue;
		/* A process that sets its title joins the words itself. */
		if (word == request->text && title_length(word) < length &&
		    !names_a_file(request->pid, folder, word))
			length = title_length(word);
		memcpy(answer->data + answer->size, word, length);
		answer->size += length;
		answer->data[answer->size++] = '\0';
	}
	return (int)answer->size;
}

static int read_memory(const struct file_request *request,
		       struct answer *answer)
{
	struct memory_range range = { .tid = request->pid,
				      .address = request->offset,
				      .size = MIN(request->size,
						  sizeof(answer->data)) };
	ssize_t size = pages_read_with_faults(&range, answer->data);

	answer->size = MAX(size, 0);
	return (int)size;
}

static int perform(const struct file_request *request, struct answer *answer)
{
	switch (request->operation) {
	case FILE_OPEN:
		return request->kind == TARGET_FILE_FOLDER ?
			       open_folder(request) :
			       open_file(request, &answer->reply.stat);
	case FILE_READ:
		return read_file(request, answer);
	case FILE_COPY:
		return copy_file(request, answer);
	case FILE_CLOSE:
		return close(request->handle);
	case FILE_FILTER_ARGUMENTS:
		return filter_arguments(request, answer);
	case FILE_READ_MEMORY:
		return read_memory(request, answer);
	default:
		return 0;
	}
}

/* A look-up says only that it found no file, and leaves the cause in errno. */
static int perform_or_explain(const struct file_request *request,
			      struct answer *answer)
{
	int result;

	errno = 0;
	result = perform(request, answer);
	return result < 0 && is_shortage(-errno) ? -errno : result;
}

/* A thread that takes a request leaves another idle, in case it never returns. */
static void *serve(void *idle_threads)
{
	int *idle = idle_threads;
	struct file_request request;
	struct answer answer;
	pthread_t thread;
	bool spare;

	do {
		ssize_t size = recv(SOCKET_FD, &request, sizeof(request), 0);

		if (size <= 0)
			_exit(0);
		if (__atomic_sub_fetch(idle, 1, __ATOMIC_RELAXED) == 0 &&
		    !pthread_create(&thread, NULL, serve, idle)) {
			__atomic_add_fetch(idle, 1, __ATOMIC_RELAXED);
			pthread_detach(thread);
		}
		answer.reply = (struct file_reply){ .serial = request.serial };
		answer.size = 0;
		answer.reply.result = perform_or_explain(&request, &answer);

		spare = gettid() != getpid() &&
			__atomic_load_n(idle, __ATOMIC_RELAXED) >=
				IDLE_THREAD_MAX;
		__atomic_add_fetch(idle, !spare, __ATOMIC_RELAXED);
		if (request.operation != FILE_CLOSE)
			send(SOCKET_FD, &answer,
			     offsetof(struct answer, data) + answer.size,
			     MSG_NOSIGNAL);
	} while (!spare);
	return NULL;
}

_Noreturn void file_server_run(int socket)
{
	int idle = 1;
	sigset_t all;

	/*
	 * In case the server outlives sleepprof, it keeps no pipe open and no folder
	 * busy.
	 */
	dup2(socket, SOCKET_FD);
	closefrom(SOCKET_FD + 1);
	if (chdir("/"))
		_exit(1);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, FILE_SERVER_NAME);
	/*
	 * A stopped server would never see the socket close, so have it killed with
	 * its parent.
	 */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	serve(&idle);
	_exit(0);
}
