// SPDX-License-Identifier: GPL-2.0
/*
 * The module's capture, as BPF. All the accounting is done at sched_switch, which
 * also decides whether the sleep that ends deserves a stack. If so, a hook in the
 * resumed task hands perf the event, and perf adds the stack.
 */
#include "file.h"
#include "frames.h"
#include "snapshot.h"
#include "symbols.h"
#include "waker.h"

#include <bpf/bpf_tracing.h>
#include <rules/decision.h>

char LICENSE[] SEC("license") = "GPL";

#define DEFINE_OUTPUT(name)                                  \
	struct {                                             \
		__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); \
		__type(key, __u32);                          \
		__type(value, __u32);                        \
	} name SEC(".maps")

DEFINE_OUTPUT(totals_output);
DEFINE_OUTPUT(finish_output);
DEFINE_OUTPUT(sampled_output);
DEFINE_OUTPUT(missed_output);
DEFINE_OUTPUT(edge_output);
DEFINE_OUTPUT(wake_output);
DEFINE_OUTPUT(record_output);
DEFINE_OUTPUT(running_output);
DEFINE_OUTPUT(call_output);
DEFINE_OUTPUT(interrupt_output);

/* Not in .bss, which the tool maps as a struct bpf_variables. */
struct stack_budget stack_budget SEC(".data") = {};

#define SEND(output, event, size) \
	bpf_perf_event_output(ctx, &(output), BPF_F_CURRENT_CPU, event, size)

/*
 * Under RESUME_INTERRUPT. Interrupts stay off until finish_task_switch(), and x86 has
 * an IPI to itself pending by then. So on_irq_work() runs there, in the resumed task.
 */
static __always_inline void request_resume_hook(void *ctx)
{
	__u32 nothing = 0;

	if (settings.resume_hook == RESUME_INTERRUPT)
		SEND(interrupt_output, &nothing, sizeof(nothing));
}

static __noinline void report_totals(void *ctx, const struct task_acct *acct,
				     __u32 reason)
{
	__u64 ids = bpf_get_current_pid_tgid();
	__u64 ran_ns = task_acct_elapsed(acct, bpf_ktime_get_ns());
	struct sleepprof_totals_event event = {
		.header.tid = (__s32)ids,
		.reason = reason,
		.tgid = (__s32)(ids >> 32),
		.time_ns = acct->since_ns + ran_ns,
		.totals = acct->totals,
	};

	event.totals.on_cpu_ns += ran_ns;
	/* Only a switch is sure to have brought the scheduler's count up to date. */
	event.runtime_ns = bpf_get_current_task_btf()->se.sum_exec_runtime +
			   (reason == SLEEPPROF_TOTALS_EXIT ? 0 : ran_ns);
	SEND(totals_output, &event, sizeof(event));
}

/* Wakes the tool, which may not be watching sockets yet. False for a stranger. */
static __always_inline bool report_listen(void *ctx)
{
	const struct table_entry *entry = table_find_current();

	if (entry)
		report_totals(ctx, &entry->acct, SLEEPPROF_TOTALS_LISTEN);
	return entry;
}

/* The tool reads no totals from it. */
static __noinline void report_call(void *ctx, __u64 call_ns, __u32 serial)
{
	struct table_entry *entry = table_find_current();
	struct cpu_state *cpu = entry ? this_cpu() : NULL;

	if (!cpu)
		return;
	cpu->call.reason = SLEEPPROF_TOTALS_CALL;
	cpu->call.call_ns = call_ns;
	cpu->call.call_socket = serial;
	cpu->call.flags = entry->has_walkers && frames_send(ctx, entry, false) ?
				  SLEEPPROF_FLAG_FRAMES :
				  0;
	SEND(call_output, &cpu->call, sizeof(cpu->call));
	cpu->call.reason = 0;
}

#include "sockets.h"

/* A kprobe's program is skipped while its CPU is in some other BPF code. */
static __noinline void report_missed(void *ctx, struct cpu_state *cpu)
{
	cpu->event.flags |= SLEEPPROF_FLAG_MISSED;
	if (cpu->due & SLEEP_EVENT_EDGE)
		SEND(edge_output, &cpu->event, SLEEPPROF_FINISH_SIZE_VER0);
	if (cpu->due & SLEEP_EVENT_SAMPLE)
		SEND(missed_output, &cpu->event, SLEEPPROF_FINISH_SIZE_VER0);
	if (cpu->due & SLEEP_EVENT_RECORD)
		SEND(record_output, &cpu->event, SLEEPPROF_FINISH_SIZE_VER0);
	cpu->due = 0;
}

static __always_inline __u64 task_call_signature(void *opaque)
{
	struct task_struct *task = opaque;
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	if (!task->mm)
		return 0;
#if defined(__TARGET_ARCH_x86)
	return call_signature(regs->ip, regs->sp, task->mm->start_stack);
#else
	return call_signature(regs->pc, regs->sp, task->mm->start_stack);
#endif
}

static __always_inline void switch_out(void *ctx, struct cpu_state *cpu,
				       struct table_entry *entry, __u64 now)
{
	const struct task_struct *task = (void *)((__u64 *)ctx)[1];
	bool preempt = ((__u64 *)ctx)[0];

	if (RULE_UNLIKELY(cpu->due))
		report_missed(ctx, cpu);
	/* Its parent has been told, and all that is left is to be freed. */
	if (RULE_UNLIKELY(task->exit_state)) {
		report_totals(ctx, &entry->acct, SLEEPPROF_TOTALS_EXIT);
		table_remove(entry, task->pid);
		return;
	}
	entry_mark_change(entry);
	/* A pending signal cancels a sleep after the raw state was read. */
	task_acct_switch_out(&entry->acct, now,
			     state_encode(preempt, ((__u64 *)ctx)[3]),
			     preempt || !task->__state,
			     cookie_draw(&cpu->seed));
	entry_mark_change(entry);
}

int choose(struct cpu_state *cpu);

__noinline int choose(struct cpu_state *cpu)
{
	struct sleep_selection selection = {
		.states = settings.selection.states,
		.min_ns = settings.selection.min_ns,
		.max_ns = settings.selection.max_ns,
		.threshold_ns = variables.threshold_ns,
		.edge_threshold_ns = settings.selection.edge_threshold_ns,
		.budgeted = settings.selection.budgeted,
	};

	if (cpu)
		cpu->due = sleep_events(&selection, &cpu->event);
	return 0;
}

/* Gives true if the resume hook has something to send. */
static __always_inline bool switch_in(struct cpu_state *cpu,
				      struct task_struct *task,
				      struct table_entry *entry, __u64 now)
{
	struct sleepprof_finish_event *event = &cpu->event;
	int ended;

	entry_mark_change(entry);
	ended = task_acct_switch_in(&entry->acct, now, task_in_iowait(task),
				    event);
	entry_mark_change(entry);
	if (watch_is_on() && ended > 0)
		step_log_sleep(NULL, watch_cursor(&cpu->step_cursor),
			       &(struct watch_task){ &entry->steps, task->pid },
			       event);
	if (ended <= 0 || !sleep_offer(variables.least_rank, &stack_budget,
				       &entry->acct, task, event))
		return false;
	event->header.tid = task->pid;
	event->tgid = task->tgid;
	choose(cpu);
	return cpu->due;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev,
	     struct task_struct *next)
{
	struct table_entry *leaving = table_find(prev),
			   *coming = table_find(next);
	struct cpu_state *cpu;
	__u64 now;

	/* The verifier allows no OR of two pointers, which clang would make. */
	if (!leaving) {
		barrier_var(coming);
		if (!coming)
			return 0;
	}
	cpu = this_cpu();
	if (!cpu)
		return 0;
	now = bpf_ktime_get_ns();
	if (RULE_UNLIKELY(!cpu->seed))
		cpu->seed = now * bpf_get_prandom_u32();
	if (leaving)
		switch_out(ctx, cpu, leaving, now);
	if (coming && switch_in(cpu, next, coming, now))
		request_resume_hook(ctx);
	return 0;
}

/* Apart, so that the switches with nothing due save no registers. */
static __noinline void report_due(void *ctx, struct cpu_state *cpu,
				  struct table_entry *entry)
{
	if (cpu->due & SLEEP_EVENT_EDGE)
		SEND(edge_output, &cpu->event, SLEEPPROF_FINISH_SIZE_VER0);
	if (cpu->due & (SLEEP_EVENT_SAMPLE | SLEEP_EVENT_RECORD))
		sleep_read_file(&cpu->event.file);
	if (cpu->due & SLEEP_EVENT_SAMPLE) {
		/* Outside a system call, a frame may be half built. */
		if (entry->has_walkers && current_call().number >= 0 &&
		    frames_send(ctx, entry, false))
			cpu->event.flags |= SLEEPPROF_FLAG_FRAMES;
		if (variables.threshold_ns)
			SEND(sampled_output, &cpu->event, sizeof(cpu->event));
		else
			SEND(finish_output, &cpu->event, sizeof(cpu->event));
	}
	if (cpu->due & SLEEP_EVENT_RECORD)
		SEND(record_output, &cpu->event, sizeof(cpu->event));
	cpu->due = 0;
}

/* Some sandboxes' kernels skip on_switch() at a few switches. */
int switch_in_late(struct cpu_state *cpu, struct table_entry *entry);

__noinline int switch_in_late(struct cpu_state *cpu, struct table_entry *entry)
{
	if (cpu && entry)
		switch_in(cpu, bpf_get_current_task_btf(), entry,
			  bpf_ktime_get_ns());
	return 0;
}

static __always_inline int resume(void *ctx, bool is_switch)
{
	struct table_entry *entry = table_find_current();
	struct cpu_state *cpu = entry ? this_cpu() : NULL;

	if (!cpu) {
		/* A new task's first run does not come through schedule(). */
		if (RULE_UNLIKELY(!variables.resumed) &&
		    bpf_get_current_task_btf()->nvcsw)
			variables.resumed = true;
		return 0;
	}
	if (RULE_UNLIKELY(entry->acct.phase != ACCT_ON_CPU) && is_switch)
		switch_in_late(cpu, entry);
	if (RULE_UNLIKELY(cpu->due))
		report_due(ctx, cpu, entry);
	return 0;
}

SEC("raw_tp/sched_exit_tp")
int on_sched_exit(__u64 *ctx)
{
	return resume(ctx, ctx[0]);
}

SEC("raw_tp/irq_work_entry")
int on_irq_work(void *ctx)
{
	return resume(ctx, false);
}

/* The entry of finish_task_switch() will do for CPU-wide events. */
SEC("kprobe")
int on_finish_switch(void *ctx)
{
	return resume(ctx, true);
}

static __noinline void report_wake(void *ctx, const struct task_acct *acct,
				   __s32 tgid)
{
	struct sleepprof_wake_event event = {
		.cookie = acct->cookie,
		.rank = rank_compute(task_acct_elapsed(acct,
						       acct->waker.time_ns),
				     acct->cookie),
		.tgid = tgid,
		.state = acct->state,
	};

	if (event.rank >= variables.threshold_ns &&
	    event.rank >= settings.selection.min_ns)
		SEND(wake_output, &event, sizeof(event));
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct table_entry *entry = table_find(task);
	const struct task_struct *current;
	struct task_waker *waker;

	if (!entry)
		return 0;
	current = bpf_get_current_task_btf();
	if (task == current)
		return 0;
	waker = &entry->acct.waker;
	waker->time_ns = bpf_ktime_get_ns();
	waker->kind = waker_kind(current);
	waker->tid = waker->kind == SLEEPPROF_WAKER_TASK ? current->pid : 0;
	waker->tgid = waker->kind == SLEEPPROF_WAKER_TASK ? current->tgid : 0;
	if (watch_is_on()) {
		const struct table_entry *own =
			waker->tid ? table_find(current) : NULL;

		entry->steps.waker = own ? own->steps.latest : 0;
	}
	if (settings.selection.edge_threshold_ns &&
	    waker->kind < SLEEPPROF_WAKER_INTERRUPT &&
	    (task_acct_is_asleep(&entry->acct) ||
	     (entry->acct.phase == ACCT_UNSEEN && !task_on_cpu(task))))
		report_wake(ctx, &entry->acct, task->tgid);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_birth, struct task_struct *task)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	__u32 kin = task->tgid == current->tgid ? SLEEPPROF_FOLLOW_THREADS :
						  SLEEPPROF_FOLLOW_PROCESSES;
	const struct table_entry *parent = table_find(current);
	struct table_entry *child;
	struct task_acct acct;

	if (!(settings.follow & SLEEPPROF_FOLLOW_ALL) &&
	    !(settings.follow & kin && parent))
		return 0;
	task_acct_init(&acct, ACCT_NEW, bpf_ktime_get_ns(), 0);
	table_insert((__u64)task, task->pid, &acct);
	if (!parent || !parent->has_walkers)
		return 0;
	child = table_find(task);
	if (child) {
		child->walkers = parent->walkers;
		child->has_walkers = true;
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid)
{
	struct table_entry *entry = table_find_as(task, old_tid);
	struct task_acct acct;

	if (!entry)
		return 0;
	acct = entry->acct;
	/* A thread that is not the leader has taken the leader's tid. */
	if (old_tid != task->pid) {
		table_remove(entry, old_tid);
		table_insert((__u64)task, task->pid, &acct);
	}
	report_totals(ctx, &acct, SLEEPPROF_TOTALS_EXEC);
	return 0;
}

/* At its last switch a thread has no ids left, so the tool learns its global one here. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	const struct table_entry *entry = table_find(task);

	if (entry)
		report_totals(ctx, &entry->acct, SLEEPPROF_TOTALS_EXITING);
	return 0;
}

/* They also try the interrupt, until it is seen to work. */
#define DEFINE_TIMER_HOOK(name, in_timer, timer)     \
	SEC("raw_tp/" #name)                         \
	int name(void **ctx)                         \
	{                                            \
		waker_set_in_timer(in_timer, timer); \
		if (!variables.resumed)              \
			request_resume_hook(ctx);    \
		return 0;                            \
	}

/* Attached in this order, so a timer whose entry is seen has its exit seen. */
DEFINE_TIMER_HOOK(hrtimer_expire_exit, false, NULL)
DEFINE_TIMER_HOOK(hrtimer_expire_entry, true, ctx[0])
DEFINE_TIMER_HOOK(timer_expire_exit, false, NULL)
DEFINE_TIMER_HOOK(timer_expire_entry, true, NULL)

SEC("kprobe/filemap_fault")
int on_file_fault(struct pt_regs *regs)
{
	struct table_entry *entry = table_find_current();
#if defined(__TARGET_ARCH_x86)
	const struct vm_fault *fault = (void *)RULE_PEEK(regs->di);
#else
	const struct vm_fault *fault = (void *)RULE_PEEK(regs->regs[0]);
#endif

	if (entry)
		entry->fault_file = (__u64)BPF_CORE_READ(fault, vma, vm_file);
	return 0;
}

/*
 * Takes the place of cpu-clock's own sample, so that a stranger has none and a
 * target's can say whether frames came before it.
 */
SEC("perf_event")
int on_cpu_clock(void *ctx)
{
	struct table_entry *entry = table_find_current();
	const struct cpu_state *cpu = entry ? this_cpu() : NULL;
	__u32 flags = 0;

	/* The timer can interrupt report_due() or report_call(), which use this CPU's walker. */
	if (!cpu || cpu->due || cpu->call.reason)
		return 0;
	if (entry->has_walkers && frames_send(ctx, entry, true))
		flags |= SLEEPPROF_FLAG_FRAMES;
	SEND(running_output, &flags, sizeof(flags));
	return 0;
}

/* From here on the task is followed. */
SEC("iter/task")
int take_snapshot(struct bpf_iter__task *ctx)
{
	__u32 zero = 0;
	struct sleepprof_snapshot *snapshot =
		bpf_map_lookup_elem(&snapshots, &zero);
	struct task_struct *task = ctx->task;
	struct table_entry *entry;
	struct task_acct acct;

	if (!task || !snapshot || task->exit_state)
		return 0;
	task_acct_init(&acct, ACCT_UNSEEN, bpf_ktime_get_ns(),
		       bpf_get_prandom_u32() * 0x100000001ULL);
	table_insert((__u64)task, task->pid, &acct);
	entry = table_find(task);
	if (!entry)
		return 0;
	/* Its last switch may have come just too early to free the slot. */
	if (*(volatile int *)&task->exit_state && !task_on_cpu(task))
		table_remove(entry, task->pid);
	else if (snapshot_take(snapshot, task, entry))
		bpf_seq_write(ctx->meta->seq, snapshot, sizeof(*snapshot));
	return 0;
}
