/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The budget for the stacks of long sleeps. The kernel keeps it, because a herd of
 * threads fills a ring before the tool can raise a threshold.
 *
 * The most frequent sites give way first, so 700 threads in sleep(1) are sampled
 * while the one that waits for a lock is not. The odds of a sleep depend on earlier
 * sleeps alone and are in its event, so any odds give an estimate without bias.
 * That is why CPUs can share a budget with no lock: a lost update does no harm.
 */
#ifndef RULES_BUDGET_H
#define RULES_BUDGET_H

#include <rules/rank.h>

/* A stack is paid off in 2^21 ns, which allows 477 a second. */
#define BUDGET_STACK_BITS 21
/*
 * With this many stacks unpaid, a site's second sleep is already sampled. Each
 * BUDGET_STEP fewer doubles that number, so a herd of 256 keeps every stack.
 */
#define BUDGET_DEBT_MAX 512
#define BUDGET_STEP 32
/* A site's count is halved every 2^30 ns. */
#define BUDGET_EPOCH_BITS 30
#define BUDGET_SITES 1024
/* The main thread's stack is taken to be no larger. */
#define MAIN_STACK_SIZE (8 << 20)

struct site_count {
	__u32 epoch;
	__u32 count;
};

/* All zeroes is a full budget. */
struct stack_budget {
	__u64 paid_at_ns;
	/* A site has a count in each row, and the lower one has fewer collisions. */
	struct site_count rows[2][BUDGET_SITES];
};

/*
 * Tells the calls in which threads wait apart, without a walk of the stack. It
 * leaves out what ASLR changes, so threads and processes of one program agree.
 */
static inline __u64 call_signature(__u64 pc, __u64 sp, __u64 start_stack)
{
	__u64 depth = start_stack - sp;

	return (depth < MAIN_STACK_SIZE ? depth : sp & 0xfff) << 12 |
	       (pc & 0xfff);
}

/* BPF has no instruction for it, and clang 14 fails on __builtin_clzll(). */
static inline __u32 budget_log2(__u64 number)
{
	__u32 log = 0;
	int bits;

	/* With no branch, so that the verifier has one path to follow. */
	for (bits = 32; bits; bits /= 2) {
		__u64 negated = -(number >> bits);
		__u32 step;

		/* Or clang would turn the sign's test back into a branch. */
		__asm__("" : "+r"(negated));
		step = (__u32)(negated >> 63) * bits;
		number >>= step;
		log += step;
	}
	return log;
}

static inline __u32 site_count_add(struct site_count *site, __u32 epoch)
{
	__s32 age = (__s32)(epoch - RULE_READ_ONCE(site->epoch));
	__u32 count = RULE_READ_ONCE(site->count);

	/* Another CPU may be in the next epoch already. */
	if (age > 0 || age < -1) {
		count = (__u32)age < 32 ? count >> age : 0;
		RULE_WRITE_ONCE(site->epoch, epoch);
	}
	RULE_WRITE_ONCE(site->count, count + 1);
	return count + 1;
}

/* Gives how many sleeps its site has had lately: that call, state and order of length. */
static inline __u32 budget_count(struct stack_budget *budget,
				 const struct sleepprof_finish_event *event,
				 __u64 signature)
{
	__u32 epoch = (event->start_ns + event->blocked_ns) >>
		      BUDGET_EPOCH_BITS;
	__u64 site = signature << 16 | event->state << 6 |
		     budget_log2(event->blocked_ns);
	__u64 hash = cookie_draw(&site);
	__u32 first =
		site_count_add(&budget->rows[0][hash % BUDGET_SITES], epoch);
	__u32 second = site_count_add(
		&budget->rows[1][(hash >> 32) % BUDGET_SITES], epoch);

	return first < second ? first : second;
}

RULE_APART int budget_draw(struct stack_budget *budget,
			   struct sleepprof_finish_event *event,
			   __u64 signature);

/* Adds the odds of a long sleep, and the outcome of its draw, to its flags. */
RULE_APART int budget_draw(struct stack_budget *budget,
			   struct sleepprof_finish_event *event,
			   __u64 signature)
{
	__s64 owed_ns, odds;
	__u64 now;

	if (!budget || !event)
		return 0;
	now = event->start_ns + event->blocked_ns;
	owed_ns = (__s64)(RULE_READ_ONCE(budget->paid_at_ns) - now);
	if (owed_ns < 0)
		owed_ns = 0;
	odds = (__s64)budget_log2(budget_count(budget, event, signature)) +
	       (__s64)((__u64)(owed_ns >> BUDGET_STACK_BITS) / BUDGET_STEP) -
	       BUDGET_DEBT_MAX / BUDGET_STEP;
	if (odds < 0)
		odds = 0;
	if (odds > SLEEPPROF_ODDS_MAX)
		odds = SLEEPPROF_ODDS_MAX;
	event->flags |= odds << SLEEPPROF_ODDS_SHIFT;
	/* By the same random number as the rank, which also selects the waker's stack. */
	if (event->cookie >> 32 >> (32 - odds))
		event->flags |= SLEEPPROF_FLAG_OVER_BUDGET;
	else
		RULE_WRITE_ONCE(budget->paid_at_ns,
				now + owed_ns + (1ULL << BUDGET_STACK_BITS));
	return 0;
}

#endif
