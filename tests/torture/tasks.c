// SPDX-License-Identifier: GPL-2.0
/*
 * tasks SCENE COUNT
 *
 * Tortures the table and the accounts, with all three events listened to and
 * snapshots being taken throughout.
 */
#include <sys/stat.h>

#include "torture.h"

#define CGROUP "/sys/fs/cgroup/sleepprof-torture"
#define CROWD 300

static int device;

static void listen_to_everything(void)
{
	static const char *const names[] = { "finish_id", "totals_id",
					     "wake_id" };

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			MUST(event_open(event_attr(names[i]), -1, cpu) >= 0);
	}
	device = device_open();
	thread_start(snapshot_sweep, NULL);
}

static void reap(pid_t child, int expected)
{
	int status;

	MUST(child > 0 && waitpid(child, &status, 0) == child);
	MUST(status == expected);
}

/* The new program checks that it still has the account of this very thread. */
static void *exec_self(void *unused)
{
	char origin[32];

	snprintf(origin, sizeof(origin), "%lu",
		 snapshot_check(device, gettid()));
	execl("/proc/self/exe", "tasks", "after-exec", origin, NULL);
	_exit(1);
}

/* An account left by an earlier task at this address would begin too early. */
static void live_briefly(int way, uint64_t born_after)
{
	if (snapshot_check(device, gettid()) < born_after)
		_exit(2);
	if (way == 0)
		exec_self(NULL);
	if (way == 1)
		pthread_join(thread_start(exec_self, NULL), NULL);
	if (way == 2)
		raise(SIGKILL);
	_exit(0);
}

static atomic_ulong pid_wraps;

static void *breed(void *count)
{
	pid_t last = 0;

	for (int i = 0; i < atoi(count) / 2; i++) {
		uint64_t began = now();
		pid_t child = fork();

		if (!child)
			live_briefly(i % 10, began);
		reap(child, i % 10 == 2 ? SIGKILL : 0);
		pid_wraps += child < last;
		last = child;
	}
	return NULL;
}

static void scene_births(const char *count)
{
	pthread_t other;

	listen_to_everything();
	other = thread_start(breed, (void *)count);
	breed((void *)count);
	pthread_join(other, NULL);
	witness();
	count_print("forks", atoi(count));
	count_print("execs by the leader", atoi(count) / 10);
	count_print("execs by another thread", atoi(count) / 10);
	count_print("pid wraps", pid_wraps / 2);
}

static pthread_barrier_t barrier;
static atomic_ulong untracked;

static void *crowd_member(void *born_after)
{
	for (int i = 0; i < 3; i++) {
		uint64_t origin = snapshot_check(device, gettid());

		MUST(!origin || origin >= *(uint64_t *)born_after);
		untracked += !origin;
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void scene_crowds(const char *count)
{
	pthread_t threads[CROWD];

	listen_to_everything();
	pthread_barrier_init(&barrier, NULL, CROWD);
	for (int round = 0; round < atoi(count) / CROWD; round++) {
		uint64_t began = now();

		for (int i = 0; i < CROWD; i++)
			threads[i] = thread_start(crowd_member, &began);
		for (int i = 0; i < CROWD; i++)
			pthread_join(threads[i], NULL);
	}
	count_print("threads", atoi(count));
	count_print("snapshots refused", untracked);
}

/* Every other cycle arms while the CPU is away. */
static void scene_hotplug(const char *count)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";

	thread_start(snapshot_sweep, NULL);
	for (int i = 0; i < atoi(count); i++) {
		MUST(file_write(FINISH_ENABLE, i % 2 ? "0" : "1"));
		MUST(file_write(online, "0"));
		MUST(file_write(FINISH_ENABLE, "1"));
		witness();
		MUST(file_write(online, "1"));
		witness();
	}
	MUST(file_write(FINISH_ENABLE, "0"));
	count_print("cycles", atoi(count));
}

static void wait_for_state(pid_t tid, uint32_t state)
{
	struct sleepprof_snapshot snapshot;
	int tries = 0;

	do {
		MUST(tries++ < 5000);
		nap(2 * MS);
		MUST(!snapshot_take(device, tid, &snapshot));
	} while (snapshot.state != state);
}

static void cgroup_set_frozen(bool frozen)
{
	char text[64];

	MUST(file_write(CGROUP "/cgroup.freeze", frozen ? "1" : "0"));
	while (!strstr(file_read(CGROUP "/cgroup.events", text, sizeof(text)),
		       frozen ? "frozen 1" : "frozen 0"))
		nap(MS);
}

/* The victim never sleeps of its own accord, and its totals may have no gap. */
static void scene_freezer(const char *count)
{
	uint64_t origin;
	char text[16];
	pid_t victim;

	listen_to_everything();
	victim = fork();
	if (!victim) {
		storm_start();
		for (;;)
			sched_yield();
	}
	snprintf(text, sizeof(text), "%d", victim);
	MUST(!mkdir(CGROUP, 0755) && file_write(CGROUP "/cgroup.procs", text));
	origin = snapshot_check(device, victim);
	for (int i = 0; i < atoi(count); i++) {
		cgroup_set_frozen(true);
		wait_for_state(victim, SLEEPPROF_STATE_INTERRUPTIBLE);
		cgroup_set_frozen(false);
		kill(victim, SIGSTOP);
		wait_for_state(victim, SLEEPPROF_STATE_STOPPED);
		kill(victim, SIGCONT);
		MUST(origin && snapshot_check(device, victim) == origin);
	}
	cgroup_set_frozen(true);
	kill(victim, SIGKILL);
	reap(victim, SIGKILL);
	MUST(!rmdir(CGROUP));
	count_print("freezes", atoi(count));
	count_print("stops", atoi(count));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "births", scene_births },
		{ "crowds", scene_crowds },
		{ "hotplug", scene_hotplug },
		{ "freezer", scene_freezer },
	};

	if (argc == 3 && !strcmp(argv[1], "after-exec"))
		return snapshot_check(device_open(), gettid()) !=
		       strtoull(argv[2], NULL, 10);
	return torture_run(scenes, ARRAY_SIZE(scenes), argc, argv);
}
