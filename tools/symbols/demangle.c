// SPDX-License-Identifier: GPL-2.0
#include "symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "symbols/words.h"

#define MANGLED_MAX 4096
#define DEMANGLED_MAX 32768

struct expansion {
	char text[DEMANGLED_MAX];
	size_t length;
	jmp_buf full;
};

/* Back references let a short name expand for ever: this is the way out. */
static void expansion_append(const char *text, size_t length, void *context)
{
	struct expansion *expansion = context;

	if (!length)
		return;
	if (length >= sizeof(expansion->text) - expansion->length)
		longjmp(expansion->full, 1);
	memcpy(expansion->text + expansion->length, text, length);
	expansion->length += length;
	expansion->text[expansion->length] = '\0';
}

/* Rust goes first, because its older names are valid C++ as well. */
static bool expand(const char *name, struct expansion *expansion)
{
	expansion->length = 0;
	if (setjmp(expansion->full))
		return false;
	if (!rust_demangle_callback(name, 0, expansion_append, expansion)) {
		expansion->length = 0;
		if (!cplus_demangle_v3_callback(name, 0, expansion_append,
						expansion))
			return false;
	}
	return expansion->length;
}

static void suffixes_drop(char *name)
{
	static const char *const numbered[] = {
		".isra.",     ".constprop.",  ".part.", ".cold.",
		".lto_priv.", ".localalias.", ".llvm.", ".__uniq.",
	};
	static const char *const plain[] = { ".cold", ".localalias", ".abi0" };

	name[strcspn(name, "@")] = '\0';
	for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < ARRAY_SIZE(numbered); i++)
			if (starts_with(dot, numbered[i]) &&
			    isdigit((unsigned char)dot[strlen(numbered[i])]))
				*dot = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
			if (!strcmp(dot, plain[i]))
				*dot = '\0';
	}
}

/* The end of the bracketed text that starts at text, or of the string. */
static const char *brackets_skip(const char *text)
{
	char open = *text, close = open == '<' ? '>' : open == '(' ? ')' : ']';
	unsigned int depth = 0;

	for (; *text; text++) {
		if (*text == open)
			depth++;
		else if (*text == close && text[-1] != '-' && !--depth)
			return text + 1;
	}
	return text;
}

/* An operator's own '<' comes first: a later one opens template arguments. */
static size_t operator_length(const char *text)
{
	const char *end = text + strlen("operator");

	if (starts_with(end, "()"))
		return strlen("operator()");
	end += strspn(end, "<");
	return end + strspn(end, ">=-&") - text;
}

/* How much of text stays as it is, though it may have brackets. */
static size_t verbatim_length(const char *text, char before)
{
	static const char *const phrases[] = { "(anonymous namespace)", "->" };
	bool in_word = isalnum((unsigned char)before) || before == '_';

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (starts_with(text, phrases[i]))
			return strlen(phrases[i]);
	if (!in_word && starts_with(text, "operator"))
		return operator_length(text);
	return 0;
}

/* In Rust's "<Type as Trait>::method", from " as " to the closing bracket. */
static const char *trait_skip(const char *text)
{
	while (*text && *text != '>')
		text = *text == '<' ? brackets_skip(text) : text + 1;
	return text;
}

static void shorten(char *name)
{
	const char *in = name;
	char *out = name;

	while (*in) {
		char before = out > name ? out[-1] : ' ';
		size_t length = verbatim_length(in, before);
		bool follows_name = !strchr(":&< ", before);

		if (length) {
			out = (char *)memmove(out, in, length) + length;
			in += length;
			if (*in == '<')
				in = brackets_skip(in);
		} else if (starts_with(in, "::<") &&
			   !starts_with(in, "::<impl ")) {
			in = brackets_skip(in + strlen("::"));
		} else if (starts_with(in, " <") && before == '<') {
			in = brackets_skip(in + 1);
		} else if (starts_with(in, "[abi:") ||
			   (follows_name && (*in == '<' || *in == '('))) {
			in = brackets_skip(in);
		} else if (starts_with(in, " as ")) {
			in = trait_skip(in);
		} else if (starts_with(in, " const::")) {
			in += strlen(" const");
		} else if (starts_with(in, "<impl ")) {
			in += strlen("<impl ");
		} else if (*in == '<' || *in == '>') {
			in++;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

const char *demangle(struct pool *pool, const char *symbol)
{
	struct expansion expansion;
	char name[MANGLED_MAX];
	const char *text = name;

	*(char *)mempcpy(name, symbol, strnlen(symbol, sizeof(name) - 1)) = 0;
	suffixes_drop(name);
	if (name[0] == '_' && expand(name, &expansion)) {
		shorten(expansion.text);
		text = expansion.text;
	} else if (strchr(name, '<') && name[strlen(name) - 1] == '>') {
		/* DWARF gives some templates no mangled name. */
		shorten(name);
	}
	return pool_string_n(pool, text, strnlen(text, NAME_LENGTH_MAX));
}
