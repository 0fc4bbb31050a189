// SPDX-License-Identifier: GPL-2.0
/*
 * Linked with the tool, round the live target. With TRACE_OUTPUT set it writes
 * every answer and every byte of the rings to that file. With TRACE_INPUT it
 * gives them back, and touches neither the kernel nor the command.
 *
 * Of files, only TRACE_PROGRAM can be opened, which keeps a trace small.
 */
#include <assert.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <uapi/sleepprof.h>
#include <unistd.h>

#include "model/target_ops.h"
#include "trace.h"

#define KEY(...) (trace_key(__VA_ARGS__).text)

/* The result of a call that fills all of to, or the traced one. */
#define ANSWER(key, call, to, size) \
	exchange(key, live ? (int64_t)(call) : 0, to, size, false)
/* The same, for a call whose result is how much it has filled. */
#define ANSWER_BYTES(key, call, to, size) \
	exchange(key, live ? (int64_t)(call) : 0, to, size, true)

static struct target_ops *live; /* NULL in a replay */
static struct target_files files;
static struct mapped_ring {
	struct perf_event_mmap_page *control;
	uint64_t size, traced;
} rings[1024]; /* by descriptor */

int __real_live_target_launch(char **argv, bool divert,
			      struct target_ops **ops);
int __wrap_live_target_launch(char **argv, bool divert,
			      struct target_ops **ops);
int __real_live_target_destroy(struct target_ops *ops);
int __wrap_live_target_destroy(struct target_ops *ops);

static uint8_t *byte_at(const struct mapped_ring *ring, uint64_t position)
{
	return (uint8_t *)ring->control + getpagesize() + position % ring->size;
}

static void trace_rings(void)
{
	for (struct mapped_ring *ring = rings; ring < rings + ARRAY_SIZE(rings);
	     ring++) {
		uint64_t head;

		if (!ring->control)
			continue;
		head = __atomic_load_n(&ring->control->data_head,
				       __ATOMIC_ACQUIRE);
		while (ring->traced < head) {
			uint64_t size =
				MIN(head - ring->traced,
				    ring->size - ring->traced % ring->size);

			trace_write("ring", ring - rings,
				    byte_at(ring, ring->traced), size);
			ring->traced += size;
		}
	}
}

static void fill_ring(const struct answer *answer)
{
	struct mapped_ring *ring;

	if (strcmp(answer->key, "ring") != 0)
		return;
	ring = &rings[answer->result];
	assert(ring->control->data_head + answer->size <=
	       ring->control->data_tail + ring->size);
	memcpy(byte_at(ring, ring->control->data_head), answer->data,
	       answer->size);
	ring->control->data_head += answer->size;
}

static int64_t exchange(const char *key, int64_t result, void *data,
			size_t size, bool counts_bytes)
{
	const struct answer *answer;

	if (live) {
		size = counts_bytes ? (size_t)result : size;
		trace_write(key, result, data, result < 0 ? 0 : size);
		return result;
	}
	answer = trace_find(key);
	if (answer->size > size)
		errx(1, "the answer to '%s' does not fit: run scripts/traces",
		     key);
	if (data)
		memcpy(data, answer->data, answer->size);
	return answer->result;
}

/* The rings come first, so that a replay has all that happened up to that time. */
static uint64_t read_clock(struct target_ops *ops, clockid_t clock)
{
	uint64_t now_ns = 0;

	if (live) {
		now_ns = live->clock(live, clock);
		trace_rings();
	}
	return exchange(KEY("clock %d", clock), (int64_t)now_ns, NULL, 0,
			false);
}

static ssize_t read_some(struct target_ops *ops, enum target_query query,
			 const char *path, void *to, size_t size)
{
	return ANSWER_BYTES(KEY("read %d %s %zu", query, path, size),
			    live->read(live, query, path, to, size), to, size);
}

static char *read_whole(struct target_ops *ops, enum target_query query,
			const char *path, size_t limit, size_t *size)
{
	struct trace_key key = trace_key("read_all %d %s", query, path);
	const struct answer *answer;
	char *text;

	if (live) {
		text = live->read_all(live, query, path, limit, size);
		trace_write(key.text, text ? 0 : -ENOENT, text,
			    text ? *size : 0);
		return text;
	}
	answer = trace_find(key.text);
	*size = answer->size;
	return answer->result ?
		       NULL :
		       memcpy(calloc(1, *size + 1), answer->data, *size);
}

static ssize_t read_memory(struct target_ops *ops, int32_t tid,
			   uint64_t address, void *to, size_t size,
			   bool may_wait)
{
	return ANSWER_BYTES(
		KEY("memory %d %" PRIx64 " %zu", tid, address, size),
		live->read_memory(live, tid, address, to, size, may_wait), to,
		size);
}

static int open_event(struct target_ops *ops, struct perf_event_attr *attr,
		      int pid, int cpu, unsigned long flags)
{
	return ANSWER(
		KEY("event %u %llu %d %d", attr->type, attr->config, pid, cpu),
		live->perf_event_open(live, attr, pid, cpu, flags), NULL, 0);
}

static int open_path(struct target_ops *ops, const char *path)
{
	return ANSWER(KEY("open %s", path), live->open(live, path), NULL, 0);
}

static int control(struct target_ops *ops, int fd, unsigned long request,
		   void *argument)
{
	struct sleepprof_snapshot *snapshot = argument;

	if (request == SLEEPPROF_IOC_SNAPSHOT)
		return ANSWER(KEY("snapshot %d", snapshot->tid),
			      live->ioctl(live, fd, request, argument),
			      snapshot, sizeof(*snapshot));
	if (request == PERF_EVENT_IOC_ID)
		return ANSWER(KEY("id %d", fd),
			      live->ioctl(live, fd, request, argument),
			      argument, sizeof(uint64_t));
	if (request == SLEEPPROF_IOC_DECLARE)
		return ANSWER("declare",
			      live->ioctl(live, fd, request, argument), NULL,
			      0);
	return live ? live->ioctl(live, fd, request, argument) : 0;
}

static int map_ring(struct target_ops *ops, int fd, size_t size, void **memory)
{
	int error = ANSWER(KEY("map %zu", size),
			   live->map(live, fd, size, memory), NULL, 0);

	assert(fd < (int)ARRAY_SIZE(rings));
	if (error)
		return error;
	if (!live)
		*memory = calloc(1, size);
	rings[fd] = (struct mapped_ring){ *memory, size - getpagesize(), 0 };
	return 0;
}

static void unmap(struct target_ops *ops, void *memory, size_t size)
{
	for (size_t fd = 0; fd < ARRAY_SIZE(rings); fd++)
		if (rings[fd].control == memory)
			rings[fd].control = NULL;
	if (live)
		live->unmap(live, memory, size);
	else
		free(memory);
}

static void close_descriptor(struct target_ops *ops, int fd)
{
	if (live)
		live->close(live, fd);
}

static uint64_t lost_count(struct target_ops *ops, int fd)
{
	return ANSWER(KEY("lost %d", fd), live->lost_count(live, fd), NULL, 0);
}

static int bpf(struct target_ops *ops, enum bpf_request request, void *argument,
	       size_t size)
{
	const struct sleepprof_snapshot *snapshot = argument;
	const struct bpf_symbol *symbol = argument;

	if (request == BPF_REQUEST_SYMBOL) {
		/* Before the call, which overwrites the question. */
		struct trace_key key = trace_key("symbol %llx %s",
						 symbol->address, symbol->text);

		return ANSWER(key.text,
			      live->bpf(live, request, argument, size),
			      argument, size);
	}
	return ANSWER(KEY("request %d %d", request,
			  request == BPF_REQUEST_SNAPSHOT ? snapshot->tid : 0),
		      live->bpf(live, request, argument, size), argument, size);
}

static int release(struct target_ops *ops)
{
	return ANSWER("release", live->release(live), NULL, 0);
}

static bool wait_for_rings(struct target_ops *ops, struct pollfd *polls,
			   size_t count, uint64_t deadline_ns)
{
	return ANSWER("wait", live->wait(live, polls, count, deadline_ns),
		      polls, count * sizeof(*polls));
}

static void finish(struct target_ops *ops)
{
	if (live)
		live->finish(live);
}

static int open_file(struct target_files *unused,
		     const struct target_path *where, struct target_file *file)
{
	int error = ANSWER(KEY("file %d %s", where->kind, where->path),
			   strcmp(where->path, getenv("TRACE_PROGRAM")) ?
				   -ENOENT :
				   live->files->open(live->files, where, file),
			   &file->stat, sizeof(file->stat));

	if (!error)
		file->files = &files;
	return error;
}

static ssize_t read_file(const struct target_file *file, uint64_t offset,
			 void *to, size_t size)
{
	struct target_file real = *file;

	real.files = live ? live->files : NULL;
	return ANSWER_BYTES(KEY("contents %" PRIu64 " %" PRIu64 " %zu",
				file->stat.inode, offset, size),
			    real.files->read(&real, offset, to, size), to,
			    size);
}

static void keep_file(struct target_file *file)
{
}

static void close_file(struct target_file *file)
{
	if (!live)
		return;
	file->files = live->files;
	live->files->close(file);
}

static size_t keep_program(struct target_files *unused, int32_t pid,
			   char *words, size_t size)
{
	return strlen(words) + 1;
}

static struct target_files files = { open_file,	 read_file,    keep_file,
				     close_file, keep_program, 0 };

int __wrap_live_target_launch(char **argv, bool divert,
			      struct target_ops **created)
{
	static struct target_ops ops = {
		.files = &files,
		.clock = read_clock,
		.read = read_some,
		.read_all = read_whole,
		.read_memory = read_memory,
		.perf_event_open = open_event,
		.open = open_path,
		.ioctl = control,
		.map = map_ring,
		.unmap = unmap,
		.close = close_descriptor,
		.lost_count = lost_count,
		.release = release,
		.wait = wait_for_rings,
		.bpf = bpf,
		.finish = finish,
	};

	if (getenv("TRACE_INPUT")) {
		trace_load(getenv("TRACE_INPUT"), fill_ring);
	} else {
		int error = __real_live_target_launch(argv, divert, &live);

		if (error)
			return error;
		trace_create(getenv("TRACE_OUTPUT"));
		memcpy(ops.own_pids, live->own_pids, sizeof(ops.own_pids));
	}
	ops.command_pid = ANSWER("launch", live->command_pid, ops.own_pids,
				 sizeof(ops.own_pids));
	*created = &ops;
	return 0;
}

int __wrap_live_target_destroy(struct target_ops *ops)
{
	trace_close();
	return live ? __real_live_target_destroy(live) : 0;
}
