// SPDX-License-Identifier: GPL-2.0
#include "symbols/binary.h"

#include "symbols/go_module.h"
#include "symbols/words.h"

struct binary *binary_create(const struct binary_key *key,
			     struct elf_file *file)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary) {
		elf_file_closep(&file);
		return NULL;
	}
	binary->key = *key;
	binary->parts[PART_MAIN] = file;
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (binary->unwind)
		binary->release(binary->unwind);
	symbols_deinit(&binary->data);
	symbols_deinit(&binary->code);
	dwarf_destroyp(&binary->dwarf);
	for (size_t i = 0; i < PART_COUNT; i++)
		elf_file_closep(&binary->parts[i]);
	free(binary);
}

/*
 * Whether a debug file would add only inlined functions of a distribution's library,
 * which few need. musl's debug file also has its CFI.
 */
static bool is_mere_detail(const struct binary *binary)
{
	static const char *const folders[] = { "/usr/lib", "/lib", NULL };

	return starts_with_any(binary->key.path, folders) &&
	       !elf_file_section(binary->parts[PART_DEBUG], ".debug_frame");
}

static void dwarf_load(struct binary *binary, struct stack_context *context,
		       const struct debug_search *search)
{
	uint64_t limit = context->lines ? DWARF_COST_MAX : DWARF_COST_QUICK;
	struct elf_file *debug = binary->parts[PART_DEBUG];
	struct elf_file *file = debug ?: binary->parts[PART_MAIN];
	uint64_t cost = dwarf_cost(file);

	if (!cost || (debug && !context->lines && is_mere_detail(binary)))
		return;
	if (cost > limit && !context->lines)
		notes_raise(&context->notes, NOTE_DWARF_SKIPPED,
			    binary->key.path);
	binary->dwarf = dwarf_create(file, search, limit);
}

int binary_load(struct binary *binary, struct stack_context *context,
		int32_t pid)
{
	struct elf_file **parts = binary->parts, *file = parts[PART_MAIN];
	struct debug_search search = { .files = context->files,
				       .pid = context->live ? pid : 0,
				       .path = binary->key.path };
	bool stripped;
	int error;

	/* Whoever mapped it first may be gone by now. */
	if (file && file->source.where.pid)
		file->source.where.pid = pid ?: file->source.where.pid;
	if (binary->loaded || !file)
		return 0;
	binary->loaded = true;

	stripped = !elf_file_section(file, ".symtab");
	if (stripped || !dwarf_cost(file))
		parts[PART_DEBUG] = debug_file_find(&search, file);
	if (stripped && !parts[PART_DEBUG])
		parts[PART_EMBEDDED] = debug_file_embedded(file);
	go_module_load(&binary->go, file, &context->notes, binary->key.path);
	/* Go's DWARF says no more than its table. Only cgo brings in other code. */
	if (!binary->go.bytes || elf_file_section(file, ".eh_frame"))
		dwarf_load(binary, context, &search);
	error = symbols_init(&binary->code, SYMBOL_CODE, parts, PART_COUNT);

	if (parts[PART_DEBUG])
		elf_file_release(parts[PART_DEBUG]);
	return error;
}

int binary_variable(struct binary *binary, uint64_t address,
		    const struct symbol **symbol)
{
	int error = 0;

	if (!binary->data_loaded)
		error = symbols_init(&binary->data, SYMBOL_DATA, binary->parts,
				     PART_COUNT);
	binary->data_loaded = true;
	*symbol = error ? NULL : symbols_find(&binary->data, address);
	return error;
}
