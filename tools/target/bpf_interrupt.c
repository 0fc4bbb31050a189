// SPDX-License-Identifier: GPL-2.0
#include "target/bpf_interrupt.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"

static size_t ring_size(void)
{
	return 2 * (size_t)getpagesize();
}

static void ring_replace(void **ring, void *other)
{
	if (*ring)
		munmap(*ring, ring_size());
	*ring = other;
}

static int interrupt_open(struct bpf_interrupts *interrupts, int cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.wakeup_events = 1 };
	__cleanup(closep) int event = -1;
	void *ring;
	int error;

	event = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1,
			     PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	/* A ring that is mapped read-only overwrites itself, and so is never full. */
	ring = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, event, 0);
	if (ring == MAP_FAILED)
		return -errno;
	error = bpf_map_update_elem(interrupts->map_fd, &cpu, &event, BPF_ANY);
	ring_replace(&interrupts->by_cpu[cpu].ring, ring);
	return error;
}

int bpf_interrupts_renew(struct bpf_interrupts *interrupts, int cpu)
{
	if (cpu >= interrupts->cpus)
		return 0;
	if (!interrupts->by_cpu[cpu].is_new)
		return interrupt_open(interrupts, cpu);
	interrupts->by_cpu[cpu].is_new = false;
	return 0;
}

int bpf_interrupts_init(struct bpf_interrupts *interrupts, int map_fd)
{
	int cpus = libbpf_num_possible_cpus();

	if (cpus < 0)
		return cpus;
	interrupts->by_cpu = calloc(cpus, sizeof(*interrupts->by_cpu));
	if (!interrupts->by_cpu)
		return -ENOMEM;
	interrupts->map_fd = map_fd;
	interrupts->cpus = cpus;
	for (int cpu = 0; cpu < cpus; cpu++) {
		int error = interrupt_open(interrupts, cpu);

		if (error && error != -ENODEV)
			return error;
		interrupts->by_cpu[cpu].is_new = !error;
	}
	return 0;
}

void bpf_interrupts_deinit(struct bpf_interrupts *interrupts)
{
	for (int cpu = 0; cpu < interrupts->cpus; cpu++)
		ring_replace(&interrupts->by_cpu[cpu].ring, NULL);
	free(interrupts->by_cpu);
}
