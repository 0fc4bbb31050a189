/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one way to read binary input. A read past the end gives zero or NULL and
 * sets overrun, so a parser can check once, after its last field.
 */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .next = data, .left = size };
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor->next;

	if (size > cursor->left) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return bytes;
}

static inline const void *cursor_array(struct cursor *cursor, uint64_t count,
				       size_t item_size)
{
	uint64_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		size = UINT64_MAX;
	return cursor_bytes(cursor, size);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

/* In the machine's byte order, at any alignment. */
#define DEFINE_CURSOR_READ(name, type)                      \
	static inline type name(struct cursor *cursor)      \
	{                                                   \
		type value;                                 \
		cursor_copy(cursor, &value, sizeof(value)); \
		return value;                               \
	}

DEFINE_CURSOR_READ(cursor_u8, uint8_t)
DEFINE_CURSOR_READ(cursor_u16, uint16_t)
DEFINE_CURSOR_READ(cursor_u32, uint32_t)
DEFINE_CURSOR_READ(cursor_u64, uint64_t)

/* Unsigned LEB128, as in DWARF, Go's tables and Protocol Buffers. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t number = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return number;
	}
	cursor->overrun = true;
	return 0;
}

/* A string with its NUL. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next,
					       cursor->left) :
				       0;

	return cursor_bytes(cursor, length + 1);
}

#endif
