// SPDX-License-Identifier: GPL-2.0
#include "store/wire.h"

#include <errno.h>

#define VARINT_SIZE_MAX 10
#define VARINT_MORE 0x80
#define TYPE_BITS 3
#define TYPE_NUMBER 0
#define TYPE_BYTES 2

static int make_room(struct bytes *out, size_t size)
{
	size_t needed = out->data.count + size;

	return needed > out->data.capacity ? array_reserve(&out->data, needed) :
					     0;
}

int wire_put_varint(struct bytes *out, uint64_t number)
{
	uint8_t *next;

	if (make_room(out, VARINT_SIZE_MAX))
		return -ENOMEM;
	next = out->data.items + out->data.count;
	for (; number >= VARINT_MORE; number >>= 7)
		*next++ = number | VARINT_MORE;
	*next++ = number;
	out->data.count = next - out->data.items;
	return 0;
}

int wire_put_number(struct bytes *out, uint32_t tag, uint64_t number)
{
	return wire_put_varint(out, tag << TYPE_BITS | TYPE_NUMBER) ?:
		       wire_put_varint(out, number);
}

int wire_put_bytes(struct bytes *out, uint32_t tag, const void *data,
		   size_t size)
{
	if (wire_put_varint(out, tag << TYPE_BITS | TYPE_BYTES) ||
	    wire_put_varint(out, size) || make_room(out, size))
		return -ENOMEM;
	if (size)
		memcpy(out->data.items + out->data.count, data, size);
	out->data.count += size;
	return 0;
}

uint64_t wire_get_varint(struct cursor *cursor)
{
	uint64_t number = 0;

	for (int i = 0; i < VARINT_SIZE_MAX; i++) {
		uint8_t byte = cursor_u8(cursor);

		number |= (uint64_t)(byte & ~VARINT_MORE) << (7 * i);
		if (!(byte & VARINT_MORE))
			return number;
	}
	cursor->overrun = true;
	return 0;
}

struct wire_value wire_get(struct cursor *cursor)
{
	uint64_t key = wire_get_varint(cursor);
	uint64_t type = key & ((1 << TYPE_BITS) - 1);
	struct wire_value value = { .tag = key >> TYPE_BITS };
	const void *bytes;

	value.number = wire_get_varint(cursor);
	if (type == TYPE_BYTES) {
		bytes = cursor_bytes(cursor, value.number);
		value.has_bytes = true;
		value.bytes = cursor_over(bytes, bytes ? value.number : 0);
	} else if (type != TYPE_NUMBER) {
		cursor->overrun = true;
	}
	return value;
}
