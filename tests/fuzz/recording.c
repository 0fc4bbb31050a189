// SPDX-License-Identifier: GPL-2.0
/*
 * An input with the magic is a whole recording. Any other is the content of its
 * one block, as no mutation of a compressed block would pass the checksum.
 */
#include <assert.h>

#include "fuzz.h"
#include "store/block.h"
#include "store/reader.h"

static int discard(struct sink *sink, const struct item *item)
{
	return 0;
}

static void play(const void *data, size_t size)
{
	__cleanup(fclosep) FILE *file = fmemopen((void *)data, size, "r");
	__cleanup(pool_destroyp) struct pool *pool = pool_create();
	struct sink sink = { discard };

	assert(file && pool);
	fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET);
	recording_play(file, "input", pool, &sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__cleanup(block_writer_deinit) struct block_writer writer = {};
	__cleanup(freep) char *wrapped = NULL;
	size_t wrapped_size;

	if (size >= RECORDING_MAGIC_SIZE &&
	    !memcmp(data, RECORDING_MAGIC, RECORDING_MAGIC_SIZE)) {
		play(data, size);
		return 0;
	}
	writer.file = open_memstream(&wrapped, &wrapped_size);
	assert(writer.file);
	block_write(&writer, data, size);
	fclose(writer.file);
	play(wrapped, wrapped_size);
	return 0;
}
