/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Our own priority. It is the same work either way, but done late it lets the
 * rings overflow, and keeps the target paying for stacks that should have been
 * turned off. Done ahead of a busy target, it stalls a thread that the others
 * may be waiting for, while another CPU goes idle.
 */
#ifndef TARGET_PRIORITY_H
#define TARGET_PRIORITY_H

#include <stdbool.h>
#include <stdint.h>

struct priority {
	/* We may change it, and nobody else has. */
	bool ours;
	bool raised;
	/* Set by the caller: when the work in hand should have begun. */
	uint64_t due_ns;
	uint64_t raised_until_ns;
};

/* Asks to run promptly, as far as we may. Call it after the fork. */
void priority_init(struct priority *priority);

/* Takes turns with the target, unless the work is urgent or has been late. */
void priority_adjust(struct priority *priority, bool urgent, uint64_t now_ns);

#endif
