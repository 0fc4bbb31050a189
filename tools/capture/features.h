/* SPDX-License-Identifier: GPL-2.0 */
/* What this kernel lets this user do, found by trying, and what would lift it. */
#ifndef CAPTURE_FEATURES_H
#define CAPTURE_FEATURES_H

#include <unistd.h>

#include "base/array.h"
#include "perf/open.h"

/* Each includes those before it. */
enum access {
	ACCESS_NONE,
	/* Switch records of our own tasks. */
	ACCESS_TIMES,
	/* Samples taken in the kernel, and so stacks. */
	ACCESS_STACKS,
	ACCESS_CPU_WIDE,
	/* The fields of the kernel's tracepoints. */
	ACCESS_FIELDS,
};

struct features {
	struct perf_kernel perf;
	enum access access;
	int perf_error; /* behind ACCESS_NONE */
	long long paranoid;
	long long max_stack; /* frames in a callchain */
	bool has_cgroup_ids;
	/* Of the effective set, and only those that count outside a user namespace. */
	uint64_t capabilities;
	bool in_user_namespace;
	size_t descriptor_limit;
	bool global_ids; /* ours is the initial pid namespace */
	char release[65];
	/* Present ones, which may be offline. */
	ARRAY(int) cpus;
};

int features_init(struct target_ops *ops, struct features *features);
void features_deinit(struct features *features);

struct advice {
	char text[256];
};

/* How to gain a capability. Root can lack one too, as in a container. */
#define ADVISE_CAPABILITY(name) \
	(geteuid() ? "run under sudo" : "run with " #name)

/* Why we lack that access, and the command that gives it. */
struct advice features_advise_access(const struct features *features,
				     enum access wanted);

/* "integrity" or "confidentiality"; NULL if the kernel is not locked down. */
const char *features_lockdown(struct target_ops *ops);

#endif
