// SPDX-License-Identifier: GPL-2.0
#include "trace.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static FILE *file;
static ARRAY(struct answer) answers;
static size_t step_begin, passed_count;
static void (*pass)(const struct answer *answer);

struct trace_key trace_key(const char *format, ...)
{
	struct trace_key key;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(key.text, sizeof(key.text), format, arguments);
	va_end(arguments);
	return key;
}

void trace_create(const char *path)
{
	file = fopen(path, "we");
	assert(file);
}

void trace_write(const char *key, int64_t result, const void *data, size_t size)
{
	struct trace_header header = { strlen(key) + 1, size, result };

	fwrite(&header, sizeof(header), 1, file);
	fwrite(key, header.key_size, 1, file);
	if (size)
		fwrite(data, size, 1, file);
}

void trace_load(const char *path, void (*passed)(const struct answer *answer))
{
	struct trace_header header;

	pass = passed;
	file = fopen(path, "re");
	assert(file);
	while (fread(&header, sizeof(header), 1, file)) {
		char *key = malloc(header.key_size + header.size);
		struct answer answer = { key, header.result,
					 key + header.key_size, header.size,
					 false };

		if (!fread(key, header.key_size + header.size, 1, file) ||
		    array_push(&answers, answer))
			abort();
	}
}

static const struct answer *give(size_t index)
{
	struct answer *answer = &answers.items[index];

	answer->given = true;
	if (!strcmp(answer->key, "wait"))
		step_begin = index + 1;
	while (passed_count <= index)
		pass(&answers.items[passed_count++]);
	return answer;
}

const struct answer *trace_find(const char *key)
{
	static const struct answer absent = { "", -ENOENT, "", 0, true };
	size_t i = step_begin;

	for (; i < answers.count; i++) {
		if (!answers.items[i].given &&
		    !strcmp(answers.items[i].key, key))
			return give(i);
		if (!strcmp(answers.items[i].key, "wait"))
			break;
	}
	while (i--)
		if (!strcmp(answers.items[i].key, key))
			return &answers.items[i];
	return &absent;
}

void trace_close(void)
{
	if (fclose(file))
		abort();
	array_for_each(answer, &answers)
		free((char *)answer->key);
	array_deinit(&answers);
}
