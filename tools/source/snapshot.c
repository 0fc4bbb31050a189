// SPDX-License-Identifier: GPL-2.0
#include "source/snapshot.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/file.h"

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

static void read_memory(struct snapshot *snapshot, int32_t tid)
{
	struct raw_stack *stack = &snapshot->stack;
	struct iovec local = { snapshot->memory,
			       snapshot->limit ?: sizeof(snapshot->memory) };
	struct iovec remote = { (void *)(uintptr_t)stack->regs[ARCH_REG_SP],
				local.iov_len };
	ssize_t size;

	if (!stack->regs_mask)
		return;
	/* It stops at the first page that is not mapped. */
	size = process_vm_readv(tid, &local, 1, &remote, 1, 0);
	snapshot->denied |= size < 0 && is_denial(-errno);
	stack->memory = snapshot->memory;
	stack->memory_size = MAX(size, 0);
	stack->memory_limit = local.iov_len;
}

static void read_stack(struct snapshot *snapshot, int32_t tid)
{
	const struct raw_stack *stack = &snapshot->stack;

	snapshot->stack = (struct raw_stack){};
	read_kernel_part(snapshot, tid);
	if (!read_registers(snapshot, tid))
		return;
	read_memory(snapshot, tid);
	snapshot->has_stack = stack->regs_mask || stack->kernel_name_count;
}

static int take_with_module(struct snapshot *snapshot, int device, int32_t tid,
			    enum snapshot_depth depth)
{
	uint32_t obstacles = SLEEPPROF_FLAG_ON_CPU;
	uint64_t since_ns;
	int error = module_snapshot(device, tid, &snapshot->module);

	if (depth == SNAPSHOT_STACK_UNLESS_LOCKED)
		obstacles |= SLEEPPROF_FLAG_MMAP_LOCKED;
	if (error || depth == SNAPSHOT_STATE ||
	    (snapshot->module.flags & obstacles))
		return error;
	since_ns = snapshot->module.since_ns;
	read_stack(snapshot, tid);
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
		read_stack(snapshot, tid);
	return 0;
}
