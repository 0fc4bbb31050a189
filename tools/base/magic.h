/* SPDX-License-Identifier: GPL-2.0 */
/* What a file holds, as told by its first bytes. */
#ifndef BASE_MAGIC_H
#define BASE_MAGIC_H

#include <stddef.h>

#define MAGIC_SIZE 8
#define RECORDING_MAGIC "SLEEPPRF"
#define PERF_MAGIC "PERFILE2"

/*
 * sleepprof signs a perf.data file of its own making, in the offset of the
 * header's event_types section. That section is empty, and no reader looks.
 */
#define PERF_SIGNATURE_OFFSET 56
#define PERF_SIGNED_REPORT "SPREPORT"
#define PERF_SIGNED_INJECT "SPINJECT"

enum magic {
	MAGIC_OTHER,
	MAGIC_RECORDING,
	MAGIC_PERF,
	MAGIC_PERF_INJECTED,
	MAGIC_PERF_REPORT,
	MAGIC_PERF_SWAPPED,
	MAGIC_PERF_V1,
	MAGIC_GZIP,
	MAGIC_ZSTD,
	MAGIC_XZ,
	MAGIC_BZIP2,
};

/* Signed perf.data is told from perf's own only if size covers the signature. */
enum magic magic_of(const void *bytes, size_t size);

/* Looks inside gzip. MAGIC_OTHER unless path is a readable regular file. */
enum magic magic_of_file(const char *path);

#endif
