// SPDX-License-Identifier: GPL-2.0
#include "symbols/kernel_query.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "symbols/words.h"

/* By @name if it is set. */
static bool ask(struct kernel_query *query, uint64_t address, const char *name)
{
	struct bpf_symbol *answer = &query->answer;

	*answer = (struct bpf_symbol){ .address = address };
	snprintf(answer->text, sizeof(answer->text), "%s", name ?: "");
	return !query->ops->bpf(query->ops, BPF_REQUEST_SYMBOL, answer,
				sizeof(*answer)) &&
	       answer->address;
}

static uint64_t address_of(struct kernel_query *query, const char *name)
{
	return ask(query, 0, name) ? query->answer.address : 0;
}

void kernel_query_init(struct kernel_query *query, struct target_ops *ops)
{
	query->ops = ops;
	query->start = address_of(query, "_text");
	query->end = query->start ? address_of(query, "_etext") : 0;
	if (!query->end)
		*query = (struct kernel_query){};
}

/* A line is "ext4 983040 1 - Live 0xffffffffc0401000". */
uint64_t module_start(const char *modules, const char *name)
{
	size_t length = strcspn(name, " ");

	for (const char *line = modules, *end; line && *line;
	     line = end + !!*end) {
		end = strchrnul(line, '\n');
		if (!strncmp(line, name, length) && line[length] == ' ')
			return strtoull(memmem(line, end - line, " 0x", 3) ?:
									     "",
					NULL, 16);
	}
	return 0;
}

static uint64_t start_of(const struct kernel_query *query, const char *module,
			 uint64_t address)
{
	__cleanup(freep) char *modules = NULL;
	size_t size;

	/* Code that is in no module, as a BPF trampoline is, has no start. */
	if (!*module)
		return address < query->end ? query->start : 0;
	modules = target_read_all(query->ops, &size, "/proc/modules");
	return module_start(modules, module);
}

/* The text is "name+0x1a/0x80 [module]", or a bare number where there is no symbol. */
static bool answer_parse(struct kernel_query *query,
			 struct kernel_function *function)
{
	char *rest = query->answer.text;
	uint64_t address, start;

	function->name = strsep(&rest, "+");
	if (!rest)
		return false;
	address = query->answer.address - strtoull(rest, &rest, 16);
	strsep(&rest, "[");
	function->module = strsep(&rest, "]") ?: "";
	start = start_of(query, function->module, address);
	function->offset = start && start <= address ? address - start : 0;
	return true;
}

bool kernel_query_address(struct kernel_query *query, uint64_t address,
			  struct kernel_function *function)
{
	return ask(query, address, NULL) && answer_parse(query, function);
}

bool kernel_query_name(struct kernel_query *query, const char *name,
		       struct kernel_function *function)
{
	return ask(query, 0, name) && answer_parse(query, function);
}
