// SPDX-License-Identifier: GPL-2.0
/*
 * module_snapshot SCENE [ARGUMENT]
 *
 * Takes snapshots of tasks that it starts, and prints one JSON line for each.
 */
#include <asm/perf_regs.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "listener.h"

#ifdef __aarch64__
/* There a task forgets its system call before it takes a signal. */
#define STOPPED_READ (-1)
static const int system_call_regs[] = {
	0, 1, 2, 3, 4, 5, PERF_REG_ARM64_SP, PERF_REG_ARM64_PC
};
#else
#define STOPPED_READ SYS_read
static const int system_call_regs[] = {
	PERF_REG_X86_DI, PERF_REG_X86_SI, PERF_REG_X86_DX, PERF_REG_X86_R10,
	PERF_REG_X86_R8, PERF_REG_X86_R9, PERF_REG_X86_SP, PERF_REG_X86_IP,
};
#endif

static int device;

static void error_print(const char *line, int error)
{
	printf("{\"line\": \"%s\", \"error\": \"%s\"}\n", line,
	       error ? strerrorname_np(error) : "");
}

static void attempt(const char *line, pid_t tid)
{
	struct sleepprof_snapshot snapshot;

	error_print(line, snapshot_take(device, tid, &snapshot));
}

/* "regs" is laid out as /proc/TID/syscall is, less the call's number. */
static void describe(const char *line, pid_t tid)
{
	struct sleepprof_snapshot snapshot;
	uint64_t began = now();
	char path[64], text[256];

	MUST(!snapshot_take(device, tid, &snapshot));
	printf("{\"line\": \"%s\", \"began\": %lu, \"ended\": %lu, \"tid\": %d, \"global_tid\": %d, \"global_tgid\": %d, ",
	       line, began, now(), tid, snapshot.global_tid,
	       snapshot.global_tgid);
	printf("\"state\": %u, \"flags\": %u, \"time_ns\": %llu, \"since_ns\": %llu, \"sum\": %lu, \"regs\": \"",
	       snapshot.state, snapshot.flags, snapshot.time_ns,
	       snapshot.since_ns, totals_sum(&snapshot.totals));
	for (size_t i = 0; i < ARRAY_SIZE(system_call_regs); i++)
		printf(" 0x%llx", snapshot.regs[system_call_regs[i]]);
	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	file_read(path, text, sizeof(text));
	printf("\", \"proc\": \"%.*s\"}\n", (int)strcspn(text, "\n"), text);
}

/* The child waits in read() until we exit. With @program, it has run that. */
static pid_t sleeper_start(const char *program)
{
	int ends[2];
	pid_t child;
	char byte;

	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	child = fork();
	if (!child) {
		close(ends[1]);
		dup2(ends[0], STDIN_FILENO);
		if (program)
			execl(program, program, "idle", NULL);
		_exit(read(STDIN_FILENO, &byte, 1));
	}
	close(ends[0]);
	MUST(!program || read(ends[1], &byte, 1) == 1);
	return child;
}

static pid_t sleeper_settle(void)
{
	pid_t child = sleeper_start(NULL);

	wait_until_in(child, SYS_read);
	return child;
}

static void scene_idle(const char *unused)
{
	char byte;

	MUST(write(STDIN_FILENO, "", 1) == 1);
	_exit(read(STDIN_FILENO, &byte, 1));
}

static void scene_views(const char *unused)
{
	pid_t old = sleeper_settle(), young;
	uint64_t began = now();
	siginfo_t info;

	listener_open("totals_id", 0, NULL);
	printf("{\"line\": \"arming\", \"began\": %lu, \"ended\": %lu}\n",
	       began, now());
	young = sleeper_settle();
	describe("old", old);
	describe("young", young);
	describe("self", gettid());
	kill(young, SIGSTOP);
	waitid(P_PID, young, &info, WSTOPPED);
	wait_until_in(young, STOPPED_READ);
	describe("stopped", young);
	kill(young, SIGKILL);
}

static void remap_for_ever(void)
{
	const size_t size = 16 << 20;

	for (;;) {
		void *area = mmap(NULL, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
				  -1, 0);

		MUST(area != MAP_FAILED && !munmap(area, size));
	}
}

static void count_locked(const char *line, pid_t tid)
{
	struct sleepprof_snapshot snapshot;
	int locked = 0;

	for (int i = 0; i < 50; i++) {
		nap(2 * MS);
		MUST(!snapshot_take(device, tid, &snapshot));
		locked += !!(snapshot.flags & SLEEPPROF_FLAG_MMAP_LOCKED);
	}
	printf("{\"line\": \"%s\", \"locked\": %d}\n", line, locked);
}

/* The child spends nearly all of its time under its mmap lock. */
static void scene_mapping(const char *unused)
{
	pid_t idle = sleeper_settle(), busy = fork();

	if (!busy)
		remap_for_ever();
	listener_open("totals_id", 0, NULL);
	count_locked("idle", idle);
	count_locked("busy", busy);
	kill(busy, SIGKILL);
}

static void scene_errors(const char *unused)
{
	struct sleepprof_snapshot twice[2] = {};
	pid_t child = sleeper_settle();
	siginfo_t info;

	attempt("unarmed", child);
	listener_open("totals_id", 0, NULL);
	attempt("armed", child);
	attempt("zero", 0);
	attempt("negative", -1);
	kill(child, SIGKILL);
	waitid(P_PID, child, &info, WEXITED | WNOWAIT);
	attempt("zombie", child);
	wait(NULL);
	attempt("reaped", child);
	error_print("bad address",
		    ioctl(device, SLEEPPROF_IOC_SNAPSHOT, NULL) ? errno : 0);
	error_print("bad command",
		    ioctl(device, SLEEPPROF_IOC_SNAPSHOT + 1, twice) ? errno :
								       0);
	error_print("no size",
		    ioctl(device, SLEEPPROF_IOC_SNAPSHOT, twice) ? errno : 0);

	twice->tid = gettid();
	twice->size = offsetof(struct sleepprof_snapshot, time_ns);
	MUST(!ioctl(device, SLEEPPROF_IOC_SNAPSHOT, twice));
	MUST(twice->global_tid && !twice->time_ns);
	twice->size = sizeof(twice);
	MUST(!ioctl(device, SLEEPPROF_IOC_SNAPSHOT, twice));
	MUST(twice->size == sizeof(*twice) && !twice[1].size);
}

/* An event that perf refuses proves nothing, so the attempt follows anyway. */
static void attempt_with(const char *line, struct perf_event_attr attr,
			 pid_t watched, int cpu, pid_t tid)
{
	int fd;

	attr.disabled = 1;
	attr.sample_type = PERF_SAMPLE_PERIOD;
	fd = event_open(attr, watched, cpu);
	attempt(line, tid);
	close(fd);
}

static void *attempt_from_thread(void *tid)
{
	attempt("another thread's event", *(pid_t *)tid);
	return NULL;
}

static void attempt_inherited(const char *setuid_copy)
{
	struct perf_event_attr attr = event_attr("finish_id");
	pid_t child;

	attr.inherit = 1;
	attr.disabled = 1;
	event_open(attr, 0, 0);
	child = sleeper_settle();
	attempt("inherited", child);
	pthread_join(thread_start(attempt_from_thread, &child), NULL);

	attempt("after a setuid exec", sleeper_start(setuid_copy));
}

/* Root keeps the module armed, while an ordinary user tries. */
static void scene_guard(const char *setuid_copy)
{
	struct perf_event_attr ours = event_attr("finish_id"), blind = ours;
	pid_t roots = sleeper_settle(), child, sibling;
	int status;

	listener_open("totals_id", 0, NULL);
	if (fork()) {
		wait(&status);
		exit(status != 0);
	}
	MUST(!setgid(NOBODY) && !setuid(NOBODY) && !prctl(PR_SET_DUMPABLE, 1));
	child = sleeper_settle();
	sibling = sleeper_settle();
	blind.exclude_kernel = 1;

	attempt("no event", child);
	attempt_with("attached", ours, child, -1, child);
	attempt("closed again", child);
	attempt_with("attached to a sibling", ours, sibling, -1, child);
	attempt_with("exclude_kernel", blind, child, -1, child);
	attempt_with("not our event", event_attr("sched_switch_id"), child, -1,
		     child);
	attempt_with("root's task", ours, roots, -1, roots);
	attempt_with("CPU-wide", ours, -1, 0, roots);
	attempt_with("CPU-wide exclude_kernel", blind, -1, 0, roots);
	attempt_inherited(setuid_copy);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "views", scene_views },   { "mapping", scene_mapping },
		{ "errors", scene_errors }, { "guard", scene_guard },
		{ "idle", scene_idle },
	};

	device = device_open();
	return scene_play(scenes, ARRAY_SIZE(scenes), argc, argv);
}
