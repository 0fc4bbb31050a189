/* SPDX-License-Identifier: GPL-2.0 */
/* A simulated program, and the events that a kernel would fire for it. */
#ifndef TESTS_SIMULATION_SCHEDULER_H
#define TESTS_SIMULATION_SCHEDULER_H

#include <rules/task_acct.h>
#include <stdint.h>

#include "bpf/interface.h"

#define SITE_MAX 8
#define SITE_ADDRESS(index) (0xffffffff81001000 + 0x100 * (index))

enum tracepoint_id {
	ID_SWITCH = 1,
	ID_FINISH,
	ID_TOTALS,
	ID_WAKE
};

/* A kernel function, "site_N", in which threads sleep. */
struct sleep_site {
	uint32_t state;
	/* Sleeps are from half of this to one and a half times it. */
	uint64_t mean_ns;
	unsigned int weight;
	/* It is used only in this part of the run. */
	uint64_t from_ns, until_ns;
	/* The truth. */
	uint64_t time_ns, count;
};

struct program {
	uint64_t seed;
	uint64_t length_ns;
	/* The mean time on a CPU between two sleeps. No thread waits for a CPU. */
	uint64_t run_ns;
	uint64_t thread_count;
	/* By how many bytes the module's events are longer than ours. */
	uint64_t appended_size;
	/* The module has no files in its events, and takes no declaration. */
	uint64_t is_old;
	struct sleep_site sites[SITE_MAX];
	unsigned int site_count;
	uint64_t on_cpu_ns; /* the truth */
};

struct simulated_thread {
	int32_t tid;
	bool gone;
	struct sleep_site *site; /* NULL while it runs */
	uint64_t since_ns, until_ns;
	struct task_acct acct;
};

/* What the tool has told the kernel. */
struct listener {
	uint64_t threshold_ns;
	bool uses_bpf;
	struct bpf_settings settings;
	int outputs[OUTPUT_COUNT][2]; /* by CPU */
};

extern struct program program;
extern struct listener listener;

void scheduler_exec(uint64_t now_ns);
/* The time of the next switch, or UINT64_MAX if all have exited. */
uint64_t scheduler_next_ns(void);
void scheduler_run_until(uint64_t now_ns);
/* NULL if there is none alive. */
const struct simulated_thread *scheduler_find(int32_t tid);

#endif
