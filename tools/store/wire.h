/* SPDX-License-Identifier: GPL-2.0 */
/* Tagged values, encoded as Protocol Buffers encodes them. */
#ifndef STORE_WIRE_H
#define STORE_WIRE_H

#include "store/block.h"

/* Each appends, and gives 0 or -ENOMEM. */
int wire_put_varint(struct bytes *out, uint64_t number);
int wire_put_number(struct bytes *out, uint32_t tag, uint64_t number);
int wire_put_bytes(struct bytes *out, uint32_t tag, const void *data,
		   size_t size);

struct wire_value {
	uint64_t tag;
	bool has_bytes;
	uint64_t number;
	struct cursor bytes;
};

/* Malformed input sets the cursor's overrun. */
uint64_t wire_get_varint(struct cursor *cursor);
struct wire_value wire_get(struct cursor *cursor);

/* Makes numbers near zero short, whatever their sign. */
static inline uint64_t wire_from_signed(int64_t number)
{
	return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}

static inline int64_t wire_to_signed(uint64_t number)
{
	return (int64_t)(number >> 1 ^ -(number & 1));
}

#endif
