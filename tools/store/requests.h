/* SPDX-License-Identifier: GPL-2.0 */
/* The stream's three items about requests, to and from a recording's entries. */
#ifndef STORE_REQUESTS_H
#define STORE_REQUESTS_H

#include "model/stream.h"
#include "store/entry.h"

/* It has pointers into itself and into its item, so it must not be moved. */
struct request_message {
	Recording__Entry__KindCase kind;
	union {
		Recording__RequestSlice slice;
		Recording__RequestGauge gauge;
		Recording__Request request;
	};
	Recording__Endpoint endpoint;
	Recording__RequestPart parts[REQUEST_PART_MAX];
	Recording__RequestPart *part_list[REQUEST_PART_MAX];
	void *buckets;
};

/* Gives 0 or -ENOMEM. After a failure there is nothing to deinit. */
int request_message_init(struct request_message *message,
			 const struct item *item);
void request_message_deinit(struct request_message *message);

/* It starts as all zeroes. The item points into it. */
struct request_item {
	struct item item;
	struct request_slice slice;
	struct request_gauge gauge;
	struct chosen_request request;
};

/* Gives 0, -ENOMEM or a silent -EBADMSG. The strings go into the pool. */
int request_item_init(struct request_item *read, const Recording__Entry *entry,
		      struct pool *pool);
void request_item_deinit(struct request_item *read);

#endif
