// SPDX-License-Identifier: GPL-2.0
/* A gate may make the stock back end cheaper, and must change nothing else. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/gate.h"
#include "source/plan.h"
#include "suite.h"

#define RING_SIZE (1 << 20)

/* A case's number has a bit for each. */
enum choice {
	WAKERS,
	ON_CPU,
	ROOT,
	CHOICE_COUNT
};

static struct plan plain, gated;

static void make_both(struct wishes wishes, enum access access)
{
	struct machine machine = { .access = access, .max_stack = 127 };

	machine.tracepoints.sched_switch.state.size = 8;
	machine.tracepoints.sched_waking.tid.size = 4;
	plan_make(&plain, &machine, &wishes, RING_SIZE);
	machine.has_gates = true;
	plan_make(&gated, &machine, &wishes, RING_SIZE);
}

/* The levels at which it writes to its ring. Only samples need an open gate. */
static uint32_t writing_levels(const struct event_plan *event)
{
	if (event->gated && event->layout.role != EVENT_OTHER)
		return event->levels & gated.events[0].levels;
	return event->levels;
}

START_TEST(same_records_at_every_level)
{
	make_both((struct wishes){ .reach = REACH_COMMAND,
				   .wakers = _i & BIT(WAKERS),
				   .on_cpu = _i & BIT(ON_CPU) },
		  _i & BIT(ROOT) ? ACCESS_FIELDS : ACCESS_STACKS);

	ck_assert(gated.has_gate && !plain.has_gate);
	ck_assert(!(gated.events[0].levels & BIT(LEVEL_SHUT)));
	ck_assert_uint_eq(gated.count, plain.count + 1);
	for (size_t i = 0; i < plain.count; i++) {
		const struct event_plan *event = &gated.events[i + 1];

		ck_assert(!plain.events[i].gated);
		ck_assert_str_eq(event->name, plain.events[i].name);
		ck_assert_uint_eq(writing_levels(event),
				  plain.events[i].levels);
		ck_assert_uint_eq(event->attr.enable_on_exec,
				  event->levels & BIT(LEVEL_EXACT));
		ck_assert(event->gated || !event->attr.context_switch);
	}
}
END_TEST

static const struct wishes ungated[] = {
	{ .reach = REACH_PROCESSES },
	{ .reach = REACH_THREADS },
	{ .reach = REACH_CPUS },
	{ .reach = REACH_COMMAND, .exact = true },
	{ .reach = REACH_COMMAND, .module = true },
};

START_TEST(other_captures_get_no_gate)
{
	make_both(ungated[_i], ACCESS_FIELDS);
	ck_assert(!gated.has_gate);
	ck_assert_uint_eq(gated.count, plain.count);
	ck_assert(gated.events[0].attr.task);
}
END_TEST

static int open_no_members(struct perf_event_attr *attr, int pid, int cpu,
			   int leader, unsigned long flags)
{
	return leader < 0 ? dup(STDERR_FILENO) : -EINVAL;
}

/* An event whose ring can be mapped, and stays empty. */
static int open_silent(struct perf_event_attr *attr, int pid, int cpu,
		       int leader, unsigned long flags)
{
	return open("/dev/zero", O_RDWR | O_CLOEXEC);
}

START_TEST(kernel_that_passes_no_records_is_found_out)
{
	struct perf_kernel refusing = { .open = open_no_members };
	struct perf_kernel silent = { .open = open_silent };

	ck_assert(!gate_passes_records(&refusing));
	ck_assert(!gate_passes_records(&silent));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, same_records_at_every_level, 0,
			    BIT(CHOICE_COUNT));
	tcase_add_loop_test(tests, other_captures_get_no_gate, 0,
			    ARRAY_SIZE(ungated));
	tcase_add_test(tests, kernel_that_passes_no_records_is_found_out);
}
