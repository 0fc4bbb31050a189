// SPDX-License-Identifier: GPL-2.0
#include "store/reader.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/log.h"
#include "store/schema.h"
#include "store/wire.h"

struct definitions {
	ARRAY(const void *) things;
};

struct known_thread {
	UT_hash_handle hh;
	struct thread thread;
	/* Its latest ENTRY_ASLEEP. The stack is NULL if that is out of date. */
	struct sleep asleep;
};

struct reader {
	struct block_reader blocks;
	struct pool *pool;
	struct sink *sink;
	struct definitions strings;
	struct definitions frames;
	struct definitions stacks;
	struct known_thread *threads;
	ARRAY(const struct frame *) frame_list;
	uint64_t clock;
	uint64_t start_ns;
	/* The latest, with time_ns as far as any entry has reached. */
	struct progress progress;
	bool begun;
	bool ended;
};

static void reader_deinit(struct reader *reader)
{
	block_reader_deinit(&reader->blocks);
	array_deinit(&reader->strings.things);
	array_deinit(&reader->frames.things);
	array_deinit(&reader->stacks.things);
	array_deinit(&reader->frame_list);
	hash_clear(reader->threads, free);
}

static int reject(const struct reader *reader, const char *cause)
{
	return block_reject(&reader->blocks, cause);
}

static const void *find(const struct definitions *known, uint64_t number)
{
	return number - 1 < known->things.count ?
		       known->things.items[number - 1] :
		       NULL;
}

static const struct thread *find_thread(struct reader *reader, uint64_t number)
{
	uint32_t id = number;
	struct known_thread *known = hash_find(reader->threads, id);

	return known && id == number ? &known->thread : NULL;
}

static int get_pointer(struct reader *reader, enum field_type type,
		       uint64_t number, const void **pointer)
{
	if (type == FIELD_STRING)
		*pointer = find(&reader->strings, number);
	else if (type == FIELD_FRAME)
		*pointer = find(&reader->frames, number);
	else if (type == FIELD_STACK)
		*pointer = find(&reader->stacks, number);
	else
		*pointer = find_thread(reader, number);
	return *pointer ? 0 : reject(reader, "an entry refers to nothing");
}

static int get_text(struct reader *reader, struct cursor bytes,
		    const char **text)
{
	const char *start = (const char *)bytes.next;

	if (bytes.left > TEXT_SIZE_MAX)
		return reject(reader, "a name is over the limit of 2 MiB");
	*text = pool_string_n(reader->pool, start, strnlen(start, bytes.left));
	return *text ? 0 : -ENOMEM;
}

static int get_frames(struct reader *reader, struct cursor bytes,
		      struct frame_list *list)
{
	reader->frame_list.count = 0;
	while (bytes.left) {
		const struct frame *frame =
			find(&reader->frames, wire_get_varint(&bytes));

		if (!frame || bytes.overrun)
			return reject(reader, "a stack has an undefined frame");
		if (reader->frame_list.count == STACK_DEPTH_MAX)
			return reject(
				reader,
				"a stack is over the limit of 65536 frames");
		if (array_push(&reader->frame_list, frame))
			return -ENOMEM;
	}
	list->frames = reader->frame_list.items;
	list->count = reader->frame_list.count;
	return 0;
}

static bool fits(const struct field *field, const struct wire_value *value)
{
	bool wants_bytes = field->type == FIELD_TEXT ||
			   field->type == FIELD_FRAMES;

	if (value->has_bytes != wants_bytes)
		return false;
	if (field->limit)
		return value->number < field->limit;
	if (field->type == FIELD_U32 || field->type == FIELD_S32)
		return value->number <= UINT32_MAX;
	return true;
}

static int get_field(struct reader *reader, const struct field *field,
		     const struct wire_value *value, void *at)
{
	if (!fits(field, value))
		return reject(reader, "a field has an impossible value");
	switch (field->type) {
	case FIELD_BOOL:
		*(bool *)at = value->number;
		return 0;
	case FIELD_U32:
		*(uint32_t *)at = value->number;
		return 0;
	case FIELD_S32:
		*(int32_t *)at = (int32_t)wire_to_signed(value->number);
		return 0;
	case FIELD_U64:
		*(uint64_t *)at = value->number;
		return 0;
	case FIELD_S64:
		*(int64_t *)at = wire_to_signed(value->number);
		return 0;
	case FIELD_TEXT:
		return get_text(reader, value->bytes, at);
	case FIELD_FRAMES:
		return get_frames(reader, value->bytes, at);
	default:
		return get_pointer(reader, field->type, value->number, at);
	}
}

static int get_entry(struct reader *reader, const struct schema *schema,
		     struct cursor bytes, union entry *entry)
{
	uint64_t present = 0;

	memset(entry, 0, sizeof(*entry));
	while (bytes.left) {
		struct wire_value value = wire_get(&bytes);
		uint64_t i = value.tag - 1;
		int error;

		if (bytes.overrun)
			return reject(reader, "a field is malformed");
		/* A later release wrote it. */
		if (i >= schema->count)
			continue;
		error = get_field(reader, &schema->fields[i], &value,
				  (char *)entry + schema->fields[i].offset);
		if (error)
			return error;
		if (value.number || value.has_bytes)
			present |= BIT(i);
	}
	for (size_t i = 0; i < schema->count; i++)
		if (schema->fields[i].required && !(present & BIT(i)))
			return reject(reader, "an entry lacks a field");
	return 0;
}

static int define(struct definitions *known, const void *thing)
{
	return thing ? array_push(&known->things, thing) : -ENOMEM;
}

static int define_thread(struct reader *reader, const struct thread *thread)
{
	struct known_thread *known = hash_find(reader->threads, thread->id);

	if (known) {
		known->thread = *thread;
		return 0;
	}
	known = calloc(1, sizeof(*known));
	if (!known)
		return -ENOMEM;
	known->thread = *thread;
	if (hash_add(reader->threads, thread.id, known)) {
		free(known);
		return -ENOMEM;
	}
	return 0;
}

static int deliver(struct reader *reader, struct item item)
{
	return reader->sink->put(reader->sink, &item);
}

static int reach(struct reader *reader, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns > to_ns || to_ns > INT64_MAX)
		return reject(reader, "an interval ends before it starts");
	reader->progress.time_ns = MAX(reader->progress.time_ns, to_ns);
	return 0;
}

static int play_begin(struct reader *reader, struct run_info *info)
{
	info->pool = reader->pool;
	reader->begun = true;
	reader->start_ns = info->start_ns;
	return reach(reader, 0, info->start_ns) ?:
						  deliver(reader,
							  (struct item){ ITEM_BEGIN, .info = info });
}

static struct sleep *asleep_of(const struct thread *thread)
{
	return &container_of(thread, struct known_thread, thread)->asleep;
}

static int play_sleep(struct reader *reader, enum item_type type,
		      struct sleep *sleep)
{
	struct sleep *asleep = asleep_of(sleep->thread);
	uint64_t own_clock = 0;
	int error;

	if (type != ITEM_LINK && !sleep->stack)
		return reject(reader, "a sleep has no stack");
	if ((sleep->kind == SLEEP_BLOCKED) == (sleep->state == STATE_R) &&
	    type != ITEM_LINK)
		return reject(reader, "a sleep's state contradicts its kind");
	sleep_unpack(sleep, type == ITEM_ASLEEP ? &own_clock : &reader->clock);
	error = reach(reader, sleep->start_ns, sleep->end_ns);
	if (error)
		return error;
	if (type == ITEM_ASLEEP) {
		*asleep = *sleep;
		return 0;
	}
	if (type == ITEM_SLEEP && sleep->end_ns > asleep->start_ns)
		asleep->stack = NULL;
	return deliver(reader, (struct item){ type, .sleep = sleep });
}

/* A file that stops short never tells of the end of these sleeps. */
static int play_unfinished(struct reader *reader)
{
	int error = 0;

	for (struct known_thread *known = reader->threads; known && !error;
	     known = known->hh.next)
		if (known->asleep.stack)
			error = deliver(
				reader,
				(struct item){ ITEM_SLEEP,
					       .sleep = &known->asleep });
	return error;
}

static int play_ledger(struct reader *reader, const struct ledger *ledger)
{
	asleep_of(ledger->thread)->stack = NULL;
	return reach(reader, ledger->from_ns, ledger->to_ns) ?:
							       deliver(reader,
								       (struct item){ ITEM_LEDGER, .ledger = ledger });
}

static int play_rename(struct reader *reader, const struct frame *frame,
		       const struct frame *like)
{
	if (!frame)
		return reject(reader, "a new name is for no frame");
	frame_rename(frame, like);
	return deliver(reader, (struct item){ ITEM_RENAME, .frame = frame });
}

static int play_progress(struct reader *reader, enum item_type type,
			 const struct progress *progress)
{
	uint64_t reached_ns = reader->progress.time_ns;

	reader->progress = *progress;
	reader->progress.time_ns = reached_ns;
	return reach(reader, 0, progress->time_ns) ?:
						     deliver(reader,
							     (struct item){ type, .progress = progress });
}

/* ITEM_END waits until it is known that nothing follows. */
static int note_end(struct reader *reader, const struct progress *progress)
{
	int error = reach(reader, reader->start_ns, progress->time_ns);

	reader->progress = *progress;
	reader->ended = true;
	return error;
}

static int play_entry(struct reader *reader, enum entry_tag tag,
		      union entry *entry)
{
	switch (tag) {
	case ENTRY_BEGIN:
		return play_begin(reader, &entry->info);
	case ENTRY_STRING:
		return define(&reader->strings, entry->text);
	case ENTRY_FRAME:
		return define(&reader->frames,
			      pool_frame(reader->pool, &entry->frame.like));
	case ENTRY_STACK:
		return define(&reader->stacks,
			      pool_stack(reader->pool, entry->stack.list.frames,
					 entry->stack.list.count,
					 entry->stack.flags));
	case ENTRY_THREAD:
		return define_thread(reader, &entry->thread);
	case ENTRY_SLEEP:
		return play_sleep(reader, ITEM_SLEEP, &entry->sleep);
	case ENTRY_LINK:
		return play_sleep(reader, ITEM_LINK, &entry->sleep);
	case ENTRY_ASLEEP:
		return play_sleep(reader, ITEM_ASLEEP, &entry->sleep);
	case ENTRY_LEDGER:
		return play_ledger(reader, &entry->ledger);
	case ENTRY_NOTE:
		return deliver(reader,
			       (struct item){ ITEM_NOTE, .note = entry->text });
	case ENTRY_RENAME:
		return play_rename(reader, entry->frame.renamed,
				   &entry->frame.like);
	case ENTRY_TICK:
		return play_progress(reader, ITEM_TICK, &entry->progress);
	case ENTRY_CUT:
		return play_progress(reader, ITEM_CUT, &entry->progress);
	default:
		return note_end(reader, &entry->progress);
	}
}

static int play_block(struct reader *reader, struct cursor block)
{
	int result = 0;

	while (block.left && !result) {
		struct wire_value value = wire_get(&block);
		union entry entry;

		if (block.overrun || !value.has_bytes || !value.tag)
			return reject(reader, "an entry is malformed");
		/* A later release wrote it. */
		if (value.tag >= ENTRY_TAG_COUNT)
			continue;
		if (reader->ended ||
		    reader->begun == (value.tag == ENTRY_BEGIN))
			return reject(reader, "an entry is out of place");
		result =
			get_entry(reader, schema_of(value.tag), value.bytes, &entry) ?:
				play_entry(reader, value.tag, &entry);
	}
	return result;
}

static int play_end(struct reader *reader)
{
	const char *name = reader->blocks.name;
	struct progress *progress = &reader->progress;

	if (!reader->begun)
		return log_fail(
			-EBADMSG,
			"%s is truncated: it ends before the run begins", name);
	if (!reader->ended) {
		int error = play_unfinished(reader);

		if (error)
			return error;
		log_message(
			"%s is incomplete (truncated, or still being written): it stops %s into the run",
			name,
			duration_format(progress->time_ns - reader->start_ns)
				.text);
		progress->incomplete = true;
	} else if (getc(reader->blocks.file) != EOF) {
		reader->blocks.offset = reader->blocks.next_offset;
		return reject(reader, "more data follows its end");
	}
	return deliver(reader, (struct item){ ITEM_END, .progress = progress });
}

int recording_play(FILE *file, const char *name, struct pool *pool,
		   struct sink *sink)
{
	__cleanup(reader_deinit) struct reader reader = {
		.blocks = { .file = file, .name = name },
		.pool = pool,
		.sink = sink,
	};

	while (!reader.ended) {
		struct cursor block;
		int result = block_read(&reader.blocks, &block);

		if (result == BLOCK_NONE)
			break;
		if (!result)
			result = play_block(&reader, block);
		if (result)
			return result;
	}
	return play_end(&reader);
}
