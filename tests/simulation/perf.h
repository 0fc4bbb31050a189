/* SPDX-License-Identifier: GPL-2.0 */
/* Simulated perf events and their rings. Every event sees every thread. */
#ifndef TESTS_SIMULATION_PERF_H
#define TESTS_SIMULATION_PERF_H

#include "filter.h"
#include "model/target_ops.h"

#define SIMULATED_PID 1000
#define SIMULATED_CPUS 2

struct origin {
	int32_t tid;
	uint64_t time_ns;
};

struct simulated_sample {
	uint32_t type; /* as in perf_event_attr, with config */
	uint64_t config;
	uint64_t address; /* its one kernel frame */
	const void *raw;
	uint32_t raw_size;
	const struct filter_field *fields;
	int fd; /* the only event that it is for, or 0 */
	bool even_if_disabled;
};

/* A sample takes as much of its ring as with a real copy of the stack. */
extern uint64_t perf_pads_stacks;
/* How many events can still be opened once a stack has been taken. */
extern uint64_t perf_late_opens;

/* Fills in the calls on events. A larger mapping than map_limit is refused. */
void perf_install(struct target_ops *ops, size_t map_limit, bool unprivileged);
void perf_exec(void);

void perf_sample(struct origin origin, const struct simulated_sample *sample);
/* A record that is no sample, to every event that asks for its type. */
void perf_record(struct origin origin, uint32_t type, uint16_t misc,
		 const void *body, size_t size);

/* Whether a ring that is polled has passed its watermark. */
bool perf_poll(struct pollfd *polls, size_t count);

/* The samples with a stack so far. */
uint64_t perf_stack_count(void);

#endif
