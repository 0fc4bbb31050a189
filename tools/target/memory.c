// SPDX-License-Identifier: GPL-2.0
#include "target/memory.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <uapi/sleepprof.h>

#include "base/duration.h"
#include "target/files.h"
#include "target/proc.h"

/* Timeouts: for a caller whose rings would overflow, and for one that can wait. */
#define PATIENCE_NS (20 * NS_PER_MS)
#define STUCK_NS (3 * NS_PER_S)
/*
 * After the mmap lock was found free, reads skip the helper for this long. An unwind
 * makes many reads in a row, and only the first pays for the helper.
 */
#define FREE_FOR_NS NS_PER_MS

enum memory_job {
	JOB_PROBE,
	JOB_READ,
	JOB_READ_WITH_FAULTS,
	JOB_EXIT
};

struct memory_helper {
	struct memory_helper *next;
	pthread_t thread;
	/* Its own, or 0 until it has started. */
	_Atomic int32_t own_tid;
	/* When it was asked, and about which thread. 0 once it has answered. */
	uint64_t asked_ns;
	int32_t asked_tid;
	/* That thread's process, once it is stuck. */
	int32_t stuck_pid;
	sem_t asked;
	sem_t answered;
	/* The helper owns the rest, from the post of asked until it posts its answer. */
	enum memory_job job;
	struct memory_range range;
	ssize_t result;
	struct page_reader pages;
	uint8_t bytes[PAGES_READ_MAX];
};

static ssize_t job_run(enum memory_job job, struct page_reader *pages,
		       struct memory_range *range, void *to)
{
	if (job == JOB_PROBE)
		return pages_await_lock(range->tid);
	return job == JOB_READ ? pages_read(pages, range, to) :
				 pages_read_with_faults(range, to);
}

static void *helper_run(void *argument)
{
	struct memory_helper *helper = argument;

	helper->own_tid = gettid();
	while (!TEMP_FAILURE_RETRY(sem_wait(&helper->asked)) &&
	       helper->job != JOB_EXIT) {
		helper->result = job_run(helper->job, &helper->pages,
					 &helper->range, helper->bytes);
		sem_post(&helper->answered);
	}
	return NULL;
}

/* The helper inherits our priority, and takes none of our signals. */
static struct memory_helper *helper_create(void)
{
	__cleanup(freep) struct memory_helper *helper =
		calloc(1, sizeof(*helper));
	sigset_t all, old;
	int error;

	if (!helper)
		return NULL;
	sem_init(&helper->asked, 0, 0);
	sem_init(&helper->answered, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&helper->thread, NULL, helper_run, helper);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? NULL : take_pointer(helper);
}

/* Waits until the deadline for the answer that it owes, if it owes one. */
static bool helper_is_idle(struct memory_helper *helper, uint64_t deadline_ns)
{
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
				     (long)(deadline_ns % NS_PER_S) };

	if (helper->asked_ns &&
	    !TEMP_FAILURE_RETRY(sem_clockwait(&helper->answered,
					      CLOCK_MONOTONIC, &deadline)))
		helper->asked_ns = 0;
	return !helper->asked_ns;
}

/* Gives false if the helper is still blocked. It is then left until the process exits. */
static bool helper_destroy(struct memory_helper *helper)
{
	if (!helper_is_idle(helper, 0))
		return false;
	helper->job = JOB_EXIT;
	sem_post(&helper->asked);
	pthread_join(helper->thread, NULL);
	page_reader_deinit(&helper->pages);
	free(helper);
	return true;
}

/* Frees the stuck helpers whose reads have returned. */
static void stuck_prune(struct memory_reader *reader)
{
	for (struct memory_helper **link = &reader->stuck; *link;) {
		struct memory_helper *next = (*link)->next;

		if (helper_destroy(*link))
			*link = next;
		else
			link = &(*link)->next;
	}
}

void memory_reader_deinit(struct memory_reader *reader)
{
	stuck_prune(reader);
	if (reader->helper)
		helper_destroy(reader->helper);
	page_reader_deinit(&reader->pages);
}

static bool is_stuck(struct memory_reader *reader, int32_t tid)
{
	int32_t pid;

	stuck_prune(reader);
	if (!reader->stuck)
		return false;
	pid = proc_read_tgid(reader->ops, tid);
	for (const struct memory_helper *helper = reader->stuck; helper;
	     helper = helper->next)
		if (helper->stuck_pid == pid)
			return true;
	return false;
}

/* Whether the helper waits for a CPU and not for the target. If so, keep waiting. */
static bool helper_is_runnable(const struct memory_reader *reader)
{
	int32_t tid = reader->helper->own_tid;
	struct proc_stat stat;

	return !tid || (!proc_read_stat(reader->ops, tid, &stat) &&
			stat.state == SLEEPPROF_STATE_RUNNING);
}

static void note_unread(struct memory_reader *reader, int32_t pid,
			const char *cause)
{
	target_note(reader->ops, TARGET_NOTE_MEMORY_UNREAD,
		    "Some stacks of pid %d are cut short, because %s.", pid,
		    cause);
}

/* Gives 0, -EBUSY, or -ETIMEDOUT once the helper has been put among the stuck. */
static int await_answer(struct memory_reader *reader, bool may_wait)
{
	struct memory_helper *helper = reader->helper;

	for (;;) {
		if (helper_is_idle(helper,
				   helper->asked_ns +
					   (may_wait ? STUCK_NS : PATIENCE_NS)))
			return 0;
		if (clock_now() < helper->asked_ns + STUCK_NS)
			return -EBUSY;
		if (!helper_is_runnable(reader))
			break;
		helper->asked_ns = clock_now();
	}
	if (helper_is_idle(helper, 0))
		return 0;
	helper->stuck_pid = proc_read_tgid(reader->ops, helper->asked_tid);
	helper->next = reader->stuck;
	reader->stuck = take_pointer(reader->helper);
	note_unread(
		reader, helper->stuck_pid,
		"its mmap lock was held for over 3 s, as on a hung file system");
	return -ETIMEDOUT;
}

static ssize_t ask_helper(struct memory_reader *reader, enum memory_job job,
			  struct memory_range *range, void *to, bool may_wait)
{
	struct memory_helper *helper;
	int error;

	if (reader->helper && await_answer(reader, may_wait) == -EBUSY)
		return -EBUSY;
	if (is_stuck(reader, range->tid))
		return -ETIMEDOUT;
	helper = reader->helper = reader->helper ?: helper_create();
	if (!helper)
		return job_run(job, &reader->pages, range, to);

	helper->job = job;
	helper->range = *range;
	helper->asked_tid = range->tid;
	helper->asked_ns = clock_now();
	sem_post(&helper->asked);
	error = await_answer(reader, may_wait);
	if (error)
		return error;
	*range = helper->range;
	if (to && helper->result > 0)
		memcpy(to, helper->bytes, helper->result);
	return helper->result;
}

/* What is learnt is remembered under id, which is tid or its process. */
static bool await_lock(struct memory_reader *reader, int32_t id, int32_t tid)
{
	struct memory_range range = { .tid = tid };

	if (id == reader->free_id &&
	    clock_now() - reader->free_ns < FREE_FOR_NS)
		return true;
	if (ask_helper(reader, JOB_PROBE, &range, NULL, true) == -ETIMEDOUT)
		return false;
	reader->free_id = id;
	reader->free_ns = clock_now();
	return true;
}

bool memory_await_lock(struct memory_reader *reader, int32_t tid)
{
	return await_lock(reader, tid, tid);
}

/*
 * A thread that waits for FUSE can keep its process from exiting, so the file server
 * does this read.
 */
static ssize_t read_with_faults(struct memory_reader *reader,
				struct memory_range *range, void *to,
				bool may_wait)
{
	int32_t pid = proc_read_tgid(reader->ops, range->tid);
	ssize_t result =
		pid < 0 ? pid :
			  files_read_memory(reader->ops->files, pid, range, to);

	if (result == -ETIMEDOUT)
		note_unread(reader, pid,
			    "the file system behind its memory did not answer");
	/* Yama lets an ordinary user read only descendants, and the server has none. */
	if (result == -EPERM)
		return ask_helper(reader, JOB_READ_WITH_FAULTS, range, to,
				  may_wait);
	return result;
}

ssize_t memory_reader_read(struct memory_reader *reader,
			   struct memory_range range, void *to, bool may_wait)
{
	ssize_t result = -ETIMEDOUT;

	range.size = MIN(range.size, PAGES_READ_MAX);
	if (!may_wait)
		result = ask_helper(reader, JOB_READ, &range, to, false);
	else if (!page_reader_select(&reader->pages, range.tid))
		result = -ESRCH;
	else if (await_lock(reader, reader->pages.pid, range.tid))
		result = pages_read(&reader->pages, &range, to);
	return result == -EREMOTE ?
		       read_with_faults(reader, &range, to, may_wait) :
		       result;
}
