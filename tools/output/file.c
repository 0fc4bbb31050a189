// SPDX-License-Identifier: GPL-2.0
#include "output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

struct output_file {
	FILE *stream;
	char *name; /* for messages */
	/* NULL when writing directly, and after the commit. */
	char *destination;
	/* Its name until then, or the template for one. */
	char *temporary;
	bool temporary_exists;
};

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/*
 * With no name if it can be: then a kill leaves nothing behind, and a launched
 * command does not find it. Like those below, it gives a descriptor or -1.
 */
static int open_temporary(struct output_file *file, const char *folder)
{
	int fd = -1;

	if (asprintf(&file->temporary, "%s/.sleepprof-XXXXXX", folder) < 0) {
		file->temporary = NULL;
		return -1;
	}
	if (!access(OWN_DESCRIPTORS, X_OK))
		fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
	fd = mkostemp(file->temporary, O_CLOEXEC);
	file->temporary_exists = fd >= 0;
	return fd;
}

/* A link cannot replace a file, so a nameless one takes a fresh name first. */
static int name_temporary(struct output_file *file)
{
	__cleanup(closep) int placeholder =
		mkostemp(file->temporary, O_CLOEXEC);
	char path[64];

	snprintf(path, sizeof(path), OWN_DESCRIPTORS "/%d",
		 fileno(file->stream));
	if (placeholder < 0 || unlink(file->temporary) ||
	    linkat(AT_FDCWD, path, AT_FDCWD, file->temporary,
		   AT_SYMLINK_FOLLOW))
		return -1;
	file->temporary_exists = true;
	return 0;
}

static int open_beside(struct output_file *file, const struct stat *existing)
{
	__cleanup(freep) char *copy = NULL;
	int fd;

	if (existing && faccessat(AT_FDCWD, file->name, W_OK, AT_EACCESS))
		return -1;
	/* A symbolic link stays one, and its target is replaced. */
	file->destination = existing ? realpath(file->name, NULL) :
				       strdup(file->name);
	copy = file->destination ? strdup(file->destination) : NULL;
	fd = copy ? open_temporary(file, dirname(copy)) : -1;
	/* Some file systems have no modes; the file is then as good as any. */
	if (fd >= 0)
		fchmod(fd,
		       existing ? existing->st_mode & 0777 : default_mode());
	return fd;
}

/* "/dev/stdout" may lead to a regular file, which the shell holds open. */
static bool is_standard_stream(const struct stat *status, int fd)
{
	struct stat stream;

	return !fstat(fd, &stream) && stream.st_dev == status->st_dev &&
	       stream.st_ino == status->st_ino;
}

static bool means_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

bool output_shares_stdout(const char *path)
{
	struct stat status;

	/* Nothing parses what goes to a terminal or to /dev/null. */
	return means_stdout(path) ||
	       (!stat(path, &status) && !S_ISCHR(status.st_mode) &&
		is_standard_stream(&status, STDOUT_FILENO));
}

bool output_paths_clash(const char *a, const char *b)
{
	return !strcmp(a, b) ||
	       (output_shares_stdout(a) && output_shares_stdout(b));
}

static int open_path(struct output_file *file)
{
	size_t length = strlen(file->name);
	struct stat status;

	if (stat(file->name, &status)) {
		if (errno != ENOENT || !length || file->name[length - 1] == '/')
			return -1;
		return open_beside(file, NULL);
	}
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (is_standard_stream(&status, fd))
			return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (S_ISREG(status.st_mode))
		return open_beside(file, &status);
	return open(file->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

int output_file_open(const char *path, struct output_file **result)
{
	__cleanup(output_file_destroyp) struct output_file *file =
		calloc(1, sizeof(*file));
	bool standard = means_stdout(path);
	__cleanup(closep) int fd = -1;

	if (!file)
		return -ENOMEM;
	file->name = strdup(standard ? "standard output" : path);
	if (!file->name)
		return -ENOMEM;
	if (standard) {
		file->stream = stdout;
	} else {
		fd = open_path(file);
		file->stream = fd < 0 ? NULL : fdopen(fd, "w");
		if (!file->stream)
			return log_errno("cannot write %s", file->name);
		take_fd(&fd);
	}
	*result = take_pointer(file);
	return 0;
}

void output_file_destroy(struct output_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_exists)
		unlink(file->temporary);
	free(file->temporary);
	free(file->destination);
	free(file->name);
	free(file);
}

FILE *output_file_stream(const struct output_file *file)
{
	return file->stream;
}

int output_file_commit(struct output_file *file)
{
	/* Whoever reads a pipe may stop early, as head does. */
	if (fflush(file->stream) || ferror(file->stream))
		return errno == EPIPE ?
			       0 :
			       log_errno("cannot write %s", file->name);
	if (!file->destination)
		return 0;
	if ((!file->temporary_exists && name_temporary(file)) ||
	    rename(file->temporary, file->destination))
		return log_errno("cannot replace %s", file->name);
	file->temporary_exists = false;
	free(take_pointer(file->destination));
	return 0;
}
