/* SPDX-License-Identifier: GPL-2.0 */
/* For targets whose input is a file that the subcommands read. */
#ifndef FUZZ_COMMANDS_H
#define FUZZ_COMMANDS_H

#include <assert.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "cmd/commands.h"
#include "fuzz.h"
#include "output/report.h"

#define WORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define RUN(command, ...)                                           \
	cmd_##command(ARRAY_SIZE(WORDS(#command, __VA_ARGS__)) - 1, \
		      WORDS(#command, __VA_ARGS__))

struct fuzz_file {
	FILE *stream;
	char path[32];
};

static inline struct fuzz_file fuzz_file_create(void)
{
	struct fuzz_file file = { .stream = fdopen(memfd_create("input", 0),
						   "w") };

	assert(file.stream);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d",
		 fileno(file.stream));
	return file;
}

/* Any number picks a format and an option, so that inputs try them all. */
static inline void fuzz_report(char *path, size_t choice)
{
	static char *const options[] = { "--full",
					 "--wakers",
					 "--wall",
					 "--histogram",
					 "--from=1ms",
					 "-U",
					 "--group-by=process" };
	char *option = options[choice % ARRAY_SIZE(options)];
	size_t count = 1;

	while (formats[count])
		count++;
	choice /= ARRAY_SIZE(options);
	RUN(report, "-o", "/dev/null", "--format",
	    (char *)formats[choice % count]->name, option, path);
}

#endif
