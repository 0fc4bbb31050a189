// SPDX-License-Identifier: GPL-2.0
#include "unwind/resolver.h"

#include <inttypes.h>

#include "base/macros.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"
#include "symbols/deferred.h"
#include "unwind/pc_info.h"
#include "unwind/unwind.h"

static const struct {
	const char *marker;
	enum note note;
} endings[ENDING_COUNT] = {
	[ENDING_COPY_TOO_SMALL] = { "[stack copy too small]", NOTE_STACK_SIZE },
	[ENDING_COPY_AT_LIMIT] = { "[stack copy too small]", NOTE_STACK_LIMIT },
	[ENDING_FRAME_TOO_LARGE] = { "[frame too large to copy]", NOTE_NONE },
	[ENDING_COPY_STOPPED] = { "[stack page not in memory]", NOTE_NONE },
	[ENDING_OTHER_STACK] = { "[callers on another stack]", NOTE_NONE },
	[ENDING_NO_CFI] = { "[no unwind information]", NOTE_NO_CFI },
	[ENDING_NO_FRAME_POINTER] = { "[no frame pointer]", NOTE_NONE },
	[ENDING_NO_FILE] = { "[file missing]", NOTE_FILE_MISSING },
	[ENDING_FILE_TIMED_OUT] = { "[file system not answering]",
				    NOTE_FILE_TIMED_OUT },
	[ENDING_UNMAPPED] = { "[mapping unknown]", NOTE_NONE },
	[ENDING_PARTIAL] = { "[partial snapshot]", NOTE_NONE },
	[ENDING_CHAIN] = { "[frame pointers end]", NOTE_FRAME_POINTERS },
	[ENDING_COMPAT] = { "[32-bit code]", NOTE_NONE },
	[ENDING_TOO_DEEP] = { "[too many frames]", NOTE_NONE },
	[ENDING_NO_USER_STACK] = { "[no user stack]", NOTE_NONE },
};

struct resolver {
	struct stack_context context;
	struct kernel *kernel;
	struct processes processes;
	struct unwinder unwinder;
	struct callchain callchain;
	/* By the id of a stack: bits by enum note, to be raised if it is used. */
	ARRAY(uint32_t) notes_if_used;
};

struct resolver *resolver_create(const struct resolver_config *config)
{
	__cleanup(freep) struct resolver *resolver =
		calloc(1, sizeof(*resolver));

	if (!resolver)
		return NULL;
	resolver->context = (struct stack_context){
		.pool = config->pool,
		.files = config->files,
		.live = config->live,
		.lines = config->lines,
		.runtimes = config->runtimes,
	};
	resolver->processes.dso_cache.context = &resolver->context;
	resolver->unwinder.context = &resolver->context;
	resolver->kernel = kernel_create(&resolver->context);
	return resolver->kernel ? take_pointer(resolver) : NULL;
}

void resolver_destroy(struct resolver *resolver)
{
	processes_deinit(&resolver->processes);
	unwinder_deinit(&resolver->unwinder);
	kernel_destroy(resolver->kernel);
	deferred_deinit(&resolver->context);
	array_deinit(&resolver->notes_if_used);
	free(resolver);
}

int resolver_preload(struct resolver *resolver, int32_t pid,
		     const struct mmap_record *mapping)
{
	struct dso_cache *dso_cache = &resolver->processes.dso_cache;
	struct binary *binary;
	int error = dso_cache_get(dso_cache, pid, mapping, 0, &binary);

	if (error || !binary)
		return error;
	error = unwind_table_load(binary, &resolver->context, 0);
	dso_cache_put(dso_cache, binary);
	return error;
}

int resolver_record(struct resolver *resolver, const struct record *record)
{
	if (record->type == RECORD_HEAP_FRAMES)
		return unwinder_add_heap_frames(&resolver->unwinder, record);
	if (record->type == RECORD_MMAP && record->mmap.kernel)
		return kernel_mapping(resolver->kernel, &record->mmap);
	return processes_record(&resolver->processes, record);
}

/* Kernel threads have no user stack to miss, nor has a task that gave it up. */
static bool lacks_user_side(const struct process *process, enum ending ending,
			    unsigned int traits)
{
	if (ending == ENDING_NO_USER_STACK)
		return traits & (KERNEL_BORN | KERNEL_LEAVING) ||
		       (process && !process->space);
	return traits & KERNEL_LEAVING &&
	       (ending == ENDING_UNMAPPED || ending == ENDING_COPY_STOPPED);
}

static int marker_push(struct resolver *resolver, const struct process *process,
		       enum ending ending)
{
	struct callchain *callchain = &resolver->callchain;
	enum note note = endings[ending].note;
	const struct frame *marker =
		frame_named(resolver->context.pool,
			    endings[ending].marker ?: resolver->unwinder.marker,
			    (struct frame){ .flags = FRAME_MARKER });

	if (!marker)
		return -ENOMEM;
	if (ending == ENDING_NO_FRAME_POINTER)
		array_for_each(each, &process->runtimes)
			if (each->runtime->advice_helps_walk)
				note = each->runtime->advice;
	if (note == NOTE_STACK_SIZE && !resolver->context.live)
		note = NOTE_PERF_STACK_SIZE;
	if (note != NOTE_NONE && !resolver->context.background)
		notes_raise(&resolver->context.notes, note,
			    callchain->count ?
				    callchain_root(callchain)[0]->object :
				    NULL);
	callchain_push(callchain, marker);
	return 0;
}

int resolver_lock(struct resolver *resolver, struct sleep *sleep,
		  const struct syscall_args *args)
{
	struct process *process =
		processes_find(&resolver->processes, sleep->thread->pid);

	if (!process || !args->known)
		return 0;
	array_for_each(each, &process->runtimes)
		if (each->state && each->runtime->lock &&
		    each->runtime->lock(each->state, process,
					resolver->context.pool, sleep, args))
			return -ENOMEM;
	return 0;
}

struct sleepers *resolver_sleepers(struct resolver *resolver)
{
	return &resolver->processes.sleepers;
}

struct processes *resolver_processes(struct resolver *resolver)
{
	return &resolver->processes;
}

/*
 * Whether all the process's runtimes copy their frames with a walker. With BPF, such
 * a process needs no snapshots.
 */
static bool has_only_walkers(const struct process *process)
{
	size_t count = process ? process->runtimes.count : 0;

	for (size_t i = 0; i < count; i++)
		if (!process->runtimes.items[i].runtime->follow)
			return false;
	return count;
}

static int sleepers_update(struct resolver *resolver, struct process *process,
			   const struct raw_stack *raw)
{
	struct processes *processes = &resolver->processes;
	/* A snapshot cannot add to the stack of a thread that is running. */
	bool needed = resolver->unwinder.needed_snapshot && !raw->running;

	if (needed && resolver->context.live &&
	    (processes_need_snapshots(processes, process) ||
	     sleepers_add(&processes->sleepers, process->pid, raw->tid)))
		return -ENOMEM;
	if (raw->runs)
		sleepers_seen(&processes->sleepers, raw->tid, raw->runs, needed,
			      has_only_walkers(process));
	return 0;
}

static const struct stack *stack_resolve(struct resolver *resolver, int32_t pid,
					 const struct raw_stack *raw)
{
	struct process *process = processes_find(&resolver->processes, pid);
	struct callchain *callchain = &resolver->callchain;
	const struct stack *stack;
	uint32_t kernel_count;
	int traits, ending;

	traits = kernel_resolve(resolver->kernel, raw, callchain);
	if (traits < 0)
		return NULL;
	kernel_count = callchain->count;
	ending = unwind(&resolver->unwinder, process, raw, callchain);
	if (ending < 0 || sleepers_update(resolver, process, raw))
		return NULL;

	if (ending && kernel_count &&
	    lacks_user_side(process, ending, traits)) {
		callchain->count = kernel_count;
		ending = ENDING_WHOLE;
	}
	if (ending && marker_push(resolver, process, ending))
		return NULL;
	stack = pool_stack(resolver->context.pool, callchain_root(callchain),
			   callchain->count, ending ? 0 : STACK_WHOLE);
	if (!stack ||
	    array_reserve(&resolver->notes_if_used, (size_t)stack->id + 1))
		return NULL;
	resolver->notes_if_used.items[stack->id] =
		(ending == ENDING_PARTIAL ? BIT(NOTE_PARTIAL_SNAPSHOT) : 0) |
		(raw->only_wchan ? BIT(NOTE_ONLY_WCHAN) : 0);
	return stack;
}

const struct stack *resolver_stack(struct resolver *resolver, int32_t pid,
				   const struct raw_stack *raw)
{
	const struct stack *stack;

	resolver->context.background = raw->background;
	stack = stack_resolve(resolver, pid, raw);
	resolver->context.background = false;
	return stack;
}

void resolver_stack_used(struct resolver *resolver, const struct stack *stack)
{
	/*
	 * A stack that is only a marker was made elsewhere, and may have an old
	 * stack's id.
	 */
	if (stack->id >= resolver->notes_if_used.capacity || stack->count == 1)
		return;
	for (uint32_t *notes = &resolver->notes_if_used.items[stack->id];
	     *notes; *notes &= *notes - 1)
		notes_raise(&resolver->context.notes, __builtin_ctz(*notes),
			    NULL);
}

void resolver_keep(struct resolver *resolver)
{
	struct stack_context *context = &resolver->context;

	for (const struct binary *binary =
		     resolver->processes.dso_cache.binaries;
	     binary; binary = binary->hh.next)
		unwind_table_keep(binary, context->pool);
	for (struct process *process = resolver->processes.table; process;
	     process = process->hh.next) {
		jit_keep(process->jit);
		jit_keep(process->inherited);
		array_for_each(each, &process->runtimes)
			if (each->state && each->runtime->keep)
				each->runtime->keep(each->state, context->pool);
	}
	kernel_keep(resolver->kernel);
	deferred_keep(context);
	notes_keep(&context->notes, context->pool);
}

static int variable_name(struct resolver *resolver, struct binary *binary,
			 uint64_t address, size_t size, const char **name)
{
	struct pool *pool = resolver->context.pool;
	char text[NAME_LENGTH_MAX + sizeof("+0x") + 16];
	const struct symbol *symbol;

	if (binary_variable(binary, address, &symbol))
		return -ENOMEM;
	*name = symbol ? demangle(pool, symbol->name) :
			 basename(binary->key.path);
	if (!*name)
		return -ENOMEM;
	if (symbol && address - symbol->start < size)
		return 0;
	snprintf(text, sizeof(text), "%s+0x%" PRIx64, *name,
		 address - (symbol ? symbol->start : 0));
	*name = pool_string(pool, text);
	return *name ? 0 : -ENOMEM;
}

/* Data mappings are not recorded, but a file's lie where its code says. */
static bool mapping_reaches(const struct mapping *mapping, uint64_t address,
			    uint64_t *linked)
{
	const struct elf_file *file =
		mapping->binary ? mapping->binary->parts[PART_MAIN] : NULL;

	if (!file || !elf_file_code_address(file, mapping->offset, linked))
		return false;
	*linked += address - mapping->start;
	return elf_file_segment_at(file, *linked);
}

int resolver_variable(struct resolver *resolver, int32_t pid, uint64_t address,
		      size_t size, const char **name)
{
	struct process *process = processes_find(&resolver->processes, pid);
	uint64_t linked;

	if (!process || !process->space)
		return -ENOENT;
	array_for_each(mapping, &process->space->mappings) {
		if (!mapping_reaches(mapping, address, &linked))
			continue;
		return binary_load(mapping->binary, &resolver->context, process_member(process)) ?:
			       variable_name(resolver, mapping->binary, linked,
					     size, name);
	}
	return -ENOENT;
}

int resolver_settle(struct resolver *resolver, struct sink *sink, bool last)
{
	struct stack_context *context = &resolver->context;
	int error = processes_settle(&resolver->processes, last);

	if (!error && last)
		error = deferred_fetch(context);
	if (!error)
		error = deferred_deliver(context, sink);
	if (error)
		return error;
	return notes_deliver(&context->notes,
			     context->live ? context->files->ops : NULL, sink);
}
