// SPDX-License-Identifier: GPL-2.0
#include "source/snapshot.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "source/remote.h"

static bool is_denial(int error)
{
	return error == -EACCES || error == -EPERM;
}

static void read_kernel_part(struct snapshot *snapshot, int32_t tid)
{
	struct raw_stack *stack = &snapshot->stack;
	char *text = snapshot->text;

	stack->kernel_names = snapshot->names;
	if (file_read_text(text, sizeof(snapshot->text), "/proc/%d/stack",
			   tid) > 0) {
		stack->kernel_name_count = proc_parse_stack(
			text, snapshot->names, SNAPSHOT_FRAME_MAX);
	} else if (file_read_text(text, sizeof(snapshot->text),
				  "/proc/%d/wchan", tid) > 0 &&
		   strcmp(text, "0") != 0) {
		snapshot->names[0] = text;
		stack->kernel_name_count = 1;
		stack->only_wchan = true;
	}
}

/* Gives false if the thread has been woken meanwhile. */
static bool read_registers(struct snapshot *snapshot, int32_t tid)
{
	struct raw_stack *stack = &snapshot->stack;
	char text[256];
	int length;

	if (snapshot->module.flags & SLEEPPROF_FLAG_REGS) {
		stack->regs_mask = ARCH_REG_MASK;
		memcpy(stack->regs, snapshot->module.regs, sizeof(stack->regs));
		return true;
	}
	length = file_read_text(text, sizeof(text), "/proc/%d/syscall", tid);
	snapshot->denied |= is_denial(length);
	/* A kernel thread shows zeroes. */
	if (length > 0 && !proc_parse_syscall(text, stack) &&
	    !stack->regs[ARCH_REG_PC])
		stack->regs_mask = 0;
	return strncmp(text, "running", strlen("running")) != 0;
}

static void read_memory(struct snapshot *snapshot, int32_t tid,
			enum snapshot_depth depth)
{
	struct raw_stack *stack = &snapshot->stack;
	size_t limit = snapshot->limit ?: sizeof(snapshot->memory);
	uint64_t sp = stack->regs[ARCH_REG_SP];
	ssize_t size;

	if (!stack->regs_mask)
		return;
	size = depth == SNAPSHOT_STACK ?
		       remote_read(tid, sp, snapshot->memory, limit) :
		       remote_try_read(tid, sp, snapshot->memory, limit);
	snapshot->denied |= is_denial((int)size);
	snapshot->put_off = size == -EBUSY;
	stack->memory = snapshot->memory;
	stack->memory_size = MAX(size, 0);
	stack->memory_limit = limit;
}

static void read_stack(struct snapshot *snapshot, int32_t tid,
		       enum snapshot_depth depth)
{
	const struct raw_stack *stack = &snapshot->stack;

	snapshot->stack = (struct raw_stack){};
	read_kernel_part(snapshot, tid);
	if (!read_registers(snapshot, tid))
		return;
	read_memory(snapshot, tid, depth);
	snapshot->has_stack = !snapshot->put_off &&
			      (stack->regs_mask || stack->kernel_name_count);
}

static int take_with_module(struct snapshot *snapshot, int device, int32_t tid,
			    enum snapshot_depth depth)
{
	uint64_t since_ns;
	int error = module_snapshot(device, tid, &snapshot->module);

	snapshot->put_off =
		depth == SNAPSHOT_STACK_UNLESS_LOCKED &&
		(snapshot->module.flags & SLEEPPROF_FLAG_MMAP_LOCKED);
	if (error || depth == SNAPSHOT_STATE || snapshot->put_off ||
	    (snapshot->module.flags & SLEEPPROF_FLAG_ON_CPU))
		return error;
	since_ns = snapshot->module.since_ns;
	read_stack(snapshot, tid, depth);
	error = module_snapshot(device, tid, &snapshot->module);
	if (snapshot->module.since_ns != since_ns)
		snapshot->has_stack = false;
	return error;
}

int snapshot_take(struct snapshot *snapshot, int device, int32_t tid,
		  enum snapshot_depth depth)
{
	struct proc_stat stat;
	int error;

	snapshot->has_stack = false;
	snapshot->put_off = false;
	snapshot->denied = false;
	snapshot->module.flags = 0;
	if (device >= 0)
		return take_with_module(snapshot, device, tid, depth);

	error = proc_read_stat(tid, &stat);
	if (error)
		return error;
	if (stat.state & (SLEEPPROF_STATE_DEAD | SLEEPPROF_STATE_ZOMBIE))
		return -ESRCH;
	snapshot->state = stat.state;
	if (depth != SNAPSHOT_STATE && stat.state != SLEEPPROF_STATE_RUNNING)
		read_stack(snapshot, tid, depth);
	return 0;
}
