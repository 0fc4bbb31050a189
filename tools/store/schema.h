/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a block holds: entries, each a list of tagged fields. One table for each
 * kind of entry serves both the writer and the reader. docs/recordings.md is
 * the specification. A tag never changes its meaning and is never reused.
 */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include "sleep/stream.h"

#define TEXT_SIZE_MAX (2U << 20)
#define STACK_DEPTH_MAX 65536U

enum entry_tag {
	ENTRY_BEGIN = 1,
	/* These three are numbered from 1 as they come, each kind by itself. */
	ENTRY_STRING,
	ENTRY_FRAME,
	ENTRY_STACK,
	ENTRY_THREAD,
	ENTRY_SLEEP,
	ENTRY_LINK,
	ENTRY_LEDGER,
	ENTRY_NOTE,
	ENTRY_RENAME,
	ENTRY_TICK,
	ENTRY_CUT,
	ENTRY_END,
	ENTRY_ASLEEP,
	ENTRY_TAG_COUNT,
};

/* In memory. A field that is zero or NULL is left out of the file. */
enum field_type {
	FIELD_BOOL,
	FIELD_U32,
	FIELD_S32,
	FIELD_U64,
	FIELD_S64,
	/* A string that is written in place. */
	FIELD_TEXT,
	/* The frames of a stack, written as a run of their numbers. */
	FIELD_FRAMES,
	/* Pointers to what an earlier entry defined, written as its number. */
	FIELD_STRING,
	FIELD_FRAME,
	FIELD_STACK,
	FIELD_THREAD,
};

struct field {
	enum field_type type;
	uint16_t offset;
	bool required;
	/* Of an enum: how many values it has. */
	uint8_t limit;
};

struct frame_list {
	const struct frame *const *frames;
	uint32_t count;
};

union entry {
	struct run_info info;
	/* ENTRY_STRING and ENTRY_NOTE */
	const char *text;
	/* ENTRY_FRAME, and ENTRY_RENAME, which has renamed */
	struct {
		struct frame like;
		const struct frame *renamed;
	} frame;
	struct {
		struct frame_list list;
		uint32_t flags;
	} stack;
	struct thread thread;
	struct sleep sleep;
	struct ledger ledger;
	struct progress progress;
};

/* The tag of fields[i] is i + 1. */
struct schema {
	const struct field *fields;
	size_t count;
};

const struct schema *schema_of(enum entry_tag tag);

/*
 * Turns a sleep's times into differences from what is likely, most of them
 * zero, and back. *clock is the end of the sleep before, and 0 at first.
 */
void sleep_pack(struct sleep *sleep, uint64_t *clock);
void sleep_unpack(struct sleep *sleep, uint64_t *clock);

#endif
