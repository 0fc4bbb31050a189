// SPDX-License-Identifier: GPL-2.0
#include "symbols/jit.h"

#include <sys/stat.h>

#include "base/hash.h"
#include "symbols/deferred.h"
#include "symbols/perf_map.h"
#include "model/callchain.h"

#define FILE_SIZE_MAX (256L << 20)
#define ANCESTOR_MAX 8
/* Further addresses share one frame, which gets no name later. */
#define NAMELESS_MAX 65536

struct nameless {
	UT_hash_handle hh;
	uint64_t address;
	const struct frame *frame;
};

struct generated {
	unsigned int users;
	struct stack_context *context;
	struct generated *parent;
	unsigned int ancestor_count;
	int32_t pid;
	struct perf_map_place *place; /* may be NULL */
	struct target_file file;
	off_t read_size;
	struct perf_map map;
	struct nameless *nameless;
};

struct generated *generated_create(struct stack_context *context, int32_t pid,
				   struct generated *parent)
{
	struct generated *generated = calloc(1, sizeof(*generated));

	if (!generated)
		return NULL;
	generated->pid = pid;
	generated->users = 1;
	generated->context = context;
	generated->place = context->files->perf_map_locate(context->files, pid);
	if (parent && parent->ancestor_count < ANCESTOR_MAX) {
		generated->parent = generated_hold(parent);
		generated->ancestor_count = parent->ancestor_count + 1;
	}
	return generated;
}

struct generated *generated_hold(struct generated *generated)
{
	if (generated)
		generated->users++;
	return generated;
}

void generated_put(struct generated *generated)
{
	while (generated && !--generated->users) {
		struct generated *parent = generated->parent;

		hash_clear(generated->nameless, free);
		perf_map_deinit(&generated->map);
		target_file_close(&generated->file);
		if (generated->place)
			generated->context->files->perf_map_forget(
				generated->place);
		free(generated);
		generated = parent;
	}
}

void generated_keep(struct generated *generated)
{
	for (; generated; generated = generated->parent) {
		struct pool *pool = generated->context->pool;

		array_for_each(entry, &generated->map.entries)
			pool_keep_frame(pool, entry->frame);
		for (const struct nameless *each = generated->nameless; each;
		     each = each->hh.next)
			pool_keep_frame(pool, each->frame);
	}
}

int generated_refresh(struct generated *generated)
{
	char text[1 << 16];
	ssize_t size = sizeof(text);

	while (generated->file.files && size == sizeof(text) &&
	       generated->read_size < FILE_SIZE_MAX) {
		size = generated->file.files->read(&generated->file,
						   generated->read_size, text,
						   sizeof(text));
		if (size <= 0)
			break;
		generated->read_size += size;
		if (perf_map_feed(&generated->map, text, size))
			return -ENOMEM;
	}
	return 0;
}

/* The JVM writes the whole file anew each time. */
static int file_reopen(struct generated *generated)
{
	const struct stack_files *files = generated->context->files;
	__cleanup(target_file_close) struct target_file file = {};

	if (!generated->place || files->perf_map_open(generated->place, &file))
		return 0;
	if (file.stat.modified_ns != generated->file.stat.modified_ns) {
		target_file_close(&generated->file);
		generated->file = target_file_take(&file);
		generated->read_size = 0;
		perf_map_deinit(&generated->map);
	}
	return generated_refresh(generated);
}

static const struct frame *frame_make(const struct generated *generated,
				      const char *name, uint64_t address,
				      uint32_t flags)
{
	struct pool *pool = generated->context->pool;
	struct frame like = { .offset = address, .flags = flags };
	char object[32];

	snprintf(object, sizeof(object), "/tmp/perf-%d.map", generated->pid);
	like.object = pool_string(pool, object);
	return like.object ? frame_named(pool, name, like) : NULL;
}

/* *frame is NULL if no map has the address. */
static int frame_find(struct generated *generated, uint64_t address,
		      const struct frame **frame)
{
	*frame = NULL;
	for (; generated; generated = generated->parent) {
		struct perf_map_entry *entry =
			perf_map_find(&generated->map, address);

		if (!entry)
			continue;
		if (!entry->frame)
			entry->frame = frame_make(generated,
						  generated->map.names.items +
							  entry->name,
						  entry->start, 0);
		*frame = entry->frame;
		return *frame ? 0 : -ENOMEM;
	}
	return 0;
}

static const struct frame *nameless_add(struct generated *generated,
					uint64_t address)
{
	struct nameless *nameless = calloc(1, sizeof(*nameless));

	if (!nameless)
		return NULL;
	nameless->address = address;
	nameless->frame = frame_make(generated, "[generated code]", address,
				     FRAME_UNNAMED);
	if (nameless->frame &&
	    !hash_add(generated->nameless, address, nameless))
		return nameless->frame;
	free(nameless);
	return NULL;
}

const struct frame *generated_frame(struct generated *generated,
				    uint64_t address)
{
	const struct nameless *nameless;
	const struct frame *frame;

	if (frame_find(generated, address, &frame) || frame)
		return frame;
	nameless = hash_find(generated->nameless, address);
	if (nameless)
		return nameless->frame;

	if (HASH_COUNT(generated->nameless) == NAMELESS_MAX)
		return frame_make(generated, "[generated code]", 0,
				  FRAME_UNNAMED);

	/* New code is the occasion to see whether a file has appeared. */
	for (struct generated *each = generated; each; each = each->parent)
		if (each->file.files ? generated_refresh(each) :
				       file_reopen(each))
			return NULL;
	if (frame_find(generated, address, &frame) || frame)
		return frame;
	return nameless_add(generated, address);
}

int generated_settle(struct generated *generated, bool last)
{
	struct nameless *nameless, *next;

	if (!generated->nameless)
		return 0;
	/* The last line may lack its newline. */
	if (file_reopen(generated) ||
	    (last && perf_map_feed(&generated->map, "\n", 1)))
		return -ENOMEM;

	HASH_ITER(hh, generated->nameless, nameless, next) {
		const struct frame *frame;

		if (frame_find(generated, nameless->address, &frame))
			return -ENOMEM;
		if (!frame)
			continue;
		if (late_rename(generated->context, nameless->frame, frame))
			return -ENOMEM;
		HASH_DEL(generated->nameless, nameless);
		free(nameless);
	}
	return (int)HASH_COUNT(generated->nameless);
}
