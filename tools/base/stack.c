// SPDX-License-Identifier: GPL-2.0
#include "base/stack.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

#define FRAME_KEY_SIZE offsetof(struct frame, id)

struct string_entry {
	UT_hash_handle hh;
	uint32_t id;
	char text[];
};

struct frame_entry {
	UT_hash_handle hh;
	struct frame key;
	struct frame frame;
};

/* A struct stack follows, and its frames are the key. */
struct stack_entry {
	UT_hash_handle hh;
};

struct pool {
	struct string_entry *strings;
	struct frame_entry *frames;
	/* By STACK_WHOLE, the only flag. */
	struct stack_entry *stacks[2];
};

uint32_t stack_user_depth(const struct stack *stack)
{
	uint32_t depth = 0;

	while (depth < stack->count &&
	       !(stack->frames[depth]->flags & FRAME_KERNEL))
		depth++;
	return depth;
}

struct pool *pool_create(void)
{
	return calloc(1, sizeof(struct pool));
}

void pool_destroy(struct pool *pool)
{
	hash_clear(pool->stacks[0], free);
	hash_clear(pool->stacks[1], free);
	hash_clear(pool->frames, free);
	hash_clear(pool->strings, free);
	free(pool);
}

const char *pool_string_n(struct pool *pool, const char *text, size_t length)
{
	struct string_entry *entry;

	HASH_FIND(hh, pool->strings, text, length, entry);
	if (entry)
		return entry->text;

	entry = calloc(1, sizeof(*entry) + length + 1);
	if (!entry)
		return NULL;
	entry->id = HASH_COUNT(pool->strings);
	memcpy(entry->text, text, length);
	HASH_ADD_KEYPTR(hh, pool->strings, entry->text, length, entry);
	if (!entry->hh.tbl) {
		free(entry);
		return NULL;
	}
	return entry->text;
}

const char *pool_string(struct pool *pool, const char *text)
{
	return pool_string_n(pool, text, strlen(text));
}

uint32_t string_id(const char *interned)
{
	return container_of(interned, struct string_entry, text)->id;
}

const struct frame *pool_frame(struct pool *pool, const struct frame *like)
{
	struct frame_entry *entry;

	HASH_FIND(hh, pool->frames, like, FRAME_KEY_SIZE, entry);
	if (entry)
		return &entry->frame;

	entry = malloc(sizeof(*entry));
	if (!entry)
		return NULL;
	entry->key = *like;
	entry->frame = *like;
	entry->frame.id = HASH_COUNT(pool->frames);
	HASH_ADD(hh, pool->frames, key, FRAME_KEY_SIZE, entry);
	if (!entry->hh.tbl) {
		free(entry);
		return NULL;
	}
	return &entry->frame;
}

const struct stack *pool_stack(struct pool *pool,
			       const struct frame *const *frames,
			       uint32_t count, uint32_t flags)
{
	struct stack_entry **table = &pool->stacks[flags & STACK_WHOLE];
	size_t size = count * sizeof(const struct frame *);
	struct stack_entry *entry;
	struct stack *stack;

	if (!count)
		return pool_marker_stack(pool, "[no stack]");
	HASH_FIND(hh, *table, frames, size, entry);
	if (entry)
		return (struct stack *)(entry + 1);

	entry = malloc(sizeof(*entry) + sizeof(*stack) + size);
	if (!entry)
		return NULL;
	stack = (struct stack *)(entry + 1);
	stack->id = HASH_COUNT(pool->stacks[0]) + HASH_COUNT(pool->stacks[1]);
	stack->flags = flags & STACK_WHOLE;
	stack->count = count;
	memcpy(stack->frames, frames, size);
	HASH_ADD_KEYPTR(hh, *table, stack->frames, size, entry);
	if (!entry->hh.tbl) {
		free(entry);
		return NULL;
	}
	return stack;
}

const struct stack *pool_marker_stack(struct pool *pool, const char *name)
{
	struct frame like = { .name = pool_string(pool, name),
			      .flags = FRAME_MARKER };
	const struct frame *frame = like.name ? pool_frame(pool, &like) : NULL;

	return frame ? pool_stack(pool, &frame, 1, 0) : NULL;
}

void frame_rename(const struct frame *frame, const struct frame *like)
{
	struct frame *own =
		&container_of(frame, struct frame_entry, frame)->frame;

	own->name = like->name;
	own->source = like->source;
	own->line = like->line;
	own->flags = like->flags;
}
