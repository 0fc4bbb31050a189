// SPDX-License-Identifier: GPL-2.0
#include "runtime/copier.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "model/bpf_request.h"
#include "unwind/arch.h"

/* Of shared memory, for one snapshot. The kernel maps their neighbours as well. */
#define PAGES_MAPPED_MAX 16

struct copied_thread {
	UT_hash_handle hh;
	int32_t tid;
	/* In its own pid namespace; 0 until a walker needs it. */
	int32_t inner_tid;
	/* The address that BPF was last told for it, and whether BPF copies its frames. */
	uint64_t described;
	bool is_copied;
};

struct remote_walker {
	struct walker walker;
	struct remote *remote;
	struct copier *copier;
};

void copier_deinit(struct copier *copier)
{
	hash_clear(copier->threads, free);
	array_deinit(&copier->copy);
}

static void walker_fetch(struct walker *walker, uint64_t address, void *to,
			 size_t size)
{
	struct remote *remote =
		container_of(walker, struct remote_walker, walker)->remote;

	remote->failed = false;
	remote_read(remote, address, to, size);
	if (remote->failed)
		walker_fail_at(walker, address, size);
}

__u64 walker_read(struct walker *walker, __u64 address)
{
	uint64_t word;

	walker_fetch(walker, address, &word, sizeof(word));
	return word;
}

__u32 walker_append(struct walker *walker, __u64 address, __u32 size)
{
	uint8_t *end = &walker->bytes[walker->chunk.size];

	size = walker_count_bytes(walker, size);
	walker_fetch(walker, address, end, size);
	return size;
}

/* The last number of NSpid, or 0. */
static int32_t inner_tid_read(struct target_ops *ops, int32_t tid)
{
	char status[4096], *line;

	target_read_text(ops, status, sizeof(status), "/proc/%d/status", tid);
	line = strstr(status, "\nNSpid:\t");
	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';
	return (int32_t)strtol(strrchr(line, '\t'), NULL, 10);
}

__u32 walker_tid(struct walker *walker)
{
	const struct remote_walker *own =
		container_of(walker, struct remote_walker, walker);
	struct copied_thread *thread =
		hash_find(own->copier->threads, own->remote->tid);

	if (thread && !thread->inner_tid)
		thread->inner_tid =
			inner_tid_read(own->remote->ops, thread->tid);
	return thread ? thread->inner_tid : 0;
}

static int copy_extend(struct copier *copier, const void *bytes, size_t size)
{
	if (array_reserve(&copier->copy, copier->copy.count + size + 1))
		return -ENOMEM;
	memcpy(copier->copy.items + copier->copy.count, bytes, size);
	copier->copy.count += size;
	return 0;
}

int copier_run_steps(struct copier *copier, struct remote *remote, uint64_t sp,
		     bool (*step)(struct walker *walker))
{
	struct remote_walker own = { .walker.layout = copier->layout,
				     .walker.hint = copier->hint,
				     .remote = remote,
				     .copier = copier };
	struct walker *walker = &own.walker;

	copier->copy.count = 0;
	walker_begin(walker, copier->address, sp);
	for (int i = 0; i < WALKER_CHUNK_MAX; i++) {
		while (walker_goes_on(walker, step(walker)))
			;
		copier->hint = walker->hint;
		copier->steps = walker->steps;
		if (walker->failed)
			break;
		if (copy_extend(copier, walker->bytes, walker->chunk.size))
			return -ENOMEM;
		walker->chunk.size = 0;
		if (walker->chunk.is_last)
			return 0;
	}
	copier->fault = walker->fault;
	return -EINVAL;
}

#define WALKER_STEP(number, step) step,

int copier_run(struct copier *copier, struct remote *remote, uint64_t sp)
{
	static bool (*const steps[])(struct walker *
				     walker) = { FOR_EACH_WALKER(WALKER_STEP) };

	return copier_run_steps(copier, remote, sp, steps[copier->walker]);
}

/* A sample that was dropped has left its chunks, so only the last sleep's count. */
int copier_assemble(struct copier *copier, struct cursor chunks)
{
	bool in_order = false, is_whole = false;

	for (unsigned int next = 0; chunks.left;) {
		struct walker_chunk chunk;
		const void *bytes;

		cursor_copy(&chunks, &chunk, sizeof(chunk));
		bytes = cursor_bytes(&chunks, chunk.size);
		if (chunks.overrun)
			return -EINVAL;
		if (!chunk.index) {
			copier->copy.count = 0;
			copier->fault.size = 0;
			is_whole = false;
		}
		in_order = !chunk.index || (in_order && chunk.index == next);
		next = chunk.index + 1;
		if (chunk.walker != copier->walker)
			continue;
		if (chunk.is_fault && chunk.size == sizeof(copier->fault))
			memcpy(&copier->fault, bytes, chunk.size);
		is_whole = chunk.is_last && !chunk.is_fault;
		if (copy_extend(copier, bytes, chunk.size))
			return -ENOMEM;
	}
	return in_order && is_whole ? 0 : -EINVAL;
}

/* NULL when out of memory. */
static struct copied_thread *
thread_get(struct copier *copier, const struct process *process, int32_t tid)
{
	struct copied_thread *thread = hash_find(copier->threads, tid);

	if (thread)
		return thread;
	/* Most of them have exited, and the rest are soon learned again. */
	if (HASH_COUNT(copier->threads) > 2 * process->tids.count + 64)
		hash_clear(copier->threads, free);
	return hash_create(copier->threads, tid, tid);
}

void copier_follow(struct copier *copier, const struct process *process,
		   struct stack_context *context, int32_t tid)
{
	struct bpf_walker request = { copier->layout, copier->address,
				      copier->walker, tid };
	struct copied_thread *thread = thread_get(copier, process, tid);
	struct target_ops *ops = context->files->ops;

	if (!thread || thread->described == copier->address)
		return;
	thread->described = copier->address;
	thread->is_copied =
		!ops->bpf(ops, BPF_REQUEST_WALKER, &request, sizeof(request));
}

/* Outside a system call, a frame may be half built. */
static bool is_in_system_call(const struct walk *walk)
{
	struct code_window code = {};

	remote_read(&walk->unwinder->remote,
		    walk->raw->regs[ARCH_REG_PC] - sizeof(code.before),
		    code.before, sizeof(code.before));
	return arch_follows_syscall(&code);
}

/* Gives whether the read that failed the last walk will now succeed, in BPF too. */
static bool fault_mend(const struct copier *copier, struct remote *remote)
{
	const struct walker_fault *fault = &copier->fault;
	struct target_ops *ops = remote->ops;
	char bytes[WALKER_APPEND_MAX];
	ssize_t size;

	if (!fault->size || fault->size > sizeof(bytes))
		return false;
	ops->page_exists = true;
	size = target_read_memory(ops, remote->tid, fault->address, bytes,
				  fault->size);
	ops->page_exists = false;
	return size == (ssize_t)fault->size;
}

static int copy_during_sleep(struct copier *copier, struct walk *walk)
{
	struct remote *remote = &walk->unwinder->remote;

	for (int i = 0; i <= PAGES_MAPPED_MAX; i++) {
		int error = copier_run(copier, remote,
				       walk->raw->regs[ARCH_REG_SP]);

		if (error == -ENOMEM || (error && !copier->fault.size))
			return error;
		/* A thread that has run on may have given the walk any address. */
		if (!snapshot_still_holds(walk->unwinder->context, walk->raw))
			break;
		if (!error)
			return 0;
		if (!fault_mend(copier, remote))
			break;
	}
	return -EINVAL;
}

int copier_take(struct copier *copier, struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct raw_stack *raw = walk->raw;
	const struct heap_copy *sent = unwinder_heap_copy(unwinder, raw->tid);
	struct copied_thread *thread =
		thread_get(copier, walk->process, raw->tid);
	int error;

	if (!thread)
		return -ENOMEM;
	copier->fault.size = 0;
	if (raw->runs)
		return is_in_system_call(walk) ?
			       copy_during_sleep(copier, walk) :
			       -EINVAL;
	if (!raw->follows_heap_frames)
		return -EINVAL;
	error = copier_assemble(copier, cursor_over(sent->bytes.items,
						    sent->bytes.count));
	thread->is_copied |= !error;
	/* This sleep's frames are lost. A snapshot finds any other such pages all at once. */
	if (error)
		unwinder->needed_snapshot |=
			fault_mend(copier, &unwinder->remote);
	return error;
}

void copier_conclude(struct copier *copier, struct walk *walk, bool was_usable,
		     bool should_have_frames)
{
	const struct copied_thread *thread;

	/* Once BPF copies its frames, a thread needs no more snapshots. */
	if (!was_usable || walk->raw->runs)
		copier_follow(copier, walk->process, walk->unwinder->context,
			      walk->raw->tid);
	thread = hash_find(copier->threads, walk->raw->tid);
	walk->unwinder->needed_snapshot |= should_have_frames &&
					   !(thread && thread->is_copied);
}
