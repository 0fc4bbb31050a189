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

struct jit {
	unsigned int users;
	struct stack_context *context;
	struct jit *parent;
	unsigned int ancestor_count;
	int32_t pid;
	struct perf_map_place *place; /* may be NULL */
	struct target_file file;
	off_t read_size;
	struct perf_map map;
	struct nameless *nameless;
};

struct jit *jit_create(struct stack_context *context, int32_t pid,
		       struct jit *parent)
{
	struct jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	jit->pid = pid;
	jit->users = 1;
	jit->context = context;
	jit->place = context->files->perf_map_locate(context->files, pid);
	if (parent && parent->ancestor_count < ANCESTOR_MAX) {
		jit->parent = jit_hold(parent);
		jit->ancestor_count = parent->ancestor_count + 1;
	}
	return jit;
}

struct jit *jit_hold(struct jit *jit)
{
	if (jit)
		jit->users++;
	return jit;
}

void jit_put(struct jit *jit)
{
	while (jit && !--jit->users) {
		struct jit *parent = jit->parent;

		hash_clear(jit->nameless, free);
		perf_map_deinit(&jit->map);
		target_file_close(&jit->file);
		if (jit->place)
			jit->context->files->perf_map_forget(jit->place);
		free(jit);
		jit = parent;
	}
}

void jit_keep(struct jit *jit)
{
	for (; jit; jit = jit->parent) {
		struct pool *pool = jit->context->pool;

		array_for_each(entry, &jit->map.entries)
			pool_keep_frame(pool, entry->frame);
		for (const struct nameless *each = jit->nameless; each;
		     each = each->hh.next)
			pool_keep_frame(pool, each->frame);
	}
}

int jit_refresh(struct jit *jit)
{
	char text[1 << 16];
	ssize_t size = sizeof(text);

	while (jit->file.files && size == sizeof(text) &&
	       jit->read_size < FILE_SIZE_MAX) {
		size = jit->file.files->read(&jit->file, jit->read_size, text,
					     sizeof(text));
		if (size <= 0)
			break;
		jit->read_size += size;
		if (perf_map_feed(&jit->map, text, size))
			return -ENOMEM;
	}
	return 0;
}

/* The JVM writes the whole file anew each time. */
static int file_reopen(struct jit *jit)
{
	const struct stack_files *files = jit->context->files;
	__cleanup(target_file_close) struct target_file file = {};

	if (!jit->place || files->perf_map_open(jit->place, &file))
		return 0;
	if (file.stat.modified_ns != jit->file.stat.modified_ns) {
		target_file_close(&jit->file);
		jit->file = target_file_take(&file);
		jit->read_size = 0;
		perf_map_deinit(&jit->map);
	}
	return jit_refresh(jit);
}

static const struct frame *frame_make(const struct jit *jit, const char *name,
				      uint64_t address, uint32_t flags)
{
	struct pool *pool = jit->context->pool;
	struct frame like = { .offset = address, .flags = flags };
	char object[32];

	snprintf(object, sizeof(object), PERF_MAP_PREFIX "%d.map", jit->pid);
	like.object = pool_string(pool, object);
	return like.object ? frame_named(pool, name, like) : NULL;
}

/* *frame is NULL if no map has the address. */
static int frame_find(struct jit *jit, uint64_t address,
		      const struct frame **frame)
{
	*frame = NULL;
	for (; jit; jit = jit->parent) {
		struct perf_map_entry *entry =
			perf_map_find(&jit->map, address);

		if (!entry)
			continue;
		if (!entry->frame)
			entry->frame = frame_make(
				jit, jit->map.names.items + entry->name,
				entry->start, 0);
		*frame = entry->frame;
		return *frame ? 0 : -ENOMEM;
	}
	return 0;
}

static const struct frame *nameless_add(struct jit *jit, uint64_t address)
{
	struct nameless *nameless = calloc(1, sizeof(*nameless));

	if (!nameless)
		return NULL;
	nameless->address = address;
	nameless->frame =
		frame_make(jit, "[generated code]", address, FRAME_UNNAMED);
	if (nameless->frame && !hash_add(jit->nameless, address, nameless))
		return nameless->frame;
	free(nameless);
	return NULL;
}

const struct frame *jit_frame(struct jit *jit, uint64_t address)
{
	const struct nameless *nameless;
	const struct frame *frame;

	if (frame_find(jit, address, &frame) || frame)
		return frame;
	nameless = hash_find(jit->nameless, address);
	if (nameless)
		return nameless->frame;

	if (HASH_COUNT(jit->nameless) == NAMELESS_MAX)
		return frame_make(jit, "[generated code]", 0, FRAME_UNNAMED);

	/* When new code is seen, check whether a perf map has appeared. */
	for (struct jit *each = jit; each; each = each->parent)
		if (each->file.files ? jit_refresh(each) : file_reopen(each))
			return NULL;
	if (frame_find(jit, address, &frame) || frame)
		return frame;
	return nameless_add(jit, address);
}

int jit_settle(struct jit *jit, bool last)
{
	struct nameless *nameless, *next;

	if (!jit->nameless)
		return 0;
	/* The last line may lack its newline. */
	if (file_reopen(jit) || (last && perf_map_feed(&jit->map, "\n", 1)))
		return -ENOMEM;

	HASH_ITER(hh, jit->nameless, nameless, next) {
		const struct frame *frame;

		if (frame_find(jit, nameless->address, &frame))
			return -ENOMEM;
		if (!frame)
			continue;
		if (deferred_rename(jit->context, nameless->frame, frame))
			return -ENOMEM;
		HASH_DEL(jit->nameless, nameless);
		free(nameless);
	}
	return (int)HASH_COUNT(jit->nameless);
}
