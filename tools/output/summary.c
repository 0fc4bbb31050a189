// SPDX-License-Identifier: GPL-2.0
#include "output/summary.h"

#include <ctype.h>
#include <string.h>

#include "base/duration.h"

struct label summary_scope(const struct profile *profile)
{
	struct label label =
		label_printf("%s, ", duration_format(profile->window_ns).text);
	uint64_t threads = profile->folded_threads,
		 processes = profile->folded_processes;

	array_for_each(own, &profile->threads) {
		threads += !(*own)->folded;
		processes += !(*own)->folded &&
			     (*own)->thread.pid == (*own)->thread.tid;
	}
	if (processes <= 1 || processes < threads)
		label_append(&label, "%s%s",
			     label_plural(threads, "thread").text,
			     processes > 1 ? " in " : "");
	if (processes > 1)
		label_append(&label, "%s",
			     label_plural(processes, "process").text);
	return label;
}

static void append_part(struct label *label, const char *name, uint64_t ns,
			uint64_t whole_ns)
{
	label_append(label, "%s%s %s (%s)", *label->text ? ", " : "", name,
		     duration_format(ns).text, label_share(ns, whole_ns).text);
}

struct label summary_thread_times(const struct profile *profile)
{
	const struct totals *totals = &profile->totals;
	uint64_t unaccounted_ns = totals_unaccounted(totals);
	uint64_t whole_ns = totals->lifetime_ns;
	struct label label = {};

	if (!whole_ns)
		return label;
	append_part(&label,
		    profile->threads.count > 1 ? "In sum: blocked" : "Blocked",
		    totals->blocked_ns, whole_ns);
	if (!(profile->info.capabilities & CAPABILITY_CPU_TIME)) {
		label_append(&label, "; on-CPU and preempted time unknown");
		return label;
	}
	append_part(&label, "on CPU", totals->on_cpu_ns, whole_ns);
	append_part(&label, "preempted", totals->preempted_ns, whole_ns);
	if (unaccounted_ns >= whole_ns / 1000)
		append_part(&label, "unaccounted", unaccounted_ns, whole_ns);
	return label;
}

static struct label label_time_if(bool known, uint64_t ns)
{
	return label_printf("%s", !known ? "unknown" :
				  !ns	 ? "none" :
					   duration_format(ns).text);
}

static struct label summary_blocked(const struct profile *profile)
{
	const struct totals *totals = &profile->totals;
	uint32_t capabilities = profile->info.capabilities;
	struct label label = {};

	if (!totals->blocked_ns)
		return label;
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		if (totals->state_ns[state])
			label_append(
				&label, "%s %c %s",
				*label.text ? "," : "By state:",
				STATE_LETTERS[state],
				duration_format(totals->state_ns[state]).text);
	label_append(&label, "; I/O wait %s; run-queue wait %s%s.",
		     label_time_if(capabilities & CAPABILITY_IOWAIT,
				   totals->iowait_ns)
			     .text,
		     capabilities & CAPABILITY_RUNQUEUE ||
				     !totals->runqueue_ns ?
			     "" :
			     "at least ",
		     label_time_if(capabilities & CAPABILITY_RUNQUEUE ||
					   totals->runqueue_ns,
				   totals->runqueue_ns)
			     .text);
	return label;
}

static void append_text(struct label *label, const char *name, const char *text)
{
	if (text)
		label_append(label, ", %s %.80s", name, text);
}

static void append_time(struct label *label, const char *name, uint64_t ns)
{
	append_text(label, name, ns ? duration_format(ns).text : NULL);
}

struct label label_filter(const struct filter *filter)
{
	const struct selection *selection = &filter->selection;
	struct label label = {};

	for (int state = 0; state < STATE_COUNT; state++)
		if (state != STATE_UNKNOWN && selection->states & BIT(state))
			label_append(&label, "%s%c",
				     *label.text ? "," : "state ",
				     STATE_LETTERS[state]);
	if (selection->on_cpu)
		label_append(&label, " and on CPU");
	append_time(&label, "at least", selection->min_ns);
	append_time(&label, "at most", selection->max_ns);
	append_time(&label, "from", filter->from_ns);
	append_time(&label, "until", filter->until_ns);
	append_text(&label, "process", filter->processes);
	append_text(&label, "thread", filter->threads);
	append_text(&label, "name", filter->name);
	append_text(&label, "cgroup", filter->cgroup);
	append_text(&label, "container", filter->container);
	append_text(&label, "frame", filter->frame);
	append_text(&label, "user", filter->user_threads ? "threads" : NULL);
	append_text(&label, "kernel",
		    filter->kernel_threads ? "threads" : NULL);
	return label;
}

/* By more than kind, state and length. */
static bool filter_narrows(const struct filter *filter)
{
	return filter->processes || filter->threads || filter->name ||
	       filter->cgroup || filter->container || filter->frame ||
	       filter->from_ns || filter->until_ns || filter->user_threads ||
	       filter->kernel_threads;
}

static struct label summary_filters(const struct profile *profile)
{
	struct label label = label_printf(
		"Filters: %s", label_filter(&profile->config.filter).text);

	if (profile->filtered_ns)
		label_append(&label, "; they left out %s of blocked time",
			     duration_format(profile->filtered_ns).text);
	if (filter_narrows(&profile->config.filter))
		label_append(&label,
			     "; the threads' totals are of the whole run");
	label_append(&label, ".");
	return label;
}

static struct label summary_method(const struct profile *profile)
{
	uint64_t blocked_ns = profile->shown_ns[SLEEP_BLOCKED];
	uint64_t threshold_ns = profile->progress.threshold_ns;
	struct label label = label_printf("%s back end", profile->info.backend);

	label.text[0] = (char)toupper(label.text[0]);
	if (!strncmp(label.text, "Bpf ", 4))
		memcpy(label.text, "BPF", 3);
	if (threshold_ns)
		label_append(&label, "; sleeps under %s were sampled",
			     duration_format(threshold_ns).text);
	if (profile_has_estimates(profile))
		label_append(&label,
			     "; ~ marks an estimate, with its standard error");
	else if (!threshold_ns)
		label_append(&label, "; exact");
	if (blocked_ns)
		label_append(&label,
			     "; whole stacks for %s of the blocked time",
			     label_share(profile->whole_ns, blocked_ns).text);
	label_append(&label, ".");
	return label;
}

struct label summary_caveats(const struct profile *profile)
{
	return label_printf("%s %s", summary_filters(profile).text,
			    summary_method(profile).text);
}

struct label summary_small_print(const struct profile *profile)
{
	struct label label = summary_blocked(profile);

	label_append(&label, "%s%s", *label.text ? " " : "",
		     summary_caveats(profile).text);
	return label;
}

struct label summary_losses(const struct profile *profile)
{
	const struct progress *progress = &profile->progress;
	struct label label = {};

	if (progress->incomplete)
		label_append(&label, " The recording is incomplete.");
	if (progress->lost_records)
		label_append(
			&label, " The kernel dropped %s.",
			label_plural(progress->lost_records, "record").text);
	if (profile->lost_ns)
		label_append(&label, " The stacks of %s were lost.",
			     duration_format(profile->lost_ns).text);
	if (progress->anomalies)
		label_append(&label, " Left out as contradictory: %s.",
			     label_plural(progress->anomalies, "record").text);
	return label_printf("%s", label.text + !!*label.text);
}

/* States with time in them that the filter does not take. */
static struct label label_missed_states(const struct profile *profile)
{
	uint32_t taken = profile->config.filter.selection.states;
	struct label label = {};

	for (int state = 0; state < STATE_UNKNOWN; state++)
		if (profile->totals.state_ns[state] && !(taken & BIT(state)))
			label_append(&label, "%s%c", *label.text ? "," : "",
				     STATE_LETTERS[state]);
	return label;
}

static bool any_thread_selected(const struct profile *profile)
{
	array_for_each(thread, &profile->threads)
		if ((*thread)->selected)
			return true;
	return false;
}

static struct label label_why_empty(const struct profile *profile)
{
	const struct totals *totals = &profile->totals;
	struct label filter = label_filter(&profile->config.filter);
	struct label missed = label_missed_states(profile);
	struct label label;

	if (profile->is_of_tasks)
		return label_printf(
			"no suspended task was sampled that matches the filters (%s).",
			filter.text);
	if (profile->progress.incomplete && !profile->filtered_ns)
		return label_printf(
			"the recording stops before any sleep was written.");
	if (!profile->threads.count)
		return label_printf("no thread of the target was seen.");
	if (!any_thread_selected(profile))
		return label_printf("no thread matches the filters (%s).",
				    filter.text);
	if (!totals->blocked_ns && !profile->filtered_ns)
		return label_printf(
			"the target never slept. --wall shows where it ran.");

	if (!profile->filtered_ns)
		return label_printf(
			"the target was blocked for %s, but none of its sleeps was captured.",
			duration_format(totals->blocked_ns).text);

	label = label_printf(
		"the target was blocked for %s, but no sleep matches the filters (%s).",
		duration_format(totals->blocked_ns ?: profile->filtered_ns).text,
		filter.text);
	if (profile->progress.threshold_ns)
		label_append(
			&label,
			" Sleeps under %s were sampled, and may be there with no sample.",
			duration_format(profile->progress.threshold_ns).text);
	if (*missed.text)
		label_append(&label, " Try --state %s.", missed.text);
	return label;
}

struct label summary_empty(const struct profile *profile)
{
	array_for_each(entry, &profile->entries)
		if ((*entry)->stats.time_ns)
			return (struct label){};
	return label_printf("Nothing to show: %s",
			    label_why_empty(profile).text);
}
