// SPDX-License-Identifier: GPL-2.0
/*
 * The layouts of two events, then records. All that a decoded record points to
 * must lie inside the record, which has an allocation of its own for ASan.
 */
#include <assert.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "perf/decode.h"

#define EVENT_COUNT 2

static struct event_layout read_layout(struct cursor *input)
{
	struct event_layout layout = {};

	layout.role = cursor_u8(input) % (EVENT_CPU_CLOCK + 1);
	layout.read_format = cursor_u8(input);
	layout.state = (struct raw_field){ cursor_u8(input), sizeof(uint64_t) };
	layout.tid = (struct raw_field){ cursor_u8(input), sizeof(uint32_t) };
	layout.sample_type = cursor_u32(input);
	layout.regs_mask = cursor_u64(input);
	return layout;
}

static void check_inside(const struct perf_event_header *header,
			 const void *data, size_t size)
{
	size_t offset = (uintptr_t)data - (uintptr_t)header;

	assert(!size ||
	       (offset <= header->size && size <= header->size - offset));
}

static void check_text(const struct perf_event_header *header, const char *text)
{
	check_inside(header, text, strlen(text) + 1);
}

static void check_record(const struct perf_event_header *header,
			 const struct record *record)
{
	const struct raw_stack *stack = &record->sample.stack;

	if (record->type == RECORD_SAMPLE && record->sample.has_stack) {
		check_inside(header, stack->kernel,
			     stack->kernel_count * sizeof(uint64_t));
		check_inside(header, stack->user,
			     stack->user_count * sizeof(uint64_t));
		check_inside(header, stack->memory, stack->memory_size);
	} else if (record->type == RECORD_MMAP) {
		check_text(header, record->mmap.path);
		check_inside(header, record->mmap.build_id,
			     record->mmap.build_id_size);
	} else if (record->type == RECORD_COMM) {
		check_text(header, record->comm.name);
	} else if (record->type == RECORD_CGROUP) {
		check_text(header, record->cgroup.path);
	}
}

static void decode(struct decoder *decoder, const void *bytes, size_t size)
{
	__cleanup(freep) struct perf_event_header *header = malloc(size);
	struct record record;

	assert(header);
	memcpy(header, bytes, size);
	decoder_time(decoder, header);
	if (!decoder_decode(decoder, header, &record))
		check_record(header, &record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__cleanup(decoder_destroyp) struct decoder *decoder =
		decoder_create(true);
	struct cursor input = cursor_over(data, size);
	struct event_layout layouts[EVENT_COUNT];

	for (int id = 0; id < EVENT_COUNT; id++) {
		layouts[id] = read_layout(&input);
		decoder_add_event(decoder, id, &layouts[id]);
	}
	for (;;) {
		struct cursor peek = input;
		struct perf_event_header header;
		const void *bytes;

		cursor_copy(&peek, &header, sizeof(header));
		bytes = cursor_bytes(&input, header.size);
		if (!bytes || header.size < sizeof(header))
			return 0;
		decode(decoder, bytes, header.size);
	}
}
