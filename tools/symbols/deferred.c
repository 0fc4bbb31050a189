// SPDX-License-Identifier: GPL-2.0
#include "symbols/deferred.h"

#include "base/hash.h"
#include "symbols/demangle.h"
#include "symbols/symbols.h"

/* A run of weeks meets files without end, so the oldest make way. */
#define LATE_FILE_MAX 1024

struct wanted {
	UT_hash_handle hh;
	const struct frame *frame;
	uint64_t address;
};

struct late_file {
	UT_hash_handle hh;
	const char *build_id; /* pooled */
	struct wanted *wanted;
};

int frame_place(struct pool *pool, struct frame *like,
		const struct scope *scope)
{
	if (!scope->source || !scope->line)
		return 0;
	like->line = scope->line;
	like->source = pool_string_n(pool, scope->source,
				     strnlen(scope->source, NAME_LENGTH_MAX));
	return like->source ? 0 : -ENOMEM;
}

int late_rename(struct stack_context *context, const struct frame *frame,
		const struct frame *like)
{
	struct renaming renaming = { frame, *like };

	return array_push(&context->renamings, renaming);
}

static void late_file_destroy(struct late_file *file)
{
	hash_clear(file->wanted, free);
	free(file);
}

static struct late_file *late_file_get(struct stack_context *context,
				       const char *build_id)
{
	struct late_file *file = hash_find(context->late_files, build_id);

	if (file)
		return file;
	if (HASH_COUNT(context->late_files) == LATE_FILE_MAX) {
		file = context->late_files;
		HASH_DEL(context->late_files, file);
		late_file_destroy(file);
	}
	file = calloc(1, sizeof(*file));
	if (!file)
		return NULL;
	file->build_id = build_id;
	if (!hash_add(context->late_files, build_id, file))
		return file;
	free(file);
	return NULL;
}

int late_want(struct stack_context *context, const struct frame *frame,
	      uint64_t address)
{
	struct late_file *file = late_file_get(context, frame->build_id);
	struct wanted *wanted;

	if (!file)
		return -ENOMEM;
	if (hash_find(file->wanted, frame))
		return 0;
	wanted = malloc(sizeof(*wanted));
	if (!wanted)
		return -ENOMEM;
	*wanted = (struct wanted){ .frame = frame, .address = address };
	if (!hash_add(file->wanted, frame, wanted))
		return 0;
	free(wanted);
	return -ENOMEM;
}

/* A stack cannot gain frames now, so inlined functions stay out. */
static int wanted_name(struct stack_context *context,
		       const struct wanted *wanted,
		       const struct symbols *symbols, struct dwarf *dwarf)
{
	const struct symbol *symbol = symbols_find(symbols, wanted->address);
	struct frame like = *wanted->frame;
	struct scope scopes[SCOPE_MAX];

	if (like.flags & FRAME_UNNAMED && symbol && symbol->size) {
		like.name = demangle(context->pool, symbol->name);
		like.flags &= ~FRAME_UNNAMED;
		if (!like.name)
			return -ENOMEM;
	}
	if (dwarf && dwarf_scopes(dwarf, wanted->address, true, scopes) &&
	    frame_place(context->pool, &like, &scopes[0]))
		return -ENOMEM;

	if (like.flags & FRAME_UNNAMED)
		notes_raise(&context->notes, NOTE_NO_SYMBOLS, like.object);
	if (like.name == wanted->frame->name && !like.source)
		return 0;
	return late_rename(context, wanted->frame, &like);
}

static int late_file_fetch(struct stack_context *context,
			   const struct late_file *late)
{
	struct debug_search search = { .files = context->files,
				       .path = late->wanted->frame->object,
				       .may_fetch = true };
	__cleanup(elf_file_closep) struct elf_file *file = NULL;
	__cleanup(symbols_deinit) struct symbols symbols = {};
	__cleanup(dwarf_destroyp) struct dwarf *dwarf = NULL;
	struct build_id id;
	int error;

	snprintf(id.text, sizeof(id.text), "%s", late->build_id);
	file = debug_file_by_id(&search, &id);
	if (file && context->lines)
		dwarf = dwarf_create(file, &search, DWARF_COST_MAX);
	error = symbols_init(&symbols, SYMBOL_CODE, &file, 1);

	for (const struct wanted *wanted = late->wanted; wanted && !error;
	     wanted = wanted->hh.next)
		error = wanted_name(context, wanted, &symbols, dwarf);
	return error;
}

int late_fetch(struct stack_context *context)
{
	int error = 0;

	for (const struct late_file *late = context->late_files; late && !error;
	     late = late->hh.next)
		if (late->wanted)
			error = late_file_fetch(context, late);
	hash_clear(context->late_files, late_file_destroy);
	return error;
}

int late_deliver(struct stack_context *context, struct sink *sink)
{
	array_for_each(renaming, &context->renamings) {
		struct item item = { .type = ITEM_RENAME,
				     .frame = renaming->frame };
		int error;

		frame_rename(renaming->frame, &renaming->like);
		error = sink->put(sink, &item);
		if (error)
			return error;
	}
	context->renamings.count = 0;
	return 0;
}

void late_keep(const struct stack_context *context)
{
	for (const struct late_file *file = context->late_files; file;
	     file = file->hh.next) {
		pool_keep_string(context->pool, file->build_id);
		for (const struct wanted *wanted = file->wanted; wanted;
		     wanted = wanted->hh.next)
			pool_keep_frame(context->pool, wanted->frame);
	}
}

void late_deinit(struct stack_context *context)
{
	hash_clear(context->late_files, late_file_destroy);
	array_deinit(&context->renamings);
}
