// SPDX-License-Identifier: GPL-2.0
#include "store/record_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/output_file.h"
#include "store/writer.h"

struct record_file {
	struct sink sink;
	struct output_file *output;
	struct recording_writer *writer;
	/* What is being written, and the file that it will replace, if any. */
	char *path;
	char *replaced;
	/* It is a regular file that we made, and not standard output. */
	bool named;
	/* The file can be seen, and is not yet whole. */
	bool unfinished;
};

/* Another run's partial recording is not ours to destroy either. */
static char *partial_path(const char *path)
{
	for (unsigned int n = 0;; n++) {
		struct stat status;
		char *partial;

		/* With no digits asked for, 0 prints as nothing. */
		if (asprintf(&partial, "%s.partial%.0u", path, n) < 0)
			return NULL;
		if (lstat(partial, &status))
			return partial;
		free(partial);
	}
}

static int open_beside(struct record_file *file, const char *path, mode_t mode)
{
	int error;

	file->replaced = realpath(path, NULL);
	if (!file->replaced || eaccess(path, W_OK))
		return log_errno("cannot write %s", path);
	file->path = partial_path(file->replaced);
	if (!file->path)
		return -ENOMEM;
	error = output_check_replace(path, MAGIC_RECORDING) ?:
			output_file_open(file->path, MAGIC_RECORDING,
					 &file->output);
	if (!error)
		fchmod(fileno(output_file_stream(file->output)), mode & 0777);
	return error;
}

static int open_output(struct record_file *file, const char *path)
{
	bool standard = !strcmp(path, "-");
	struct stat status;

	if (!standard && !stat(path, &status) && S_ISREG(status.st_mode) &&
	    status.st_size)
		return open_beside(file, path, status.st_mode);
	file->path = strdup(standard ? "standard output" : path);
	return file->path ?
		       output_file_open(path, MAGIC_RECORDING, &file->output) :
		       -ENOMEM;
}

static int descriptor(const struct record_file *file)
{
	return fileno(output_file_stream(file->output));
}

static bool is_at(const struct record_file *file, const char *path)
{
	struct stat own, found;

	return !fstat(descriptor(file), &own) && !stat(path, &found) &&
	       own.st_dev == found.st_dev && own.st_ino == found.st_ino;
}

/* A file whose last link is gone cannot be given another. */
static int copy_to(struct record_file *file, const char *path, mode_t mode)
{
	__cleanup(output_file_destroyp) struct output_file *copy = NULL;
	int fd, error = output_file_open(path, MAGIC_RECORDING, &copy);
	off_t offset = 0;
	ssize_t size;

	if (error)
		return error;
	fd = fileno(output_file_stream(copy));
	fchmod(fd, mode & 0777);
	do
		size = sendfile(fd, descriptor(file), &offset, INT_MAX);
	while (size > 0);
	error = size ? log_errno("cannot write %s", path) :
		       output_file_commit(copy);
	if (error)
		return error;
	output_file_destroy(file->output);
	file->output = take_pointer(copy);
	return 0;
}

/*
 * Writes the recording again under its name. If another file has taken that, both are
 * kept.
 */
static int restore(struct record_file *file, mode_t mode)
{
	struct stat status;
	__cleanup(freep) char *path = lstat(file->path, &status) ?
					      strdup(file->path) :
					      partial_path(file->path);
	int error = path ? copy_to(file, path, mode) : -ENOMEM;

	if (error)
		return log_fail(
			error,
			"%s was removed during the run, and the recording is lost",
			file->path);
	if (strcmp(path, file->path) != 0)
		return log_fail(
			-EEXIST,
			"another file took the name %s during the run, and was left alone; this recording is whole, in %s",
			file->path, path);
	return 0;
}

static int finish(struct record_file *file)
{
	struct stat own;

	if (file->named && !is_at(file, file->path)) {
		int error;

		if (fstat(descriptor(file), &own))
			return log_errno("cannot write %s", file->path);
		if (own.st_nlink) {
			log_message(
				"%s was moved during the run; the recording is whole, under its new name",
				file->path);
			return 0;
		}
		error = restore(file, own.st_mode);
		if (error)
			return error;
	}
	if (file->replaced &&
	    (fsync(descriptor(file)) || rename(file->path, file->replaced)))
		return log_errno("cannot replace %s", file->replaced);
	file->unfinished = false;
	return 0;
}

static int record_file_put(struct sink *sink, const struct item *item)
{
	struct record_file *file = container_of(sink, struct record_file, sink);
	struct sink *writer = recording_writer_sink(file->writer);
	int error;

	if (item->type == ITEM_BEGIN && !item->info->arguments_filtered)
		output_file_make_private(file->output);
	if (item->type == ITEM_END && output_file_may_block(file->output))
		interrupts_release();
	error = writer->put(writer, item);

	if (!error && item->type == ITEM_BEGIN) {
		error = output_file_commit(file->output);
		file->unfinished = !error;
	}
	if (!error && item->type == ITEM_END)
		error = finish(file);
	return error;
}

int record_file_open(const char *path, struct sink **opened)
{
	struct record_file *file = calloc(1, sizeof(*file));
	__cleanup(record_file_closep) struct sink *sink = NULL;
	FILE *stream;
	int error;

	if (!file)
		return -ENOMEM;
	sink = &file->sink;
	sink->put = record_file_put;
	error = open_output(file, path);
	if (error)
		return error;
	stream = output_file_stream(file->output);
	file->named = stream != stdout && !output_file_may_block(file->output);
	if (isatty(fileno(stream)))
		return log_fail(
			-EINVAL,
			"a recording is not text; give -o FILE, or a pipe");
	file->writer = recording_writer_create(stream, file->path);
	if (!file->writer)
		return -ENOMEM;
	*opened = take_pointer(sink);
	return 0;
}

void record_file_close(struct sink *sink)
{
	struct record_file *file = container_of(sink, struct record_file, sink);

	if (file->unfinished && file->replaced && is_at(file, file->path))
		log_message("%s is unchanged, and what was recorded is in %s",
			    file->replaced, file->path);
	recording_writer_destroyp(&file->writer);
	output_file_destroyp(&file->output);
	free(file->path);
	free(file->replaced);
	free(file);
}

bool record_file_is_in_place(struct sink *sink)
{
	struct record_file *file = container_of(sink, struct record_file, sink);

	return is_at(file, file->replaced ?: file->path);
}
