// SPDX-License-Identifier: GPL-2.0
/* For LD_PRELOAD: prints each perf filter that the kernel accepts. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, void *argument)
{
	int result = syscall(SYS_ioctl, fd, request, argument);

	if (!result && request == PERF_EVENT_IOC_SET_FILTER)
		fprintf(stderr, "filter %s\n", (const char *)argument);
	return result;
}
