// SPDX-License-Identifier: GPL-2.0
/*
 * An input with the magic is a whole recording. Any other is the content of its
 * one block, as no mutation of a compressed block would pass the checksum.
 */
#include "commands.h"
#include "store/block.h"

#define OTHER_RECORDING "tests/fixtures/version-1.rec"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file = fuzz_file_create();
	__cleanup(block_writer_deinit) struct block_writer writer = {
		.file = file.stream
	};

	if (size >= MAGIC_SIZE && !memcmp(data, RECORDING_MAGIC, MAGIC_SIZE))
		fwrite(data, size, 1, file.stream);
	else
		block_write(&writer, data, size);
	fflush(file.stream);

	fuzz_report(file.path, size);
	if (size % 16 == 1)
		RUN(report, "-o", "/dev/null", file.path, OTHER_RECORDING);
	if (size % 16 == 2)
		RUN(diff, "-o", "/dev/null", "--normalize", "--threshold=1%",
		    file.path, OTHER_RECORDING);
	fclose(file.stream);
	return 0;
}
