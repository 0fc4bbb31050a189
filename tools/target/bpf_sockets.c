// SPDX-License-Identifier: GPL-2.0
#include "target/bpf_sockets.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <rules/watch.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "target/bpf_iterator.h"
#include "target/bpf_names.h"
#include "target/tracepoint.h"

/* Each list ends with NULL. */
static const char *const common_programs[] = { "on_tcp_listen",
					       "on_unix_listen", "scan_files",
					       "sweep_sockets", NULL };
/* Writes come last, so that none is seen without the read that it answers. */
static const char *const kprobe_hooks[] = { "on_tcp_state", "on_readable",
					    "on_tcp_read",  "on_unix_read",
					    "on_tcp_push",  NULL };
static const char *const raw_hooks[] = { "on_tcp_state", "on_data_ready",
					 "on_receive", "on_send", NULL };
static const char *const perf_hooks[] = { "on_perf_tcp_state",
					  "on_perf_data_ready",
					  "on_perf_receive", "on_perf_send",
					  NULL };

/* Nothing in BTF tells whether raw tracepoints can be preempted. */
static const char *const *choose_hooks(bool has_tracepoints)
{
	struct utsname kernel;

	if (!has_tracepoints)
		return kprobe_hooks;
	return !uname(&kernel) && strverscmp(kernel.release, "7.0") < 0 ?
		       raw_hooks :
		       perf_hooks;
}

static void set_loaded(const struct bpf_sockets *sockets,
		       const char *const *names, bool loaded)
{
	for (; *names; names++)
		bpf_program__set_autoload(
			program_named(sockets->object, *names), loaded);
}

static int set_size(const struct bpf_sockets *sockets, const char *name,
		    uint32_t count)
{
	return bpf_map__set_max_entries(map_named(sockets->object, name),
					MAX(count, 1));
}

int bpf_sockets_configure(struct bpf_sockets *sockets,
			  struct bpf_object *object,
			  struct request_sizes *sizes)
{
	int cpus = libbpf_num_possible_cpus();
	bool wanted = sizes->buckets;

	if (cpus < 0)
		return cpus;
	sizes->cpu_steps = wanted ? request_cpu_steps(cpus) : 0;
	sockets->object = object;
	sockets->logs = (struct request_logs){ .sizes = *sizes, .cpus = cpus };
	set_loaded(sockets, common_programs, wanted);
	set_loaded(sockets, kprobe_hooks, false);
	set_loaded(sockets, raw_hooks, false);
	set_loaded(sockets, perf_hooks, false);
	set_loaded(sockets, choose_hooks(sockets->has_tracepoints), wanted);
	return set_size(sockets, "socket_buckets", sizes->buckets) ?:
		       set_size(sockets, "connections", sizes->buckets * BUCKET_WAYS) ?:
		       set_size(sockets, "request_records", sizes->records + 1) ?:
		       set_size(sockets, "request_steps",
				sizes->cpu_steps * cpus);
}

static void detach_from(struct bpf_sockets *sockets, size_t count)
{
	while (sockets->links.count > count)
		bpf_link__destroy(sockets->links.items[--sockets->links.count]);
}

void bpf_sockets_deinit(struct bpf_sockets *sockets)
{
	const struct request_logs *logs = &sockets->logs;

	detach_from(sockets, 0);
	array_deinit(&sockets->links);
	if (logs->records)
		munmap((void *)logs->records,
		       request_records_size(&logs->sizes));
	if (logs->steps)
		munmap((void *)logs->steps,
		       request_steps_size(&logs->sizes, logs->cpus));
}

/* libbpf's own way needs tracefs to be mounted. Gives NULL and errno on failure. */
static struct bpf_link *attach_through_perf(struct target_ops *ops,
					    const struct bpf_program *program,
					    const char *tracepoint)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.config =
						tracepoint_id(ops, tracepoint),
					.disabled = 1 };
	__cleanup(closep) int event = -1;
	struct bpf_link *link;

	if (!attr.config) {
		errno = ENOENT;
		return NULL;
	}
	event = (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1,
			     PERF_FLAG_FD_CLOEXEC);
	link = event < 0 ? NULL :
			   bpf_program__attach_perf_event(program, event);
	/*
	 * The program runs on every CPU even when the event is disabled, and the
	 * event need not count.
	 */
	if (link)
		ioctl(take_fd(&event), PERF_EVENT_IOC_DISABLE, 0);
	return link;
}

static int attach_program(struct bpf_sockets *sockets, const char *name)
{
	const struct bpf_program *program =
		program_named(sockets->object, name);
	const char *section = bpf_program__section_name(program);
	struct bpf_link *link;

	if (array_reserve(&sockets->links, sockets->links.count + 1))
		return -ENOMEM;
	link = bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT ?
		       attach_through_perf(sockets->ops, program,
					   section + strlen("tp/")) :
		       bpf_program__attach(program);
	return link ? array_push(&sockets->links, link) : -errno;
}

static const void *map_log(const struct bpf_sockets *sockets, const char *name,
			   size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ, MAP_SHARED,
			    map_fd(sockets->object, name), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int start(struct bpf_sockets *sockets, struct request_control *control)
{
	const char *const *name = choose_hooks(sockets->has_tracepoints);
	struct request_logs *logs = &sockets->logs;
	size_t attached = sockets->links.count;
	int error = 0;

	logs->records = map_log(sockets, "request_records",
				request_records_size(&logs->sizes));
	logs->steps = map_log(sockets, "request_steps",
			      request_steps_size(&logs->sizes, logs->cpus));
	if (!logs->records || !logs->steps)
		return -ENOMEM;
	for (; *name && !error; name++)
		error = attach_program(sockets, *name);
	if (error)
		detach_from(sockets, attached);
	sockets->variables->watching_sockets = !error;
	control->sizes = logs->sizes;
	control->cpus = logs->cpus;
	return error;
}

static int scan(struct bpf_sockets *sockets, struct request_control *control)
{
	__cleanup(closep) int iterator = bpf_iterate_task(
		program_fd(sockets->object, "scan_files"), control->tid);
	struct request_record *found = (void *)(uintptr_t)control->buffer, next;
	uint32_t room = control->count;
	ssize_t size = 1;

	if (iterator < 0)
		return iterator;
	sockets->variables->scan_flags = control->flags;
	/* After a million files with no output, the kernel asks to be called again. */
	for (control->count = 0; size > 0 || (size && errno == EAGAIN);) {
		size = read(iterator, &next, sizeof(next));
		if (size == sizeof(next) && control->count < room)
			found[control->count++] = next;
	}
	return 0;
}

static int sweep(const struct bpf_sockets *sockets,
		 const struct request_control *control)
{
	uint64_t arguments[] = { control->first, control->count,
				 control->flags };
	struct bpf_test_run_opts options = { .sz = sizeof(options),
					     .ctx_in = arguments,
					     .ctx_size_in = sizeof(arguments) };

	return bpf_prog_test_run_opts(
		program_fd(sockets->object, "sweep_sockets"), &options);
}

int bpf_sockets_control(struct bpf_sockets *sockets,
			struct request_control *control)
{
	if (!sockets->logs.sizes.buckets)
		return -EOPNOTSUPP;
	switch (control->command) {
	case REQUEST_PREPARE:
		if (!attach_program(sockets, "on_unix_listen"))
			control->flags = REQUEST_SEES_UNIX_LISTEN;
		return attach_program(sockets, "on_tcp_listen");
	case REQUEST_START:
		return start(sockets, control);
	case REQUEST_SCAN:
		return scan(sockets, control);
	case REQUEST_CHOOSE_CALLS:
		sockets->variables->call_choice =
			*(const struct call_choice *)(uintptr_t)control->buffer;
		return 0;
	default:
		return sweep(sockets, control);
	}
}
