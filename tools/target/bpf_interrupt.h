/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The perf events by which BPF interrupts its own CPU. Each asks for a wake-up at every
 * sample, and perf delivers a wake-up as irq_work. Nobody reads the samples.
 */
#ifndef TARGET_BPF_INTERRUPT_H
#define TARGET_BPF_INTERRUPT_H

#include <bpf/libbpf.h>

/* All zeroes has none. */
struct bpf_interrupts {
	int map_fd;
	struct cpu_interrupt {
		/* An event wakes nobody once its ring is unmapped. */
		void *ring;
		/* It is the one from bpf_interrupts_init(), and has not been used. */
		bool is_new;
	} * by_cpu;
	int cpus;
};

/* Opens one on each CPU that is online. */
int bpf_interrupts_init(struct bpf_interrupts *interrupts, int map_fd);
void bpf_interrupts_deinit(struct bpf_interrupts *interrupts);

/* Makes a CPU's event ready for use. One that has been used stops if its CPU goes offline. */
int bpf_interrupts_renew(struct bpf_interrupts *interrupts, int cpu);

#endif
