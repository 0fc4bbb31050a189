// SPDX-License-Identifier: GPL-2.0
/*
 * perf.data, through inject and through report. mk/fuzz.mk hides this machine's
 * files, whose symbols would take longer to load than all the rest.
 */
#include "commands.h"

char *__wrap_files_read(const char *path, size_t *size);
int __wrap_files_open(int32_t pid, const char *path);

char *__wrap_files_read(const char *path, size_t *size)
{
	return NULL;
}

int __wrap_files_open(int32_t pid, const char *path)
{
	return -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file = fuzz_file_create();

	fwrite(data, 1, size, file.stream);
	fflush(file.stream);
	RUN(inject, "-i", file.path, "-o", "/dev/null");
	fuzz_report(file.path, size);
	fclose(file.stream);
	return 0;
}
