/* SPDX-License-Identifier: GPL-2.0 */
/* Sends a chosen sleep's interpreted frames, which change as soon as the task runs on. */
#ifndef BPF_FRAMES_H
#define BPF_FRAMES_H

#include "table.h"
#include "walkers.h"

#define BOUNCE_SIZE 128

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WALKER_LAYOUT_MAX);
	__type(key, __u32);
	__type(value, union walker_layout);
} walker_layouts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walker);
} walkers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} frames_output SEC(".maps");

/*
 * Global functions are verified once, as those of file.h are. The verifier then
 * takes any pointer that they are given to be possibly NULL.
 */
__noinline __u64 walker_read(struct walker *walker, __u64 address)
{
	__u64 word;

	if (!bpf_probe_read_user(&word, sizeof(word), (void *)address))
		return word;
	if (walker)
		walker_fail_at(walker, address, sizeof(word));
	return 0;
}

int walker_copy_part(struct walker *walker, __u64 address, __u32 size,
		     __u32 done);

/*
 * Copies by way of the stack. Some builds of 6.1 take a lock to check a copy from
 * user space into a map, and we may hold the run queue's. Gives true if more is left.
 */
__noinline int walker_copy_part(struct walker *walker, __u64 address,
				__u32 size, __u32 done)
{
	char bounce[BOUNCE_SIZE];
	__u64 part = size - done;

	if (!walker)
		return false;
	barrier_var(part);
	if (part > BOUNCE_SIZE)
		part = BOUNCE_SIZE;
	if (bpf_probe_read_user(bounce, part, (void *)address + done)) {
		walker_fail_at(walker, address, size);
		return false;
	}
	bpf_probe_read_kernel(&walker->bytes[(walker->chunk.size + done) &
					     (2 * WALKER_CHUNK_FULL - 1)],
			      part, bounce);
	return done + part < size;
}

__noinline __u32 walker_append(struct walker *walker, __u64 address, __u32 size)
{
	for (__u32 done = 0; done < WALKER_APPEND_MAX; done += BOUNCE_SIZE)
		if (!walker_copy_part(walker, address, size, done))
			break;
	return walker ? walker_count_bytes(walker, size) : 0;
}

struct upid___inner {
	int nr;
} __attribute__((preserve_access_index));

struct pid___inner {
	unsigned int level;
	struct upid___inner numbers[1];
} __attribute__((preserve_access_index));

struct task_struct___inner {
	struct pid___inner *thread_pid;
} __attribute__((preserve_access_index));

/* As task_pid_vnr(current). Were its argument unused, clang would not pass one. */
__noinline __u32 walker_tid(struct walker *walker)
{
	const struct task_struct___inner *task = (void *)bpf_get_current_task();
	const struct pid___inner *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid___inner *upid =
		(void *)pid->numbers +
		BPF_CORE_READ(pid, level) * bpf_core_type_size(*upid);

	return walker ? BPF_CORE_READ(upid, nr) : 0;
}

#define WALKER_DEFINE_STEP(number, step)                               \
	__noinline int take_##step(struct walker *walker)              \
	{                                                              \
		return walker && walker_goes_on(walker, step(walker)); \
	}
FOR_EACH_WALKER(WALKER_DEFINE_STEP)

#define WALKER_CASE(number, step) \
	case number:              \
		return !take_##step(*walker);

/* Makes the last chunk out of the fault, if there is one. */
static __always_inline bool walker_report_fault(struct walker *walker)
{
	walker->chunk.size = 0;
	*walker_header(walker, struct walker_fault) = walker->fault;
	walker->chunk.is_fault = walker->chunk.is_last = 1;
	return walker->fault.size;
}

static long walker_turn(__u32 index, struct walker **walker)
{
	switch ((*walker)->chunk.walker) {
		FOR_EACH_WALKER(WALKER_CASE)
	}
	return 1;
}

int walker_prepare(struct walker *walker, __u64 description);
int walker_fill(struct walker *walker);

__noinline int walker_prepare(struct walker *walker, __u64 description)
{
	const struct pt_regs *regs =
		(void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u32 index = description >> WALKER_LAYOUT_SHIFT;
	const union walker_layout *layout =
		bpf_map_lookup_elem(&walker_layouts, &index);

	if (!walker || !description || !layout)
		return false;
	walker->layout = *layout;
	walker_begin(walker, description & ((1ULL << WALKER_LAYOUT_SHIFT) - 1),
		     regs->sp);
	return true;
}

/* Makes the next chunk. Gives false if the walk has failed, with nothing to send. */
__noinline int walker_fill(struct walker *walker)
{
	struct walker *argument = walker;

	if (!walker)
		return false;
	bpf_loop(WALKER_STEP_MAX, walker_turn, &argument, 0);
	return !walker->failed || walker_report_fault(walker);
}

/* Gives whether it sent the whole copy, or a fault that the tool can mend. */
static __always_inline bool walker_send(void *ctx, struct walker *walker)
{
	for (int i = 0; i < WALKER_CHUNK_MAX; i++) {
		if (!walker_fill(walker) ||
		    bpf_perf_event_output(ctx, &frames_output,
					  BPF_F_CURRENT_CPU, &walker->chunk,
					  sizeof(walker->chunk) +
						  (walker->chunk.size &
						   (2 * WALKER_CHUNK_FULL - 1))))
			return false;
		walker->chunk.index++;
		walker->chunk.size = 0;
		if (walker->chunk.is_last)
			return true;
	}
	return false;
}

/* Gives whether any walker's were sent. Inlined, as calls may nest only 8 deep. */
static __always_inline bool frames_send(void *ctx, struct table_entry *entry,
					bool is_running)
{
	__u32 zero = 0;
	struct walker *walker = bpf_map_lookup_elem(&walkers, &zero);
	bool sent = false;

	if (!walker)
		return false;
	walker->chunk.index = 0;
	walker->is_running = is_running;
	walker->hint = entry->walkers.hint;
	for (int i = 0; i < WALKER_COUNT; i++) {
		walker->chunk.walker = i;
		if (walker_prepare(walker, entry->walkers.descriptions[i]))
			sent |= walker_send(ctx, walker);
	}
	entry->walkers.hint = walker->hint;
	return sent;
}

/* Tells a task that is followed where one of its interpreters is. */
SEC("iter/task")
int describe_walker(struct bpf_iter__task *ctx)
{
	const struct task_struct *task = ctx->task;
	struct table_entry *entry = task ? table_find(task) : NULL;
	__u64 number = variables.walker_number;

	if (entry && number < WALKER_COUNT) {
		entry->walkers.descriptions[number] =
			variables.walker_description;
		entry->has_walkers = true;
	}
	return 0;
}

#endif
