// SPDX-License-Identifier: GPL-2.0
#include <linux/bitops.h>
#include <linux/cache.h>
#include <linux/capability.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/minmax.h>
#include <linux/mutex.h>

#include "listeners.h"

#define FOLLOW_MASK                                              \
	(SLEEPPROF_FOLLOW_THREADS | SLEEPPROF_FOLLOW_PROCESSES | \
	 SLEEPPROF_FOLLOW_ALL)

struct listeners_summary listeners_summary __read_mostly;

static DEFINE_MUTEX(listeners_mutex);
static struct sleepprof_declaration declarations[BITS_PER_LONG];
static unsigned long declared;
static int undeclared;

static void listeners_sum(void)
{
	struct listeners_summary sum = { .threshold_ns = undeclared ? 0 :
								      U64_MAX,
					 .everyone = undeclared };
	int bit;

	lockdep_assert_held(&listeners_mutex);
	for_each_set_bit(bit, &declared, BITS_PER_LONG) {
		u32 follow = declarations[bit].follow;

		sum.threshold_ns =
			min(sum.threshold_ns, declarations[bit].threshold_ns);
		sum.everyone |= follow & SLEEPPROF_FOLLOW_ALL;
		__assign_bit(bit, &sum.threads,
			     follow & SLEEPPROF_FOLLOW_THREADS);
		__assign_bit(bit, &sum.processes,
			     follow & SLEEPPROF_FOLLOW_PROCESSES);
	}
	WRITE_ONCE(listeners_summary.threshold_ns, sum.threshold_ns);
	WRITE_ONCE(listeners_summary.threads, sum.threads);
	WRITE_ONCE(listeners_summary.processes, sum.processes);
	WRITE_ONCE(listeners_summary.everyone, sum.everyone);
}

void listeners_add_undeclared(int count)
{
	mutex_lock(&listeners_mutex);
	undeclared += count;
	listeners_sum();
	mutex_unlock(&listeners_mutex);
}

int listener_declare(int bit, const struct sleepprof_declaration *declaration)
{
	if (declaration->reserved || declaration->follow & ~FOLLOW_MASK)
		return -EINVAL;
	if (declaration->follow & SLEEPPROF_FOLLOW_ALL && !perfmon_capable())
		return -EPERM;

	mutex_lock(&listeners_mutex);
	if (bit < 0)
		bit = ~declared ? (int)ffz(declared) : -EBUSY;
	if (bit >= 0) {
		__set_bit(bit, &declared);
		declarations[bit] = *declaration;
		listeners_sum();
	}
	mutex_unlock(&listeners_mutex);
	return bit;
}

void listener_leave(int bit)
{
	mutex_lock(&listeners_mutex);
	__clear_bit(bit, &declared);
	listeners_sum();
	mutex_unlock(&listeners_mutex);
}
