// SPDX-License-Identifier: GPL-2.0
/* A process whose thread is preempted in clone(), until the tool leaves the CPU. */
#include "capture/attach.h"

#include <string.h>

#include "suite.h"

static bool cloned;
static uint32_t attached;

static uint64_t read_clock(struct target_ops *ops, clockid_t clock)
{
	return 0;
}

static char *list_tasks(struct target_ops *ops, enum target_query query,
			const char *path, size_t limit, size_t *size)
{
	char *names = calloc(2, sizeof("/1"));

	memcpy(names, "/1\0/2", 2 * sizeof("/1"));
	*size = (1 + cloned) * sizeof("/1");
	return names;
}

/* The first wait also takes a Ctrl-C. */
static bool leave_cpu(struct target_ops *ops, struct pollfd *polls,
		      size_t count, uint64_t deadline_ns)
{
	bool first = !cloned;

	cloned |= deadline_ns > target_now(ops);
	return first;
}

static int note_thread(struct capture *capture, int32_t tid)
{
	attached |= BIT(tid);
	return 0;
}

START_TEST(child_of_a_clone_under_way_is_attached)
{
	struct target_ops ops = { .clock = read_clock,
				  .read_all = list_tasks,
				  .wait = leave_cpu };
	struct target_options options = { .no_children = true };
	struct target target = { .ops = &ops,
				 .options = &options,
				 .kind = TARGET_PROCESSES };
	struct plan plan = { .scope = SCOPE_PROCESSES };
	struct capture capture = { .ops = &ops, .plan = &plan };

	ck_assert(!array_push(&options.pids.ids, 1));
	ck_assert(!attach_each_thread(&capture, &target, note_thread));
	id_list_deinit(&options.pids);

	ck_assert_uint_eq(attached, BIT(1) | BIT(2));
	ck_assert_msg(capture_wait(&capture, UINT64_MAX), "Ctrl-C was dropped");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, child_of_a_clone_under_way_is_attached);
}
