/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The outer layer of a recording: a header, then blocks that are compressed and
 * checked one by one, so that whatever was written before a crash can be read.
 */
#ifndef STORE_BLOCK_H
#define STORE_BLOCK_H

#include <stdio.h>
#include <zstd.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/magic.h"

/* Changes only when an older reader would misread the file. */
#define RECORDING_VERSION 2

/* Before compression. */
#define BLOCK_SIZE_MAX (16U << 20)

struct bytes {
	ARRAY(uint8_t) data;
};

/* The caller sets file and name, and zeroes the rest. */
struct block_writer {
	FILE *file;
	const char *name;
	ZSTD_CCtx *zstd;
	struct bytes packed;
};

void block_writer_deinit(struct block_writer *writer);
/* Hands the block to the kernel, after the header if it is the first. */
int block_write(struct block_writer *writer, const void *data, size_t size);

/* The caller sets name, and file, of which it has read the magic. */
struct block_reader {
	FILE *file;
	const char *name;
	uint32_t version;
	/* Where the latest block starts, and where the next one does. */
	uint64_t offset;
	uint64_t next_offset;
	uint64_t expanded;
	ZSTD_DCtx *zstd;
	struct bytes packed;
	struct bytes plain;
};

#define BLOCK_NONE 1

void block_reader_deinit(struct block_reader *reader);
/* Gives BLOCK_NONE if the file ends before the next block does. */
int block_read(struct block_reader *reader, struct cursor *block);
/* Reports that the latest block is wrong. */
int block_reject(const struct block_reader *reader, const char *cause);

#endif
