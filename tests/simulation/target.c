// SPDX-License-Identifier: GPL-2.0
/*
 * Linked with the tool, in place of the live target: a kernel with a virtual
 * clock. The words of the command are settings, NAME=NUMBER, and
 * site=STATE,MEAN_NS,WEIGHT,FROM_NS,UNTIL_NS,OFFSET_NS,ACTIVE_NS,FIRST_THREAD,
 * END_THREAD. The truth is printed at the end.
 */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/duration.h"
#include "perf.h"
#include "scheduler.h"

/* What each call takes. */
#define CALL_NS 200
#define DEVICE_FD 3

static uint64_t now_ns = 1000 * NS_PER_S, next_stall_ns;
/* The tool gets no CPU for stall_ns in each second. */
static uint64_t stall_ns, map_limit = SIZE_MAX;
/* As at perf_event_paranoid 2. */
static uint64_t unprivileged;
static int (*perf_ioctl)(struct target_ops *ops, int fd, unsigned long request,
			 void *argument);

int __wrap_live_target_launch(char **argv, bool divert,
			      struct target_ops **ops);
int __wrap_live_target_destroy(struct target_ops *ops);

static void pass(uint64_t ns)
{
	now_ns += ns;
	scheduler_run_until(now_ns);
}

static uint64_t read_clock(struct target_ops *ops, clockid_t clock)
{
	pass(CALL_NS);
	return now_ns;
}

static int print_task_file(FILE *out, const char *path)
{
	const struct simulated_thread *thread;
	char name[16];
	int tid;

	if (sscanf(path, "/proc/%*d/task/%d/%15s", &tid, name) != 2 &&
	    sscanf(path, "/proc/%d/%15s", &tid, name) != 2)
		return -ENOENT;
	thread = scheduler_find(tid);
	if (thread && !strcmp(name, "stat"))
		return fprintf(
			out,
			"%d (simulated) %c 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n",
			tid,
			"RSD"[thread->site && now_ns < thread->woken_ns ?
				      thread->site->state :
				      0]);
	if (thread && !strcmp(name, "schedstat"))
		return fprintf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			       thread->schedstat.cpu_ns,
			       thread->schedstat.queued_ns,
			       thread->schedstat.runs);
	if (thread && thread->site && !strcmp(name, "stack"))
		return fprintf(out, "[<0>] site_%td+0x8/0x100\n",
			       thread->site - program.sites);
	return -ENOENT;
}

static int print_file(FILE *out, const char *path)
{
	static const char *const files[][2] = {
		{ "/sys/devices/system/cpu/present", "0-1" },
		{ "/proc/self/status", "\nCapEff: ffffffffff" },
		{ "/proc/sys/kernel/osrelease", "simulated" },
		{ "/proc/sys/kernel/perf_event_paranoid", "-1" },
		{ SLEEPPROF_SYSFS "/layout_version", "1" },
		{ SLEEPPROF_SYSFS "/sched_switch_id", "1" },
		{ SLEEPPROF_SYSFS "/finish_id", "2" },
		{ SLEEPPROF_SYSFS "/totals_id", "3" },
		{ SLEEPPROF_SYSFS "/wake_id", "4" },
		{ "sched/sched_switch",
		  "name: sched_switch\nID: 1\nformat:\n"
		  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		  "\tfield:long prev_state;\toffset:8;\tsize:8;\tsigned:1;\n"
		  "\tfield:int prev_pid;\toffset:16;\tsize:4;\tsigned:1;\n\n"
		  "print fmt: \"\"" },
	};

	if (program.leaks_waking && !strcmp(path, "sched/sched_waking"))
		return fprintf(
			out,
			"name: sched_waking\nID: %d\nformat:\n"
			"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			"\tfield:int pid;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"\"\n",
			ID_WAKING);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (!strcmp(path, files[i][0]))
			return fprintf(out, "%s\n", files[i][1]);
	if (strcmp(path, "/proc/kallsyms") != 0)
		return print_task_file(out, path);
	for (int i = 0; i <= SITE_MAX; i++)
		fprintf(out, "%lx T site_%d\n", SITE_ADDRESS(i), i);
	return 0;
}

static char *read_all(struct target_ops *ops, enum target_query query,
		      const char *path, size_t limit, size_t *size)
{
	char *text;
	FILE *out = open_memstream(&text, size);
	int result;

	pass(CALL_NS);
	result = print_file(out, path);
	fclose(out);
	if (result >= 0)
		return text;
	free(text);
	return NULL;
}

static ssize_t read_some(struct target_ops *ops, enum target_query query,
			 const char *path, void *to, size_t limit)
{
	size_t size;
	char *text;

	if (query == QUERY_STAT)
		return strcmp(path, "/sys/kernel/btf/vmlinux") != 0 ? -ENOENT :
								      0;
	text = read_all(ops, query, path, limit, &size);
	if (!text)
		return -ENOENT;
	memcpy(to, text, MIN(size, limit));
	free(text);
	return (ssize_t)MIN(size, limit);
}

static int open_device(struct target_ops *ops, const char *path)
{
	return strcmp(path, SLEEPPROF_DEVICE) != 0 ? -ENOENT : DEVICE_FD;
}

static int take_snapshot(struct sleepprof_snapshot *snapshot)
{
	const struct simulated_thread *thread = scheduler_find(snapshot->tid);

	if (!thread)
		return -ESRCH;
	snapshot->global_tid = thread->tid;
	snapshot->global_tgid = SIMULATED_PID;
	snapshot->state = thread->acct.state;
	snapshot->flags = thread->site ? 0 : SLEEPPROF_FLAG_ON_CPU;
	snapshot->time_ns = now_ns;
	snapshot->since_ns = thread->acct.since_ns;
	snapshot->totals = thread->acct.totals;
	snapshot->runtime_ns = thread->schedstat.cpu_ns;
	return 0;
}

static int control(struct target_ops *ops, int fd, unsigned long request,
		   void *argument)
{
	pass(CALL_NS);
	if (fd != DEVICE_FD)
		return perf_ioctl(ops, fd, request, argument);
	if (request == SLEEPPROF_IOC_SNAPSHOT)
		return take_snapshot(argument);
	if (program.is_old)
		return -ENOTTY;
	listener.threshold_ns =
		((struct sleepprof_declaration *)argument)->threshold_ns;
	return 0;
}

static int bpf(struct target_ops *ops, enum bpf_request request, void *argument,
	       size_t size)
{
	const struct bpf_event *event = argument;

	pass(CALL_NS);
	if (request == BPF_REQUEST_SNAPSHOT)
		return take_snapshot(argument);
	if (request == BPF_REQUEST_LOAD) {
		listener.uses_bpf = true;
		listener.settings = ((struct bpf_load *)argument)->settings;
	} else if (request == BPF_REQUEST_CONNECT &&
		   event->output < OUTPUT_COUNT) {
		listener.outputs[event->output][event->cpu] = event->fd;
	} else if (request == BPF_REQUEST_THRESHOLD) {
		listener.threshold_ns = *(uint64_t *)argument;
	}
	return 0;
}

static int release(struct target_ops *ops)
{
	pass(CALL_NS);
	scheduler_exec(now_ns);
	next_stall_ns = now_ns + NS_PER_S / 2;
	return 0;
}

static bool wait_for_rings(struct target_ops *ops, struct pollfd *polls,
			   size_t count, uint64_t deadline_ns)
{
	while (!perf_poll(polls + 1, count - 1) && now_ns < deadline_ns &&
	       scheduler_next_ns() != UINT64_MAX)
		pass(MIN(scheduler_next_ns(), deadline_ns) - now_ns);
	if (now_ns >= next_stall_ns) {
		next_stall_ns += NS_PER_S;
		pass(stall_ns);
	}
	return scheduler_next_ns() == UINT64_MAX;
}

static void finish(struct target_ops *ops)
{
}

static int open_no_file(struct target_files *files,
			const struct target_path *where,
			struct target_file *file)
{
	return -ENOENT;
}

static size_t keep_program(struct target_files *files, int32_t pid, char *words,
			   size_t size)
{
	return strlen(words) + 1;
}

static void parse_setting(const char *word)
{
	const struct {
		const char *name;
		uint64_t *value;
	} settings[] = {
		{ "seed=", &program.seed },
		{ "length_ns=", &program.length_ns },
		{ "run_ns=", &program.run_ns },
		{ "threads=", &program.thread_count },
		{ "appended_size=", &program.appended_size },
		{ "stall_ns=", &stall_ns },
		{ "map_limit=", &map_limit },
		{ "pads_stacks=", &perf_pads_stacks },
		{ "late_opens=", &perf_late_opens },
		{ "is_old=", &program.is_old },
		{ "period_ns=", &program.period_ns },
		{ "is_periodic=", &program.is_periodic },
		{ "is_heavy_tailed=", &program.is_heavy_tailed },
		{ "queued_one_in=", &program.queued_one_in },
		{ "queued_ns=", &program.queued_ns },
		{ "stolen_percent=", &program.stolen_percent },
		{ "dropped_from_ns=", &program.dropped_from_ns },
		{ "leaks_waking=", &program.leaks_waking },
		{ "unprivileged=", &unprivileged },
	};
	struct sleep_site *site = &program.sites[program.site_count];

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (!strncmp(word, settings[i].name,
			     strlen(settings[i].name))) {
			*settings[i].value =
				strtoull(strchr(word, '=') + 1, NULL, 10);
			return;
		}
	}
	assert(program.site_count < SITE_MAX);
	program.site_count++;
	if (sscanf(word,
		   "site=%u,%" SCNu64 ",%u,%" SCNu64 ",%" SCNu64 ",%" SCNu64
		   ",%" SCNu64 ",%u,%u",
		   &site->state, &site->mean_ns, &site->weight, &site->from_ns,
		   &site->until_ns, &site->offset_ns, &site->active_ns,
		   &site->first_thread, &site->end_thread) != 9)
		abort();
}

int __wrap_live_target_launch(char **argv, bool divert,
			      struct target_ops **created)
{
	static struct target_files files = { .open = open_no_file,
					     .filter_arguments = keep_program };
	static struct target_ops ops = {
		.own_pids = { 2, 3 },
		.command_pid = SIMULATED_PID,
		.files = &files,
		.clock = read_clock,
		.read = read_some,
		.read_all = read_all,
		.open = open_device,
		.release = release,
		.wait = wait_for_rings,
		.bpf = bpf,
		.finish = finish,
	};

	while (*argv)
		parse_setting(*argv++);
	now_ns += program.seed * 1234567;
	perf_install(&ops, map_limit, unprivileged);
	perf_ioctl = ops.ioctl;
	ops.ioctl = control;
	*created = &ops;
	return 0;
}

int __wrap_live_target_destroy(struct target_ops *ops)
{
	printf("{\"stacks\": %" PRIu64 ", \"on_cpu_ns\": %" PRIu64
	       ", \"stolen_ns\": %" PRIu64 ", \"runqueue_ns\": %" PRIu64
	       ", \"sites\": [",
	       perf_stack_count(), program.on_cpu_ns, program.stolen_ns,
	       program.runqueue_ns);
	for (unsigned int i = 0; i < program.site_count; i++)
		printf("%s{\"time_ns\": %" PRIu64 ", \"count\": %" PRIu64 "}",
		       i ? ", " : "", program.sites[i].time_ns,
		       program.sites[i].count);
	puts("]}");
	return 0;
}
