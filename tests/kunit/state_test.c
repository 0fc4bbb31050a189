// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>

#include "state.h"

struct state_case {
	const char *name;
	unsigned int raw;
	int exit_state;
	u32 encoded;
};

/* The numbers are those in sched_switch's format file. */
static const struct state_case state_cases[] = {
	{ "running", TASK_RUNNING, 0, 0x0 },
	{ "interruptible", TASK_INTERRUPTIBLE, 0, 0x1 },
	{ "freezable", TASK_INTERRUPTIBLE | TASK_FREEZABLE, 0, 0x1 },
	{ "uninterruptible", TASK_UNINTERRUPTIBLE, 0, 0x2 },
	{ "killable", TASK_KILLABLE, 0, 0x2 },
	{ "rt lock", TASK_RTLOCK_WAIT, 0, 0x2 },
	{ "frozen", TASK_FROZEN, 0, 0x2 },
	{ "stopped", TASK_STOPPED, 0, 0x4 },
	{ "traced", TASK_TRACED, 0, 0x8 },
	{ "dead", TASK_DEAD, EXIT_DEAD, 0x10 },
	{ "zombie", TASK_DEAD, EXIT_ZOMBIE, 0x20 },
	{ "parked", TASK_PARKED, 0, 0x40 },
	{ "idle", TASK_IDLE, 0, 0x80 },
	{ "idle and freezable", TASK_IDLE | TASK_FREEZABLE, 0, 0x80 },
};

KUNIT_ARRAY_PARAM_DESC(state, state_cases, name);

static void encodes_as_sched_switch(struct kunit *test)
{
	const struct state_case *state = test->param_value;
	u32 encoded = state_encode(false, state->raw, state->exit_state);

	KUNIT_EXPECT_EQ(test, encoded, state->encoded);
	KUNIT_EXPECT_EQ(test, state_is_runnable(encoded),
			state->raw == TASK_RUNNING);
}

static void preemption_hides_the_raw_state(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, state_encode(true, TASK_RUNNING, 0), 0x100);
	KUNIT_EXPECT_EQ(test, state_encode(true, TASK_KILLABLE, 0), 0x100);
	KUNIT_EXPECT_TRUE(test, state_is_runnable(0x100));
}

static void unknown_is_not_runnable(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, state_is_runnable(SLEEPPROF_STATE_UNKNOWN));
}

static struct kunit_case cases[] = { KUNIT_CASE_PARAM(encodes_as_sched_switch,
						      state_gen_params),
				     KUNIT_CASE(preemption_hides_the_raw_state),
				     KUNIT_CASE(unknown_is_not_runnable),
				     {} };

static struct kunit_suite suite = { .name = "sleepprof_state",
				    .test_cases = cases };
kunit_test_suite(suite);
