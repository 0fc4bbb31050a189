// SPDX-License-Identifier: GPL-2.0
#include "output/text/threads.h"

#include "base/duration.h"

#define FIELD 10
#define WIDE_FIELD 12

static void add_time(struct line *line, unsigned int columns, bool known,
		     uint64_t ns)
{
	line_add_right(line, known && ns ? INK_PLAIN : INK_FAINT, columns,
		       !known ? "unknown" :
		       !ns    ? "0" :
				duration_format(ns).text);
}

static void add_thread(struct line *line, const struct profile_thread *own,
		       uint32_t capabilities)
{
	const struct totals *totals = &own->totals;
	const struct thread *thread = &own->thread;

	add_time(line, FIELD, true, totals->lifetime_ns);
	add_time(line, FIELD, capabilities & CAPABILITY_CPU_TIME,
		 totals->on_cpu_ns);
	add_time(line, FIELD, capabilities & CAPABILITY_CPU_TIME,
		 totals->preempted_ns);
	add_time(line, FIELD, true, totals->blocked_ns);
	add_time(line, WIDE_FIELD, true, totals_unaccounted(totals));
	add_time(line, FIELD, capabilities & CAPABILITY_STATES,
		 totals->state_ns[STATE_S]);
	add_time(line, FIELD, capabilities & CAPABILITY_STATES,
		 totals->state_ns[STATE_D]);
	add_time(line, FIELD, capabilities & CAPABILITY_IOWAIT,
		 totals->iowait_ns);
	add_time(line, FIELD, capabilities & CAPABILITY_RUNQUEUE,
		 totals->runqueue_ns);
	line_add_right(line, INK_PLAIN, FIELD,
		       label_count(totals->sleeps).text);
	line_add(line, INK_PLAIN, "  %s, pid %s", thread->comm,
		 label_id(thread->pid, thread->inner_pid).text);
	if (thread->tid != thread->pid)
		line_add(line, INK_PLAIN, ", tid %s",
			 label_id(thread->tid, thread->inner_tid).text);
	if (thread->container)
		line_add(line, INK_PLAIN, ", in %s", thread->container);
}

void threads_write(FILE *out, const struct profile *profile,
		   const struct screen *screen)
{
	struct line line = {};

	line_add(&line, INK_FAINT, "%*s%*s%*s%*s%*s", FIELD, "LIFE", FIELD,
		 "ON CPU", FIELD, "PREEMPTED", FIELD, "BLOCKED", WIDE_FIELD,
		 "UNACCOUNTED");
	line_add(&line, INK_FAINT, "%*s%*s%*s%*s%*s  THREAD", FIELD, "IN S",
		 FIELD, "IN D", FIELD, "I/O WAIT", FIELD, "RUN QUEUE", FIELD,
		 "SLEEPS");
	line_print(&line, out, screen);
	array_for_each(thread, &profile->threads) {
		if (!(*thread)->selected)
			continue;
		add_thread(&line, *thread, profile->info.capabilities);
		line_print(&line, out, screen);
	}
	fputc('\n', out);
}
