// SPDX-License-Identifier: GPL-2.0
/*
 * Threads whose sleeps cross the edges of a window that opens after "ready".
 * A line on standard input wakes the early one and sends the late one to sleep.
 * It prints that moment, as "clock turn" on CLOCK_REALTIME, and "turned" when
 * the late one is asleep.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "asleep.h"

static sem_t turned, woken, never;
static pid_t late_tid;

static FRAME void asleep_before(void)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) != 1)
		exit(1);
}

static FRAME void awaiting_turn(void)
{
	sem_wait(&turned);
}

static FRAME void asleep_at_end(void)
{
	sem_wait(&never);
}

static FRAME void asleep_throughout(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	struct timespec until = { .tv_sec = time(NULL) + 600 };

	pthread_mutex_lock(&lock);
	pthread_cond_timedwait(&condition, &lock, &until);
}

/* A signal or a ptrace stop would make epoll_wait() give EINTR. */
static FRAME void event_loop(void)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, -1);
	puts("disturbed");
	fflush(stdout);
}

static void *early(void *unused)
{
	prctl(PR_SET_NAME, "early");
	asleep_before();
	site_print(&(struct site){ "turn", read_clock(CLOCK_REALTIME), 1 });
	sem_post(&turned);
	sem_wait(&woken);
	task_await_sleep(getpid(), late_tid);
	dprintf(STDOUT_FILENO, "turned\n");
	return NULL;
}

static void *late(void *unused)
{
	prctl(PR_SET_NAME, "late");
	awaiting_turn();
	late_tid = gettid();
	sem_post(&woken);
	asleep_at_end();
	return NULL;
}

static void *constant(void *unused)
{
	prctl(PR_SET_NAME, "constant");
	asleep_throughout();
	return NULL;
}

int main(void)
{
	void *(*const bodies[])(void *) = { early, late, constant };
	pthread_t thread;

	sem_init(&turned, 0, 0);
	sem_init(&woken, 0, 0);
	sem_init(&never, 0, 0);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, bodies[i], NULL);
	announce_when_asleep();
	event_loop();
	return 0;
}
