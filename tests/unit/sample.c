// SPDX-License-Identifier: GPL-2.0
/* A sample's registers and stack copy, laid out as perf_event_open(2) says. */
#include "base/macros.h"
#include "perf/sample.h"
#include "suite.h"

#define VALUE(reg) (0x1000 * ((uint64_t)(reg) + 1))

/* Ours, and two that a perf.data file may have. */
static const uint64_t masks[] = {
	ARCH_REG_MASK,
	BIT(ARCH_REG_PC) | BIT(ARCH_REG_SP),
	ARCH_REG_MASK | BIT(ARCH_REG_COUNT) | BIT(63),
};

START_TEST(each_register_has_its_own_value)
{
	const struct event_layout layout = {
		.role = EVENT_SWITCH,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.regs_mask = masks[_i],
	};
	uint64_t words[70] = { PERF_SAMPLE_REGS_ABI_64 };
	struct record record = {};
	const struct raw_stack *stack = &record.sample.stack;
	uint64_t *end = words + 1;
	const uint64_t *memory;
	struct cursor body;

	for (int reg = 0; reg < 64; reg++)
		if (masks[_i] & BIT(reg))
			*end++ = VALUE(reg);
	/* Room for two words of stack, of which one is filled. */
	*end++ = 2 * sizeof(*end);
	memory = end;
	end += 2;
	*end++ = sizeof(*end);
	body = cursor_over(words, (end - words) * sizeof(*end));

	ck_assert_int_eq(sample_decode(&layout, &body, &record), 0);
	ck_assert_uint_eq(body.left, 0);
	ck_assert_uint_eq(stack->regs_mask, masks[_i] & ARCH_REG_MASK);
	for (int reg = 0; reg < ARCH_REG_COUNT; reg++)
		ck_assert_uint_eq(stack->regs[reg],
				  masks[_i] & BIT(reg) ? VALUE(reg) : 0);
	ck_assert_ptr_eq(stack->memory, memory);
	ck_assert_uint_eq(stack->memory_size, sizeof(*end));
	ck_assert_uint_eq(stack->memory_limit, 2 * sizeof(*end));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_register_has_its_own_value, 0,
			    ARRAY_SIZE(masks));
}
