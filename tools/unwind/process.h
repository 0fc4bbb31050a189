/* SPDX-License-Identifier: GPL-2.0 */
/* Follows processes and their address spaces through the records. */
#ifndef UNWIND_PROCESS_H
#define UNWIND_PROCESS_H

#include "symbols/jit.h"
#include "unwind/sleepers.h"
#include "unwind/space.h"
#include "unwind/runtime.h"

struct process {
	UT_hash_handle hh;
	int32_t pid;
	/*
	 * Its live threads. The process ends with the last, which need not be the
	 * leader.
	 */
	ARRAY(int32_t) tids;
	struct space *space;
	/* NULL until needed. A fork begins with its parent's, as inherited. */
	struct jit *jit;
	struct jit *inherited;
	/* It runs 32-bit code, which a snapshot's registers do not show. */
	bool compat;
	/* Those that have been detected, in the order of the context's list. */
	ARRAY(struct runtime_instance) runtimes;
	/* Its threads go into struct sleepers when they are created. */
	bool needs_snapshots;
};

/* All zeroes, but for the DSO cache's context, to begin with. */
struct processes {
	struct dso_cache dso_cache;
	struct process *table;
	uint64_t last_version;
	struct sleepers sleepers;
};

void processes_deinit(struct processes *processes);
int processes_record(struct processes *processes, const struct record *record);
struct process *processes_find(const struct processes *processes, int32_t pid);

/*
 * Adds the process's threads to struct sleepers, and those of later processes that
 * run the same program.
 */
int processes_need_snapshots(struct processes *processes,
			     struct process *process);
/* Unless that has been done. Gives 0 or -ENOMEM. */
int process_attach_runtimes(struct process *process,
			    struct stack_context *context);
bool process_has_thread(const struct process *process, int32_t tid);
/* Looks once more for the names of generated code. */
int processes_settle(struct processes *processes, bool last);

/* A thread to ask /proc about. The leader may have exited before the others. */
static inline int32_t process_member(const struct process *process)
{
	return process->tids.count ? process->tids.items[0] : process->pid;
}

/* NULL when out of memory. */
struct jit *process_jit(struct process *process, struct stack_context *context);

#endif
