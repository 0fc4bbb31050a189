/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the workloads share. Each times its own waits, and prints them as
 * "clock NAME NANOSECONDS COUNT" for a test to compare with the report.
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#define US 1000ULL
#define MS 1000000ULL
#define SECOND 1000000000ULL

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

struct site {
	const char *name;
	uint64_t ns;
	uint64_t count;
};

static inline uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* The C library hides it without _GNU_SOURCE. */
#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD 1
#endif

/* Of the calling thread. */
static inline long voluntary_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static inline void spin(uint64_t ns)
{
	uint64_t end = now() + ns;

	while (now() < end)
		;
}

static inline __attribute__((always_inline)) void nap(uint64_t ns)
{
	struct timespec time = { ns / SECOND, ns % SECOND };

	nanosleep(&time, NULL);
}

#define TIMED(site, statement)               \
	do {                                 \
		uint64_t began = now();      \
		statement;                   \
		(site)->ns += now() - began; \
		(site)->count++;             \
	} while (0)

/* The same, less the CPU time. */
#define OFF_CPU(site, statement)                                         \
	do {                                                             \
		uint64_t cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);      \
		TIMED(site, statement);                                  \
		(site)->ns -= read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu; \
	} while (0)

static inline void site_print(const struct site *site)
{
	printf("clock %s %llu %llu\n", site->name, (unsigned long long)site->ns,
	       (unsigned long long)site->count);
	fflush(stdout);
}

#endif
