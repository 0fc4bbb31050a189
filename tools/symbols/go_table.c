// SPDX-License-Identifier: GPL-2.0
#include "symbols/go_table.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "symbols/words.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME BIT(0)
#define FLAG_WRITES_SP BIT(1)
/* An entry of the index: where a function starts, and where its record is. */
#define ENTRY_SIZE (2 * sizeof(uint32_t))
#define PC_VALUES_MAX 100000

bool go_table_parse(struct go_table *table, const void *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	struct go_table parsed = { .bytes = bytes, .size = size };
	uint32_t magic = cursor_u32(&cursor);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&cursor))
		return false;
	parsed.has_start_line = magic == MAGIC_1_20;
	parsed.instruction_size = cursor_u8(&cursor);
	if (cursor_u8(&cursor) != sizeof(uint64_t))
		return false;
	parsed.function_count = cursor_u64(&cursor);
	cursor_u64(&cursor); /* the number of source files */
	parsed.text_start = cursor_u64(&cursor);
	parsed.names = cursor_u64(&cursor);
	cursor_array(&cursor, 2, sizeof(uint64_t)); /* units, source files */
	parsed.pc_values = cursor_u64(&cursor);
	parsed.functions = cursor_u64(&cursor);
	if (cursor.overrun || parsed.functions > size ||
	    parsed.function_count >= (size - parsed.functions) / ENTRY_SIZE)
		return false;
	*table = parsed;
	return true;
}

/* An external linker merges the table into a larger section. */
static void section_search(struct go_table *table, const struct elf_file *file,
			   Elf_Scn *section)
{
	const Elf_Data *data = elf_section_data(file, section);

	for (size_t at = 0; data && at < data->d_size; at += sizeof(uint64_t))
		if (go_table_parse(table, (const char *)data->d_buf + at,
				   data->d_size - at))
			return;
}

void go_table_init(struct go_table *table, const struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".gopclntab");
	const Elf64_Shdr *text;

	if (!section && elf_file_section(file, ".go.buildinfo"))
		section = elf_file_section(file, ".data.rel.ro.gopclntab") ?:
				  elf_file_section(file, ".data.rel.ro");
	section_search(table, file, section);
	if (!table->bytes || table->text_start)
		return;

	/* The start is left to a relocation. Go's own linker begins with it. */
	text = elf64_getshdr(elf_file_section(file, ".text"));
	if (text && !elf_file_section(file, ".init"))
		table->text_start = text->sh_addr;
	else
		*table = (struct go_table){};
}

static struct cursor cursor_at(const struct go_table *table, uint64_t part,
			       uint64_t offset)
{
	struct cursor cursor = cursor_over(table->bytes, table->size);

	cursor_bytes(&cursor, part);
	cursor_bytes(&cursor, offset);
	return cursor;
}

static uint32_t entry_field(const struct go_table *table, uint64_t index,
			    unsigned int field)
{
	struct cursor cursor =
		cursor_at(table, table->functions,
			  index * ENTRY_SIZE + field * sizeof(uint32_t));

	return cursor_u32(&cursor);
}

/* Pairs of a change in the value, in zigzag form, and how long it holds. */
static bool pc_value_find(const struct go_table *table, uint32_t list,
			  uint64_t distance, uint32_t *value)
{
	struct cursor cursor = cursor_at(table, table->pc_values, list);
	uint64_t end = 0;

	*value = UINT32_MAX;
	for (unsigned int i = 0; list && i < PC_VALUES_MAX; i++) {
		uint32_t change = cursor_varint(&cursor);

		if (!change && i)
			break;
		*value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_varint(&cursor) * table->instruction_size;
		if (distance < end)
			return *value <= INT32_MAX;
	}
	return false;
}

static bool function_read(const struct go_table *table, uint32_t record,
			  uint64_t distance, struct go_function *function)
{
	/* The scheduler's stack begins here, with the goroutine put aside. */
	static const char *const scheduler[] = { "runtime.mcall",
						 "runtime.morestack", NULL };
	struct cursor cursor = cursor_at(table, table->functions, record), name;
	uint32_t frame_sizes;
	uint8_t flags;

	cursor_u32(&cursor); /* its start */
	name = cursor_at(table, table->names, cursor_u32(&cursor));
	cursor_array(&cursor, 2, sizeof(uint32_t)); /* arguments, defer */
	frame_sizes = cursor_u32(&cursor);
	cursor_array(&cursor, 4 + table->has_start_line, sizeof(uint32_t));
	cursor_u8(&cursor); /* its kind, numbered anew in each release */
	flags = cursor_u8(&cursor);

	function->name = cursor_string(&name);
	if (cursor.overrun || name.overrun)
		return false;
	function->outermost = flags & FLAG_TOP_FRAME ||
			      is_any(function->name, scheduler);
	function->switches_stack = flags & FLAG_WRITES_SP;
	return pc_value_find(table, frame_sizes, distance,
			     &function->frame_size);
}

bool go_table_find(const struct go_table *table, uint64_t address,
		   struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;
	uint64_t offset = address - table->text_start;

	/* One more entry follows the functions, to end the last. */
	if (!high || offset >= entry_field(table, high, 0))
		return false;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_field(table, middle, 0) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low &&
	       function_read(table, entry_field(table, low - 1, 1),
			     offset - entry_field(table, low - 1, 0), function);
}
