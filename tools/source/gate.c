// SPDX-License-Identifier: GPL-2.0
#include "source/gate.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/duration.h"

/* A nap that ends before we have left the CPU makes no switch. */
#define NAP_NS (100 * NS_PER_US)
#define TRIES 3

static void rename_self(void)
{
	char name[16];

	if (!prctl(PR_GET_NAME, name))
		prctl(PR_SET_NAME, name);
}

static void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

/* Whether a member of a shut group writes anything when we do that. */
static bool member_reports(struct perf_kernel *kernel, int gate,
			   struct perf_event_attr attr, void (*act)(void))
{
	size_t size = 2 * sysconf(_SC_PAGESIZE);
	__cleanup(closep) int fd = -1;
	struct perf_event_mmap_page *control;
	bool written = false;

	attr.disabled = 0;
	fd = perf_open_member(kernel, &attr, PERF_SCOPE_SELF, -1, gate);
	if (fd < 0)
		return false;
	control = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (control == MAP_FAILED)
		return false;
	for (int i = 0; i < TRIES && !written; i++) {
		act();
		written =
			__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	}
	munmap(control, size);
	return written;
}

bool gate_passes_records(struct perf_kernel *kernel)
{
	struct perf_event_attr shut = perf_dummy_attr();
	struct perf_event_attr tasks = shut, switches = shut;
	__cleanup(closep) int gate =
		perf_open(kernel, &shut, PERF_SCOPE_SELF, -1);

	tasks.comm = 1;
	switches.context_switch = 1;
	return gate >= 0 && member_reports(kernel, gate, tasks, rename_self) &&
	       member_reports(kernel, gate, switches, nap);
}
