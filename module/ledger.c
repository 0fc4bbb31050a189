// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "ledger.h"
#include "rank.h"
#include "state.h"

void ledger_init(struct ledger *ledger, enum ledger_phase phase, u64 since_ns,
		 u64 cookie)
{
	memset(ledger, 0, sizeof(*ledger));
	seqcount_init(&ledger->seq);
	ledger->phase = phase;
	if (phase == LEDGER_UNSEEN)
		ledger->state = SLEEPPROF_STATE_UNKNOWN;
	ledger->since_ns = since_ns;
	ledger->cookie = cookie;
}

void ledger_switch_out(struct ledger *ledger, u64 now, u32 state, bool queued,
		       u64 cookie)
{
	u64 ran_ns = ledger_elapsed(ledger, now);

	raw_write_seqcount_begin(&ledger->seq);
	if (likely(ledger->phase == LEDGER_ON_CPU ||
		   ledger->phase == LEDGER_UNSEEN))
		ledger->totals.on_cpu_ns += ran_ns;
	ledger->since_ns += ran_ns;
	ledger->state = state;
	ledger->cookie = cookie;
	/* A waker that finds the task asleep goes on to read the above. */
	smp_store_release(&ledger->phase,
			  queued ? LEDGER_QUEUED : LEDGER_ASLEEP);
	raw_write_seqcount_end(&ledger->seq);
}

static u64 *totals_for_sleep(struct sleepprof_totals *totals, u32 state)
{
	if (likely(state == SLEEPPROF_STATE_INTERRUPTIBLE))
		return &totals->interruptible_ns;

	switch (state) {
	case SLEEPPROF_STATE_UNINTERRUPTIBLE:
		return &totals->uninterruptible_ns;
	case SLEEPPROF_STATE_IDLE:
		return &totals->idle_ns;
	case SLEEPPROF_STATE_UNKNOWN:
		return &totals->unknown_ns;
	default:
		return &totals->stopped_ns;
	}
}

/*
 * A wake-up can come before the switch-out that it ends, or end no sleep at
 * all, and at the time the two look alike. But exactly one wake-up ends each
 * sleep, and no other can follow until the task runs, so the latest is right.
 */
static void ledger_take_waker(struct ledger *ledger,
			      struct sleepprof_finish_event *event)
{
	u64 asleep_ns;

	if (ledger->phase == LEDGER_QUEUED ||
	    ledger->waker.kind == SLEEPPROF_WAKER_NONE)
		return;

	asleep_ns = ledger_elapsed(ledger, ledger->waker.time_ns);
	if (asleep_ns < event->blocked_ns)
		event->runqueue_ns = event->blocked_ns - asleep_ns;
	event->waker_kind = ledger->waker.kind;
	event->waker_tid = ledger->waker.tid;
	event->waker_tgid = ledger->waker.tgid;
	ledger->waker.kind = SLEEPPROF_WAKER_NONE;
}

static void ledger_end_absence(struct ledger *ledger, u64 blocked_ns,
			       bool iowait,
			       struct sleepprof_finish_event *event)
{
	struct sleepprof_totals *totals = &ledger->totals;

	event->state = ledger->state;
	event->flags = 0;
	event->start_ns = ledger->since_ns;
	event->blocked_ns = blocked_ns;
	event->runqueue_ns = 0;
	event->cookie = ledger->cookie;
	event->rank = rank_compute(blocked_ns, ledger->cookie);
	event->waker_kind = SLEEPPROF_WAKER_NONE;
	event->waker_tid = 0;
	event->waker_tgid = 0;

	if (state_is_runnable(ledger->state)) {
		totals->preempted_ns += blocked_ns;
		return;
	}

	if (unlikely(ledger->phase == LEDGER_UNSEEN))
		event->flags |= SLEEPPROF_FLAG_NO_SWITCH_OUT;
	if (iowait) {
		event->flags |= SLEEPPROF_FLAG_IOWAIT;
		totals->iowait_ns += blocked_ns;
	}
	ledger_take_waker(ledger, event);
	*totals_for_sleep(totals, ledger->state) += blocked_ns;
	totals->runqueue_ns += event->runqueue_ns;
	totals->sleeps++;
}

int ledger_switch_in(struct ledger *ledger, u64 now, bool iowait,
		     struct sleepprof_finish_event *event)
{
	u64 away_ns = ledger_elapsed(ledger, now);
	int ret = -ENODATA;

	raw_write_seqcount_begin(&ledger->seq);
	if (likely(ledger->phase != LEDGER_ON_CPU)) {
		ledger_end_absence(ledger, away_ns, iowait, event);
		event->totals = ledger->totals;
		ret = ledger->phase != LEDGER_NEW;
	}
	ledger->since_ns += away_ns;
	ledger->state = SLEEPPROF_STATE_RUNNING;
	WRITE_ONCE(ledger->phase, LEDGER_ON_CPU);
	raw_write_seqcount_end(&ledger->seq);
	return ret;
}

void ledger_read(const struct ledger *ledger, struct ledger *copy)
{
	unsigned int seq;

	do {
		seq = raw_read_seqcount_begin(&ledger->seq);
		/* A torn @waker is harmless, as no reader uses it. */
		*copy = data_race(*ledger);
	} while (read_seqcount_retry(&ledger->seq, seq));
}
