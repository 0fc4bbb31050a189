// SPDX-License-Identifier: GPL-2.0
#include "store/writer.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"
#include "store/schema.h"
#include "store/wire.h"

#define BLOCK_SIZE_WANTED (256U << 10)
/* With the delay of the rings, this keeps what a kill loses under a second. */
#define FLUSH_INTERVAL_NS (400 * NS_PER_MS)

/* The file's numbers for pooled things, by their ids. 0: not written yet. */
struct numbering {
	ARRAY(uint32_t) numbers;
	uint32_t last;
};

struct written_thread {
	UT_hash_handle hh;
	uint32_t id;
	uint32_t version;
};

struct recording_writer {
	struct sink sink;
	struct block_writer blocks;
	struct bytes block;
	struct bytes fields;
	struct bytes frame_numbers;
	struct numbering strings;
	struct numbering frames;
	struct numbering stacks;
	struct written_thread *threads;
	uint64_t clock;
	uint64_t flush_due_ns;
};

static int write_entry(struct recording_writer *writer, enum entry_tag tag,
		       const union entry *entry);

static uint32_t number_of(const struct numbering *numbering, uint32_t id)
{
	return id < numbering->numbers.capacity ? numbering->numbers.items[id] :
						  0;
}

static int define(struct recording_writer *writer, struct numbering *numbering,
		  uint32_t id, enum entry_tag tag, const union entry *entry)
{
	int error = array_reserve(&numbering->numbers, (size_t)id + 1) ?:
			    write_entry(writer, tag, entry);

	if (!error)
		numbering->numbers.items[id] = ++numbering->last;
	return error;
}

static int define_string(struct recording_writer *writer, const char *text)
{
	if (!text || number_of(&writer->strings, string_id(text)))
		return 0;
	return define(writer, &writer->strings, string_id(text), ENTRY_STRING,
		      &(union entry){ .text = text });
}

static int define_frames(struct recording_writer *writer,
			 const struct frame_list *list)
{
	int error = 0;

	for (uint32_t i = 0; i < list->count && !error; i++) {
		const struct frame *frame = list->frames[i];

		if (!number_of(&writer->frames, frame->id))
			error = define(writer, &writer->frames, frame->id,
				       ENTRY_FRAME,
				       &(union entry){ .frame.like = *frame });
	}
	return error;
}

static int define_stack(struct recording_writer *writer,
			const struct stack *stack)
{
	union entry entry;

	if (!stack || number_of(&writer->stacks, stack->id))
		return 0;
	entry.stack.list = (struct frame_list){ stack->frames, stack->count };
	entry.stack.flags = stack->flags;
	return define(writer, &writer->stacks, stack->id, ENTRY_STACK, &entry);
}

static int define_thread(struct recording_writer *writer,
			 const struct thread *thread)
{
	struct written_thread *written = hash_find(writer->threads, thread->id);

	if (written && written->version == thread->version)
		return 0;
	if (!written) {
		written = calloc(1, sizeof(*written));
		if (!written)
			return -ENOMEM;
		written->id = thread->id;
		if (hash_add(writer->threads, id, written)) {
			free(written);
			return -ENOMEM;
		}
	}
	written->version = thread->version;
	return write_entry(writer, ENTRY_THREAD,
			   &(union entry){ .thread = *thread });
}

/* Writes whatever a field points to, unless the file has it. */
static int define_field(struct recording_writer *writer, enum field_type type,
			const void *at)
{
	switch (type) {
	case FIELD_STRING:
		return define_string(writer, *(const char *const *)at);
	case FIELD_FRAMES:
		return define_frames(writer, at);
	case FIELD_STACK:
		return define_stack(writer, *(const struct stack *const *)at);
	case FIELD_THREAD:
		return define_thread(writer, *(const struct thread *const *)at);
	default:
		return 0;
	}
}

static uint64_t encode_pointer(const struct recording_writer *writer,
			       enum field_type type, const void *pointer)
{
	if (!pointer)
		return 0;
	if (type == FIELD_STRING)
		return number_of(&writer->strings, string_id(pointer));
	if (type == FIELD_FRAME)
		return number_of(&writer->frames,
				 ((const struct frame *)pointer)->id);
	if (type == FIELD_STACK)
		return number_of(&writer->stacks,
				 ((const struct stack *)pointer)->id);
	return ((const struct thread *)pointer)->id;
}

static uint64_t encode_number(const struct recording_writer *writer,
			      enum field_type type, const void *at)
{
	switch (type) {
	case FIELD_BOOL:
		return *(const bool *)at;
	case FIELD_U32:
		return *(const uint32_t *)at;
	case FIELD_S32:
		return wire_from_signed(*(const int32_t *)at);
	case FIELD_U64:
		return *(const uint64_t *)at;
	case FIELD_S64:
		return wire_from_signed(*(const int64_t *)at);
	default:
		return encode_pointer(writer, type, *(const void *const *)at);
	}
}

static int put_text(struct recording_writer *writer, uint32_t tag,
		    const char *text)
{
	if (!text)
		return 0;
	return wire_put_bytes(&writer->fields, tag, text,
			      strnlen(text, TEXT_SIZE_MAX));
}

static int put_frames(struct recording_writer *writer, uint32_t tag,
		      const struct frame_list *list)
{
	struct bytes *numbers = &writer->frame_numbers;

	numbers->data.count = 0;
	for (uint32_t i = 0; i < list->count; i++)
		if (wire_put_varint(numbers, number_of(&writer->frames,
						       list->frames[i]->id)))
			return -ENOMEM;
	return wire_put_bytes(&writer->fields, tag, numbers->data.items,
			      numbers->data.count);
}

static int put_field(struct recording_writer *writer, uint32_t tag,
		     enum field_type type, const void *at)
{
	uint64_t number;

	if (type == FIELD_TEXT)
		return put_text(writer, tag, *(const char *const *)at);
	if (type == FIELD_FRAMES)
		return put_frames(writer, tag, at);
	number = encode_number(writer, type, at);
	return number ? wire_put_number(&writer->fields, tag, number) : 0;
}

static int flush(struct recording_writer *writer)
{
	size_t size = writer->block.data.count;

	if (!size)
		return 0;
	writer->block.data.count = 0;
	return block_write(&writer->blocks, writer->block.data.items, size);
}

static int write_entry(struct recording_writer *writer, enum entry_tag tag,
		       const union entry *entry)
{
	const struct schema *schema = schema_of(tag);
	const struct field *fields = schema->fields;
	const char *base = (const char *)entry;
	int error = 0;

	/* Definitions come first, as they use writer->fields too. */
	for (size_t i = 0; i < schema->count && !error; i++)
		error = define_field(writer, fields[i].type,
				     base + fields[i].offset);
	writer->fields.data.count = 0;
	for (size_t i = 0; i < schema->count && !error; i++)
		error = put_field(writer, i + 1, fields[i].type,
				  base + fields[i].offset);
	if (!error)
		error = wire_put_bytes(&writer->block, tag,
				       writer->fields.data.items,
				       writer->fields.data.count);
	if (!error && writer->block.data.count >= BLOCK_SIZE_WANTED)
		error = flush(writer);
	return error;
}

static int write_sleep(struct recording_writer *writer, enum entry_tag tag,
		       const struct sleep *sleep)
{
	union entry entry = { .sleep = *sleep };
	uint64_t own_clock = 0;

	/* A reader that skips this kind of entry must still keep time. */
	sleep_pack(&entry.sleep,
		   tag == ENTRY_ASLEEP ? &own_clock : &writer->clock);
	return write_entry(writer, tag, &entry);
}

static int write_rename(struct recording_writer *writer,
			const struct frame *frame)
{
	/* One that the file lacks will be written with its new name. */
	if (!number_of(&writer->frames, frame->id))
		return 0;
	return write_entry(writer, ENTRY_RENAME,
			   &(union entry){ .frame = { *frame, frame } });
}

static int write_progress(struct recording_writer *writer, enum entry_tag tag,
			  const struct progress *progress)
{
	int error = write_entry(writer, tag,
				&(union entry){ .progress = *progress });

	if (error ||
	    (tag == ENTRY_TICK && progress->time_ns < writer->flush_due_ns))
		return error;
	writer->flush_due_ns = progress->time_ns + FLUSH_INTERVAL_NS;
	return flush(writer);
}

static int writer_put(struct sink *sink, const struct item *item)
{
	struct recording_writer *writer =
		container_of(sink, struct recording_writer, sink);

	switch (item->type) {
	case ITEM_BEGIN:
		return write_entry(writer, ENTRY_BEGIN, &(union entry){ .info = *item->info }) ?:
			       flush(writer);
	case ITEM_SLEEP:
		return write_sleep(writer, ENTRY_SLEEP, item->sleep);
	case ITEM_LINK:
		return write_sleep(writer, ENTRY_LINK, item->sleep);
	case ITEM_ASLEEP:
		return write_sleep(writer, ENTRY_ASLEEP, item->sleep);
	case ITEM_LEDGER:
		/* Totals come only once a second, and must not wait longer. */
		writer->flush_due_ns = 0;
		return write_entry(writer, ENTRY_LEDGER,
				   &(union entry){ .ledger = *item->ledger });
	case ITEM_NOTE:
		return write_entry(writer, ENTRY_NOTE,
				   &(union entry){ .text = item->note });
	case ITEM_RENAME:
		return write_rename(writer, item->frame);
	case ITEM_TICK:
		return write_progress(writer, ENTRY_TICK, item->progress);
	case ITEM_CUT:
		return write_progress(writer, ENTRY_CUT, item->progress);
	case ITEM_END:
		return write_progress(writer, ENTRY_END, item->progress);
	}
	return 0;
}

struct recording_writer *recording_writer_create(FILE *file, const char *name)
{
	struct recording_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->sink.put = writer_put;
	writer->blocks = (struct block_writer){ .file = file, .name = name };
	return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
	block_writer_deinit(&writer->blocks);
	array_deinit(&writer->block.data);
	array_deinit(&writer->fields.data);
	array_deinit(&writer->frame_numbers.data);
	array_deinit(&writer->strings.numbers);
	array_deinit(&writer->frames.numbers);
	array_deinit(&writer->stacks.numbers);
	hash_clear(writer->threads, free);
	free(writer);
}

struct sink *recording_writer_sink(struct recording_writer *writer)
{
	return &writer->sink;
}
