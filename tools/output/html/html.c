// SPDX-License-Identifier: GPL-2.0
/*
 * One page that needs nothing else: the files of page/ around the profile as
 * JSON. A target's names reach the page only in there; page/model.js reads it.
 */
#include "output/html/html.h"

#include <inttypes.h>

#include "base/duration.h"
#include "model/command.h"
#include "output/diff_json.h"
#include "output/family.h"
#include "output/findings.h"
#include "output/html/findings_data.h"
#include "output/html/requests_data.h"
#include "output/html/time_data.h"
#include "output/json_value.h"
#include "output/outline.h"
#include "output/summary.h"
#include "output/text/tree.h"
#include "profile/comparison.h"
#include "wait/origin.h"

#define DETAILS_COLUMNS 130

#define FILE_TEXT(file) ".incbin \"tools/output/html/page/" file "\"\n"
#define EMBED(name, texts)                                 \
	__asm__(".pushsection .rodata\n" #name ":\n" texts \
		".byte 0\n.popsection");                   \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_head, FILE_TEXT("head.html"));
EMBED(page_style, FILE_TEXT("style.css") FILE_TEXT("requests.css"));
EMBED(page_body, FILE_TEXT("body.html"));
/* A file may use those before it while it loads. */
/* clang-format off */
EMBED(page_script,
      FILE_TEXT("model.js")
      FILE_TEXT("tree.js")
      FILE_TEXT("flame.js")
      FILE_TEXT("stalls.js")
      FILE_TEXT("requests.js")
      FILE_TEXT("findings.js")
      FILE_TEXT("latency.js")
      FILE_TEXT("breakdown.js")
      FILE_TEXT("waterfall.js")
      FILE_TEXT("changes.js")
      FILE_TEXT("address.js")
      FILE_TEXT("timeline.js")
      FILE_TEXT("main.js"));
/* clang-format on */

/* A report, arranged. A page has one, or two to compare. */
struct side {
	struct report report;
	struct outline outline;
	/* Of the suspended tasks, unless the report itself is of those. */
	struct outline tasks;
};

/* Each hop is written once, and paths refer to it by number. */
struct known_hop {
	struct {
		const char *name;
		uintptr_t role;
	} key;
	uint32_t number;
	bool unnamed, own;
	UT_hash_handle hh;
};

struct page {
	FILE *out;
	struct side sides[2];
	size_t side_count;
	struct known_hop *hops;
};

static void page_deinit(struct page *page)
{
	for (size_t i = 0; i < page->side_count; i++) {
		outline_deinit(&page->sides[i].outline);
		outline_deinit(&page->sides[i].tasks);
	}
	hash_clear(page->hops, free);
}

static int page_add_side(struct page *page, const struct report *report)
{
	struct side *side = &page->sides[page->side_count++];
	struct task_report room;

	side->report = *report;
	side->report.style.full = true;
	return outline_build(&side->outline, &side->report) ?:
		       outline_build(&side->tasks,
				     report_of_tasks(&room, &side->report));
}

static const struct known_hop *page_hop(struct page *page, struct hop hop)
{
	struct known_hop like = { .key = { hop.name, hop.role } };
	struct known_hop *known = hash_find(page->hops, like.key);

	if (known)
		return known;
	known = malloc(sizeof(*known));
	if (!known)
		return NULL;
	*known = like;
	known->unnamed = hop.unnamed;
	known->own = hop.frame && frame_is_own(hop.frame);
	known->number = HASH_COUNT(page->hops);
	if (hash_add(page->hops, key, known))
		free(take_pointer(known));
	return known;
}

/* Past the section, and past what it shares with the path before it. */
static int put_path(struct page *page, const struct calltree *tree,
		    const struct path *path, const struct path *before)
{
	const struct hop *hops = tree->hops.items + path->first;
	size_t i = 1;

	while (before && i < MIN(path->count, before->count) &&
	       hops[i].name == tree->hops.items[before->first + i].name &&
	       hops[i].role == tree->hops.items[before->first + i].role)
		i++;
	fprintf(page->out, ",%zu", i - 1);
	for (; i < path->count; i++) {
		const struct known_hop *known = page_hop(page, hops[i]);

		if (!known)
			return -ENOMEM;
		fprintf(page->out, ",%" PRIu32, known->number);
	}
	return 0;
}

static int compare_paths(const void *first, const void *second)
{
	const struct entry *a = ((const struct path *)first)->entry;
	const struct entry *b = ((const struct path *)second)->entry;

	return compare_strings(a->key.comm, b->key.comm)	?:
		       compare_stacks(a->stack, b->stack, true) ?:
		       compare_numbers(a->id, b->id);
}

/* The order of the paths is lost to the outline, which is not expanded again. */
static int put_rows(struct page *page, const char *name, struct calltree *tree)
{
	const struct path *before = NULL;

	if (tree->paths.count)
		qsort(tree->paths.items, tree->paths.count, sizeof(struct path),
		      compare_paths);
	fprintf(page->out, ",\n\"%s\":[", name);
	array_for_each(path, &tree->paths) {
		const struct entry *entry = path->entry;
		const struct stats *stats = &entry->stats;
		bool running = entry->key.kind == SLEEP_ON_CPU;

		fprintf(page->out,
			"%s\n[%" PRIu32 ",%" PRIu32 ",%d,%d,%d,%" PRIu64
			",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRId64,
			before ? "," : "", entry->id, entry->key.thread->index,
			entry->wait.kind, entry->verdict, entry->key.state,
			stats->time_ns, running ? 0 : stats->count,
			stats_error(stats), stats->longest_ns,
			page_site((struct site_id){
				entry->site, entry->key.kind == SLEEP_TASK }));
		if (put_path(page, tree, path, before))
			return -ENOMEM;
		fputc(']', page->out);
		before = path;
	}
	fputc(']', page->out);
	return 0;
}

static uint64_t since_start(const struct profile *profile, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, profile->info.start_ns);
}

/* For a process that was started during the run and has a program of its own: "cc1 main.c". */
static json_t *json_process_name(const struct profile *profile,
				 const struct thread *thread)
{
	struct short_command name;

	if (thread->pid != thread->tid || !thread->born_ns ||
	    !thread->command || thread->pid == profile->info.command_pid)
		return json_null();
	name = command_shorten(thread->command);
	return json_text(
		strncmp(name.text, thread->comm, strlen(thread->comm)) ?
			NULL :
			name.text);
}

static json_t *json_threads(const struct profile *profile)
{
	json_t *threads = json_array();

	array_for_each(own, &profile->threads) {
		const struct thread *thread = &(*own)->thread;
		uint64_t exit_ns = thread->exit_ns ?: profile->progress.time_ns;
		const struct json_member members[] = {
			{ "name", json_text(thread->comm) },
			{ "process", json_process_name(profile, thread) },
			{ "id",
			  json_text(label_id(thread->tid, thread->inner_tid)
					    .text) },
			{ "command", json_text(thread->command) },
			{ "born",
			  json_u64(since_start(profile, thread->born_ns)) },
			{ "exit", json_u64(since_start(profile, exit_ns)) },
			{}
		};

		json_push(&threads, json_record(members));
	}
	return threads;
}

static json_t *json_thread_times(const struct profile *profile)
{
	const struct totals *totals = &profile->totals;
	bool cpu = profile->info.capabilities & CAPABILITY_CPU_TIME;
	const struct json_member members[] = {
		{ "blocked", json_u64(totals->blocked_ns) },
		{ "on CPU", json_u64_if(cpu, totals->on_cpu_ns) },
		{ "preempted", json_u64_if(cpu, totals->preempted_ns) },
		{ "unaccounted", json_u64(totals_unaccounted(totals)) },
		{}
	};

	return json_record(members);
}

static json_t *json_remarks(const struct report *report)
{
	json_t *remarks = json_array();

	if (report->diagnosis && report->diagnosis->all_clear)
		json_push(&remarks, json_text(report->diagnosis->all_clear));
	array_for_each(note, &report->profile->notes)
		json_push(&remarks, json_text(*note));
	return remarks;
}

static int draft_details(FILE *draft, const struct report *report)
{
	return report->diagnosis ?
		       findings_write_details(draft, report->diagnosis,
					      DETAILS_COLUMNS) :
		       0;
}

static int draft_tasks(FILE *draft, const struct report *report)
{
	struct screen screen = screen_of(draft);

	screen.columns = DETAILS_COLUMNS;
	return tree_write_tasks(draft, report, &screen);
}

/* A part of the text report, which the page shows as it is. */
static json_t *json_draft(const struct report *report,
			  int (*write)(FILE *draft,
				       const struct report *report))
{
	__cleanup(freep) char *text = NULL;
	size_t size = 0;
	FILE *draft = open_memstream(&text, &size);
	int error;

	if (!draft)
		return NULL;
	error = write(draft, report);
	return fclose(draft) || error ? NULL : json_string(text);
}

static json_t *json_side(const struct side *side, const struct report *asked)
{
	const struct report *report = &side->report;
	const struct profile *profile = report->profile;
	const struct json_member members[] = {
		{ "title", json_text(profile->info.title) },
		{ "kernel", json_text(profile->info.kernel) },
		{ "began",
		  json_u64(profile->info.start_realtime_ns / NS_PER_MS) },
		{ "window", json_u64(profile->window_ns) },
		{ "threshold", json_u64(profile->progress.threshold_ns) },
		{ "scope", json_text(summary_scope(profile).text) },
		{ "smallPrint", json_text(summary_small_print(profile).text) },
		{ "losses", json_text(summary_losses(profile).text) },
		{ "empty", json_text(summary_empty(profile).text) },
		{ "foldsIdle",
		  json_boolean(outline_folds_idle(&side->outline, asked)) },
		{ "threadTimes", json_thread_times(profile) },
		{ "findings", findings_data(report) },
		{ "ofTasks", json_boolean(profile->is_of_tasks) },
		{ "remarks", json_remarks(report) },
		{ "details", json_draft(report, draft_details) },
		{ "tasks", json_draft(report, draft_tasks) },
		{ "threads", json_threads(profile) },
		{}
	};

	return json_record(members);
}

static json_t *json_waits(void)
{
	json_t *waits = json_array();

	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		json_push(&waits, json_pack("{ss si}", "name",
					    label_wait_kind(kind).text,
					    "family", wait_family(kind)));
	return waits;
}

static json_t *json_families(void)
{
	json_t *families = json_array();

	for (int family = 0; family < FAMILY_COUNT; family++)
		json_push(&families, json_string(family_name(family)));
	return families;
}

static json_t *json_tables(const struct page *page)
{
	json_t *hops = json_array();

	for (const struct known_hop *hop = page->hops; hop; hop = hop->hh.next)
		json_push(&hops, json_pack("[oibb]", json_text(hop->key.name),
					   (int)hop->key.role, hop->unnamed,
					   hop->own));
	return json_pack("{ss, si, si, so, so, so}", "states", STATE_LETTERS,
			 "countOne", COUNT_ONE, "standardErrors",
			 STANDARD_ERRORS, "families", json_families(), "waits",
			 json_waits(), "hops", hops);
}

static int put_data(struct page *page, const struct report *asked)
{
	fputs("{\"sides\":[", page->out);
	for (size_t i = 0; i < page->side_count; i++) {
		struct side *side = &page->sides[i];

		fputs(i ? ",\n{" : "\n{", page->out);
		if (json_write_members(page->out, json_side(side, asked)) ||
		    put_rows(page, "rows", &side->outline.tree) ||
		    put_rows(page, "taskRows", &side->tasks.tree) ||
		    time_data_write(page->out, &side->report))
			return -ENOMEM;
		fputc('}', page->out);
	}
	fputs("],\n", page->out);
	if (json_write_members(page->out, json_tables(page)))
		return -ENOMEM;
	fputs(",\n", page->out);
	if (page->side_count == 1 ?
		    requests_data_write(page->out, &page->sides[0].report) :
		    json_write_members(
			    page->out,
			    request_diff_json(&page->sides[1].report,
					      &page->sides[0].report)))
		return -ENOMEM;
	fputc('}', page->out);
	return 0;
}

/* before may be NULL. */
int html_write_diff(FILE *out, const struct report *before,
		    const struct report *after)
{
	__cleanup(page_deinit) struct page page = { .out = out };

	if (page_add_side(&page, after) ||
	    (before && page_add_side(&page, before)))
		return -ENOMEM;
	fprintf(out, "%s<style>\n%s</style>\n%s", page_head, page_style,
		page_body);
	fputs("<script id=\"data\" type=\"application/json\">", out);
	if (put_data(&page, after))
		return -ENOMEM;
	fprintf(out, "</script>\n<script>\n%s</script>\n", page_script);
	return 0;
}

static int html_write(FILE *out, const struct report *report)
{
	return html_write_diff(out, NULL, report);
}

const struct format html_format = {
	.name = "html",
	.extensions = { ".html", ".htm" },
	.timeline = TIMELINE_COARSE,
	.has_notes = true,
	.can_show_tasks = true,
	.write = html_write,
};
