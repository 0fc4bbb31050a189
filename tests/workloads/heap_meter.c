// SPDX-License-Identifier: GPL-2.0
/*
 * A library for LD_PRELOAD. For each byte from the FIFO ./ask, it writes a line to
 * the FIFO ./heap: the fewest bytes that the program had allocated in two seconds.
 * RSS would also count what malloc keeps of each passing peak.
 */
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "workload.h"

static size_t least_allocated(void)
{
	size_t least = SIZE_MAX;

	for (int i = 0; i < 40; i++) {
		struct mallinfo2 heap = mallinfo2();

		least = MIN(least, heap.uordblks + heap.hblkhd);
		nap(50 * MS);
	}
	return least;
}

static void *answer(void *unused)
{
	int ask = open("ask", O_RDONLY | O_CLOEXEC);
	int heap = open("heap", O_WRONLY | O_CLOEXEC);
	char byte;

	while (read(ask, &byte, 1) == 1)
		dprintf(heap, "%zu\n", least_allocated());
	return NULL;
}

__attribute__((constructor)) static void start(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	unsetenv("LD_PRELOAD");
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	if (pthread_create(&thread, &attributes, answer, NULL))
		errx(1, "cannot start the heap meter");
}
