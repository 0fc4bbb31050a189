// SPDX-License-Identifier: GPL-2.0
/* Sleeps beneath one kind of frame or another: "frames KIND [ARG...]". */
#include <dlfcn.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "asleep.h"
#include "stubs.h"
#include "workload.h"

#define PAUSE_MS 30
#define PAUSE (PAUSE_MS * MS)
#define KIB 1024

FRAME static void f(void)
{
	nap(PAUSE); /* line of f */
}

FRAME static void g(void)
{
	f(); /* line of g */
}

FRAME static void four_ways(void)
{
	struct itimerspec once = { .it_value.tv_nsec = 10 * PAUSE };
	struct timespec pause = { .tv_nsec = PAUSE };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0), word = 0;
	uint64_t ticks;

	timerfd_settime(timer, 0, &once, NULL);
	if (read(timer, &ticks, sizeof(ticks)) < 0)
		exit(1);
	poll(NULL, 0, PAUSE_MS);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &pause);
	nanosleep(&pause, NULL);
}

FRAME static void handler(int number)
{
	g();
}

FRAME static void interrupted(int flags)
{
	static char room[64 * KIB];
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

/* It outlives the first thread. */
FRAME static void *worker(void *first)
{
	pthread_join((pthread_t)first, NULL);
	g();
	return NULL;
}

FRAME static void deep(int kib)
{
	volatile char room[KIB - 16];

	room[0] = 0;
	if (kib > 1) {
		deep(kib - 1);
	} else {
		/* These end before a snapshot could take a larger copy. */
		for (int i = 0; i < 10; i++)
			nap(MS);
		g();
	}
	room[1] = room[0];
}

/* No page of the buffer is ever written. */
FRAME static void hollow(int rounds, uint64_t ns)
{
	char buffer[24 * KIB];

	__asm__ volatile("" : : "r"(buffer));
	while (rounds--)
		nap(ns);
}

FRAME static void *hollow_thread(void *words)
{
	char **argv = words;

	hollow(atoi(argv[0]), atoi(argv[1]) * MS);
	return NULL;
}

FRAME static void vast(int rounds)
{
	volatile char buffer[80 * KIB];

	for (size_t i = 0; i < sizeof(buffer); i += KIB)
		buffer[i] = 0;
	while (rounds--)
		nap(10 * MS);
}

FRAME static void early(void)
{
	vast(60);
}

FRAME static void late(void)
{
	vast(30);
}

FRAME static int child(void *unused)
{
	g();
	return 0;
}

/* As posix_spawn() does it. */
FRAME static void spawn(void)
{
	static char room[64 * KIB] __attribute__((aligned(16)));

	clone(child, room + sizeof(room), CLONE_VM | CLONE_VFORK | SIGCHLD,
	      NULL);
	wait(NULL);
}

/* Each library takes the address of the one before. */
FRAME static void plugins(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);
		void (*enter)(void (*)(void)) = dlsym(library, "enter");

		printf("%p\n", enter);
		enter(g);
		dlclose(library);
	}
}

FRAME static void read_the_clock(void)
{
	spin(10 * PAUSE);
}

FRAME static void stuck(void)
{
	volatile char room[300];

	room[0] = 0;
	announce_when_asleep();
	pause();
	room[1] = room[0];
}

/* The seventh argument goes on the stack, below where the prologue ends. */
FRAME static void stuck_in_futex(void)
{
	int word = 0;

	announce_when_asleep();
	syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL, NULL, 0);
}

FRAME int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(kind, "four")) {
		four_ways();
		if (argc > 2 && dprintf(STDOUT_FILENO, "done\n") > 0)
			pause();
	} else if (!strcmp(kind, "signal")) {
		interrupted(argc > 2 ? SA_ONSTACK : 0);
	} else if (!strcmp(kind, "thread")) {
		pthread_create(&thread, NULL, worker, (void *)pthread_self());
		pthread_exit(NULL);
	} else if (!strcmp(kind, "deep")) {
		deep(atoi(argv[2]));
	} else if (!strcmp(kind, "hollow")) {
		pthread_create(&thread, NULL, hollow_thread, argv + 2);
		pthread_join(thread, NULL);
	} else if (!strcmp(kind, "vast")) {
		early();
		late();
	} else if (!strcmp(kind, "spawn")) {
		spawn();
	} else if (!strcmp(kind, "plugins")) {
		plugins(argv + 2);
	} else if (!strcmp(kind, "clock")) {
		read_the_clock();
	} else if (!strcmp(kind, "stuck")) {
		stuck();
	} else if (!strcmp(kind, "stuck_in_futex")) {
		stuck_in_futex();
	} else if (!strcmp(kind, "assembly")) {
		with_pointer(g);
		without_pointer(g);
		obscure(g);
	} else if (!strcmp(kind, "exec")) {
		f();
		execv(argv[2], argv + 2);
		exit(1);
	} else {
		g(); /* line of main */
	}
	return 0;
}
