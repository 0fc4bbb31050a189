// SPDX-License-Identifier: GPL-2.0
#include "target/memory.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/duration.h"
#include "base/macros.h"

#define PATIENCE_NS (20 * NS_PER_MS)

struct memory_reader {
	/* The caller and the helper. Whoever leaves last frees it. */
	int users;
	bool owes_answer;
	/* The rest is the helper's, from the one's post to the other's. */
	sem_t asked;
	sem_t answered;
	int32_t tid;
	uint64_t address;
	size_t size;
	ssize_t result;
	uint8_t bytes[1 << 16];
};

ssize_t memory_read_now(int32_t tid, uint64_t address, void *to, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return got < 0 ? -errno : got;
}

static void reader_leave(struct memory_reader *reader)
{
	if (!__atomic_sub_fetch(&reader->users, 1, __ATOMIC_ACQ_REL))
		free(reader);
}

/* It ends at a post that no caller waits for. */
static void *helper_run(void *argument)
{
	struct memory_reader *reader = argument;

	while (!TEMP_FAILURE_RETRY(sem_wait(&reader->asked)) &&
	       __atomic_load_n(&reader->tid, __ATOMIC_RELAXED)) {
		reader->result = memory_read_now(
			__atomic_load_n(&reader->tid, __ATOMIC_RELAXED),
			reader->address, reader->bytes, reader->size);
		sem_post(&reader->answered);
	}
	reader_leave(reader);
	return NULL;
}

/* The helper inherits our priority, and takes none of our signals. */
static struct memory_reader *reader_create(void)
{
	struct memory_reader *reader = calloc(1, sizeof(*reader));
	sigset_t all, old;
	pthread_t thread;
	int error;

	if (!reader)
		return NULL;
	reader->users = 2;
	sem_init(&reader->asked, 0, 0);
	sem_init(&reader->answered, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&thread, NULL, helper_run, reader);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error) {
		free(reader);
		return NULL;
	}
	pthread_detach(thread);
	return reader;
}

void memory_reader_destroy(struct memory_reader *reader)
{
	__atomic_store_n(&reader->tid, 0, __ATOMIC_RELAXED);
	sem_post(&reader->asked);
	reader_leave(reader);
}

static bool answers_soon(struct memory_reader *reader)
{
	uint64_t deadline_ns = clock_now() + PATIENCE_NS;
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
				     (long)(deadline_ns % NS_PER_S) };

	return !sem_clockwait(&reader->answered, CLOCK_MONOTONIC, &deadline);
}

ssize_t memory_try_read(struct memory_reader **own, int32_t tid,
			uint64_t address, void *to, size_t size)
{
	struct memory_reader *reader = *own = *own ?: reader_create();

	if (!reader || !tid)
		return memory_read_now(tid, address, to, size);
	if (reader->owes_answer && sem_trywait(&reader->answered))
		return -EBUSY;

	reader->tid = tid;
	reader->address = address;
	reader->size = MIN(size, sizeof(reader->bytes));
	sem_post(&reader->asked);
	reader->owes_answer = !answers_soon(reader);
	if (reader->owes_answer)
		return -EBUSY;
	if (reader->result > 0)
		memcpy(to, reader->bytes, reader->result);
	return reader->result;
}
