// SPDX-License-Identifier: GPL-2.0
/* The files of /proc that a capture reads. A target chooses parts of them. */
#include <assert.h>
#include <string.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "target/cgroup.h"
#include "target/container.h"
#include "target/maps.h"

static void identity_try(const char *text)
{
	__cleanup(freep) char *cgroups = strdup(text);
	__cleanup(freep) char *maps = strdup(text);
	char name[CONTAINER_NAME_SIZE];
	struct proc_status status;
	struct region region;

	proc_parse_status(text, &status);
	container_name(cgroup_parse(cgroups).shown ?: "", name);
	region_parse(maps, 0x1000, &region);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__cleanup(freep) char *text = strndup((const char *)data, size);
	__cleanup(freep) char *line = strdup(text);
	struct raw_stack stack = {};
	struct proc_mapping mapping;
	struct proc_stat stat;
	const char *names[4];

	identity_try(text);
	if (!proc_parse_stat(text, &stat))
		assert(strstr(text, stat.comm));
	if (!proc_parse_mapping(line, &mapping))
		assert(mapping.start <= mapping.end && *mapping.path);
	if (!proc_parse_syscall(text, &stack))
		assert(stack.regs_mask & 1ULL << ARCH_REG_SP);
	for (uint32_t i = proc_parse_stack(text, names, 4); i--;)
		assert(*names[i] && !strchr(names[i], '\n'));
	return 0;
}
