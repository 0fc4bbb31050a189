/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules that the module, the tool and their tests share: lock-free inline C
 * that looks at no task and no clock. This file gives them their types.
 */
#ifndef RULES_STATE_H
#define RULES_STATE_H

#include <uapi/sleepprof.h>

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#define RULE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RULE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static inline bool state_is_runnable(__u32 state)
{
	return !(state & ~SLEEPPROF_STATE_PREEMPTED);
}

#endif
