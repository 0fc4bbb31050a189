// SPDX-License-Identifier: GPL-2.0
#include "wait/origin.h"

#include <string.h>

#include "wait/names.h"

/* Rust is native code, and has no language of its own here. */
static const struct name_rule tokio_task = {
	.serving = SERVING_ASYNC_TASK,
	.functions = "tokio::runtime::*::Context::run_task*",
};

static enum origin native_origin(const struct frame *frame)
{
	struct name_span file = span_of(basename(frame->object ?: ""));
	struct name_span stem = frame_stem(frame);

	/* Rust implements some traits for references: "&std::net::TcpStream::write". */
	if (span_skip(&stem, "&mut ") || span_skip(&stem, "&")) {
		/* "&mut T::poll_write" is for any type, and only passes the call on. */
		if (stem.length > 1 && stem.text[1] == ':')
			return ORIGIN_LIBRARY;
	}
	if (list_has("libc.so* libc-2* libpthread* ld-* libstdc++* libc++*",
		     file) ||
	    list_has(
		    "std::* core::* alloc::* gthread_* pthread_* lll_* futex_* start",
		    stem))
		return ORIGIN_LIBRARY;
	if (list_has(
		    "tokio::* mio::* parking_lot*::* rayon*::* hyper::* futures*::*",
		    stem))
		return ORIGIN_PACKAGE;
	for_each_language(language)
		if (list_has(language->runtime_files, file) ||
		    list_has(language->runtime_functions, stem))
			return ORIGIN_RUNTIME;
	return list_has("/usr/lib*.so* /lib*.so*",
			span_of(frame->object ?: "")) ?
		       ORIGIN_PACKAGE :
		       ORIGIN_PROGRAM;
}

enum origin frame_origin(const struct frame *frame)
{
	const struct language *language = language_of(frame);

	return language ? language->origin(frame) : native_origin(frame);
}

bool frame_is_own(const struct frame *frame)
{
	return !(frame->flags &
		 (FRAME_KERNEL | FRAME_UNNAMED | FRAME_MARKER)) &&
	       frame_origin(frame) <= ORIGIN_INSTALLED;
}

static const struct name_rule *rule_find(const struct language *language,
					 struct name_span name, bool is_native)
{
	for (const struct name_rule *rule = language->name_rules;
	     rule && rule->functions; rule++)
		if (rule->is_native == is_native &&
		    list_has(rule->functions, name))
			return rule;
	return NULL;
}

const struct name_rule *frame_name_rule(const struct frame *frame)
{
	const struct language *own = language_of(frame);
	struct name_span stem = frame_stem(frame);
	char name[128];

	if (own && own->rule_name) {
		own->rule_name(frame, name, sizeof(name));
		return rule_find(own, span_of(name), false);
	}
	if (own)
		return rule_find(own, stem, false);
	for_each_language(language) {
		const struct name_rule *rule = rule_find(language, stem, true);

		if (rule)
			return rule;
	}
	return list_has(tokio_task.functions, stem) ? &tokio_task : NULL;
}

bool stack_lacks_frames(const struct stack *stack)
{
	return stack->count && stack->frames[0]->flags & FRAME_MARKER &&
	       strstr(stack->frames[0]->name, "frames not read");
}

int stack_find_function(const struct stack *stack, const char *name)
{
	int place = name ? (int)stack_user_depth(stack) : 0;

	while (place-- && stack->frames[place]->name != name)
		;
	return place;
}

int stack_find_caller(const struct stack *stack, int place)
{
	const uint32_t mask = FRAME_INTERPRETED | FRAME_UNNAMED | FRAME_MARKER;
	const struct frame *own = stack->frames[place];

	while (place-- &&
	       ((stack->frames[place]->flags ^ own->flags) & mask ||
		frame_origin(stack->frames[place]) != frame_origin(own)))
		;
	return place;
}
