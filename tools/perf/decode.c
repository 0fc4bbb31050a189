// SPDX-License-Identifier: GPL-2.0
#include "perf/decode.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/macros.h"
#include "perf/sample.h"

#define BUILD_ID_MAX 20

/* What sample_id_all puts at the end of a record, in this order. */
#define TRAILER_FIELDS                                         \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | \
	 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct known_event {
	uint64_t id;
	const struct event_layout *layout;
	UT_hash_handle hh;
};

/* Where a record that is no sample keeps things, in bytes from its end. */
struct trailer {
	size_t size;
	size_t time; /* 0 if absent */
	bool has_tid;
};

struct decoder {
	struct known_event *events;
	const struct known_event *latest;
	const struct event_layout *first;
	struct trailer trailer;
	/* Events differ in their trailers, so each record must name its own. */
	bool mixed;
	/* In a sample, in bytes from its start; 0 if absent. */
	size_t id_offset;
	size_t time_offset;
	bool build_ids;
};

struct decoder *decoder_create(bool build_ids)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (decoder)
		decoder->build_ids = build_ids;
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	hash_clear(decoder->events, free);
	free(decoder);
}

static size_t size_of_fields(uint64_t sample_type, uint64_t fields)
{
	return __builtin_popcountll(sample_type & fields) * sizeof(uint64_t);
}

static __noinline struct trailer trailer_of(uint64_t type)
{
	struct trailer trailer = { .size = size_of_fields(type, TRAILER_FIELDS),
				   .has_tid = type & PERF_SAMPLE_TID };

	if (type & PERF_SAMPLE_TIME)
		trailer.time =
			size_of_fields(type, TRAILER_FIELDS & ~PERF_SAMPLE_TID);
	return trailer;
}

static size_t time_offset_of(uint64_t type)
{
	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	return sizeof(struct perf_event_header) +
	       size_of_fields(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
					    PERF_SAMPLE_TID);
}

static size_t id_offset_of(uint64_t type)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		return sizeof(struct perf_event_header);
	if (!(type & PERF_SAMPLE_ID))
		return 0;
	return sizeof(struct perf_event_header) +
	       size_of_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
					    PERF_SAMPLE_TIME |
					    PERF_SAMPLE_ADDR);
}

int decoder_add_event(struct decoder *decoder, uint64_t id,
		      const struct event_layout *layout)
{
	struct known_event *event = hash_find(decoder->events, id);
	uint64_t type = layout->sample_type;

	if (!decoder->first) {
		decoder->first = layout;
		decoder->trailer = trailer_of(type);
		decoder->id_offset = id_offset_of(type);
		decoder->time_offset = time_offset_of(type);
	}
	if ((type ^ decoder->first->sample_type) &
	    (TRAILER_FIELDS | PERF_SAMPLE_IP))
		decoder->mixed = true;
	if (event)
		return 0;

	event = malloc(sizeof(*event));
	if (!event)
		return -ENOMEM;
	*event = (struct known_event){ .id = id, .layout = layout };
	if (hash_add(decoder->events, id, event)) {
		free(event);
		return -ENOMEM;
	}
	return 0;
}

static uint64_t word_at(const struct perf_event_header *header, size_t offset)
{
	uint64_t word = 0;

	if (offset >= sizeof(*header) && offset < header->size &&
	    offset + sizeof(word) <= header->size)
		memcpy(&word, (const char *)header + offset, sizeof(word));
	return word;
}

/* For a mixed file, in which perf puts the id first or last in each record. */
static __noinline uint64_t own_sample_type(
	const struct decoder *decoder, const struct perf_event_header *header)
{
	uint64_t id = word_at(header, header->type == PERF_RECORD_SAMPLE ?
					      decoder->id_offset :
					      header->size - sizeof(id));
	const struct known_event *event = hash_find(decoder->events, id);

	return (event ? event->layout : decoder->first)->sample_type;
}

static inline struct trailer trailer_for(const struct decoder *decoder,
					 const struct perf_event_header *header)
{
	if (decoder->mixed)
		return trailer_of(own_sample_type(decoder, header));
	return decoder->trailer;
}

uint64_t decoder_time(const struct decoder *decoder,
		      const struct perf_event_header *header)
{
	if (header->type != PERF_RECORD_SAMPLE)
		return word_at(header,
			       header->size -
				       trailer_for(decoder, header).time);
	if (decoder->mixed)
		return word_at(header, time_offset_of(own_sample_type(decoder,
								      header)));
	return word_at(header, decoder->time_offset);
}

static const struct event_layout *
layout_of_sample(struct decoder *decoder,
		 const struct perf_event_header *header)
{
	uint64_t id = word_at(header, decoder->id_offset);

	if (!decoder->id_offset)
		return decoder->first;
	if (!decoder->latest || decoder->latest->id != id)
		decoder->latest = hash_find(decoder->events, id);
	return decoder->latest ? decoder->latest->layout : NULL;
}

static inline void read_ids(struct cursor *body, struct record *record)
{
	record->pid = (int32_t)cursor_u32(body);
	record->tid = (int32_t)cursor_u32(body);
}

static void read_task(struct cursor *body, struct record *record)
{
	record->pid = (int32_t)cursor_u32(body);
	record->fork.parent_pid = (int32_t)cursor_u32(body);
	record->tid = (int32_t)cursor_u32(body);
	record->fork.parent_tid = (int32_t)cursor_u32(body);
	record->fork.inferred = false;
}

static void read_file_identity(struct cursor *body, uint16_t misc,
			       struct mmap_record *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u8(body);

		cursor_bytes(body, 3);
		mmap->build_id = cursor_bytes(body, BUILD_ID_MAX);
		mmap->build_id_size = MIN(size, BUILD_ID_MAX);
		return;
	}
	mmap->major = cursor_u32(body);
	mmap->minor = cursor_u32(body);
	mmap->inode = cursor_u64(body);
	cursor_u64(body); /* the inode's generation */
}

static void read_mmap(struct cursor *body,
		      const struct perf_event_header *header,
		      struct record *record)
{
	struct mmap_record *mmap = &record->mmap;

	read_ids(body, record);
	*mmap = (struct mmap_record){};
	mmap->kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		       PERF_RECORD_MISC_KERNEL;
	mmap->start = cursor_u64(body);
	mmap->length = cursor_u64(body);
	mmap->offset = cursor_u64(body);
	if (header->type == PERF_RECORD_MMAP2) {
		read_file_identity(body, header->misc, mmap);
		cursor_u64(body); /* protection and flags */
	}
	mmap->path = cursor_string(body);
}

static void read_namespaces(struct cursor *body, struct record *record)
{
	uint64_t count;

	read_ids(body, record);
	count = cursor_u64(body);
	for (uint64_t i = 0; i < NR_NAMESPACES; i++) {
		record->namespaces.inodes[i] = 0;
		if (i >= count)
			continue;
		cursor_u64(body); /* the device */
		record->namespaces.inodes[i] = cursor_u64(body);
	}
}

static enum record_type read_body(struct cursor *body,
				  const struct perf_event_header *header,
				  struct record *record)
{
	switch (header->type) {
	case PERF_RECORD_FORK:
		read_task(body, record);
		return RECORD_FORK;
	case PERF_RECORD_EXIT:
		read_task(body, record);
		return RECORD_EXIT;
	case PERF_RECORD_COMM:
		read_ids(body, record);
		record->comm.name = cursor_string(body);
		record->comm.exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
		record->comm.parent_pid = 0;
		return RECORD_COMM;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(body, header, record);
		return header->misc & PERF_RECORD_MISC_MMAP_DATA ?
			       RECORD_IGNORED :
			       RECORD_MMAP;
	case PERF_RECORD_NAMESPACES:
		read_namespaces(body, record);
		return RECORD_NAMESPACES;
	case PERF_RECORD_CGROUP:
		record->cgroup.id = cursor_u64(body);
		record->cgroup.path = cursor_string(body);
		return RECORD_CGROUP;
	case PERF_RECORD_LOST:
		cursor_u64(body); /* the event's id */
		record->gap.count = cursor_u64(body);
		record->gap.until_ns = record->time_ns;
		record->gap.flags = GAP_TASKS | GAP_STACKS | GAP_SWITCHES;
		return RECORD_GAP;
	default:
		return RECORD_IGNORED;
	}
}

/* Out of line, so that a switch record does not pay for its registers. */
static __noinline int decode_body(const struct decoder *decoder,
				  const struct perf_event_header *header,
				  size_t size, struct record *record)
{
	struct cursor body = cursor_over(header + 1, size);
	struct perf_event_header trusted = *header;

	if (header->type == PERF_RECORD_MMAP2 && !decoder->build_ids)
		trusted.misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	record->type = read_body(&body, &trusted, record);
	return body.overrun ? -EBADMSG : 0;
}

static __noinline int decode_sample(struct decoder *decoder,
				    const struct perf_event_header *header,
				    struct record *record)
{
	const struct event_layout *layout = layout_of_sample(decoder, header);
	struct cursor body =
		cursor_over(header + 1, header->size - sizeof(*header));

	return layout ? sample_decode(layout, &body, record) : -EBADMSG;
}

int decoder_decode(struct decoder *decoder,
		   const struct perf_event_header *header,
		   struct record *record)
{
	struct trailer trailer;
	struct cursor ids;
	size_t size;

	record->type = RECORD_IGNORED;
	record->pid = 0;
	record->tid = 0;
	record->time_ns = 0;
	if (header->size < sizeof(*header))
		return -EBADMSG;
	if (header->type >= PERF_RECORD_MAX)
		return 0;
	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(decoder, header, record);

	trailer = trailer_for(decoder, header);
	if (__builtin_sub_overflow(header->size - sizeof(*header), trailer.size,
				   &size))
		return -EBADMSG;
	ids = cursor_over((const char *)(header + 1) + size, trailer.size);
	if (trailer.has_tid)
		read_ids(&ids, record);
	record->time_ns = word_at(header, header->size - trailer.time);
	if (header->type != PERF_RECORD_SWITCH &&
	    header->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return decode_body(decoder, header, size, record);

	record->type = header->misc & PERF_RECORD_MISC_SWITCH_OUT ?
			       RECORD_SWITCH_OUT :
			       RECORD_SWITCH_IN;
	record->switch_out.preempted = header->misc &
				       PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	return 0;
}
