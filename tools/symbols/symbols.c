// SPDX-License-Identifier: GPL-2.0
#include "symbols/symbols.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

/* Aliases and inner labels that may lie between a symbol and an address. */
#define LOOK_BACK_MAX 32
#define RADIX_BITS 8

static bool symbol_is_wanted(const Elf64_Sym *symbol, const char *name,
			     enum symbol_kind kind)
{
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
	    !name[0])
		return false;

	switch (ELF64_ST_TYPE(symbol->st_info)) {
	case STT_OBJECT:
		return kind == SYMBOL_DATA && symbol->st_size;
	case STT_FUNC:
	case STT_GNU_IFUNC:
		return kind == SYMBOL_CODE;
	case STT_NOTYPE:
		/* Assembly, but for arm64's "$x" and the annotations of gcc. */
		return kind == SYMBOL_CODE && name[0] != '$' && name[0] != '.';
	default:
		return false;
	}
}

static int table_add(struct symbols *symbols, enum symbol_kind kind,
		     const struct elf_file *file, const char *section_name)
{
	Elf_Scn *section = elf_file_section(file, section_name);
	const Elf_Data *table = elf_section_data(file, section), *strings;
	const Elf64_Sym *entries;
	const Elf64_Shdr *header;
	const char *names;
	size_t count;

	if (!table || table->d_type != ELF_T_SYM)
		return 0;
	header = elf64_getshdr(section);
	strings = elf_file_strings(file, header->sh_link);
	if (!strings)
		return 0;
	names = strings->d_buf;

	entries = table->d_buf;
	count = table->d_size / sizeof(*entries);
	if (array_reserve(&symbols->list, symbols->list.count + count))
		return -ENOMEM;
	for (const Elf64_Sym *entry = entries; count--; entry++) {
		if (entry->st_name >= strings->d_size ||
		    !symbol_is_wanted(entry, names + entry->st_name, kind))
			continue;
		symbols->list.items[symbols->list.count++] = (struct symbol){
			.start = entry->st_value,
			.name = names + entry->st_name,
			.size = MIN(entry->st_size, UINT32_MAX),
			.local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL,
			.complete = header->sh_type == SHT_SYMTAB,
		};
	}
	return 0;
}

static void radix_pass(const struct symbol *from, struct symbol *to,
		       size_t count, unsigned int shift)
{
	size_t next[BIT(RADIX_BITS)] = {}, total = 0;

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % ARRAY_SIZE(next)]++;
	for (size_t digit = 0; digit < ARRAY_SIZE(next); digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % ARRAY_SIZE(next)]++] =
			from[i];
}

/* The rings fill meanwhile, and qsort() is slow on a compiler's symbols. */
static int symbols_sort(struct symbols *symbols)
{
	size_t count = symbols->list.count;
	struct symbol *spare;
	uint64_t varying = 0;

	if (!count)
		return 0;
	spare = calloc(count, sizeof(*spare));
	if (!spare)
		return -ENOMEM;
	array_for_each(symbol, &symbols->list)
		varying |= symbol->start ^ symbols->list.items[0].start;

	for (unsigned int shift = 0; shift < 64 && varying >> shift;
	     shift += RADIX_BITS) {
		struct symbol *sorted = spare;

		radix_pass(symbols->list.items, sorted, count, shift);
		spare = symbols->list.items;
		symbols->list.items = sorted;
	}
	symbols->list.capacity = count;
	free(spare);
	return 0;
}

int symbols_init(struct symbols *symbols, enum symbol_kind kind,
		 struct elf_file *const *files, size_t file_count)
{
	for (size_t i = 0; i < file_count; i++) {
		size_t before = symbols->list.count;
		int error;

		if (!files[i])
			continue;
		error = table_add(symbols, kind, files[i], ".symtab");
		if (!error && symbols->list.count == before)
			error = table_add(symbols, kind, files[i], ".dynsym");
		if (error)
			return error;
	}
	return symbols_sort(symbols);
}

void symbols_deinit(struct symbols *symbols)
{
	array_deinit(&symbols->list);
}

/* "read" before "__read", and both before "__GI___libc_read". */
static bool symbol_is_plainer(const struct symbol *a, const struct symbol *b)
{
	size_t a_length = strspn(a->name, "_"), b_length = strspn(b->name, "_");

	if (a->local != b->local)
		return b->local;
	if (a_length != b_length)
		return a_length < b_length;
	a_length = strcspn(a->name, "@");
	b_length = strcspn(b->name, "@");
	if (a_length != b_length)
		return a_length < b_length;
	return strcmp(a->name, b->name) < 0;
}

const struct symbol *symbols_find(const struct symbols *symbols,
				  uint64_t address)
{
	const struct symbol *items = symbols->list.items, *best = NULL;
	size_t low = 0, high = symbols->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}

	for (size_t i = low; i > 0 && low - i < LOOK_BACK_MAX; i--) {
		const struct symbol *symbol = &items[i - 1];

		if (best && symbol->start != best->start)
			break;
		if (address - symbol->start < symbol->size &&
		    (!best || symbol_is_plainer(symbol, best)))
			best = symbol;
	}
	if (!best && low && !items[low - 1].size)
		return &items[low - 1];
	return best;
}
