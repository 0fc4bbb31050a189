// SPDX-License-Identifier: GPL-2.0
#include "base/array.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

int array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t larger = MAX(needed, MAX(*capacity * 2, 4));
	char *grown;

	if (needed <= *capacity)
		return 0;
	memcpy(&grown, items, sizeof(grown));
	grown = reallocarray(grown, larger, item_size);
	if (!grown)
		return -ENOMEM;
	memset(grown + *capacity * item_size, 0,
	       (larger - *capacity) * item_size);
	memcpy(items, &grown, sizeof(grown));
	*capacity = larger;
	return 0;
}
