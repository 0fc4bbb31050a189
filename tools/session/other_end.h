/* SPDX-License-Identifier: GPL-2.0 */
/* Who is at the other end of a pipe or a socket. */
#ifndef SESSION_OTHER_END_H
#define SESSION_OTHER_END_H

#include "model/stream.h"
#include "target/syscall_poller.h"

#define END_USER_COUNT 1024

/* All zeroes knows of nobody. */
struct other_ends {
	/* Who has waited on an end, by its key modulo their number. */
	struct end_user {
		uint64_t key;
		int32_t tid; /* 0 for several */
	} users[END_USER_COUNT];
	/* Who had which end open, by the latest search of /proc. */
	struct end_holder *holders;
	uint64_t searched_from_ns, searched_to_ns;
	uint64_t pause_ns;
};

void other_ends_deinit(struct other_ends *ends);

/* Notes that tid waited on the file. Gives the one thread that has on its other end, or 0. */
int32_t other_end_user(struct other_ends *ends, int32_t tid,
		       const struct sleepprof_file *file);

/* Searches the poller's processes, ever less often, and within 1/200 of a CPU. */
void other_ends_tick(struct other_ends *ends, struct target_ops *ops,
		     const struct syscall_poller *poller, uint64_t now_ns);

/* The one other process that had the other end open during the sleep, or 0. */
int32_t other_end_holder(const struct other_ends *ends, struct target_ops *ops,
			 const struct sleep *sleep,
			 const struct sleepprof_file *file);

#endif
