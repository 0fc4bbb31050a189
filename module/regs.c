// SPDX-License-Identifier: GPL-2.0
#include <linux/perf_regs.h>
#include <linux/ptrace.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>
#include <uapi/sleepprof.h>

#include "regs.h"

/* perf_reg_value() is not exported. */
#if defined(CONFIG_X86_64)
static_assert(PERF_REG_X86_64_MAX <= SLEEPPROF_SNAPSHOT_REGS);

static bool regs_convert(const struct pt_regs *regs, u64 *values)
{
	values[PERF_REG_X86_AX] = regs->ax;
	values[PERF_REG_X86_BX] = regs->bx;
	values[PERF_REG_X86_CX] = regs->cx;
	values[PERF_REG_X86_DX] = regs->dx;
	values[PERF_REG_X86_SI] = regs->si;
	values[PERF_REG_X86_DI] = regs->di;
	values[PERF_REG_X86_BP] = regs->bp;
	values[PERF_REG_X86_SP] = regs->sp;
	values[PERF_REG_X86_IP] = regs->ip;
	values[PERF_REG_X86_FLAGS] = regs->flags;
	values[PERF_REG_X86_CS] = regs->cs;
	values[PERF_REG_X86_SS] = regs->ss;
	values[PERF_REG_X86_R8] = regs->r8;
	values[PERF_REG_X86_R9] = regs->r9;
	values[PERF_REG_X86_R10] = regs->r10;
	values[PERF_REG_X86_R11] = regs->r11;
	values[PERF_REG_X86_R12] = regs->r12;
	values[PERF_REG_X86_R13] = regs->r13;
	values[PERF_REG_X86_R14] = regs->r14;
	values[PERF_REG_X86_R15] = regs->r15;
	return true;
}
#elif defined(CONFIG_ARM64)
static_assert(PERF_REG_ARM64_MAX <= SLEEPPROF_SNAPSHOT_REGS);

static bool regs_convert(const struct pt_regs *regs, u64 *values)
{
	if (compat_user_mode(regs))
		return false;
	memcpy(values, regs->regs, sizeof(regs->regs));
	values[PERF_REG_ARM64_SP] = regs->sp;
	values[PERF_REG_ARM64_PC] = regs->pc;
	return true;
}
#else
static bool regs_convert(const struct pt_regs *regs, u64 *values)
{
	return false;
}
#endif

bool regs_read(struct task_struct *task, u64 *values)
{
	bool done = false;

	/*
	 * A reference to a task does not keep its kernel stack, and
	 * put_task_stack() is not exported. But an exiting task needs this lock
	 * to give up its mm, long before the stack goes.
	 */
	task_lock(task);
	if (task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) &&
	    user_mode(task_pt_regs(task)))
		done = regs_convert(task_pt_regs(task), values);
	task_unlock(task);
	return done;
}
