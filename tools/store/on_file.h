/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --on-file: runs a program for each file of a series, one at a time and in order. A
 * thread of its own does the waiting. Whatever goes wrong is reported and counted,
 * and leaves the file where it is.
 */
#ifndef STORE_ON_FILE_H
#define STORE_ON_FILE_H

#include <stdint.h>

#include "base/cleanup.h"
#include "base/duration.h"

struct on_file_limits {
	/* Beyond this many waiting files, the oldest is passed over. */
	unsigned int backlog;
	/* The time limit of one run. The program is then killed, with its process group. */
	uint64_t run_ns;
	/* The time limit for all the runs that are left at the end, together. */
	uint64_t end_ns;
};

#define ON_FILE_LIMITS                                     \
	((struct on_file_limits){ .backlog = 1000,         \
				  .run_ns = 60 * NS_PER_S, \
				  .end_ns = 15 * NS_PER_S })

struct on_file;

/*
 * Refuses a program that cannot be run. Call it before the capture raises its
 * priority, which the program would inherit.
 */
int on_file_create(const char *program, struct on_file_limits limits,
		   struct on_file **on_file);
/* Waits for the files that are left, up to limits.end_ns or an interrupt. */
void on_file_destroy(struct on_file *on_file);
DEFINE_CLEANUP(struct on_file *, on_file_destroy)

/* It never blocks. */
void on_file_add(struct on_file *on_file, const char *path);

uint64_t on_file_failures(const struct on_file *on_file);

#endif
