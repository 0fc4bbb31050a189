// SPDX-License-Identifier: GPL-2.0
/*
 * empty_hooks TRACEPOINT...
 *
 * Attaches a BPF program that does nothing to each, and waits for SIGINT.
 */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(int command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
					 { BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)code;
	load.insn_cnt = 2;
	load.license = (uintptr_t) "GPL";
	for (int i = 1; i < argc; i++) {
		attach.raw_tracepoint.prog_fd = bpf(BPF_PROG_LOAD, &load);
		attach.raw_tracepoint.name = (uintptr_t)argv[i];
		if (bpf(BPF_RAW_TRACEPOINT_OPEN, &attach) < 0)
			err(1, "%s", argv[i]);
	}
	return pause();
}
