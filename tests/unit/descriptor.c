// SPDX-License-Identifier: GPL-2.0
/* Which looks at a descriptor of our own prove what it was during a sleep. */
#include <fcntl.h>
#include <unistd.h>

#include "base/duration.h"
#include "target/descriptor.h"
#include "suite.h"
#include "target/live.h"

static struct descriptors *descriptors;
static struct target_ops *ops;
static int fd;

static void set_up(void)
{
	ck_assert(!live_target_create(&ops));
	descriptors = descriptors_create(ops);
	fd = open("/dev/null", O_RDONLY);
	ck_assert(descriptors && fd >= 0);
	ck_assert(!descriptors_follow(descriptors, getpid()));
}

static void tear_down(void)
{
	descriptors_destroy(descriptors);
	live_target_destroy(ops);
	close(fd);
}

static void look(void)
{
	ck_assert(!descriptors_poll(descriptors, getpid(), fd));
}

static struct open_file *find(uint64_t from_ns, uint64_t to_ns)
{
	struct open_file *file;

	ck_assert(!descriptors_find(descriptors, getpid(), fd, from_ns, to_ns,
				    &file));
	return file;
}

START_TEST(look_inside_a_sleep_is_proof)
{
	uint64_t from_ns = clock_now(), to_ns;
	const struct open_file *file;

	look();
	to_ns = clock_now();
	/* So many that the first is no longer among the recent ones. */
	for (int i = 0; i < 8; i++)
		look();
	file = find(from_ns, to_ns);
	ck_assert(file && file->proven);
	ck_assert_str_eq(file->link, "/dev/null");
}

/* We may be preempted between reading the link and reading the clock. */
START_TEST(look_that_only_ends_inside_a_sleep_is_no_proof)
{
	uint64_t ended_ns;

	look();
	ended_ns = find(0, clock_now())->recent[0].to_ns;
	look();
	ck_assert_ptr_null(find(ended_ns - 1, ended_ns + 1));
}

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, look_inside_a_sleep_is_proof);
	tcase_add_test(tests, look_that_only_ends_inside_a_sleep_is_no_proof);
}
