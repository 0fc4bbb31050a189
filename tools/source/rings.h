/* SPDX-License-Identifier: GPL-2.0 */
/* The rings of every CPU, as large as the limit on locked memory allows. */
#ifndef SOURCE_RINGS_H
#define SOURCE_RINGS_H

#include "source/event.h"
#include "source/machine.h"

/* All zeroes can be given to rings_deinit(). */
struct rings {
	/* By kind, then in the order of machine.cpus. */
	struct ring *rings;
	/* One for each ring, after one that rings_wait() fills in. */
	struct pollfd *polls;
	size_t count;
	size_t cpu_count;
	uint64_t tasks_woke_ns;
};

int rings_init(struct rings *rings, struct machine *machine);
void rings_deinit(struct rings *rings);

/* What an event on the nth CPU gives to PERF_EVENT_IOC_SET_OUTPUT. */
int rings_fd(const struct rings *rings, enum ring_kind kind, size_t cpu_index);
uint64_t rings_size(const struct rings *rings, enum ring_kind kind);
void rings_set_stack_size(struct rings *rings, uint32_t stack_size);

/*
 * Sleeps until a ring wants reading, other_fd is readable or the deadline has
 * come. Gives true for other_fd.
 */
bool rings_wait(struct rings *rings, int other_fd, uint64_t deadline_ns);

#endif
