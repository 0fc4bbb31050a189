// SPDX-License-Identifier: GPL-2.0
#include "symbols/kernel.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/macros.h"
#include "symbols/demangle.h"
#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_query.h"
#include "symbols/words.h"

#define KERNEL_OBJECT "[kernel.kallsyms]"
#define KERNEL_DEPTH_MAX 256
/* How many frames the hooks and perf may put on top of the scheduler's. */
#define OWN_DEPTH_MAX 16
#define SYMBOL_SIZE 512

/* These go on from enum kernel_trait. */
enum {
	KERNEL_TRACING = 1 << 2,
	/* The function in which an event of ours fires. */
	KERNEL_TRACED = 1 << 3,
	/* BPF's resume hook, which other interrupts may lie under. */
	KERNEL_IRQ_WORK = 1 << 4,
};

struct kernel_site {
	UT_hash_handle hh;
	/* An address, or the pooled text of a line of /proc/PID/stack. */
	uint64_t key;
	const struct frame *frame;
	unsigned int traits;
};

struct recorded_object {
	uint64_t start;
	uint64_t length;
	const char *module; /* pooled; empty for the kernel itself */
};

struct kernel {
	struct stack_context *context;
	struct build_id build_id;
	/* The table stays empty if the kernel can be asked. */
	struct kernel_query query;
	struct kallsyms table;
	/* /proc/modules, from when the table was read; or NULL. */
	char *modules;
	struct kernel_site *by_address;
	struct kernel_site *by_name;
	ARRAY(struct recorded_object) recorded;
	bool differs;
};

static char *modules_read(const struct kernel *kernel)
{
	size_t size;

	return target_read_all(kernel->context->files->ops, &size,
			       "/proc/modules");
}

/*
 * Whether a module has come since the table was read, and may hold the address. If the
 * table has no symbol there it may be in any such module's init code.
 */
static bool is_in_new_module(const struct kernel *kernel, uint64_t address,
			     bool has_symbol)
{
	__cleanup(freep) char *text = modules_read(kernel);
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n")) && *line) {
		uint64_t size = strtoull(strchrnul(line, ' '), NULL, 10);
		uint64_t start = module_start(line, line);

		if (start != module_start(kernel->modules, line) &&
		    (!has_symbol || address - start < size))
			return true;
	}
	return false;
}

static int table_load(struct kernel *kernel)
{
	size_t size;

	free(kernel->modules);
	kernel->modules = modules_read(kernel);
	if (kernel->query.ops)
		return 0;
	kallsyms_deinit(&kernel->table);
	return kallsyms_init(&kernel->table,
			     target_read_all(kernel->context->files->ops, &size,
					     "/proc/kallsyms"));
}

static struct build_id build_id_read(const struct stack_files *files)
{
	size_t size;
	__cleanup(freep) char *notes =
		target_read_all(files->ops, &size, "/sys/kernel/notes");
	struct cursor cursor = cursor_over(notes, notes ? size : 0);

	while (cursor.left) {
		const void *owner, *contents;
		Elf64_Nhdr note;

		cursor_copy(&cursor, &note, sizeof(note));
		owner = cursor_bytes(&cursor, (note.n_namesz + 3ULL) & ~3ULL);
		contents =
			cursor_bytes(&cursor, (note.n_descsz + 3ULL) & ~3ULL);
		if (!cursor.overrun && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof("GNU") &&
		    !memcmp(owner, "GNU", sizeof("GNU")))
			return build_id_format(contents, note.n_descsz);
	}
	return (struct build_id){};
}

struct kernel *kernel_create(struct stack_context *context)
{
	struct kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return NULL;
	kernel->context = context;
	kernel->build_id = build_id_read(context->files);
	if (context->live)
		kernel_query_init(&kernel->query, context->files->ops);
	if (!table_load(kernel))
		return kernel;
	kernel_destroy(kernel);
	return NULL;
}

void kernel_destroy(struct kernel *kernel)
{
	array_deinit(&kernel->recorded);
	hash_clear(kernel->by_name, free);
	hash_clear(kernel->by_address, free);
	kallsyms_deinit(&kernel->table);
	free(kernel->modules);
	free(kernel);
}

void kernel_keep(const struct kernel *kernel)
{
	struct pool *pool = kernel->context->pool;
	const struct kernel_site *site;

	for (site = kernel->by_address; site; site = site->hh.next)
		pool_keep_frame(pool, site->frame);
	for (site = kernel->by_name; site; site = site->hh.next) {
		pool_keep_frame(pool, site->frame);
		pool_keep_string(pool, (const char *)(uintptr_t)site->key);
	}
	array_for_each(object, &kernel->recorded)
		pool_keep_string(pool, object->module);
}

static bool is_running_kernel(const struct kernel *kernel,
			      const struct mmap_record *mapping)
{
	struct build_id id =
		build_id_format(mapping->build_id, mapping->build_id_size);

	return !kernel->build_id.text[0] || !id.text[0] ||
	       build_id_matches(id.text, kernel->build_id.text);
}

/* perf calls a module "[dm_mod]" or "/lib/modules/.../dm-mod.ko.xz". */
static const char *module_name(struct pool *pool, const char *path)
{
	char name[SYMBOL_SIZE];

	snprintf(name, sizeof(name), "%s", basename(path + (*path == '[')));
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return pool_string(pool, name);
}

int kernel_mapping(struct kernel *kernel, const struct mmap_record *mapping)
{
	struct recorded_object object = { mapping->start, mapping->length, "" };

	if (starts_with(mapping->path, KERNEL_OBJECT)) {
		kernel->differs = !is_running_kernel(kernel, mapping);
		object.start = mapping->offset ?: mapping->start;
	} else {
		object.module =
			module_name(kernel->context->pool, mapping->path);
		if (!object.module)
			return -ENOMEM;
	}
	return array_push(&kernel->recorded, object);
}

/* Each boot puts the kernel and its modules somewhere else. */
static uint64_t address_of_this_boot(const struct kernel *kernel,
				     uint64_t address)
{
	/* Backwards, as the kernel's own mapping may claim all the rest. */
	for (size_t i = kernel->recorded.count; i--;) {
		const struct recorded_object *then = &kernel->recorded.items[i];
		const struct kernel_object *now;

		if (address - then->start >= then->length)
			continue;
		now = kallsyms_find_object(&kernel->table, then->module);
		return now ? address - then->start + now->base : 0;
	}
	return address;
}

static unsigned int traits_of(const char *name, const char *module)
{
	static const char *const tracing[] = {
		"perf_",
		"__perf_",
		"___perf_",
		"do_perf_trace_",
		"trace_event_",
		"__traceiter_",
		"rethook_",
		"arch_rethook",
		"kretprobe_",
		"__kretprobe_",
		"bpf_prog_",
		"bpf_trace_run",
		"__bpf_trace_",
		"bpf_perf_event_output",
		"finish_task_switch",
		NULL,
	};
	static const char *const traced[] = { "__schedule", "try_to_wake_up",
					      NULL };
	static const char *const leaving[] = { "do_exit", "load_elf_binary",
					       NULL };

	if (!strcmp(module, "sleepprof") || starts_with_any(name, tracing))
		return KERNEL_TRACING;
	if (is_any(name, traced))
		return KERNEL_TRACED;
	if (strstr(name, "sysvec_irq_work"))
		return KERNEL_IRQ_WORK;
	if (is_any(name, leaving))
		return KERNEL_LEAVING;
	return starts_with(name, "ret_from_fork") ? KERNEL_BORN : 0;
}

static bool table_describe(const struct kallsyms *table,
			   const struct kernel_symbol *symbol,
			   struct kernel_function *function)
{
	const struct kernel_object *object;

	if (!symbol)
		return false;
	object = &table->objects.items[symbol->object];
	*function = (struct kernel_function){
		table->names + symbol->name, table->names + object->name,
		symbol->address - MIN(object->base, symbol->address)
	};
	return true;
}

static bool function_at(struct kernel *kernel, uint64_t address,
			struct kernel_function *function)
{
	if (kernel->query.ops)
		return kernel_query_address(&kernel->query, address, function);
	return table_describe(&kernel->table,
			      kallsyms_find(&kernel->table, address), function);
}

static bool function_named(struct kernel *kernel, const char *name,
			   struct kernel_function *function)
{
	if (kernel->query.ops)
		return kernel_query_name(&kernel->query, name, function);
	return table_describe(&kernel->table,
			      kallsyms_find_name(&kernel->table, name),
			      function);
}

/* Frames are by function, so that addresses and names give the same ones. */
static int site_name(struct kernel *kernel, struct kernel_site *site,
		     const struct kernel_function *function)
{
	struct pool *pool = kernel->context->pool;
	struct frame like = { .flags = FRAME_KERNEL,
			      .offset = function->offset };
	const char *module = function->module;

	if (!*module && kernel->build_id.text[0]) {
		like.build_id = pool_string(pool, kernel->build_id.text);
		if (!like.build_id)
			return -ENOMEM;
	}
	like.name = demangle(pool, function->name);
	like.object = pool_string(pool, *module ? module : KERNEL_OBJECT);
	if (!like.name || !like.object)
		return -ENOMEM;
	site->traits = traits_of(like.name, module);
	site->frame = pool_frame(pool, &like);
	return site->frame ? 0 : -ENOMEM;
}

static int address_describe(struct kernel *kernel, struct kernel_site *site)
{
	uint64_t address = address_of_this_boot(kernel, site->key);
	struct kernel_function function;
	bool found = function_at(kernel, address, &function);

	/* A module that came later may lie where no symbol, or a stale one, is. */
	if (kernel->context->live && (!found || *function.module) &&
	    is_in_new_module(kernel, address, found)) {
		hash_clear(kernel->by_address, free);
		if (table_load(kernel))
			return -ENOMEM;
		found = function_at(kernel, address, &function);
	}
	if (found)
		return site_name(kernel, site, &function);

	/* At the leaf, this is a probe's trampoline. */
	site->traits = KERNEL_TRACING;
	site->frame = frame_named(kernel->context->pool, "[unknown]",
				  (struct frame){ .flags = FRAME_KERNEL |
							   FRAME_UNNAMED });
	return site->frame ? 0 : -ENOMEM;
}

/* "name", or "name+0x1a/0x80 [module]". */
static int text_describe(struct kernel *kernel, struct kernel_site *site,
			 const char *text)
{
	struct kernel_function function;
	char name[SYMBOL_SIZE];

	snprintf(name, sizeof(name), "%s", text);
	name[strcspn(name, "+ ")] = '\0';
	if (!function_named(kernel, name, &function))
		function = (struct kernel_function){ .module = "" };
	function.name = name;
	return site_name(kernel, site, &function);
}

/* By name if text is set. */
static const struct kernel_site *kernel_site_get(struct kernel *kernel,
						 uint64_t key, const char *text)
{
	struct kernel_site **table = text ? &kernel->by_name :
					    &kernel->by_address;
	struct kernel_site *site = hash_find(*table, key);

	if (site)
		return site;
	site = calloc(1, sizeof(*site));
	if (!site)
		return NULL;
	site->key = key;
	if (!(text ? text_describe(kernel, site, text) :
		     address_describe(kernel, site)) &&
	    !hash_add(*table, key, site))
		return site;
	free(site);
	return NULL;
}

static int addresses_push(struct kernel *kernel, const struct raw_stack *raw,
			  struct callchain *callchain)
{
	struct cursor cursor =
		cursor_over(raw->kernel, raw->kernel_count * sizeof(uint64_t));
	bool in_tracing = true, from_event = false;
	unsigned int traits = 0;

	for (uint32_t i = 0; i < MIN(raw->kernel_count, KERNEL_DEPTH_MAX);
	     i++) {
		/* A call may be the last instruction of its function. */
		const struct kernel_site *site = kernel_site_get(
			kernel, cursor_u64(&cursor) - (i > 0), NULL);

		if (!site)
			return -ENOMEM;
		if (in_tracing && site->traits & KERNEL_TRACING) {
			from_event = true;
			continue;
		}
		in_tracing = false;
		if (from_event && site->traits & KERNEL_TRACED) {
			if (i < OWN_DEPTH_MAX || traits & KERNEL_IRQ_WORK)
				callchain->count = 0;
			from_event = false;
		}
		/* On arm64 a software event gives its own function twice. */
		if (site->traits & KERNEL_TRACED && callchain->count == 1 &&
		    callchain_root(callchain)[0] == site->frame)
			continue;
		callchain_push(callchain, site->frame);
		traits |= site->traits;
	}
	return traits;
}

static int name_push(struct kernel *kernel, const char *text,
		     struct callchain *callchain)
{
	const char *pooled = pool_string(kernel->context->pool, text);
	const struct kernel_site *site =
		pooled ? kernel_site_get(kernel, (uintptr_t)pooled, pooled) :
			 NULL;

	if (!site)
		return -ENOMEM;
	/* Some kernels do list the leaf, and what it calls to switch. */
	if (!strcmp(site->frame->name, "__schedule"))
		callchain->count = 0;
	callchain_push(callchain, site->frame);
	return site->traits;
}

static int marker_push(struct kernel *kernel, const char *name, enum note note,
		       struct callchain *callchain)
{
	const struct frame *frame = frame_named(
		kernel->context->pool, name,
		(struct frame){ .flags = FRAME_KERNEL | FRAME_MARKER });

	if (!frame)
		return -ENOMEM;
	callchain_push(callchain, frame);
	if (note != NOTE_COUNT)
		notes_raise(&kernel->context->notes, note, NULL);
	return 0;
}

/* /proc leaves out the scheduler, in which every sleeping thread is. */
static int names_push(struct kernel *kernel, const struct raw_stack *raw,
		      struct callchain *callchain)
{
	uint32_t count = MIN(raw->kernel_name_count, KERNEL_DEPTH_MAX);
	int traits = name_push(kernel, "__schedule", callchain);

	for (uint32_t i = 0; traits >= 0 && i < count; i++) {
		int more = name_push(kernel, raw->kernel_names[i], callchain);

		traits = more < 0 ? more : traits | more;
		if (!i && raw->only_wchan &&
		    marker_push(kernel, "[kernel path hidden]", NOTE_COUNT,
				callchain))
			return -ENOMEM;
	}
	return traits;
}

int kernel_resolve(struct kernel *kernel, const struct raw_stack *raw,
		   struct callchain *callchain)
{
	callchain->count = 0;
	if (!raw->kernel_count)
		return raw->kernel_name_count ?
			       names_push(kernel, raw, callchain) :
			       0;
	if (kernel->differs)
		return marker_push(kernel, "[another kernel]",
				   NOTE_KERNEL_DIFFERS, callchain);
	if (!kernel->query.ops && !kernel->table.symbols.count)
		return marker_push(kernel, "[kernel symbols hidden]",
				   NOTE_KERNEL_HIDDEN, callchain);
	return addresses_push(kernel, raw, callchain);
}
