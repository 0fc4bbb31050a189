// SPDX-License-Identifier: GPL-2.0
#include "symbols/go_table.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "symbols/words.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME BIT(0)
#define FLAG_WRITES_SP BIT(1)
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
/* An entry of the index: where a function starts, and where its record is. */
#define ENTRY_SIZE (2 * sizeof(uint32_t))
#define PC_VALUES_MAX 100000
/* The runtime's and the standard library's functions come first. */
#define NAME_SEARCH_MAX 100000
/* A layout is accepted once this many functions parse correctly with it. */
#define CHECKED_FUNCTIONS 64

/* The runtime's _func. The lists are offsets of pc-value tables, 0 for none. */
struct go_record {
	uint32_t start;
	uint32_t size;
	uint32_t name;
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t inline_indexes;
	uint32_t unit;
	uint32_t inline_tree;
	uint8_t kind;
	uint8_t flags;
};

static struct cursor cursor_at(const struct go_table *table, uint64_t part,
			       uint64_t offset)
{
	if (!table->bytes || part > table->size || offset > table->size - part)
		return cursor_over("", 0);
	return cursor_over(table->bytes + part + offset,
			   table->size - part - offset);
}

static uint32_t word_at(const struct go_table *table, uint64_t part,
			uint64_t index)
{
	struct cursor cursor = cursor_at(table, part, index * sizeof(uint32_t));

	return cursor_u32(&cursor);
}

static const char *string_at(const struct go_table *table, uint64_t part,
			     uint32_t offset)
{
	struct cursor cursor = cursor_at(table, part, offset);

	return cursor_string(&cursor);
}

/* Whether a string begins there. A stray offset seldom falls just after a NUL. */
static bool string_begins(const struct go_table *table, uint64_t part,
			  uint64_t part_end, uint32_t offset)
{
	struct cursor before = cursor_at(table, part, offset - 1);

	return offset < part_end - part && (!offset || !cursor_u8(&before));
}

static bool name_is_valid(const struct go_table *table, uint32_t name)
{
	return string_begins(table, table->names, table->units, name);
}

static uint32_t entry_start(const struct go_table *table, uint64_t index)
{
	return word_at(table, table->functions, 2 * index);
}

static bool record_read(const struct go_table *table, uint64_t index,
			struct go_record *record)
{
	struct cursor cursor =
		cursor_at(table, table->functions,
			  word_at(table, table->functions, 2 * index + 1));
	uint32_t list_count, data_count;
	struct cursor lists;

	record->start = cursor_u32(&cursor);
	record->size = entry_start(table, index + 1) - record->start;
	record->name = cursor_u32(&cursor);
	cursor_array(&cursor, 2, sizeof(uint32_t)); /* arguments, defer */
	record->frame_sizes = cursor_u32(&cursor);
	record->files = cursor_u32(&cursor);
	record->lines = cursor_u32(&cursor);
	list_count = cursor_u32(&cursor);
	record->unit = cursor_u32(&cursor);
	cursor_array(&cursor, table->since_1_20, sizeof(uint32_t)); /* a line */
	record->kind = cursor_u8(&cursor);
	record->flags = cursor_u8(&cursor);
	cursor_u8(&cursor);
	data_count = cursor_u8(&cursor);
	if (cursor.overrun)
		return false;

	lists = cursor;
	cursor_array(&lists, PCDATA_INLINE_INDEX, sizeof(uint32_t));
	record->inline_indexes = list_count > PCDATA_INLINE_INDEX &&
						 data_count >
							 FUNCDATA_INLINE_TREE ?
					 cursor_u32(&lists) :
					 0;
	cursor_array(&cursor, (uint64_t)list_count + FUNCDATA_INLINE_TREE,
		     sizeof(uint32_t));
	record->inline_tree = cursor_u32(&cursor);
	return true;
}

/* Gives function_count if there is none. */
static uint64_t index_of_name(const struct go_table *table, const char *name,
			      struct go_record *record)
{
	size_t size = strlen(name) + 1;

	for (uint64_t i = 0; i < MIN(table->function_count, NAME_SEARCH_MAX) &&
			     record_read(table, i, record);
	     i++) {
		struct cursor text =
			cursor_at(table, table->names, record->name);

		if (text.left >= size && !memcmp(text.next, name, size))
			return i;
	}
	return table->function_count;
}

bool go_table_parse(struct go_table *table, const void *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	uint32_t magic = cursor_u32(&cursor);
	struct go_record record;
	struct go_table parsed;

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&cursor))
		return false;
	parsed = (struct go_table){ .bytes = bytes,
				    .size = size,
				    .since_1_20 = magic == MAGIC_1_20 };
	parsed.instruction_size = cursor_u8(&cursor);
	if (cursor_u8(&cursor) != sizeof(uint64_t))
		return false;
	parsed.function_count = cursor_u64(&cursor);
	cursor_array(&cursor, 2, sizeof(uint64_t)); /* a count, an address */
	parsed.names = cursor_u64(&cursor);
	parsed.units = cursor_u64(&cursor);
	parsed.files = cursor_u64(&cursor);
	parsed.pc_values = cursor_u64(&cursor);
	parsed.functions = cursor_u64(&cursor);
	if (cursor.overrun || parsed.functions > size ||
	    parsed.function_count >= (size - parsed.functions) / ENTRY_SIZE)
		return false;

	/* Kinds are numbered anew in each release, but this one is always a wrapper. */
	if (index_of_name(&parsed, "runtime.deferreturn", &record) <
	    parsed.function_count)
		parsed.wrapper_kind = record.kind;
	*table = parsed;
	return true;
}

/*
 * A list has pairs of a change in the value, in zigzag form, and how long it holds.
 * This gives the first value that holds at or after *distance, and moves *distance
 * to where it does. A negative value stands for none, and is passed over.
 */
static bool pc_value_next(const struct go_table *table, uint32_t list,
			  uint64_t *distance, uint32_t *value)
{
	struct cursor cursor = cursor_at(table, table->pc_values, list);
	uint64_t end = 0;

	*value = UINT32_MAX;
	for (unsigned int i = 0; list && i < PC_VALUES_MAX; i++) {
		uint32_t change = cursor_varint(&cursor);

		if (!change && i)
			break;
		*distance = MAX(*distance, end);
		*value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_varint(&cursor) * table->instruction_size;
		if (*distance < end && *value <= INT32_MAX)
			return true;
	}
	return false;
}

static bool pc_value_find(const struct go_table *table, uint32_t list,
			  uint64_t distance, uint32_t *value)
{
	uint64_t found_at = distance;

	return pc_value_next(table, list, &found_at, value) &&
	       found_at == distance;
}

static bool index_of_address(const struct go_table *table, uint64_t address,
			     uint64_t *index)
{
	uint64_t low = 0, high = table->function_count;
	uint64_t offset = address - table->text_start;

	/* One more entry follows the functions, to end the last. */
	if (!high || offset >= entry_start(table, high))
		return false;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_start(table, middle) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	*index = low - 1;
	return low;
}

bool go_table_find(const struct go_table *table, uint64_t address,
		   struct go_function *function)
{
	/* The scheduler's stack begins here, with the goroutine put aside. */
	static const char *const scheduler[] = { "runtime.mcall",
						 "runtime.morestack", NULL };
	struct go_record record;
	uint64_t index;

	if (!index_of_address(table, address, &index) ||
	    !record_read(table, index, &record))
		return false;
	function->name = string_at(table, table->names, record.name);
	if (!function->name)
		return false;
	function->start = table->text_start + record.start;
	function->size = record.size;
	function->outermost = record.flags & FLAG_TOP_FRAME ||
			      is_any(function->name, scheduler);
	/* cgocallback leaves a frame like any other on both of its stacks. */
	function->switches_stack =
		record.flags & FLAG_WRITES_SP &&
		strcmp(function->name, "runtime.cgocallback");
	return pc_value_find(table, record.frame_sizes,
			     address - function->start, &function->frame_size);
}

bool go_table_find_name(const struct go_table *table, const char *name,
			struct go_function *function)
{
	struct go_record record;

	return index_of_name(table, name, &record) < table->function_count &&
	       go_table_find(table, table->text_start + record.start, function);
}

static void place_find(const struct go_table *table,
		       const struct go_record *record, uint64_t distance,
		       struct dwarf_scope *scope)
{
	uint32_t file;

	if (pc_value_find(table, record->files, distance, &file) &&
	    pc_value_find(table, record->lines, distance, &scope->line))
		scope->source =
			string_at(table, table->files,
				  word_at(table, table->units,
					  (uint64_t)record->unit + file));
	else
		scope->line = 0;
}

/* The runtime's inlinedCall. */
struct inlined_call {
	uint32_t name;
	uint8_t kind;
	/* From the function's start, to an instruction that stands for the call. */
	uint32_t distance;
};

/* Gives false if what is at that index of the function's tree cannot be a call. */
static bool inlined_call_read(const struct go_table *table,
			      const struct go_record *record, uint32_t index,
			      struct inlined_call *call)
{
	uint32_t words[5], parent;
	size_t size = (table->since_1_20 ? 4 : 5) * sizeof(uint32_t);

	if (!table->function_data)
		return false;
	elf_file_read(table->file,
		      table->function_data + record->inline_tree + index * size,
		      words, size);
	call->kind = table->since_1_20 ? words[0] : words[0] >> 16;
	call->name = words[table->since_1_20 ? 1 : 3];
	call->distance = words[table->since_1_20 ? 2 : 4];
	/* A read that fails gives zeroes. A caller precedes its callees in the tree. */
	return (call->name || call->distance) &&
	       name_is_valid(table, call->name) &&
	       call->distance < record->size &&
	       (!pc_value_find(table, record->inline_indexes, call->distance,
			       &parent) ||
		parent < index);
}

/* A function begins with no frame, and in a file that the table names. */
static bool record_is_valid(const struct go_table *table, uint64_t index)
{
	struct go_record record;
	uint32_t frame_size, file;

	if (!record_read(table, index, &record) ||
	    record.start != entry_start(table, index) ||
	    !name_is_valid(table, record.name))
		return false;
	if (pc_value_find(table, record.frame_sizes, 0, &frame_size) &&
	    frame_size)
		return false;
	return !pc_value_find(table, record.files, 0, &file) ||
	       string_begins(table, table->files, table->pc_values,
			     word_at(table, table->units,
				     (uint64_t)record.unit + file));
}

bool go_table_check_functions(const struct go_table *table, uint64_t lowest_pc)
{
	for (uint64_t i = 0; i < MIN(table->function_count, CHECKED_FUNCTIONS);
	     i++)
		if (!record_is_valid(table, i))
			return false;
	return lowest_pc == table->text_start + entry_start(table, 0);
}

bool go_table_check_inlining(const struct go_table *table)
{
	struct go_record record;
	unsigned int checked = 0;

	for (uint64_t i = 0;
	     i < MIN(table->function_count, NAME_SEARCH_MAX) &&
	     checked < CHECKED_FUNCTIONS && record_read(table, i, &record);
	     i++) {
		struct inlined_call call;
		uint64_t distance = 0;
		uint32_t index;

		if (!record.inline_indexes)
			continue;
		checked++;
		if (pc_value_next(table, record.inline_indexes, &distance,
				  &index) &&
		    !inlined_call_read(table, &record, index, &call))
			return false;
	}
	return true;
}

int go_table_scopes(const struct go_table *table, uint64_t address,
		    struct dwarf_scope scopes[SCOPE_MAX])
{
	struct go_record record;
	uint64_t index, distance;
	bool inlined = true;
	int count = 0;

	if (!index_of_address(table, address, &index) ||
	    !record_read(table, index, &record) || !record.frame_sizes)
		return -1;
	distance = address - table->text_start - record.start;
	for (int depth = 1; inlined; depth++) {
		struct inlined_call call;
		struct dwarf_scope scope = {};
		uint32_t call_index;
		bool in_call = pc_value_find(table, record.inline_indexes,
					     distance, &call_index);

		inlined = in_call && depth < SCOPE_MAX &&
			  inlined_call_read(table, &record, call_index, &call);
		if (!inlined)
			call = (struct inlined_call){ .name = record.name,
						      .kind = record.kind };
		/*
		 * A line inside an unnamed inlined call is not a line of the function
		 * itself.
		 */
		if (inlined || !in_call)
			place_find(table, &record, distance, &scope);
		scope.name = string_at(table, table->names, call.name);
		distance = call.distance;
		if (call.kind && call.kind == table->wrapper_kind)
			continue;
		memmove(scopes + 1, scopes, count++ * sizeof(*scopes));
		scopes[0] = scope;
	}
	return count;
}
