/* SPDX-License-Identifier: GPL-2.0 */
/* A typed growing array that returns, and does not exit, when out of memory. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stddef.h>
#include <stdlib.h>

/* All zeroes is the empty array. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

int array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Gives 0 or -ENOMEM. New room is zeroed. */
#define array_reserve(array, needed)                            \
	array_grow(&(array)->items, &(array)->capacity, needed, \
		   sizeof((array)->items[0]))

/* Gives 0 or -ENOMEM. */
#define array_push(array, value)                                       \
	({                                                             \
		int error_ = array_reserve(array, (array)->count + 1); \
		if (!error_)                                           \
			(array)->items[(array)->count++] = (value);    \
		error_;                                                \
	})

#define array_for_each(item, array)             \
	for (__auto_type item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)

#define array_deinit(array)                             \
	do {                                            \
		free((array)->items);                   \
		(array)->items = NULL;                  \
		(array)->count = (array)->capacity = 0; \
	} while (0)

#endif
