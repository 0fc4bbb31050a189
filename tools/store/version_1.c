// SPDX-License-Identifier: GPL-2.0
#include "store/version_1.h"

#include <string.h>

bool version_1_backend(uint32_t backend, struct run_info *info)
{
	info->backend = backend ? "stock" : "module";
	info->capabilities &= ~CAPABILITY_TOTALS;
	info->capabilities |= backend ? 0 : CAPABILITY_TOTALS;
	return backend <= 1;
}

const struct object *version_1_object(struct pool *pool, const char *text)
{
	static const struct {
		const char *words;
		enum object_type type;
	} prefixes[] = {
		{ "thread exit", OBJECT_THREAD_EXIT },
		{ "no descriptor", OBJECT_NO_DESCRIPTOR },
		{ "pipe ", OBJECT_PIPE },
		{ "socket with ", OBJECT_SOCKET_PEER },
		{ "socket to ", OBJECT_SOCKET_CLIENT },
		{ "socket at ", OBJECT_SOCKET_SERVER },
		{ "socket ", OBJECT_SOCKET },
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].words);

		if (!strncmp(text, prefixes[i].words, length))
			return pool_object(pool, prefixes[i].type, 0,
					   text + length);
	}
	return pool_object(pool, *text == '/' ? OBJECT_FILE : OBJECT_MEMORY, 0,
			   text);
}
