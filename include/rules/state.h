/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules that the module, the tool and their tests share: lock-free inline C
 * that looks at no task and no clock. This file gives them their types.
 */
#ifndef RULES_STATE_H
#define RULES_STATE_H

#include <uapi/sleepprof.h>

#ifdef __KERNEL__
#include <asm/barrier.h>
#include <linux/atomic.h>
#include <linux/math64.h>

#define RULE_LOAD_ACQUIRE smp_load_acquire
#define RULE_STORE_RELEASE smp_store_release
#define RULE_READ_ONCE READ_ONCE
#define RULE_WRITE_ONCE WRITE_ONCE
#define RULE_DIVIDE div64_u64
#define RULE_SWAP_IF cmpxchg
#define RULE_COUNT(word) ((__u32)atomic_fetch_inc((atomic_t *)(word)))
#define RULE_ORDER_WRITES smp_wmb
#define RULE_ORDER_READS smp_rmb
#define RULE_ORDER_ALL smp_mb
#else
#include <rules/primitives.h>
#endif

/*
 * BPF verifies a function that is marked RULE_APART once for each program, and not once
 * for each path that leads to it. Such a function takes a kernel object as a number,
 * gives a number, and must check its pointers for NULL.
 */
#ifdef __bpf__
#include <bpf/bpf_helpers.h>

/* Were it not weak, clang would leave out an argument that is never used. */
#define RULE_APART __weak __noinline
#else
#define RULE_APART static inline
#endif

#define RULE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RULE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static inline bool state_is_runnable(__u32 state)
{
	return !(state & ~SLEEPPROF_STATE_PREEMPTED);
}

#endif
