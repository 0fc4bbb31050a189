// SPDX-License-Identifier: GPL-2.0
/*
 * perf.data with one sample for each sleep, whose period is its time. The
 * format has no place for names, and we keep no addresses: each file is mapped
 * at an address made up here, and perf names the offsets from the file itself.
 */
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>

#include "output/label.h"
#include "perfdata/writer.h"

/* Below this lies generated code, at its true address. */
#define FILE_BASE BIT(56)
#define FILE_SIZE BIT(36)
#define MODULE_BASE 0xffffff0000000000ULL
#define MODULE_SIZE BIT(28)
#define KERNEL_BASE 0xffffffff81000000ULL
#define KERNEL_SIZE BIT(30)
#define KERNEL_PID (-1)

/* A record cannot hold more. The frames nearest the root are left out. */
#define CHAIN_MAX 8000
#define EVENT_ID 1

/* What perf has been told of a process's mapping, or of a thread's name. */
struct told {
	UT_hash_handle hh;
	struct told_key {
		int64_t id;
		uint64_t start; /* THREAD_NAME for a name */
	} key;
	const char *what;
};

#define THREAD_NAME UINT64_MAX

struct fake_mapping {
	uint64_t start;
	uint64_t size;
	const char *path;
	bool kernel;
};

struct export
{
	struct perf_writer writer;
	/* Of the sample that is being written, as each record ends with it. */
	struct {
		int32_t pid;
		int32_t tid;
		uint64_t time_ns;
	} moment;
	/* By the id of the string that stands for an object; counts from 1. */
	ARRAY(uint32_t) slots;
	uint32_t file_count;
	uint32_t module_count;
	struct told *told;
	uint64_t chain[CHAIN_MAX + 2];
	size_t chain_length;
	size_t record_size;
	uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static void add(struct export *export, const void *data, size_t size)
{
	memcpy((char *)export->record + export->record_size, data, size);
	export->record_size += size;
}

#define add_value(export, type, value) \
	add(export, &(type){ value }, sizeof(type))

/* perf prints names as they are, so they are made harmless here. */
static void add_text(struct export *export, const char *text)
{
	struct label safe = label_printf("%s", text);
	size_t length = strlen(safe.text);

	add(export, safe.text, length);
	add(export, &(uint64_t){ 0 },
	    sizeof(uint64_t) - length % sizeof(uint64_t));
}

static void begin_record(struct export *export)
{
	export->record_size = sizeof(struct perf_event_header);
}

static void end_record(struct export *export, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };

	if (type != PERF_RECORD_SAMPLE)
		add(export, &export->moment, sizeof(export->moment));
	header.size = export->record_size;
	memcpy(export->record, &header, sizeof(header));
	perf_writer_put(&export->writer, (const void *)export->record);
}

/* Gives 1 if this is news to perf, 0 if it is not, or -ENOMEM. */
static int tell(struct export *export, struct told_key key, const char *what)
{
	struct told *told = hash_find(export->told, key);

	if (told && told->what == what)
		return 0;
	if (!told) {
		told = malloc(sizeof(*told));
		if (!told)
			return -ENOMEM;
		told->key = key;
		if (hash_add(export->told, key, told)) {
			free(told);
			return -ENOMEM;
		}
	}
	told->what = what;
	return 1;
}

static int put_name(struct export *export, const char *comm)
{
	int news = tell(export,
			(struct told_key){ export->moment.tid, THREAD_NAME },
			comm);

	if (news <= 0)
		return news;
	begin_record(export);
	add_value(export, int32_t, export->moment.pid);
	add_value(export, int32_t, export->moment.tid);
	add_text(export, label_printf("%.15s", comm).text);
	end_record(export, PERF_RECORD_COMM, 0);
	return 0;
}

/* With it, perf will not take its names from a file that has been rebuilt. */
static bool add_build_id(struct export *export, const char *hex)
{
	size_t digits = hex ? strspn(hex, "0123456789abcdef") : 0;
	struct {
		uint8_t size;
		uint8_t reserved[3];
		uint8_t bytes[PERF_BUILD_ID_MAX];
	} id = {};

	for (; id.size < MIN(digits / 2, PERF_BUILD_ID_MAX);
	     id.size++, hex += 2) {
		const char pair[] = { hex[0], hex[1], '\0' };

		id.bytes[id.size] = strtoul(pair, NULL, 16);
	}
	add(export, &id, sizeof(id));
	return id.size;
}

static int put_mapping(struct export *export, const struct frame *frame,
		       const struct fake_mapping *region)
{
	int32_t pid = region->kernel ? KERNEL_PID : export->moment.pid;
	uint16_t misc = region->kernel ? PERF_RECORD_MISC_KERNEL :
					 PERF_RECORD_MISC_USER;
	int news = tell(export, (struct told_key){ pid, region->start }, NULL);
	bool is_module = region->kernel && region->start != KERNEL_BASE;

	if (news <= 0)
		return news;
	begin_record(export);
	add_value(export, int32_t, pid);
	add_value(export, int32_t, region->kernel ? 0 : pid);
	add_value(export, uint64_t, region->start);
	add_value(export, uint64_t, region->size);
	/* For the kernel, the address of the symbol in the mapping's name. */
	add_value(export, uint64_t,
		  region->start == KERNEL_BASE ? KERNEL_BASE : 0);
	if (add_build_id(export, frame->build_id))
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	add_value(export, uint32_t, PROT_READ | PROT_EXEC);
	add_value(export, uint32_t, MAP_PRIVATE);
	add_text(export, is_module ? label_printf("[%s]", region->path).text :
				     region->path);
	end_record(export, PERF_RECORD_MMAP2, misc);
	return 0;
}

/* A frame with no object, such as a marker, becomes a file of its name. */
static int find_region(struct export *export, const struct frame *frame,
		       struct fake_mapping *region)
{
	bool kernel = frame->object && frame->flags & FRAME_KERNEL;
	const char *path = frame->object ?: frame->name;
	size_t id = 2 * (size_t)string_id(frame->build_id ?: path) + kernel;
	uint32_t *slot;

	if (kernel && !strcmp(path, PERF_KERNEL_NAME)) {
		*region = (struct fake_mapping){ KERNEL_BASE, KERNEL_SIZE,
						 PERF_KERNEL_NAME "_text",
						 true };
		return 0;
	}
	/* For such a mapping perf looks for the map file by itself. */
	if (!fnmatch("/tmp/perf-*.map", path, 0)) {
		*region =
			(struct fake_mapping){ 0, FILE_BASE, "//anon", false };
		return 0;
	}
	if (array_reserve(&export->slots, id + 1))
		return -ENOMEM;
	slot = &export->slots.items[id];
	if (!*slot)
		*slot = kernel ? ++export->module_count : ++export->file_count;
	*region = kernel ? (struct fake_mapping){ MODULE_BASE +
							  *slot * MODULE_SIZE,
						  MODULE_SIZE, path, true } :
			   (struct fake_mapping){ FILE_BASE + *slot * FILE_SIZE,
						  FILE_SIZE, path, false };
	return 0;
}

/* Leaf first. perf finds inlined functions by itself. */
static int build_chain(struct export *export, const struct stack *stack)
{
	uint64_t *chain = export->chain, context = 0;
	size_t length = 0;

	for (uint32_t i = stack->count; i-- && length < CHAIN_MAX;) {
		const struct frame *frame = stack->frames[i];
		struct fake_mapping region;
		uint64_t wanted;

		if (i && frame->flags & FRAME_INLINED)
			continue;
		if (find_region(export, frame, &region) ||
		    put_mapping(export, frame, &region))
			return -ENOMEM;
		wanted = region.kernel ? PERF_CONTEXT_KERNEL :
					 PERF_CONTEXT_USER;
		if (context != wanted)
			chain[length++] = context = wanted;
		chain[length++] = region.start + frame->offset % region.size;
	}
	export->chain_length = length;
	return 0;
}

static int put_sample(struct export *export, const struct span *span)
{
	const struct entry *entry = span->entry;
	const uint64_t *chain = export->chain;

	export->moment.pid = entry->key.thread->thread.pid;
	export->moment.tid = entry->key.thread->thread.tid;
	export->moment.time_ns = span->end_ns;
	if (put_name(export, entry->key.comm) ||
	    build_chain(export, entry->stack))
		return -ENOMEM;

	begin_record(export);
	add_value(export, uint64_t, chain[1]);
	add(export, &export->moment, sizeof(export->moment));
	add_value(export, uint64_t, span->time_ns);
	add_value(export, uint64_t, export->chain_length);
	add(export, chain, export->chain_length * sizeof(*chain));
	end_record(export, PERF_RECORD_SAMPLE,
		   chain[0] == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL :
						     PERF_RECORD_MISC_USER);
	return 0;
}

static int compare_ends(const void *left, const void *right)
{
	const struct span *a = *(const struct span *const *)left;
	const struct span *b = *(const struct span *const *)right;

	if (a->end_ns != b->end_ns)
		return a->end_ns < b->end_ns ? -1 : 1;
	return a < b ? -1 : 1;
}

static int put_samples(struct export *export, const struct timeline *timeline)
{
	__cleanup(freep) const struct span **spans =
		calloc(timeline->spans.count + 1, sizeof(const struct span *));
	size_t count = 0;
	int error = 0;

	if (!spans)
		return -ENOMEM;
	array_for_each(span, &timeline->spans)
		if (span->entry->shown)
			spans[count++] = span;
	qsort(spans, count, sizeof(const struct span *), compare_ends);
	for (size_t i = 0; i < count && !error; i++)
		error = put_sample(export, spans[i]);
	return error;
}

/* PERF_FEATURE_EVENT_DESC, for the sake of the event's name. */
struct event_resolvers {
	uint32_t event_count;
	uint32_t attr_size;
	uint8_t attr[PERF_ATTR_SIZE];
	uint32_t id_count;
	uint32_t name_size;
	char name[16];
	uint64_t id;
};

static void export_destroy(struct export *export)
{
	array_deinit(&export->slots);
	hash_clear(export->told, free);
	free(export);
}

DEFINE_CLEANUP(struct export *, export_destroy)

static int perf_write(FILE *out, const struct report *report)
{
	const struct profile *profile = report->profile;
	__cleanup(export_destroyp) struct export *export =
		calloc(1, sizeof(*export));
	struct event_resolvers resolvers = { .event_count = 1,
					     .attr_size = PERF_ATTR_SIZE,
					     .id_count = 1,
					     .name_size =
						     sizeof(resolvers.name),
					     .id = EVENT_ID };
	/* Readers know that cpu-clock's period is in nanoseconds. */
	struct perf_event_description event = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .size = PERF_ATTR_SIZE,
			  .config = PERF_COUNT_SW_CPU_CLOCK,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
					 PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
					 PERF_SAMPLE_CALLCHAIN,
			  .sample_id_all = 1 },
		.ids = { .items = &resolvers.id, .count = 1 },
	};
	struct perf_description description = {
		.events = { .items = &event, .count = 1 },
		.features[PERF_FEATURE_EVENT_DESC] = { &resolvers,
						       sizeof(resolvers) },
	};
	int error;

	if (!export)
		return -ENOMEM;
	memcpy(resolvers.attr, &event.attr, sizeof(resolvers.attr));
	snprintf(resolvers.name, sizeof(resolvers.name), "%s-time",
		 profile->config.filter.selection.on_cpu ? "wall" : "blocked");
	perf_writer_begin(&export->writer, out, &description,
			  PERF_SIGNED_REPORT);
	error = put_samples(export, &profile->timeline);
	perf_writer_end(&export->writer);
	return error;
}

const struct format perf_format = {
	.name = "perf",
	.extensions = { ".data", ".data.new", ".perf" },
	.timeline = TIMELINE_SLEEPS,
	.binary = true,
	.write = perf_write,
};
