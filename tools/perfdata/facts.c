// SPDX-License-Identifier: GPL-2.0
#include "perfdata/facts.h"

#include <uapi/sleepprof.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/macros.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
/* The fields come first; the rest of a format is of no use here. */
#define FORMAT_SIZE_MAX 4096

struct tracepoint_format {
	char text[FORMAT_SIZE_MAX];
};

struct build_id_entry {
	UT_hash_handle hh;
	struct perf_build_id record;
};

static struct cursor feature_cursor(const struct perf_description *description,
				    enum perf_feature feature)
{
	const struct perf_blob *blob = &description->features[feature];

	return cursor_over(blob->data, blob->size);
}

/*
 * Formats are searched by hand, as libtraceevent is written for the kernel's
 * own text and these come from a file that anyone may have made.
 */
static uint64_t number_after(const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* The name is as in " prev_state;". */
static struct raw_field format_field(const struct tracepoint_format *format,
				     const char *name)
{
	const char *line = strstr(format->text, name);

	return (struct raw_field){ number_after(line, "offset:"),
				   number_after(line, "size:") };
}

static void skip_sized(struct cursor *cursor)
{
	cursor_bytes(cursor, cursor_u64(cursor));
}

static void skip_to_systems(struct cursor *cursor)
{
	cursor_bytes(cursor, strlen(TRACING_MAGIC));
	cursor_string(cursor); /* the version */
	cursor_u16(cursor); /* the byte order and the size of a long */
	cursor_u32(cursor); /* the size of a page */
	for (int i = 0; i < 2; i++) {
		cursor_string(cursor); /* header_page, header_event */
		skip_sized(cursor);
	}
	for (uint32_t left = cursor_u32(cursor); left && cursor->left; left--)
		skip_sized(cursor); /* ftrace's own events */
}

static bool find_in_system(struct cursor *cursor, uint64_t id,
			   struct tracepoint_format *format)
{
	const char *system = cursor_string(cursor);

	for (uint32_t left = cursor_u32(cursor); left; left--) {
		uint64_t size = cursor_u64(cursor);
		const char *text = cursor_bytes(cursor, size);

		if (cursor->overrun)
			break;
		size = MIN(size, sizeof(format->text) - 1);
		memcpy(format->text, text, size);
		format->text[size] = '\0';
		if (!strcmp(system, "sched") &&
		    number_after(format->text, "\nID: ") == id)
			return true;
	}
	return false;
}

static bool find_sched_format(const struct perf_description *description,
			      uint64_t id, struct tracepoint_format *format)
{
	struct cursor cursor =
		feature_cursor(description, PERF_FEATURE_TRACING_DATA);

	if (!cursor.left)
		return false;
	skip_to_systems(&cursor);
	for (uint32_t left = cursor_u32(&cursor); left && cursor.left; left--)
		if (find_in_system(&cursor, id, format))
			return true;
	return false;
}

static enum event_role format_role(const struct tracepoint_format *format)
{
	static const char *const first_lines[] = {
		[EVENT_SWITCH] = "name: sched_switch\n",
		[EVENT_FINISH] = "name: sched_switch_finish\n",
		[EVENT_TOTALS] = "name: sched_task_totals\n",
		[EVENT_WAKE] = "name: sched_sleep_wake\n",
		[EVENT_WAKING] = "name: sched_waking\n",
	};

	for (size_t role = 0; role < ARRAY_SIZE(first_lines); role++) {
		const char *line = first_lines[role];

		if (line && !strncmp(format->text, line, strlen(line)))
			return role;
	}
	return EVENT_OTHER;
}

static int describe_tracepoint(const struct tracepoint_format *format,
			       struct event_layout *layout)
{
	layout->role = format_role(format);
	if (layout->role == EVENT_SWITCH) {
		layout->state = format_field(format, " prev_state;");
		layout->tid = format_field(format, " prev_pid;");
	} else if (layout->role == EVENT_WAKING) {
		layout->tid = format_field(format, " pid;");
	} else if (layout->role == EVENT_FINISH &&
		   (format_field(format, " state;").offset !=
			    offsetof(struct sleepprof_finish_event, state) ||
		    format_field(format, " blocked_ns;").offset !=
			    offsetof(struct sleepprof_finish_event,
				     blocked_ns))) {
		return -EPROTO;
	}
	return 0;
}

static enum event_role software_role(uint64_t config)
{
	if (config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return EVENT_SWITCH;
	if (config == PERF_COUNT_SW_CPU_CLOCK ||
	    config == PERF_COUNT_SW_TASK_CLOCK)
		return EVENT_CPU_CLOCK;
	return EVENT_OTHER;
}

int perf_event_layout(const struct perf_description *description,
		      const struct perf_event_attr *attr,
		      struct event_layout *layout)
{
	struct tracepoint_format format;

	*layout = (struct event_layout){
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.regs_mask = attr->sample_regs_user,
		.period = attr->freq ? 0 : attr->sample_period,
	};
	if (attr->type == PERF_TYPE_SOFTWARE)
		layout->role = software_role(attr->config);
	if (attr->type == PERF_TYPE_TRACEPOINT &&
	    find_sched_format(description, attr->config, &format))
		return describe_tracepoint(&format, layout);
	return 0;
}

/* A length, then that many bytes, which end in one NUL or more. */
static const char *padded_string(struct cursor *cursor)
{
	uint32_t size = cursor_u32(cursor);
	const char *text = cursor_bytes(cursor, size);

	return text && memchr(text, '\0', size) ? text : NULL;
}

const char *perf_feature_text(const struct perf_description *description,
			      enum perf_feature feature)
{
	struct cursor cursor = feature_cursor(description, feature);

	return cursor.left ? padded_string(&cursor) : NULL;
}

char *perf_command_line(const struct perf_description *description,
			size_t *size)
{
	struct cursor cursor =
		feature_cursor(description, PERF_FEATURE_CMDLINE);
	char *line = calloc(1, cursor.left + 1);
	char *end = line;
	const char *word;

	cursor_u32(&cursor); /* the number of words */
	while (line && cursor.left && (word = padded_string(&cursor)) && *word)
		end = stpcpy(end, end == line ? basename(word) : word) + 1;
	*size = end - line;
	return line;
}

static int build_id_table_add(struct build_id_table *table,
			      const struct perf_build_id *record,
			      const char *path)
{
	struct build_id_entry *entry = malloc(sizeof(*entry));

	if (!entry)
		return -ENOMEM;
	entry->record = *record;
	if (!(record->header.misc & PERF_BUILD_ID_HAS_SIZE) ||
	    record->size > PERF_BUILD_ID_MAX)
		entry->record.size = PERF_BUILD_ID_MAX;
	HASH_ADD_KEYPTR(hh, table->entries, path, strlen(path), entry);
	if (entry->hh.tbl)
		return 0;
	free(entry);
	return -ENOMEM;
}

int build_id_table_init(struct build_id_table *table,
			const struct perf_description *description)
{
	struct cursor cursor =
		feature_cursor(description, PERF_FEATURE_BUILD_ID);
	int error = 0;

	while (cursor.left && !error) {
		struct perf_build_id record;
		const char *path;
		size_t size;

		cursor_copy(&cursor, &record, sizeof(record));
		size = record.header.size - sizeof(record);
		path = cursor_bytes(&cursor, size);
		if (path && memchr(path, '\0', size))
			error = build_id_table_add(table, &record, path);
	}
	return error;
}

void build_id_table_deinit(struct build_id_table *table)
{
	hash_clear(table->entries, free);
}

const uint8_t *build_id_table_find(const struct build_id_table *table,
				   const char *path, uint8_t *size)
{
	struct build_id_entry *entry;

	/* The kernel's mapping has the name of a symbol after it. */
	if (!strncmp(path, PERF_KERNEL_NAME, strlen(PERF_KERNEL_NAME)))
		path = PERF_KERNEL_NAME;
	HASH_FIND(hh, table->entries, path, strlen(path), entry);
	if (!entry)
		return NULL;
	*size = entry->record.size;
	return entry->record.id;
}
