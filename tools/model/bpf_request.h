/* SPDX-License-Identifier: GPL-2.0 */
/* What can be asked of the BPF programs, through target_ops.bpf(). */
#ifndef MODEL_BPF_REQUEST_H
#define MODEL_BPF_REQUEST_H

#include "bpf/interface.h"
#include "rules/walker.h"

/* Each with the type of its argument. */
enum bpf_request {
	/* struct bpf_load. It attaches them too. */
	BPF_REQUEST_LOAD,
	/* struct bpf_event */
	BPF_REQUEST_CONNECT,
	/* __u64 */
	BPF_REQUEST_THRESHOLD,
	/* struct sleepprof_snapshot, as the module's ioctl. The task is then followed. */
	BPF_REQUEST_SNAPSHOT,
	/* __u64, which is filled in. */
	BPF_REQUEST_OVERFLOWS,
	/* None. */
	BPF_REQUEST_UNLOAD,
	/* struct bpf_walker. The task, and those that it starts, then send their frames. */
	BPF_REQUEST_WALKER,
	/* struct request_control, as the module's ioctl. */
	BPF_REQUEST_SOCKETS,
	/* struct request_logs, which is filled in. */
	BPF_REQUEST_SOCKET_LOGS,
	/* struct bpf_symbol */
	BPF_REQUEST_SYMBOL,
};

struct bpf_load {
	struct bpf_settings settings;
	/* After a failure: what the kernel refused, as in "it refuses ...". */
	char refused[96];
	/* It was at the load itself, which other settings may pass. */
	bool failed_to_verify;
};

/* An open perf event. */
struct bpf_event {
	int fd;
	int cpu;
	/* An enum bpf_output, or OUTPUT_COUNT for a cpu-clock event to filter. */
	int output;
};

struct bpf_walker {
	union walker_layout layout;
	__u64 address;
	__u32 number; /* enum walker_number */
	__s32 tid;
};

#endif
