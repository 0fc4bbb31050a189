// SPDX-License-Identifier: GPL-2.0
#include "symbols/kallsyms.h"

#include <errno.h>

#include "base/macros.h"
#include "symbols/words.h"

/* kallsyms has no sizes: these bound a function that nothing else ends. */
#define FUNCTION_SIZE_MAX (256UL << 10)
#define LAST_FUNCTION_SIZE_MAX (8UL << 10)

struct parser {
	struct kallsyms *table;
	/* Names are moved down over the text that has been read. */
	uint32_t used;
	uint32_t object;
	/* The kernel's own symbols come in order, and its modules' do not. */
	size_t sorted_count;
};

static uint32_t name_keep(struct parser *parser, const char *name)
{
	uint32_t offset = parser->used;
	size_t size = strlen(name) + 1;

	memmove(parser->table->names + offset, name, size);
	parser->used += size;
	return offset;
}

static int object_enter(struct parser *parser, const char *name, bool *added)
{
	struct kallsyms *table = parser->table;
	struct kernel_object object = { .base = UINT64_MAX };

	*added =
		!table->objects.count ||
		strcmp(table->names + table->objects.items[parser->object].name,
		       name) != 0;
	if (!*added)
		return 0;
	parser->object = table->objects.count;
	return array_push(&table->objects, object);
}

static int symbol_add(struct parser *parser, uint64_t address, const char *name,
		      const char *module)
{
	struct kallsyms *table = parser->table;
	size_t count = table->symbols.count;
	struct kernel_symbol symbol = { .address = address };
	struct kernel_object *object;
	bool added;

	if (object_enter(parser, module, &added))
		return -ENOMEM;
	object = &table->objects.items[parser->object];
	if (!strcmp(name, "_text"))
		object->base = address;
	else if (*module || added)
		object->base = MIN(object->base, address);

	symbol.object = parser->object;
	symbol.name = name_keep(parser, name);
	if (added)
		object->name = name_keep(parser, module);
	if (parser->sorted_count == count &&
	    (!count || table->symbols.items[count - 1].address <= address))
		parser->sorted_count++;
	return array_push(&table->symbols, symbol);
}

/* "ffffffffc0401000 t name\t[module]" */
static int line_parse(struct parser *parser, char *line)
{
	const char *type;
	char *name, *module;
	uint64_t address;

	type = hex_parse(line, &address);
	if (!type || !address || type[0] != ' ' || !type[1] ||
	    !strchr("tTwW", type[1]) || type[2] != ' ')
		return 0;
	name = line + (type - line) + strlen(" t ");
	if (starts_with(name, "__pfx_") || *name == '$')
		return 0;

	module = strchrnul(name, '\t');
	if (*module) {
		*module++ = '\0';
		module += *module == '[';
		*strchrnul(module, ']') = '\0';
	}
	return *name ? symbol_add(parser, address, name, module) : 0;
}

/* Among aliases the kernel lists first the one that it would print. */
static int symbol_compare(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?:
		       compare_numbers(a->name, b->name);
}

/* Sorts the modules, and merges them with the many that are in order. */
static int symbols_sort(struct kallsyms *table, size_t sorted)
{
	struct kernel_symbol *items = table->symbols.items, *rest;
	size_t left = table->symbols.count - sorted;

	if (!left)
		return 0;
	rest = calloc(left, sizeof(*rest));
	if (!rest)
		return -ENOMEM;
	memcpy(rest, items + sorted, left * sizeof(*rest));
	qsort(rest, left, sizeof(*rest), symbol_compare);

	while (left) {
		struct kernel_symbol *to = &items[sorted + left - 1];

		if (sorted &&
		    items[sorted - 1].address > rest[left - 1].address)
			*to = items[--sorted];
		else
			*to = rest[--left];
	}
	free(rest);
	return 0;
}

int kallsyms_init(struct kallsyms *table, char *text)
{
	struct parser parser = { .table = table };

	*table = (struct kallsyms){ .names = text };
	while (text && *text && parser.used < INT32_MAX) {
		char *line = text;

		text = strchrnul(line, '\n');
		if (*text)
			*text++ = '\0';
		if (line_parse(&parser, line))
			return -ENOMEM;
	}
	table->names = realloc(table->names, parser.used + 1) ?: table->names;
	return symbols_sort(table, parser.sorted_count);
}

void kallsyms_deinit(struct kallsyms *table)
{
	array_deinit(&table->objects);
	array_deinit(&table->symbols);
	free(table->names);
	table->names = NULL;
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table,
					  uint64_t address)
{
	const struct kernel_symbol *items = table->symbols.items, *found;
	size_t low = 0, high = table->symbols.count;
	bool last;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;

	found = &items[low - 1];
	last = low == table->symbols.count || found[1].object != found->object;
	if (address - found->address >=
	    (last ? LAST_FUNCTION_SIZE_MAX : FUNCTION_SIZE_MAX))
		return NULL;
	while (found > items && found[-1].address == found->address)
		found--;
	return found;
}

const struct kernel_symbol *kallsyms_find_name(const struct kallsyms *table,
					       const char *name)
{
	array_for_each(symbol, &table->symbols)
		if (table->names[symbol->name] == name[0] &&
		    !strcmp(table->names + symbol->name, name))
			return symbol;
	return NULL;
}

const struct kernel_object *kallsyms_find_object(const struct kallsyms *table,
						 const char *name)
{
	array_for_each(object, &table->objects)
		if (!strcmp(table->names + object->name, name))
			return object;
	return NULL;
}
