/* SPDX-License-Identifier: GPL-2.0 */
/* A bare client of the module, so that its tests do not depend on the tool. */
#ifndef LISTENER_H
#define LISTENER_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <uapi/sleepprof.h>
#include <unistd.h>

#include "workload.h"

#define MUST(condition)                                              \
	do {                                                         \
		if (!(condition))                                    \
			err(1, "line %d: %s", __LINE__, #condition); \
	} while (0)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define RING_PAGES 16
#define NOBODY 65534

struct scene {
	const char *name;
	void (*play)(const char *argument);
};

struct sample {
	uint64_t period;
	union {
		struct sleepprof_event_header header;
		struct sleepprof_finish_event finish;
		struct sleepprof_totals_event totals;
		struct sleepprof_wake_event wake;
	};
};

struct listener {
	int fd;
	struct perf_event_mmap_page *page;
};

static inline int scene_play(const struct scene *scenes, size_t count, int argc,
			     char **argv)
{
	setlinebuf(stdout);
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play(argv[2]);
			return 0;
		}
	}
	errx(2, "no such scene");
}

/* Empty if the file cannot be read. */
static inline char *file_read(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, size - 1);

	close(fd);
	text[length > 0 ? length : 0] = 0;
	return text;
}

static inline bool file_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_APPEND);
	bool done = write(fd, text, strlen(text)) > 0;

	close(fd);
	return done;
}

static inline long module_number(const char *name)
{
	char path[64], text[32];

	snprintf(path, sizeof(path), SLEEPPROF_SYSFS "/%s", name);
	return *file_read(path, text, sizeof(text)) ? atol(text) : -1;
}

static inline struct perf_event_attr event_attr(const char *id_name)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(struct perf_event_attr),
		.config = module_number(id_name),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW,
	};
}

static inline int event_open(struct perf_event_attr attr, pid_t tid, int cpu)
{
	return syscall(SYS_perf_event_open, &attr, tid, cpu, -1,
		       PERF_FLAG_FD_CLOEXEC);
}

static inline struct listener listener_open_as(const char *id_name, pid_t tid,
					       const char *filter,
					       uint64_t config1)
{
	struct perf_event_attr attr = event_attr(id_name);
	struct listener listener;

	attr.disabled = 1;
	attr.config1 = config1;
	listener.fd = event_open(attr, tid, -1);
	MUST(listener.fd >= 0);
	listener.page = mmap(NULL, (RING_PAGES + 1) * getpagesize(),
			     PROT_READ | PROT_WRITE, MAP_SHARED, listener.fd,
			     0);
	MUST(listener.page != MAP_FAILED);
	MUST(!filter || !ioctl(listener.fd, PERF_EVENT_IOC_SET_FILTER, filter));
	MUST(!ioctl(listener.fd, PERF_EVENT_IOC_ENABLE, 0));
	return listener;
}

static inline struct listener listener_open(const char *id_name, pid_t tid,
					    const char *filter)
{
	return listener_open_as(id_name, tid, filter, 0);
}

static inline void listener_close(struct listener *listener)
{
	munmap(listener->page, (RING_PAGES + 1) * getpagesize());
	close(listener->fd);
}

static inline void ring_copy(const struct perf_event_mmap_page *page,
			     size_t offset, void *to, size_t size)
{
	const char *data = (const char *)page + page->data_offset;

	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = data[(page->data_tail + offset + i) &
				       (page->data_size - 1)];
}

static inline bool listener_next(struct listener *listener,
				 struct sample *sample)
{
	struct perf_event_mmap_page *page = listener->page;
	struct perf_event_header header;

	if (page->data_tail ==
	    __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
		return false;
	/* The period, the raw record's 32-bit size, and the record. */
	ring_copy(page, 0, &header, sizeof(header));
	MUST(header.type == PERF_RECORD_SAMPLE);
	ring_copy(page, 8, &sample->period, 8);
	ring_copy(page, 20, &sample->finish, sizeof(sample->finish));
	__atomic_store_n(&page->data_tail, page->data_tail + header.size,
			 __ATOMIC_RELEASE);
	return true;
}

/* Returns 0 or an errno. */
static inline int snapshot_take(int device, pid_t tid,
				struct sleepprof_snapshot *snapshot)
{
	*snapshot = (struct sleepprof_snapshot){ .size = sizeof(*snapshot),
						 .tid = tid };
	return ioctl(device, SLEEPPROF_IOC_SNAPSHOT, snapshot) ? errno : 0;
}

static inline int device_open(void)
{
	int device = open(SLEEPPROF_DEVICE, O_RDONLY | O_CLOEXEC);

	MUST(device >= 0);
	return device;
}

static inline uint64_t totals_sum(const struct sleepprof_totals *totals)
{
	return totals->on_cpu_ns + totals->preempted_ns +
	       totals->interruptible_ns + totals->uninterruptible_ns +
	       totals->idle_ns + totals->stopped_ns + totals->unknown_ns;
}

static inline pthread_t thread_start(void *(*run)(void *), void *argument)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 256 * 1024);
	MUST(!pthread_create(&thread, &attr, run, argument));
	pthread_attr_destroy(&attr);
	return thread;
}

static inline void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(!sched_setaffinity(0, sizeof(set), &set));
}

/* The file has a system call's number only while the task is off the CPU. */
static inline void wait_until_in(pid_t tid, long system_call)
{
	char path[64], text[256];
	long number;

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	do
		nap(2 * MS);
	while (sscanf(file_read(path, text, sizeof(text)), "%ld", &number) !=
		       1 ||
	       number != system_call);
}

#endif
