// SPDX-License-Identifier: GPL-2.0
/* perf_open() against kernels of other ages, which answer as the real ones do. */
#include <errno.h>
#include <unistd.h>

#include "perf/open.h"
#include "suite.h"

static struct {
	uint32_t size;
	bool has_inherit_thread;
	bool has_lost;
	int refusal;
} age;
static struct perf_event_attr accepted;

static int pretend_open(struct target_ops *ops, struct perf_event_attr *attr,
			int pid, int cpu, unsigned long flags)
{
	for (size_t i = age.size; i < attr->size; i++) {
		if (((const char *)attr)[i]) {
			attr->size = age.size;
			return -E2BIG;
		}
	}
	if ((attr->inherit_thread && !age.has_inherit_thread) ||
	    ((attr->read_format & PERF_FORMAT_LOST) && !age.has_lost))
		return -EINVAL;
	if (attr->namespaces || age.refusal)
		return age.refusal ?: -EACCES;
	accepted = *attr;
	return 3;
}

static void pretend_close(struct target_ops *ops, int fd)
{
}

static int open_everything(void)
{
	struct target_ops ops = { .perf_event_open = pretend_open,
				  .close = pretend_close };
	struct perf_kernel kernel = { .ops = &ops };
	struct perf_event_attr attr = perf_dummy_attr();

	attr.mmap2 = 1;
	attr.inherit_thread = 1;
	attr.namespaces = 1;
	attr.read_format = PERF_FORMAT_LOST;
	attr.sample_max_stack = 127;
	return perf_try(&kernel, &attr, PERF_SCOPE_SELF, 0);
}

START_TEST(newer_kernel_gets_all_that_we_may_ask)
{
	age = (__typeof__(age)){ 144, true, true, 0 };
	ck_assert_int_eq(open_everything(), 0);
	ck_assert(accepted.inherit_thread && accepted.read_format &&
		  accepted.sample_max_stack);
	ck_assert(!accepted.namespaces);
}
END_TEST

START_TEST(older_kernel_gets_what_it_capability)
{
	age = (__typeof__(age)){ PERF_ATTR_SIZE_VER4, false, false, 0 };
	ck_assert_int_eq(open_everything(), 0);
	ck_assert(!accepted.inherit_thread && !accepted.read_format &&
		  !accepted.sample_max_stack);
	ck_assert(accepted.mmap2 && accepted.use_clockid);
	ck_assert_uint_eq(accepted.size, PERF_ATTR_SIZE_VER4);
}
END_TEST

START_TEST(refusal_is_passed_on)
{
	age = (__typeof__(age)){ 144, true, true, -EPERM };
	ck_assert_int_eq(open_everything(), -EPERM);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, newer_kernel_gets_all_that_we_may_ask);
	tcase_add_test(tests, older_kernel_gets_what_it_capability);
	tcase_add_test(tests, refusal_is_passed_on);
}
