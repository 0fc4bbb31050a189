// SPDX-License-Identifier: GPL-2.0
#include "store/block.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "base/log.h"

/* Higher levels save little on times, and their cost falls on the target. */
#define COMPRESSION_LEVEL 1
#define HEADER_SIZE (MAGIC_SIZE + sizeof(uint32_t))

/* Keeps a small file from claiming all memory. Real ones expand under 100. */
#define EXPANSION_MAX 1000
#define EXPANSION_SLACK (4ULL * BLOCK_SIZE_MAX)

/* The complement tells a damaged size from a file that was cut short. */
struct block_header {
	uint32_t size;
	uint32_t complement;
};

void block_writer_deinit(struct block_writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	array_deinit(&writer->packed.data);
}

static int begin_writing(struct block_writer *writer)
{
	uint32_t version = htole32(RECORDING_VERSION);

	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
			       COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	fwrite(RECORDING_MAGIC, MAGIC_SIZE, 1, writer->file);
	fwrite(&version, sizeof(version), 1, writer->file);
	return 0;
}

int block_write(struct block_writer *writer, const void *data, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	struct block_header header;
	size_t packed;

	if ((!writer->zstd && begin_writing(writer)) ||
	    array_reserve(&writer->packed.data, room))
		return -ENOMEM;
	packed = ZSTD_compress2(writer->zstd, writer->packed.data.items, room,
				data, size);
	if (ZSTD_isError(packed))
		return -ENOMEM;

	header.size = htole32(packed);
	header.complement = ~header.size;
	fwrite(&header, sizeof(header), 1, writer->file);
	fwrite(writer->packed.data.items, packed, 1, writer->file);
	if (fflush(writer->file) || ferror(writer->file))
		return log_errno("cannot write %s", writer->name);
	return 0;
}

void block_reader_deinit(struct block_reader *reader)
{
	ZSTD_freeDCtx(reader->zstd);
	array_deinit(&reader->packed.data);
	array_deinit(&reader->plain.data);
}

int block_reject(const struct block_reader *reader, const char *cause)
{
	if (reader->offset == HEADER_SIZE)
		return log_fail(-EBADMSG, "%s is corrupt from its start: %s",
				reader->name, cause);
	return log_fail(-EBADMSG,
			"%s is corrupt: %s; 'head -c %" PRIu64
			"' keeps the part that can be read",
			reader->name, cause, reader->offset);
}

static int read_whole(struct block_reader *reader, void *to, size_t size)
{
	if (fread(to, size, 1, reader->file) == 1)
		return 0;
	if (ferror(reader->file))
		return log_errno("cannot read %s", reader->name);
	return BLOCK_NONE;
}

static int begin_reading(struct block_reader *reader)
{
	uint32_t version;
	int result = read_whole(reader, &version, sizeof(version));

	if (result)
		return result;
	reader->offset = HEADER_SIZE;
	reader->next_offset = HEADER_SIZE;
	version = le32toh(version);
	if (!version)
		return block_reject(reader, "its version is 0");
	if (version > RECORDING_VERSION)
		return log_fail(
			-EPROTONOSUPPORT,
			"%s has format version %u, and this sleepprof reads up to version %u; install a newer one",
			reader->name, version, RECORDING_VERSION);
	reader->version = version;
	reader->zstd = ZSTD_createDCtx();
	return reader->zstd ? 0 : -ENOMEM;
}

static int expand(struct block_reader *reader, size_t packed_size,
		  struct cursor *block)
{
	const uint8_t *packed = reader->packed.data.items;
	uint64_t size = ZSTD_getFrameContentSize(packed, packed_size);

	if (size == ZSTD_CONTENTSIZE_ERROR)
		return block_reject(reader, "a block is not zstd data");
	if (size > BLOCK_SIZE_MAX)
		return block_reject(reader,
				    "a block is over the limit of 16 MiB");
	reader->expanded += size;
	if (reader->expanded >
	    reader->next_offset * EXPANSION_MAX + EXPANSION_SLACK)
		return block_reject(reader,
				    "it expands past the limit of 1000 times");

	if (array_reserve(&reader->plain.data, size + 1))
		return -ENOMEM;
	if (ZSTD_decompressDCtx(reader->zstd, reader->plain.data.items, size,
				packed, packed_size) != size)
		return block_reject(reader, "a block fails its checksum");
	*block = cursor_over(reader->plain.data.items, size);
	return 0;
}

int block_read(struct block_reader *reader, struct cursor *block)
{
	struct block_header header;
	int result = reader->zstd ? 0 : begin_reading(reader);
	size_t size;

	if (result)
		return result;
	reader->offset = reader->next_offset;
	result = read_whole(reader, &header, sizeof(header));
	if (result)
		return result;

	size = le32toh(header.size);
	if (header.complement != ~header.size || !size ||
	    size > ZSTD_COMPRESSBOUND(BLOCK_SIZE_MAX))
		return block_reject(reader, "a block's size is damaged");
	if (array_reserve(&reader->packed.data, size))
		return -ENOMEM;
	result = read_whole(reader, reader->packed.data.items, size);
	if (result)
		return result;
	reader->next_offset += sizeof(header) + size;
	return expand(reader, size, block);
}
