/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One task's time, and the rules that move it. Nothing here looks at a task or
 * a clock.
 *
 * The scheduler serialises a task's switches, and the task's pi_lock its
 * wake-ups. The two may run at once, so a wake-up only overwrites @waker.
 */
#ifndef SLEEPPROF_LEDGER_H
#define SLEEPPROF_LEDGER_H

#include <linux/seqlock.h>
#include <linux/types.h>
#include <uapi/sleepprof.h>

enum ledger_phase {
	LEDGER_UNSEEN, /* no switch since arming; the next tells where it was */
	LEDGER_NEW, /* waiting for its first run */
	LEDGER_ON_CPU,
	LEDGER_QUEUED, /* switched out, and needs no wake-up */
	LEDGER_ASLEEP,
};

struct waker {
	u64 time_ns;
	u32 kind;
	pid_t tid;
	pid_t tgid;
	bool outside; /* of the sleeper's pid namespace */
};

struct ledger {
	seqcount_t seq; /* covers all but @waker */
	enum ledger_phase phase;
	u32 state;
	u64 since_ns;
	u64 cookie;
	struct waker waker;
	struct sleepprof_totals totals; /* as of @since_ns */
};

void ledger_init(struct ledger *ledger, enum ledger_phase phase, u64 since_ns,
		 u64 cookie);

/* @queued: the task stays runnable, whatever @state says. */
void ledger_switch_out(struct ledger *ledger, u64 now, u32 state, bool queued,
		       u64 cookie);

/*
 * Returns 1 with all of @event filled in but its header and tgid, 0 for a first
 * run, or -ENODATA if the switch-out was missed and the time is in no total.
 */
int ledger_switch_in(struct ledger *ledger, u64 now, bool iowait,
		     struct sleepprof_finish_event *event);

/* A consistent copy, from any CPU. */
void ledger_read(const struct ledger *ledger, struct ledger *copy);

/* For a waker. If so, the ledger stands still until the task is woken. */
static inline bool ledger_is_asleep(const struct ledger *ledger)
{
	/* Pairs with the release in ledger_switch_out(). */
	return smp_load_acquire(&ledger->phase) == LEDGER_ASLEEP;
}

/* The fast clock may step back a little, and from one CPU to the next. */
static inline u64 ledger_elapsed(const struct ledger *ledger, u64 now)
{
	return now > ledger->since_ns ? now - ledger->since_ns : 0;
}

#endif
