// SPDX-License-Identifier: GPL-2.0
#include "base/magic.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/macros.h"

static bool has_at(const char *bytes, size_t size, size_t offset,
		   const char *text)
{
	return size >= offset + strlen(text) &&
	       !memcmp(bytes + offset, text, strlen(text));
}

enum magic magic_of(const void *bytes, size_t size)
{
	static const char *const starts[] = {
		[MAGIC_RECORDING] = RECORDING_MAGIC,
		[MAGIC_PERF] = PERF_MAGIC,
		[MAGIC_PERF_SWAPPED] = "2ELIFREP",
		[MAGIC_PERF_V1] = "PERFFILE",
		[MAGIC_GZIP] = "\x1f\x8b",
		[MAGIC_ZSTD] = "\x28\xb5\x2f\xfd",
		[MAGIC_XZ] = "\3757zXZ",
		[MAGIC_BZIP2] = "BZh",
	};
	enum magic magic = MAGIC_OTHER;

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts[i] && has_at(bytes, size, 0, starts[i]))
			magic = i;
	if (magic != MAGIC_PERF)
		return magic;
	if (has_at(bytes, size, PERF_SIGNATURE_OFFSET, PERF_SIGNED_REPORT))
		return MAGIC_PERF_REPORT;
	if (has_at(bytes, size, PERF_SIGNATURE_OFFSET, PERF_SIGNED_INJECT))
		return MAGIC_PERF_INJECTED;
	return MAGIC_PERF;
}

enum magic magic_of_file(const char *path)
{
	char bytes[PERF_SIGNATURE_OFFSET + MAGIC_SIZE];
	struct stat status;
	gzFile file;
	int size;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return MAGIC_OTHER;
	file = gzopen(path, "re");
	if (!file)
		return MAGIC_OTHER;
	size = gzread(file, bytes, sizeof(bytes));
	gzclose(file);
	return magic_of(bytes, MAX(size, 0));
}
