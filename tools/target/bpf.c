// SPDX-License-Identifier: GPL-2.0
#include "target/bpf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "target/bpf_interrupt.h"
#include "target/bpf_iterator.h"
#include "target/bpf_names.h"
#include "target/bpf_sockets.h"

__asm__(".pushsection .rodata\n.balign 8\nobject_begin:\n"
	".incbin \"hooks.bpf.o\"\nobject_end:\n.popsection");
extern const char object_begin[] __attribute__((visibility("hidden")));
extern const char object_end[] __attribute__((visibility("hidden")));

struct bpf_programs {
	struct bpf_object *object;
	ARRAY(struct bpf_link *) links;
	volatile struct bpf_variables *variables;
	struct sleep_selection selection;
	int snapshot_fd;
	struct bpf_interrupts interrupts;
	struct bpf_sockets sockets;
	union walker_layout layouts[WALKER_LAYOUT_MAX];
	uint32_t layout_count;
};

static void set_threshold(struct bpf_programs *programs, uint64_t threshold_ns)
{
	programs->selection.threshold_ns = threshold_ns;
	programs->variables->threshold_ns = threshold_ns;
	programs->variables->least_rank =
		selection_least_rank(&programs->selection);
}

static void programs_destroy(struct bpf_programs *programs)
{
	bpf_sockets_deinit(&programs->sockets);
	array_for_each(link, &programs->links)
		bpf_link__destroy(*link);
	array_deinit(&programs->links);
	bpf_interrupts_deinit(&programs->interrupts);
	if (programs->variables)
		munmap((void *)programs->variables,
		       sizeof(*programs->variables));
	bpf_object__close(programs->object);
	free(programs);
}

DEFINE_CLEANUP(struct bpf_programs *, programs_destroy)

static int keep(struct bpf_programs *programs, struct bpf_link *link)
{
	if (!link)
		return -errno;
	if (!array_push(&programs->links, link))
		return 0;
	bpf_link__destroy(link);
	return -ENOMEM;
}

static int attach(struct bpf_programs *programs, const char *name)
{
	return keep(programs,
		    bpf_program__attach(program_named(programs->object, name)));
}

/* By enum resume_hook. */
static const char *const resume_programs[] = { "on_sched_exit", "on_irq_work",
					       "on_finish_switch" };

/* The kprobe is on a name that the compiler chose. */
static int attach_resume(struct bpf_programs *programs, enum resume_hook hook)
{
	static const char *const symbols[] = {
		"finish_task_switch.isra.0",
		"finish_task_switch",
		"finish_task_switch.constprop.0",
		"finish_task_switch.constprop.0.isra.0",
	};
	struct bpf_program *program =
		program_named(programs->object, resume_programs[hook]);
	int error = -ENOENT;

	if (hook == RESUME_INTERRUPT)
		return bpf_interrupts_init(&programs->interrupts, map_fd(programs->object, "interrupt_output")) ?:
			       attach(programs, resume_programs[hook]);
	if (hook == RESUME_TRACEPOINT)
		return attach(programs, resume_programs[hook]);
	for (size_t i = 0; error && i < ARRAY_SIZE(symbols); i++)
		error = keep(programs, bpf_program__attach_kprobe(
					       program, false, symbols[i]));
	return error;
}

static int attach_all(struct bpf_programs *programs, struct bpf_load *load)
{
	static const char *const names[] = {
		"hrtimer_expire_exit",
		"hrtimer_expire_entry",
		"timer_expire_exit",
		"timer_expire_entry",
		"on_switch",
		"on_waking",
		"on_birth",
		"on_exec",
		"on_exit",
	};
	int error = bpf_check_iterator(programs->snapshot_fd);

	strcpy(load->refused,
	       "an iterator over one task, which came in Linux 6.1");
	if (error)
		return error;
	snprintf(load->refused, sizeof(load->refused), "%s",
		 load->settings.resume_hook == RESUME_KPROBE ?
			 "a kprobe on finish_task_switch" :
			 "to attach the hook at the end of a switch");
	error = attach_resume(programs, load->settings.resume_hook);
	for (size_t i = 0; !error && i < ARRAY_SIZE(names); i++) {
		snprintf(load->refused, sizeof(load->refused), "to attach %s",
			 names[i]);
		error = attach(programs, names[i]);
	}
	/* Without it a page fault has no file, and nothing else is lost. */
	if (!error)
		attach(programs, "on_file_fault");
	return error;
}

DEFINE_CLEANUP(struct btf *, btf__free)

/* Gives -1 if the kernel has no such per-CPU variable. */
static long per_cpu_offset(const struct btf *btf,
			   const struct btf_type *section, const char *name)
{
	const struct btf_var_secinfo *variable = btf_var_secinfos(section);

	for (int i = 0; i < btf_vlen(section); i++, variable++)
		if (!strcmp(name,
			    btf__name_by_offset(
				    btf, btf__type_by_id(btf, variable->type)
						 ->name_off)))
			return variable->offset;
	return -1;
}

/* From 6.2 to 6.14 it was a member of pcpu_hot. */
static long preempt_count_offset(const struct btf *btf,
				 const struct btf_type *section)
{
	long base = per_cpu_offset(btf, section, "pcpu_hot");
	int id = base < 0 ? -1 :
			    btf__find_by_name_kind(btf, "pcpu_hot",
						   BTF_KIND_STRUCT);
	const struct btf_type *type = id < 0 ? NULL : btf__type_by_id(btf, id);

	if (!type)
		return per_cpu_offset(btf, section, "__preempt_count");
	/* pcpu_hot's members lie in a struct inside a union, both at offset 0. */
	while (btf_is_composite(type) && btf_vlen(type) &&
	       !btf_members(type)->name_off)
		type = btf__type_by_id(btf, btf_members(type)->type);
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		if (!strcmp("preempt_count",
			    btf__name_by_offset(btf,
						btf_members(type)[i].name_off)))
			return base + btf_member_bit_offset(type, i) / 8;
	return -1;
}

/* Where preempt_count is, and which of its bits count hard interrupts. */
static int describe_preempt_count(const struct btf *btf,
				  struct bpf_settings *settings)
{
	int id = btf ? btf__find_by_name_kind(btf, ".data..percpu",
					      BTF_KIND_DATASEC) :
		       -ENOENT;
	const struct btf_type *section;
	long count, timers;

	if (id < 0)
		return id;
	section = btf__type_by_id(btf, id);
	/* The count of interrupt disables, which came with this, took bits 16 to 23. */
	settings->hardirq_mask =
		per_cpu_offset(btf, section, "local_interrupt_disable_state") <
				0 ?
			0xf0000 :
			0xf000000;
	id = btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC);
	settings->rdonly_cast_id = MAX(id, 0);
	count = preempt_count_offset(btf, section);
	timers = per_cpu_offset(btf, section, "hrtimer_bases");
	settings->preempt_count_distance = (int32_t)(count - timers);
#ifdef __x86_64__
	if (count < 0 || timers < 0)
		return -ENOENT;
#endif
	return 0;
}

/* @type is "btf_trace_" and the tracepoint's name. */
static bool has_tracepoint(const struct btf *btf, const char *type)
{
	return btf && btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF) > 0;
}

/*
 * The tracepoint is cheap, and also sees the switches that some sandboxes' kernels
 * keep from on_switch. Only x86 has irq_work_entry. PREEMPT_RT, which alone has struct
 * rwbase_rt, runs perf's irq_work in a thread.
 */
static enum resume_hook choose_resume_hook(const struct btf *btf,
					   bool may_interrupt)
{
	if (has_tracepoint(btf, "btf_trace_sched_exit_tp"))
		return RESUME_TRACEPOINT;
	if (may_interrupt && has_tracepoint(btf, "btf_trace_irq_work_entry") &&
	    btf__find_by_name_kind(btf, "rwbase_rt", BTF_KIND_STRUCT) < 0)
		return RESUME_INTERRUPT;
	return RESUME_KPROBE;
}

static int describe_kernel(struct bpf_programs *programs,
			   struct bpf_settings *settings, bool may_interrupt)
{
	__cleanup(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
	struct timespec tick;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	settings->tick_ns = tick.tv_nsec;
	settings->resume_hook = choose_resume_hook(btf, may_interrupt);
	programs->sockets.has_tracepoints =
		settings->request_sizes.buckets &&
		has_tracepoint(btf, "btf_trace_sk_data_ready");
	return describe_preempt_count(btf, settings);
}

/*
 * The function cannot be declared as a weak extern. If vmlinux lacks it, libbpf 1.1
 * searches the modules, and fails the load without CAP_SYS_ADMIN. So the object file
 * itself is patched, as libbpf gives no way to change a program's subroutines.
 */
static void link_rdonly_cast(char *object, size_t size, uint32_t id)
{
	const struct bpf_insn marker = { .code = BPF_JMP | BPF_CALL,
					 .imm = CALL_RDONLY_CAST };
	const struct bpf_insn call = { .code = marker.code,
				       .src_reg = BPF_PSEUDO_KFUNC_CALL,
				       .imm = (int32_t)id };
	char *at = object;

	while ((at = memmem(at, object + size - at, &marker, sizeof(marker))))
		memcpy(at, &call, sizeof(call));
}

/* Sleeps, which runs a timer and the resume hook, until one of them sets the variable. */
static int await_variable(const volatile __u64 *variable)
{
	for (long ns = 50000; !*variable && ns < 1000000000; ns *= 2)
		nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
	return *variable ? 0 : -ETIME;
}

/* A probe can attach and never fire, as on a function that was inlined. */
static int check_hooks(const struct bpf_programs *programs,
		       struct bpf_load *load)
{
	strcpy(load->refused, "to run the hook at the end of a switch");
	if (await_variable(&programs->variables->resumed))
		return -ETIME;
	/* The programs find preempt_count by way of the first timer that runs. */
	strcpy(load->refused, "to run the hook on timers");
	return await_variable(&programs->variables->preempt_count_distance);
}

static int programs_load(struct target_ops *ops, struct bpf_programs **loaded,
			 struct bpf_load *load, bool may_interrupt)
{
	__cleanup(programs_destroyp) struct bpf_programs *programs =
		calloc(1, sizeof(*programs));
	struct bpf_object_open_opts options = { .sz = sizeof(options),
						.object_name = "sleepprof" };
	size_t size = (uintptr_t)object_end - (uintptr_t)object_begin;
	/* libbpf is done with it once the object is loaded. */
	__cleanup(freep) char *object = malloc(size);
	void *variables;
	int error;

	if (!programs || !object)
		return -ENOMEM;
	programs->sockets.ops = ops;
	if (!getenv("SLEEPPROF_BPF_LOG"))
		libbpf_set_print(NULL);
	strcpy(load->refused,
	       "to describe per-CPU variables in its BTF, as Linux 6.1 does");
	error = describe_kernel(programs, &load->settings, may_interrupt);
	if (error)
		return error;
	strcpy(load->refused, "the programs");
	memcpy(object, object_begin, size);
	link_rdonly_cast(object, size, load->settings.rdonly_cast_id);
	programs->object = bpf_object__open_mem(object, size, &options);
	if (!programs->object)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(resume_programs); i++)
		bpf_program__set_autoload(program_named(programs->object,
							resume_programs[i]),
					  i == load->settings.resume_hook);
	error = bpf_sockets_configure(&programs->sockets, programs->object, &load->settings.request_sizes) ?: bpf_map__set_initial_value(map_named(programs->object, ".rodata"), &load->settings, sizeof(load->settings)) ?:
		bpf_map__set_max_entries(map_named(programs->object, "entries"), load->settings.slots) ?:
		bpf_object__load(programs->object);
	load->failed_to_verify = error;
	if (error)
		return error;
	variables = mmap(NULL, sizeof(*programs->variables),
			 PROT_READ | PROT_WRITE, MAP_SHARED,
			 map_fd(programs->object, ".bss"), 0);
	if (variables == MAP_FAILED)
		return -errno;
	programs->variables = programs->sockets.variables = variables;
	programs->selection = load->settings.selection;
	set_threshold(programs, 0);
	programs->snapshot_fd = program_fd(programs->object, "take_snapshot");
	error = attach_all(programs, load) ?: check_hooks(programs, load);
	if (!error)
		*loaded = take_pointer(programs);
	return error;
}

/* A Xen PV guest has the tracepoint for the interrupt, and never fires it. */
static int programs_load_any(struct target_ops *ops,
			     struct bpf_programs **loaded,
			     struct bpf_load *load)
{
	int error = programs_load(ops, loaded, load, true);

	if (error && !load->failed_to_verify &&
	    load->settings.resume_hook == RESUME_INTERRUPT)
		return programs_load(ops, loaded, load, false);
	return error;
}

static int connect_event(struct bpf_programs *programs,
			 const struct bpf_event *event)
{
	static const char *const outputs[OUTPUT_COUNT] = {
		[OUTPUT_TOTALS] = "totals_output",
		[OUTPUT_FINISH] = "finish_output",
		[OUTPUT_SAMPLED] = "sampled_output",
		[OUTPUT_MISSED] = "missed_output",
		[OUTPUT_EDGE] = "edge_output",
		[OUTPUT_WAKE] = "wake_output",
		[OUTPUT_FRAMES] = "frames_output",
		[OUTPUT_RECORD] = "record_output",
		[OUTPUT_RUNNING] = "running_output",
		[OUTPUT_CALL] = "call_output",
	};
	/* This is how we learn of a CPU that has come online. */
	int error = event->output == OUTPUT_TOTALS ?
			    bpf_interrupts_renew(&programs->interrupts,
						 event->cpu) :
			    0;

	if (error)
		return error;
	if (event->output < OUTPUT_COUNT)
		return bpf_map_update_elem(map_fd(programs->object,
						  outputs[event->output]),
					   &event->cpu, &event->fd, BPF_ANY);
	return ioctl(event->fd, PERF_EVENT_IOC_SET_BPF,
		     program_fd(programs->object, "on_cpu_clock")) ?
		       -errno :
		       0;
}

static int take_snapshot(const struct bpf_programs *programs,
			 struct sleepprof_snapshot *snapshot)
{
	__cleanup(closep) int iterator =
		bpf_iterate_task(programs->snapshot_fd, snapshot->tid);
	int32_t tid = snapshot->tid;

	if (iterator < 0)
		return iterator;
	if (read(iterator, snapshot, sizeof(*snapshot)) != sizeof(*snapshot))
		return -ESRCH;
	snapshot->tid = tid;
	return 0;
}

static int describe_walker(struct bpf_programs *programs,
			   const struct bpf_walker *walker)
{
	__cleanup(closep) int iterator = -1;
	uint32_t index = 0;
	char nothing;

	if (walker->address >> WALKER_LAYOUT_SHIFT)
		return -EINVAL;
	while (index < programs->layout_count &&
	       memcmp(programs->layouts[index].bytes, walker->layout.bytes,
		      sizeof(walker->layout.bytes)) != 0)
		index++;
	if (index == programs->layout_count) {
		int error = bpf_map_update_elem(
			map_fd(programs->object, "walker_layouts"), &index,
			&walker->layout, BPF_ANY);

		if (error)
			return error;
		programs->layouts[programs->layout_count++] = walker->layout;
	}
	programs->variables->walker_number = walker->number;
	programs->variables->walker_description =
		(uint64_t)index << WALKER_LAYOUT_SHIFT | walker->address;
	iterator = bpf_iterate_task(
		program_fd(programs->object, "describe_walker"), walker->tid);
	return iterator < 0 || read(iterator, &nothing, 1) < 0 ? -ESRCH : 0;
}

static int find_symbol(const struct bpf_programs *programs,
		       struct bpf_symbol *symbol)
{
	struct bpf_test_run_opts options = { .sz = sizeof(options) };
	int error;

	programs->variables->symbol = *symbol;
	error = bpf_prog_test_run_opts(
		program_fd(programs->object, "find_symbol"), &options);
	*symbol = programs->variables->symbol;
	return error;
}

int bpf_request(struct target_ops *ops, struct bpf_programs **programs,
		enum bpf_request request, void *argument)
{
	if (request == BPF_REQUEST_LOAD)
		return programs_load_any(ops, programs, argument);
	if (!*programs)
		return -ENODEV;
	switch (request) {
	case BPF_REQUEST_CONNECT:
		return connect_event(*programs, argument);
	case BPF_REQUEST_SNAPSHOT:
		return take_snapshot(*programs, argument);
	case BPF_REQUEST_WALKER:
		return describe_walker(*programs, argument);
	case BPF_REQUEST_SOCKETS:
		return bpf_sockets_control(&(*programs)->sockets, argument);
	case BPF_REQUEST_SOCKET_LOGS:
		*(struct request_logs *)argument = (*programs)->sockets.logs;
		return 0;
	case BPF_REQUEST_SYMBOL:
		return find_symbol(*programs, argument);
	case BPF_REQUEST_THRESHOLD:
		set_threshold(*programs, *(__u64 *)argument);
		return 0;
	case BPF_REQUEST_OVERFLOWS:
		*(__u64 *)argument = (*programs)->variables->overflows;
		return 0;
	default:
		programs_destroy(take_pointer(*programs));
		return 0;
	}
}
