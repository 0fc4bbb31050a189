// SPDX-License-Identifier: GPL-2.0
/* What is read from /proc about who a task is. */
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "target/cgroup.h"
#include "target/container.h"
#include "suite.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *const cgroups[][2] = {
	{ "0::/system.slice/docker-" ID ".scope\n", "docker:0123456789ab" },
	{ "4:cpu:/\n3:pids:/docker/" ID "\n0::/\n", "docker:0123456789ab" },
	{ "0::/machine.slice/libpod-" ID ".scope/container",
	  "podman:0123456789ab" },
	{ "0::/machine.slice/libpod-conmon-" ID ".scope", "" },
	{ "0::/kubepods.slice/cri-containerd-" ID ".scope",
	  "containerd:0123456789ab" },
	{ "0::/lxc.payload.web/init.scope", "lxc:web" },
	{ "0::/system.slice/docker.service", "" },
};

START_TEST(containers)
{
	__cleanup(freep) char *text = strdup(cgroups[_i][0]);
	char name[CONTAINER_NAME_SIZE] = "";

	container_name(cgroup_parse(text).shown, name);
	ck_assert_str_eq(name, cgroups[_i][1]);
}
END_TEST

START_TEST(perf_goes_by_its_own_hierarchy)
{
	char legacy[] = "5:cpu:/a\n4:perf_event:/b\n0::/c\n";
	char unified[] = "5:cpu:/a\n0::/\n";

	ck_assert_str_eq(cgroup_parse(legacy).perf, "/b");
	ck_assert_str_eq(cgroup_parse(unified).perf, "/");
	ck_assert_ptr_null(cgroup_parse(NULL).perf);
}
END_TEST

START_TEST(status_with_and_without_pid_namespaces)
{
#define STATUS "Name:\ta\nTgid:\t70\nPid:\t71\nPPid:\t1\nUid:\t1\t2\t3\t4\n"
	struct proc_status status;

	ck_assert(!proc_parse_status(STATUS "NStgid:\t70\t5\nNSpid:\t71\t6\n",
				     &status));
	ck_assert(status.nested && status.pid == 70 && status.uid == 4);
	ck_assert(status.inner_pid == 5 && status.inner_tid == 6);
	ck_assert(!proc_parse_status(STATUS, &status));
	ck_assert(!status.nested && status.inner_tid == 71);
}
END_TEST

START_TEST(stat_with_a_bracket_in_the_name)
{
	struct proc_stat stat;

	ck_assert(!proc_parse_stat(
		"9 (a) R 1) S 4 5 6 7 -1 64 10 11 12 13 14 15 16 17 18 19 20 21 22 23",
		&stat));
	ck_assert_str_eq(stat.comm, "a) R 1");
	ck_assert(stat.parent_pid == 4 && stat.flags == 64);
	ck_assert_uint_eq(stat.start_ticks, 22);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, containers, 0, ARRAY_SIZE(cgroups));
	tcase_add_test(tests, perf_goes_by_its_own_hierarchy);
	tcase_add_test(tests, status_with_and_without_pid_namespaces);
	tcase_add_test(tests, stat_with_a_bracket_in_the_name);
}
