/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An account for each task that is followed. Every switch on the machine asks for
 * two, so a stranger costs one load: a byte for each tid says how far from its
 * home a task's entry lies, or 0. Nothing is allocated, and nothing is locked.
 */
#ifndef BPF_TABLE_H
#define BPF_TABLE_H

#include <rules/task_acct.h>
#include <rules/watch.h>

#include "interface.h"
#include "kernel.h"
#include "walkers.h"

#define TABLE_REACH 128

const volatile struct bpf_settings settings = {};
struct bpf_variables variables;

struct table_entry {
	/* The task, as an exec can give its tid to another. 0 for a free slot. */
	__u64 owner;
	/* Odd while @acct changes. */
	__u32 sequence;
	__u32 has_walkers;
	struct task_acct acct;
	struct step_chain steps;
	/* Its latest filemap_fault()'s, which may have been freed since. */
	__u64 fault_file;
	/*
	 * For each walker, 0 or where its interpreter is: see WALKER_LAYOUT_SHIFT. That
	 * outlasts an exec, which the tool may have overtaken; a walk then fails at
	 * its first reads.
	 */
	struct task_walkers {
		__u64 descriptions[WALKER_COUNT];
		/* See struct walker. Few threads run two interpreters, so they share one. */
		__u64 hint;
	} walkers;
};

/* As a variable it is read by one instruction, and as a map by a dozen. */
static __u8 distances[PID_MAX_LIMIT] SEC(".bss.distances");

/* The tool sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct table_entry);
} entries SEC(".maps");

static __always_inline __u8 *table_distance(__u32 tid)
{
	return &distances[tid % PID_MAX_LIMIT];
}

static __always_inline struct table_entry *table_slot(__u32 tid, __u32 distance)
{
	/* Tids come in runs, which would otherwise run into each other. */
	__u32 index = (tid * 0x9e3779b1 + distance) & (settings.slots - 1);

	return bpf_map_lookup_elem(&entries, &index);
}

static __always_inline struct table_entry *table_find_as(const void *task,
							 __u32 tid)
{
	__u32 distance = *table_distance(tid);
	struct table_entry *entry;

	if (!distance)
		return NULL;
	entry = table_slot(tid, distance);
	return entry && entry->owner == (__u64)task ? entry : NULL;
}

static __always_inline struct table_entry *
table_find(const struct task_struct *task)
{
	return table_find_as(task, task->pid);
}

static __always_inline struct table_entry *table_find_current(void)
{
	return table_find(bpf_get_current_task_btf());
}

struct table_claim {
	__u64 task;
	__u32 tid;
	/* Of the slot that was taken, or 0. */
	__u32 distance;
	/* A fork and a snapshot may both come to insert a task. */
	__u64 is_taken_already;
};

static long table_try_slot(__u32 index, struct table_claim *claim)
{
	struct table_entry *entry = table_slot(claim->tid, index + 1);
	__u64 owner;

	if (!entry)
		return 1;
	owner = __sync_val_compare_and_swap(&entry->owner, 0, claim->task);
	if (owner && owner != claim->task)
		return 0;
	claim->distance = index + 1;
	claim->is_taken_already = owner != 0;
	return 1;
}

/* It does nothing to a task that has an entry. With no room, it counts an overflow. */
static __noinline void table_insert(__u64 task, __u32 tid,
				    const struct task_acct *acct)
{
	struct table_claim claim = { .task = task, .tid = tid };
	struct table_entry *entry;

	if (table_find_as((void *)task, tid))
		return;
	bpf_loop(TABLE_REACH, table_try_slot, &claim, 0);
	barrier();
	if (!claim.distance)
		__sync_fetch_and_add(&variables.overflows, 1);
	entry = table_slot(tid, claim.distance);
	if (!entry || !claim.distance || claim.is_taken_already)
		return;
	entry->acct = *acct;
	entry->steps = (struct step_chain){};
	entry->fault_file = entry->has_walkers = 0;
	entry->walkers = (struct task_walkers){};
	/* For its barrier, which BPF has in no other form. */
	__sync_val_compare_and_swap(&entry->owner, task, task);
	*table_distance(tid) = claim.distance;
}

static __always_inline void table_remove(struct table_entry *entry, __u32 tid)
{
	*table_distance(tid) = 0;
	RULE_STORE_RELEASE(&entry->owner, 0);
}

/* No store may pass it in either direction. x86 keeps stores in order by itself. */
static __always_inline void entry_mark_change(struct table_entry *entry)
{
#if defined(__TARGET_ARCH_x86)
	barrier();
	entry->sequence++;
	barrier();
#else
	__atomic_exchange_n(&entry->sequence, entry->sequence + 1,
			    __ATOMIC_SEQ_CST);
#endif
}

/* No load may pass it in either direction. A compare-and-swap that fails would not do. */
static __always_inline __u32 entry_sequence(struct table_entry *entry)
{
	return __sync_fetch_and_or(&entry->sequence, 0);
}

#endif
