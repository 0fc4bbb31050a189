/* SPDX-License-Identifier: GPL-2.0 */
/* Every test of the kernel's version, and the configuration we depend on. */
#ifndef SLEEPPROF_COMPAT_H
#define SLEEPPROF_COMPAT_H

#include <linux/perf_event.h>
#include <linux/sched.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(5, 18, 0)
#error "sleepprof supports Linux 5.18 and later; on older kernels use the tool's stock back end"
#endif

#if !defined(CONFIG_EVENT_TRACING) || !defined(CONFIG_PERF_EVENTS)
#error "sleepprof needs CONFIG_EVENT_TRACING and CONFIG_PERF_EVENTS"
#endif

/* 6.2 merged a task's hardware and software perf contexts. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define compat_perf_context(task) ((task)->perf_event_ctxp[perf_sw_context])
#else
#define compat_perf_context(task) ((task)->perf_event_ctxp)
#endif

/* 6.15 added sched_exit_tp, and 6.17 dropped its second argument. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
#define COMPAT_SCHED_EXIT_ARGS bool is_switch
#elif LINUX_VERSION_CODE >= KERNEL_VERSION(6, 15, 0)
#define COMPAT_SCHED_EXIT_ARGS bool is_switch, unsigned long ip
#endif

/* 6.16 put sched_process_exit ahead of the removal of a task's perf events. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
#define COMPAT_EARLY_PROCESS_EXIT
#elif !defined(CONFIG_KRETPROBES)
#error "before Linux 6.16 sleepprof needs CONFIG_KPROBES and CONFIG_KRETPROBES"
#endif

/* Between 6.12 and 7.3 hrtimer_expire_entry came to take the time by value. */
#define COMPAT_HRTIMER_NOW                                                    \
	typeof(_Generic(&check_trace_callback_type_hrtimer_expire_entry,      \
			void (*)(void (*)(void *, struct hrtimer *, ktime_t)) \
			: (ktime_t)0, default                                 \
			: (ktime_t *)NULL))

/* Before 6.17 a uniprocessor kernel has no on_cpu. */
static inline bool compat_task_on_cpu(const struct task_struct *task)
{
#ifdef CONFIG_SMP
	/* Pairs with the release in finish_task(). */
	return smp_load_acquire(&task->on_cpu);
#else
	return task == current;
#endif
}

#endif
