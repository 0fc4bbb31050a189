// SPDX-License-Identifier: GPL-2.0
/* Reads of a target whose mmap lock is a mutex of ours. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "suite.h"
#include "target/memory.h"

#define GONE 2

static pthread_mutex_t mmap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t last_reader;
static struct memory_reader *reader;

/* It takes the place of the C library's. Each byte is its read's address. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec,
			 unsigned long liovcnt, const struct iovec *rvec,
			 unsigned long riovcnt, unsigned long flags)
{
	last_reader = gettid();
	pthread_mutex_lock(&mmap_lock);
	pthread_mutex_unlock(&mmap_lock);
	if (pid == GONE) {
		errno = ESRCH;
		return -1;
	}
	memset(lvec->iov_base, (int)(uintptr_t)rvec->iov_base, lvec->iov_len);
	return (ssize_t)lvec->iov_len;
}

/* On a busy machine the helper can be late with no lock in its way. */
static ssize_t read_in_the_end(int32_t tid, uint64_t address, char *byte)
{
	ssize_t result;

	while ((result = memory_try_read(&reader, tid, address, byte, 1)) ==
	       -EBUSY)
		sched_yield();
	return result;
}

START_TEST(plain_read_needs_no_helper)
{
	char byte;

	ck_assert_int_eq(memory_read_now(1, 'a', &byte, 1), 1);
	ck_assert_int_eq(byte, 'a');
	ck_assert_int_eq(last_reader, gettid());
}
END_TEST

START_TEST(helper_passes_on_an_error)
{
	char byte;

	ck_assert_int_eq(read_in_the_end(GONE, 'a', &byte), -ESRCH);
	ck_assert_int_ne(last_reader, gettid());
}
END_TEST

START_TEST(late_answer_reaches_nobody)
{
	char first = 0, second = 0;

	pthread_mutex_lock(&mmap_lock);
	ck_assert_int_eq(memory_try_read(&reader, 1, 'a', &first, 1), -EBUSY);
	ck_assert_int_eq(memory_try_read(&reader, 1, 'b', &second, 1), -EBUSY);
	pthread_mutex_unlock(&mmap_lock);

	ck_assert_int_eq(read_in_the_end(1, 'c', &second), 1);
	ck_assert_int_eq(second, 'c');
	ck_assert_int_eq(first, 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, plain_read_needs_no_helper);
	tcase_add_test(tests, helper_passes_on_an_error);
	tcase_add_test(tests, late_answer_reaches_nobody);
}
