// SPDX-License-Identifier: GPL-2.0
/*
 * storm MILLISECONDS [deadlock]
 *
 * Two threads wake each other as fast as they can, and one of them sleeps for
 * 200 ms halfway. A third sleeps 10 us, 200 us and 5 ms in rotation. A site's
 * clock is its elapsed time less its CPU time. With "deadlock" the storming
 * threads then lock two mutexes in opposite orders, and a second later the
 * program prints "stuck" and waits to be killed.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

#define WAITING(site, statement)          \
	do {                              \
		OFF_CPU(site, statement); \
		(site)->ns += reading_ns; \
	} while (0)

struct side {
	const char *name;
	int in, out;
	pthread_mutex_t *first, *second;
	struct site wait;
	uint64_t born;
};

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_locked;
static uint64_t halfway, end;
/* The CPU time of reading the clocks that falls outside the elapsed time. */
static uint64_t reading_ns;
static bool deadlock;

static void calibrate(void)
{
	int64_t least = INT64_MAX;

	for (int round = 0; round < 20; round++) {
		struct site site = {};

		for (int i = 0; i < 100; i++)
			WAITING(&site, );
		if (llabs((int64_t)site.ns / 100) < least)
			least = llabs((int64_t)site.ns / 100);
	}
	reading_ns = least;
}

/*
 * As "clock cpu:NAME", what the kernel has charged the calling thread, and as "off:NAME"
 * the rest of its life. That is more than its sites, as it can be preempted anywhere.
 */
static void print_times(const char *thread, uint64_t born)
{
	uint64_t cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	uint64_t off = now() - born - cpu;
	char name[32];

	snprintf(name, sizeof(name), "cpu:%s", thread);
	site_print(&(struct site){ name, cpu, 1 });
	snprintf(name, sizeof(name), "off:%s", thread);
	site_print(&(struct site){ name, off, 1 });
}

static FRAME bool storm_wait(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1;
}

static FRAME void long_sleep(void)
{
	nap(200 * MS);
}

static FRAME void take_both(struct side *side)
{
	char name[32];

	pthread_mutex_lock(side->first);
	pthread_barrier_wait(&both_locked);
	print_times(side->name, side->born);
	snprintf(name, sizeof(name), "stuck_at:%s", side->name);
	site_print(&(struct site){ name, read_clock(CLOCK_REALTIME), 1 });
	pthread_mutex_lock(side->second);
}

static void *run_side(void *argument)
{
	struct site once = { .name = "long_sleep" };
	struct side *side = argument;
	bool leads = side->first == &left;
	bool open = true;

	prctl(PR_SET_NAME, side->name);
	if (!leads)
		WAITING(&side->wait, open = storm_wait(side->in));
	while (open && (!leads || now() < end)) {
		if (leads && !once.count && now() >= halfway)
			WAITING(&once, long_sleep());
		if (write(side->out, "", 1) != 1)
			exit(1);
		WAITING(&side->wait, open = storm_wait(side->in));
	}
	close(side->out);
	site_print(&side->wait);
	if (leads)
		site_print(&once);
	if (deadlock)
		take_both(side);
	print_times(side->name, side->born);
	return NULL;
}

static FRAME void tiny_sleep(void)
{
	nap(10 * US);
}

static FRAME void small_sleep(void)
{
	nap(200 * US);
}

static FRAME void big_sleep(void)
{
	nap(5 * MS);
}

static void rotate(void)
{
	struct site sites[] = { { .name = "tiny_sleep" },
				{ .name = "small_sleep" },
				{ .name = "big_sleep" } };

	prctl(PR_SET_TIMERSLACK, 1);
	while (now() < end) {
		WAITING(&sites[0], tiny_sleep());
		WAITING(&sites[1], small_sleep());
		WAITING(&sites[2], big_sleep());
	}
	for (int i = 0; i < 3; i++)
		site_print(&sites[i]);
}

int main(int argc, char **argv)
{
	struct side sides[] = {
		{ "ping", .first = &left, .second = &right,
		  .wait.name = "storm_wait" },
		{ "pong", .first = &right, .second = &left,
		  .wait.name = "storm_wait" },
	};
	uint64_t born = now() - read_clock(CLOCK_THREAD_CPUTIME_ID);
	pthread_t threads[2];
	int ends[2];

	deadlock = argc > 2;
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	calibrate();
	halfway = now() + atol(argv[1]) * MS / 2;
	end = now() + atol(argv[1]) * MS;
	pthread_barrier_init(&both_locked, NULL, 2);
	for (int i = 0; i < 2; i++) {
		if (pipe(ends))
			return 1;
		sides[i].in = ends[0];
		sides[!i].out = ends[1];
	}
	for (int i = 0; i < 2; i++) {
		sides[i].born = now();
		pthread_create(&threads[i], NULL, run_side, &sides[i]);
	}
	puts("ready");
	fflush(stdout);
	rotate();
	if (deadlock) {
		nap(SECOND);
		puts("stuck");
		fflush(stdout);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	print_times("storm", born);
	return 0;
}
