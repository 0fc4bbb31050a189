/* SPDX-License-Identifier: GPL-2.0 */
/* Threads that run for a while, among the idle ones that any server has. */
#ifndef PLANTED_H
#define PLANTED_H

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define CHECK(call)                    \
	({                             \
		long result_ = (call); \
		if (result_ < 0)       \
			err(1, #call); \
		result_;               \
	})

struct scenario {
	const char *name;
	void (*run)(void);
};

static uint64_t duration = SECOND, deadline;
static const char *folder = ".";

static inline bool going(void)
{
	return now() < deadline;
}

/* Unlike spin(), it takes the same CPU time on a busy machine. */
static inline void burn(uint64_t ns)
{
	uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		spin(20 * US);
}

struct job {
	const char *name;
	void (*run)(void);
	pthread_t thread;
};

static void *job_main(void *argument)
{
	const struct job *job = argument;

	pthread_setname_np(pthread_self(), job->name);
	job->run();
	return NULL;
}

static inline void job_start(struct job *job)
{
	if (pthread_create(&job->thread, NULL, job_main, job))
		errx(1, "cannot start %s", job->name);
}

/* The list ends with an empty job. */
static inline void jobs_run(struct job *jobs)
{
	for (struct job *job = jobs; job->name; job++)
		job_start(job);
	for (struct job *job = jobs; job->name; job++)
		pthread_join(job->thread, NULL);
}

#define TOGETHER(...) jobs_run((struct job[]){ __VA_ARGS__, { NULL } })

static inline pid_t child_start(const char *name, void (*run)(void))
{
	pid_t pid = CHECK(fork());

	if (pid)
		return pid;
	pthread_setname_np(pthread_self(), name);
	run();
	_exit(0);
}

static inline void children_wait(void)
{
	while (wait(NULL) > 0)
		;
}

/* A bounded queue of tokens. */
struct queue {
	pthread_mutex_t lock;
	pthread_cond_t room;
	pthread_cond_t items;
	int count;
};

#define QUEUE_SIZE 4

static __attribute__((unused)) FRAME void queue_put(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->count == QUEUE_SIZE)
		pthread_cond_wait(&queue->room, &queue->lock);
	queue->count++;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->items);
}

static FRAME void queue_get(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!queue->count)
		pthread_cond_wait(&queue->items, &queue->lock);
	queue->count--;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->room);
}

static struct queue pool_queue;

static FRAME void pool_worker(void)
{
	for (;;) {
		queue_get(&pool_queue);
		burn(200 * US);
	}
}

static FRAME void event_loop(void)
{
	int fd = CHECK(epoll_create1(0));
	struct epoll_event event;

	for (;;)
		epoll_wait(fd, &event, 1, 100);
}

static FRAME void ticker(void)
{
	for (;;)
		nap(50 * MS);
}

static FRAME void control_reader(void)
{
	int fds[2];
	char byte;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	CHECK(read(fds[0], &byte, 1));
}

static inline void idle_threads_start(int pool_size)
{
	static struct job jobs[] = {
		{ "events", event_loop },
		{ "ticker", ticker },
		{ "control", control_reader },
	};
	static struct job worker = { "pool", pool_worker };

	for (size_t i = 0; i < sizeof(jobs) / sizeof(jobs[0]); i++)
		job_start(&jobs[i]);
	while (pool_size--)
		job_start(&worker);
}

/* PROGRAM SCENARIO [MILLISECONDS [FOLDER [POOL_SIZE]]] */
static inline int scenario_main(const struct scenario *scenario, int argc,
				char **argv)
{
	while (scenario->name &&
	       (argc < 2 || strcmp(scenario->name, argv[1]) != 0))
		scenario++;
	if (!scenario->name)
		errx(2, "no such scenario");
	if (argc > 2)
		duration = atoi(argv[2]) * MS;
	if (argc > 3)
		folder = argv[3];
	CHECK(chdir(folder));
	idle_threads_start(argc > 4 ? atoi(argv[4]) : 6);
	deadline = now() + duration;
	scenario->run();
	return 0;
}

#endif
