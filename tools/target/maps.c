// SPDX-License-Identifier: GPL-2.0
#include "target/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"

int proc_parse_mapping(char *line, struct proc_mapping *mapping)
{
	char permissions[5] = "";
	int path = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line,
		   "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %" SCNx32
		   ":%" SCNx32 " %" SCNu64 " %n",
		   &mapping->start, &mapping->end, permissions,
		   &mapping->offset, &mapping->major, &mapping->minor,
		   &mapping->inode, &path) != 7 ||
	    mapping->end < mapping->start)
		return -EINVAL;
	mapping->executable = permissions[2] == 'x';
	/* This is what perf's records call a mapping with no file. */
	mapping->path = line[path] ? line + path : "//anon";
	return 0;
}

int proc_visit_mappings(struct target_ops *ops, int32_t tid,
			int (*visit)(void *context,
				     const struct proc_mapping *mapping),
			void *context)
{
	size_t size;
	__cleanup(freep) char *text =
		target_read_all(ops, &size, "/proc/%d/maps", tid);
	char *rest = text, *line;
	int error = 0;

	while (!error && (line = strsep(&rest, "\n"))) {
		struct proc_mapping mapping;

		if (!proc_parse_mapping(line, &mapping) && mapping.executable)
			error = visit(context, &mapping);
	}
	return error;
}

bool region_parse(char *text, uint64_t address, struct region *region)
{
	struct proc_mapping mapping;
	char *line;

	while ((line = strsep(&text, "\n"))) {
		if (proc_parse_mapping(line, &mapping) ||
		    address < mapping.start || address >= mapping.end)
			continue;
		region->start = mapping.start;
		region->end = mapping.end;
		snprintf(region->name, sizeof(region->name), "%s",
			 strcmp(mapping.path, "//anon") ?
				 basename(mapping.path) :
				 "[anon]");
		return true;
	}
	return false;
}
