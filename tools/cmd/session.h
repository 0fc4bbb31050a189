/* SPDX-License-Identifier: GPL-2.0 */
/* The state of a live run, shared by the live*.c files. */
#ifndef CMD_SESSION_H
#define CMD_SESSION_H

#include "base/duration.h"
#include "cmd/live.h"
#include "cmd/pipeline.h"
#include "record/drain.h"
#include "sleep/pace.h"
#include "source/cgroup.h"
#include "source/child.h"
#include "source/events.h"
#include "source/files.h"
#include "source/priority.h"
#include "source/snapshot.h"

/* The stock back end's threshold, until a longer sleep goes without a stack. */
#define STOCK_THRESHOLD_NS (20 * NS_PER_MS)

struct session {
	const struct live_options *options;
	struct run_info info;
	char *title;
	struct machine machine;
	struct child *child;
	struct target_files *files;

	/* The target. */
	struct cgroup_path cgroup;
	int cgroup_fd; /* or -1 */
	struct id_list global_pids;
	/* Processes whose mappings the namer has been told of. */
	struct id_list mapped;

	/* The capture. */
	struct wishes wishes;
	struct plan plan;
	struct rings rings;
	struct events events;
	int device; /* the module's, or a negative errno */
	struct module_counters counters;
	struct decoder *decoder;
	struct drain *drain;
	struct pipeline pipeline;
	struct snapshot snapshot;
	struct thread_list threads;
	uint64_t marked_ns; /* the last tick or cut */

	/* Its level of detail. */
	struct pace pace;
	int level;
	uint64_t level_until_ns;
	struct priority priority;
	unsigned int switch_count;

	/* What has gone wrong, to mend or to mention. */
	bool tasks_lost;
	bool snapshot_denied;
	bool noted_setuid;
};

/* live_target.c: checks the options, and sets the target's part of info. */
int target_resolve(struct session *session);
/* Needs session->files. */
int target_make_title(struct session *session);
/* Appends the target's threads of this moment. */
int target_list_threads(struct session *session, struct id_list *tids);

/* live_attach.c: chooses the back end and the events. */
int capture_prepare(struct session *session);
/* Opens them on the target, disabled. */
int capture_attach(struct session *session);

/* live_probe.c: tells the pipeline of the threads that it does not know yet. */
int probe_threads(struct session *session);
/* Called with each record before the pipeline is. */
int probe_before_record(struct session *session, const struct record *record);
/* Makes up for lost records of tasks, from /proc. */
int probe_again(struct session *session);
int probe_cpu_times(struct session *session);
int probe_snapshots(struct session *session, enum thread_query query);

/* live_level.c: starts at the most exact level that the capture has. */
int level_start(struct session *session);
/* Follows the pace, and sets level_until_ns to when it must be called again. */
int level_adjust(struct session *session, uint64_t now_ns);
/* Opens a window of stacks if one is due. Nothing slow may follow the call. */
void level_open_window(struct session *session);
/* Gives us the priority that the level needs. level_adjust() does so too. */
void level_prioritise(struct session *session, uint64_t now_ns);
/* pace_restraint(), for the threads of this moment. */
double level_restraint(const struct session *session);
/* Whether the stock back end is taking every stack for a moment, under load. */
bool level_is_window(const struct session *session);

/* live_notes.c: the limits that are known at the start, and those met since. */
int notes_at_start(struct session *session);
int notes_at_end(struct session *session);
int notes_check_exit(struct session *session, const struct record *exit);

#endif
