// SPDX-License-Identifier: GPL-2.0
#include "model/command.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define COMMAND_LIMIT 40
#define PROGRAM_LIMIT 255
#define FILE_LIMIT 2

/* A part of the command line, which ends at a space or at the end. */
struct command_word {
	const char *text;
	int length;
};

static struct command_word word_at(const char *text)
{
	return (struct command_word){ text, (int)strcspn(text, " ") };
}

static struct command_word base_name(struct command_word word)
{
	const char *slash = memrchr(word.text, '/', word.length);

	return slash && slash + 1 < word.text + word.length ?
		       word_at(slash + 1) :
		       word;
}

static bool word_is(struct command_word word, const char *text)
{
	return (size_t)word.length == strlen(text) &&
	       !strncmp(word.text, text, word.length);
}

/* It has an extension, and is not what an option names as a by-product or a tool. */
static bool is_input_file(struct command_word word,
			  struct command_word previous)
{
	static const char *const options[] = { "-M", "-plugin", "-dump",
					       "-include", "-dynamic-linker" };
	struct command_word name = base_name(word);
	const char *dot = memrchr(name.text, '.', name.length);

	if (word.text[0] == '-' || !dot || !isalpha((unsigned char)dot[1]))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!strncmp(previous.text, options[i], strlen(options[i])) &&
		    !word_is(previous, "-MP"))
			return false;
	return true;
}

/* GCC passes a file such as /tmp/ccUSSJF4.s from one of its programs to the next. */
static bool is_gcc_temporary(struct command_word word)
{
	struct command_word name = base_name(word);

	return word.text[0] == '/' && !strncmp(name.text, "cc", 2) &&
	       strcspn(name.text, ". ") == strlen("ccXXXXXX");
}

/*
 * A recording has no options unless it was asked to, so what "-dumpbase" and "-o" name looks
 * like more input: "cc1plus slow.cc slow.cc /tmp/ccUSSJF4.s".
 */
struct short_command command_shorten(const char *command)
{
	struct command_word previous = word_at(""), output = {};
	struct command_word program = base_name(word_at(command)),
			    word = program;
	struct short_command name;
	bool has_noise = false;
	int files = 0, length;

	length = snprintf(name.text, sizeof(name.text), "%.*s",
			  MIN(program.length, PROGRAM_LIMIT), program.text);
	for (; word.text[word.length]; previous = word) {
		struct command_word file;

		word = word_at(word.text + word.length + 1);
		file = base_name(word);
		file.length = MIN(file.length, COMMAND_LIMIT);
		if (word_is(previous, "-o"))
			output = file;
		else if (!is_input_file(word, previous))
			continue;
		else if (files && is_gcc_temporary(word))
			has_noise = true;
		else if (memmem(name.text, length, file.text, file.length))
			has_noise |=
				word.length == previous.length &&
				!strncmp(word.text, previous.text, word.length);
		else if (files++ < FILE_LIMIT)
			length += snprintf(name.text + length,
					   sizeof(name.text) - length, " %.*s",
					   file.length, file.text);
	}
	if (!has_noise && strlen(program.text) <= COMMAND_LIMIT)
		snprintf(name.text, sizeof(name.text), "%s", program.text);
	else if (files > FILE_LIMIT && output.text)
		snprintf(name.text, sizeof(name.text), "%.*s -o %.*s",
			 MIN(program.length, PROGRAM_LIMIT), program.text,
			 output.length, output.text);
	else if (!files)
		snprintf(name.text, sizeof(name.text), "%.*s...", COMMAND_LIMIT,
			 program.text);
	return name;
}
