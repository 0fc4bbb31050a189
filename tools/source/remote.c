// SPDX-License-Identifier: GPL-2.0
#include "source/remote.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

#include "base/duration.h"
#include "base/macros.h"

#define PATIENCE_NS (20 * NS_PER_MS)

/* Static, as a read that was given up on may outlast whoever asked for it. */
static struct {
	bool wanted;
	bool started;
	bool owes_answer;
	/* The rest is the helper's, from the one's post to the other's. */
	sem_t asked;
	sem_t answered;
	int32_t tid;
	uint64_t address;
	size_t size;
	ssize_t result;
	uint8_t bytes[1 << 16];
} helper;

ssize_t remote_read(int32_t tid, uint64_t address, void *to, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return got < 0 ? -errno : got;
}

static void *helper_run(void *unused)
{
	for (;;) {
		if (sem_wait(&helper.asked))
			continue;
		helper.result = remote_read(helper.tid, helper.address,
					    helper.bytes, helper.size);
		sem_post(&helper.answered);
	}
	return NULL;
}

/* It inherits our priority, and takes none of our signals. */
static bool helper_start(void)
{
	sigset_t all, old;
	pthread_t thread;

	sem_init(&helper.asked, 0, 0);
	sem_init(&helper.answered, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	helper.started = !pthread_create(&thread, NULL, helper_run, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (helper.started)
		pthread_detach(thread);
	return helper.started;
}

static bool helper_answers_soon(void)
{
	uint64_t deadline_ns = clock_now() + PATIENCE_NS;
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
				     (long)(deadline_ns % NS_PER_S) };

	return !sem_clockwait(&helper.answered, CLOCK_MONOTONIC, &deadline);
}

ssize_t remote_try_read(int32_t tid, uint64_t address, void *to, size_t size)
{
	if (!helper.wanted || !(helper.started || helper_start()))
		return remote_read(tid, address, to, size);
	if (helper.owes_answer && sem_trywait(&helper.answered))
		return -EBUSY;

	helper.tid = tid;
	helper.address = address;
	helper.size = MIN(size, sizeof(helper.bytes));
	sem_post(&helper.asked);
	helper.owes_answer = !helper_answers_soon();
	if (helper.owes_answer)
		return -EBUSY;
	if (helper.result > 0)
		memcpy(to, helper.bytes, helper.result);
	return helper.result;
}

void remote_set_impatient(bool impatient)
{
	helper.wanted = impatient;
}
