/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF programs and the tool share, beside the events. */
#ifndef BPF_INTERFACE_H
#define BPF_INTERFACE_H

#include <rules/request_log.h>
#include <rules/selection.h>

/* The perf events that the programs write to, one of each on each CPU. */
enum bpf_output {
	/* A struct sleepprof_totals_event. */
	OUTPUT_TOTALS,
	/* A struct sleepprof_finish_event, with a stack. */
	OUTPUT_FINISH,
	/* The same with a smaller one, while there is a threshold. */
	OUTPUT_SAMPLED,
	/* The same with none, and SLEEPPROF_FLAG_MISSED. */
	OUTPUT_MISSED,
	/* The same, as a wakeup edge. */
	OUTPUT_EDGE,
	/* A struct sleepprof_wake_event, with the waker's stack. */
	OUTPUT_WAKE,
	/* A struct walker_chunk, before the sample that it belongs to. */
	OUTPUT_FRAMES,
	/* A struct sleepprof_finish_event of a long sleep, after any with a stack. */
	OUTPUT_RECORD,
	/* At a tick of cpu-clock: a __u32 of SLEEPPROF_FLAG_*, with a stack. */
	OUTPUT_RUNNING,
	/* A struct sleepprof_totals_event at a call's write, with a stack. */
	OUTPUT_CALL,
	OUTPUT_COUNT,
};

/* What runs in a task as it comes back to a CPU, to send its stack. */
enum resume_hook {
	/* sched_exit_tp, from Linux 6.15. */
	RESUME_TRACEPOINT,
	/* An IPI, sent only for a sleep that is chosen. */
	RESUME_INTERRUPT,
	/* On finish_task_switch(). It costs every switch as much as two tracepoints. */
	RESUME_KPROBE,
};

/* Fixed at the load, so the verifier removes what is not used. */
struct bpf_settings {
	/* Its threshold is not read. With no edges there are no wake events either. */
	struct sleep_selection selection;
	__u32 follow; /* SLEEPPROF_FOLLOW_* */
	__u32 slots; /* a power of two */
	/* These four are for target/bpf.c to fill in, from the kernel's BTF. */
	__u32 resume_hook; /* enum resume_hook */
	__u32 rdonly_cast_id; /* of that kfunc, or 0 */
	__u32 hardirq_mask;
	/* x86: from the per-CPU hrtimer_bases to preempt_count. */
	__s32 preempt_count_distance;
	/* The numbers of system calls; -1 for one that the architecture lacks. */
	__s32 poll[2];
	__s32 select[2];
	__s32 epoll[3];
	/* All zeroes leaves the programs for sockets out. */
	struct request_sizes request_sizes;
	__u32 tick_ns;
};

/* The number of no helper. target/bpf.c turns a call to it into one of the kfunc. */
#define CALL_RDONLY_CAST 0x7fffffff

/* Builds of interpreters, in one run. */
#define WALKER_LAYOUT_MAX 64
/* A walker's description is its address, with its layout's index from this bit up. */
#define WALKER_LAYOUT_SHIFT 56

/* Asked with an address, or with 0 and a name. Answered with both, as printk's %pS. */
struct bpf_symbol {
	__u64 address;
	char text[640];
};

struct bpf_variables {
	__u64 threshold_ns;
	/* selection_least_rank() under that threshold, which every switch needs. */
	__u64 least_rank;
	/* Set at REQUEST_START. */
	__u32 watching_sockets;
	/* For the next run of scan_files. */
	__u32 scan_flags;
	/* Tasks for which there was no slot. */
	__u64 overflows;
	/* x86: from a CPU's struct cpu_state to its preempt_count; 0 until a timer has run. */
	__u64 preempt_count_distance;
	/* For the next run of describe_walker. */
	__u64 walker_description;
	__u64 walker_number;
	/* The resume hook has run in a task that came back from a sleep. */
	__u64 resumed;
	struct call_choice call_choice;
	/* For the next run of find_symbol. */
	struct bpf_symbol symbol;
};

#endif
