// SPDX-License-Identifier: GPL-2.0
#include "perfdata/writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/macros.h"

#define RECORDS_IN_ROUND 1024
#define BODY_SIZE_MAX (UINT16_MAX - 2 * sizeof(struct perf_event_header))
#define IDS_IN_RECORD ((BODY_SIZE_MAX - PERF_ATTR_SIZE) / sizeof(uint64_t))

static void put(struct perf_writer *writer, const void *data, size_t size)
{
	if (size)
		fwrite(data, size, 1, writer->out);
}

static size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static void put_padded(struct perf_writer *writer, const struct perf_blob *blob)
{
	uint64_t zero = 0;

	put(writer, blob->data, blob->size);
	put(writer, &zero, padded(blob->size) - blob->size);
}

static void put_header(struct perf_writer *writer, uint32_t type,
		       size_t body_size)
{
	struct perf_event_header header = {
		.type = type, .size = sizeof(header) + body_size
	};

	put(writer, &header, sizeof(header));
}

/* An event with more ids than a record holds is described several times. */
static void pipe_event(struct perf_writer *writer,
		       const struct perf_event_description *event)
{
	size_t done = 0;

	do {
		size_t count = MIN(event->ids.count - done, IDS_IN_RECORD);
		size_t size = count * sizeof(uint64_t);

		put_header(writer, PERF_RECORD_HEADER_ATTR,
			   PERF_ATTR_SIZE + size);
		put(writer, &event->attr, PERF_ATTR_SIZE);
		if (count)
			put(writer, event->ids.items + done, size);
		done += count;
	} while (done < event->ids.count);
}

static void pipe_tracing_data(struct perf_writer *writer,
			      const struct perf_blob *blob)
{
	uint32_t size_and_padding[2] = { padded(blob->size) };

	put_header(writer, PERF_RECORD_HEADER_TRACING_DATA,
		   sizeof(size_and_padding));
	put(writer, size_and_padding, sizeof(size_and_padding));
	put_padded(writer, blob);
}

static void pipe_build_ids(struct perf_writer *writer,
			   const struct perf_blob *blob)
{
	struct cursor cursor = cursor_over(blob->data, blob->size);

	while (cursor.left) {
		struct perf_event_header header;
		struct perf_blob body;

		cursor_copy(&cursor, &header, sizeof(header));
		body.size = header.size - sizeof(header);
		body.data = (void *)cursor_bytes(&cursor, body.size);
		if (!body.data || body.size > BODY_SIZE_MAX)
			break;
		header.type = PERF_RECORD_HEADER_BUILD_ID;
		header.size = padded(header.size);
		put(writer, &header, sizeof(header));
		put_padded(writer, &body);
	}
}

static void pipe_feature(struct perf_writer *writer, uint64_t feature,
			 const struct perf_blob *blob)
{
	size_t size = sizeof(feature) + padded(blob->size);

	if (feature == PERF_FEATURE_TRACING_DATA) {
		pipe_tracing_data(writer, blob);
	} else if (feature == PERF_FEATURE_BUILD_ID) {
		pipe_build_ids(writer, blob);
	} else if (size <= BODY_SIZE_MAX) {
		put_header(writer, PERF_RECORD_HEADER_FEATURE, size);
		put(writer, &feature, sizeof(feature));
		put_padded(writer, blob);
	}
}

static void begin_pipe(struct perf_writer *writer)
{
	const struct perf_description *description = writer->description;

	writer->header.size = PERF_PIPE_HEADER_SIZE;
	put(writer, &writer->header, PERF_PIPE_HEADER_SIZE);
	array_for_each(event, &description->events)
		pipe_event(writer, event);
	for (size_t i = 1; i < PERF_FEATURES_KEPT; i++)
		if (description->features[i].size)
			pipe_feature(writer, i, &description->features[i]);
}

static void begin_file(struct perf_writer *writer)
{
	const struct perf_description *description = writer->description;
	struct perf_file_header *header = &writer->header;
	struct perf_section ids = {};

	header->size = sizeof(*header);
	header->attr_size = PERF_ATTR_SIZE + sizeof(ids);
	header->attrs.offset = header->size;
	header->attrs.size = header->attr_size * description->events.count;
	put(writer, header, sizeof(*header));

	ids.offset = header->attrs.offset + header->attrs.size;
	array_for_each(event, &description->events) {
		ids.size = event->ids.count * sizeof(uint64_t);
		put(writer, &event->attr, PERF_ATTR_SIZE);
		put(writer, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
	array_for_each(event, &description->events)
		put(writer, event->ids.items,
		    event->ids.count * sizeof(uint64_t));
	header->data.offset = ids.offset;
}

/* The header is written last, at the start of the file. */
static bool can_rewind(FILE *out)
{
	struct stat status;

	return !fstat(fileno(out), &status) && S_ISREG(status.st_mode) &&
	       !(fcntl(fileno(out), F_GETFL) & O_APPEND) && !ftello(out);
}

void perf_writer_begin(struct perf_writer *writer, FILE *out,
		       const struct perf_description *description,
		       const char *signature)
{
	*writer = (struct perf_writer){ .out = out,
					.description = description,
					.piped = !can_rewind(out) };
	memcpy(writer->header.magic, PERF_MAGIC, MAGIC_SIZE);
	memcpy(writer->header.signature, signature, MAGIC_SIZE);
	if (writer->piped)
		begin_pipe(writer);
	else
		begin_file(writer);
}

/* Promises that no later record is older, which lets perf free memory. */
static void finish_round(struct perf_writer *writer)
{
	put_header(writer, PERF_RECORD_FINISHED_ROUND, 0);
	writer->header.data.size += sizeof(struct perf_event_header);
}

void perf_writer_put(struct perf_writer *writer,
		     const struct perf_event_header *record)
{
	put(writer, record, record->size);
	writer->header.data.size += record->size;
	if (++writer->count % RECORDS_IN_ROUND == 0)
		finish_round(writer);
}

static void put_features(struct perf_writer *writer)
{
	const struct perf_blob *features = writer->description->features;
	struct perf_file_header *header = &writer->header;
	struct perf_section section = { header->data.offset + header->data.size,
					0 };

	for (size_t i = 1; i < PERF_FEATURES_KEPT; i++) {
		if (!features[i].size)
			continue;
		header->features[0] |= BIT(i);
		section.offset += sizeof(section);
	}
	for (size_t i = 1; i < PERF_FEATURES_KEPT; i++) {
		section.size = features[i].size;
		if (section.size)
			put(writer, &section, sizeof(section));
		section.offset += section.size;
	}
	for (size_t i = 1; i < PERF_FEATURES_KEPT; i++)
		put(writer, features[i].data, features[i].size);
}

void perf_writer_end(struct perf_writer *writer)
{
	/* perf takes a file with no data for one that was never finished. */
	finish_round(writer);
	if (writer->piped)
		return;
	put_features(writer);
	if (!fseeko(writer->out, 0, SEEK_SET))
		put(writer, &writer->header, sizeof(writer->header));
}
