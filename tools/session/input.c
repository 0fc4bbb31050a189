// SPDX-License-Identifier: GPL-2.0
#include "session/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/magic.h"
#include "session/perf_replay.h"
#include "store/merge.h"
#include "store/reader.h"

#define ANNOUNCED 1

/* Takes a stream's ITEM_BEGIN for a merge, and stops it there. */
struct announcer {
	struct sink sink;
	struct merge *merge;
	const char *path;
};

static int reject_compressed(const struct input *input, const char *program)
{
	return log_fail(
		-ENOTSUP,
		"%s is compressed; unpack it first, or pipe it in through '%s -dc'",
		input->name, program);
}

static int identify(struct input *input)
{
	char magic[MAGIC_SIZE];
	size_t size = fread(magic, 1, sizeof(magic), input->stream);

	if (ferror(input->stream))
		return log_errno("cannot read %s", input->name);
	if (!size)
		return log_fail(-EBADMSG, "%s is empty", input->name);
	if (size < sizeof(magic) && (!memcmp(magic, PERF_MAGIC, size) ||
				     !memcmp(magic, RECORDING_MAGIC, size)))
		return log_fail(-EBADMSG, "%s is truncated in its header",
				input->name);

	switch (magic_of(magic, size)) {
	case MAGIC_PERF:
		input->is_perf = true;
		return 0;
	case MAGIC_RECORDING:
		return 0;
	case MAGIC_PERF_SWAPPED:
		return log_fail(
			-ENOTSUP,
			"%s comes from a big-endian machine, which is not supported",
			input->name);
	case MAGIC_PERF_V1:
		return log_fail(
			-ENOTSUP,
			"%s is perf.data of version 1 (PERFFILE), which is not supported; record again with a current perf",
			input->name);
	case MAGIC_GZIP:
		return reject_compressed(input, "gzip");
	case MAGIC_ZSTD:
		return reject_compressed(input, "zstd");
	case MAGIC_XZ:
		return reject_compressed(input, "xz");
	case MAGIC_BZIP2:
		return reject_compressed(input, "bzip2");
	default:
		return log_fail(
			-EBADMSG,
			"%s is not a recording: it was written neither by 'sleepprof record' nor by 'perf record'",
			input->name);
	}
}

int input_open(struct input *input, const char *path)
{
	bool standard = !strcmp(path, "-");

	input->name = standard ? "standard input" : path;
	input->stream = standard ? stdin : fopen(path, "re");
	if (!input->stream)
		return log_errno("cannot read %s", path);
	if (isatty(fileno(input->stream)))
		return log_fail(-EINVAL,
				"%s is a terminal; give a file or a pipe",
				input->name);
	return identify(input);
}

void input_close(struct input *input)
{
	if (input->stream != stdin)
		fclosep(&input->stream);
}

static int play(const char *path, const struct resolver_options *options,
		struct pool *pool, struct sink *sink)
{
	__cleanup(input_close) struct input input = {};
	int error = input_open(&input, path);

	if (error)
		return error;
	if (input.is_perf)
		return perf_replay(input.stream, input.name, options, pool,
				   sink);
	return recording_play(input.stream, input.name, pool, sink);
}

static int announcer_put(struct sink *sink, const struct item *item)
{
	struct announcer *announcer =
		container_of(sink, struct announcer, sink);

	return merge_add(announcer->merge, announcer->path, item->info) ?:
		       ANNOUNCED;
}

static int announce(struct merge *merge, const char *path,
		    const struct resolver_options *options, struct pool *pool)
{
	struct announcer announcer = { { announcer_put }, merge, path };
	struct stat status;
	int result;

	if (!strcmp(path, "-") ||
	    (!stat(path, &status) && S_ISFIFO(status.st_mode)))
		return log_fail(
			-ESPIPE,
			"%s is a pipe, and cannot be merged; save it in a file first",
			path);
	result = play(path, options, pool, &announcer.sink);
	return result == ANNOUNCED ? 0 : result;
}

int inputs_play(char *const *paths, size_t count,
		const struct resolver_options *options, struct pool *pool,
		struct sink *sink)
{
	__cleanup(merge_destroyp) struct merge *merge = NULL;
	const char *path;
	int error = 0;

	if (count == 1)
		return play(paths[0], options, pool, sink);
	merge = merge_create(sink);
	if (!merge)
		return -ENOMEM;
	/* Each is opened twice, as thousands cannot be open at once. */
	for (size_t i = 0; i < count && !error; i++)
		error = announce(merge, paths[i], options, pool);
	while (!error && (path = merge_next(merge)))
		error = play(path, options, pool, merge_sink(merge));
	return error;
}
