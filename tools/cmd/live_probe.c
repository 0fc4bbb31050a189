// SPDX-License-Identifier: GPL-2.0
/* Turns what /proc and the module say of threads into records. */
#include <errno.h>

#include "cmd/session.h"
#include "source/maps.h"

/* Processes that are remembered as mapped; the rest are read again. */
#define MAPPED_MAX 4096
#define READING_MAX_NS (500 * NS_PER_US)

struct announcement {
	struct session *session;
	struct record record;
};

static int announce_mapping(void *context, const struct proc_mapping *mapping)
{
	struct announcement *announcement = context;

	announcement->record.mmap = (struct mmap_record){
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.offset = mapping->offset,
		.path = mapping->path,
		.major = mapping->major,
		.minor = mapping->minor,
		.inode = mapping->inode,
	};
	return pipeline_record(&announcement->session->pipeline,
			       &announcement->record);
}

static bool is_mapped(const struct session *session, int32_t pid)
{
	size_t count = session->mapped.ids.count;

	/* Threads come a process at a time. */
	return (count && session->mapped.ids.items[count - 1] == pid) ||
	       id_list_has(&session->mapped, pid);
}

static int announce_mappings(struct session *session, struct thread_ids ids)
{
	struct announcement announcement = {
		session,
		{ .type = RECORD_MMAP,
		  .pid = ids.pid,
		  .tid = ids.tid,
		  .time_ns = clock_now() },
	};

	if (is_mapped(session, ids.pid))
		return 0;
	if (session->mapped.ids.count >= MAPPED_MAX)
		session->mapped.ids.count = 0;
	return array_push(&session->mapped.ids, ids.pid) ?:
		       proc_visit_mappings(ids.tid, announce_mapping,
					   &announcement);
}

/* One that is not followed is a waker from outside, whose stack needs names. */
static int announce_thread(struct session *session, struct thread_ids ids,
			   uint64_t time_ns, bool followed)
{
	struct record record = { .type = RECORD_FOUND,
				 .pid = ids.pid,
				 .tid = ids.tid,
				 .time_ns = time_ns };
	struct proc_stat stat;
	int error;

	if (ids.pid <= 0 || ids.pid == getpid() ||
	    ids.pid == files_server_pid(session->files) ||
	    proc_read_stat(ids.tid, &stat) || (stat.flags & PROC_EXITING))
		return 0;
	record.comm.name = stat.comm;
	record.comm.parent_pid = stat.parent_pid;
	error = followed ? pipeline_record(&session->pipeline, &record) :
			   naming_record(session->pipeline.naming, &record);
	return error ?: announce_mappings(session, ids);
}

int probe_threads(struct session *session)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	const struct id_list *pids = &session->options->pids;
	int error = target_list_threads(session, &tids);

	array_for_each(tid, &tids.ids) {
		struct thread_ids ids = { .tid = *tid };

		if (error || tracker_knows(session->pipeline.tracker, *tid))
			continue;
		ids.pid = pids->ids.count == 1 ? pids->ids.items[0] :
						 proc_read_tgid(*tid);
		error = announce_thread(session, ids, clock_now(), true);
	}
	return error;
}

int probe_before_record(struct session *session, const struct record *record)
{
	struct thread_ids ids = { record->pid, record->tid };
	bool is_sample = record->type == RECORD_SAMPLE;

	if (record->type == RECORD_GAP && (record->gap.flags & GAP_TASKS))
		session->tasks_lost = true;
	if (record->type == RECORD_EXIT)
		return notes_check_exit(session, record);
	if (session->wishes.reach != REACH_CPUS ||
	    !(is_sample ||
	      (record->type == RECORD_SWITCH_IN && session->options->cgroup)) ||
	    record->tid <= 0 ||
	    tracker_knows(session->pipeline.tracker, record->tid))
		return 0;

	/* No record tells of a task that is moved into a cgroup. */
	if (session->options->cgroup)
		return announce_thread(session, ids, record->time_ns, true);
	if (record->sample.has_stack && !is_mapped(session, record->pid) &&
	    (record->sample.event->role == EVENT_WAKE ||
	     record->sample.event->role == EVENT_WAKING))
		return announce_thread(session, ids, record->time_ns, false);
	return 0;
}

static int check_thread(struct session *session, struct thread_ids ids)
{
	struct record record = { .type = RECORD_COMM,
				 .pid = ids.pid,
				 .tid = ids.tid };
	struct proc_stat stat;
	bool gone =
		proc_read_stat(ids.tid, &stat) ||
		(stat.state & (SLEEPPROF_STATE_DEAD | SLEEPPROF_STATE_ZOMBIE));
	int error;

	/* Its own exit record may be waiting in a ring. */
	record.time_ns = clock_now();
	error = drain_until(session->drain, record.time_ns);
	if (error)
		return error;
	if (gone) {
		record.type = RECORD_EXIT;
		record.fork.inferred = true;
		return pipeline_record(&session->pipeline, &record);
	}
	record.comm.name = stat.comm;
	return pipeline_record(&session->pipeline, &record) ?:
		       announce_mappings(session, ids);
}

int probe_again(struct session *session)
{
	int error = tracker_list(session->pipeline.tracker, THREADS_LIVE, 0,
				 &session->threads);

	session->tasks_lost = false;
	session->mapped.ids.count = 0;
	array_for_each(ids, &session->threads.ids)
		if (!error)
			error = check_thread(session, *ids);
	return error ?: probe_threads(session);
}

static int probe_snapshot(struct session *session, struct thread_ids ids,
			  enum snapshot_depth depth)
{
	struct snapshot *snapshot = &session->snapshot;
	struct record record = { .type = RECORD_SNAPSHOT,
				 .pid = ids.pid,
				 .tid = ids.tid };

	record.snapshot.began_ns = clock_now();
	if (snapshot_take(snapshot, session->device, ids.tid, depth))
		return 0;
	record.time_ns = clock_now();
	record.snapshot.state = snapshot->state;
	record.snapshot.module = session->device >= 0 ? &snapshot->module :
							NULL;
	record.snapshot.put_off = snapshot->put_off;
	record.snapshot.has_stack = snapshot->has_stack;
	record.snapshot.stack = snapshot->stack;
	session->snapshot_denied |= snapshot->denied;

	return drain_until(session->drain, record.time_ns)	    ?:
		       pipeline_record(&session->pipeline, &record) ?:
		       level_adjust(session, clock_now());
}

int probe_cpu_times(struct session *session)
{
	int error = tracker_list(session->pipeline.tracker, THREADS_BUSY,
				 clock_now(), &session->threads);

	array_for_each(ids, &session->threads.ids) {
		struct record record = { .type = RECORD_CPU_TIME,
					 .pid = ids->pid,
					 .tid = ids->tid };
		uint64_t began_ns = clock_now();

		if (error || proc_read_cpu_time(ids->tid, &record.cpu_ns))
			continue;
		/* If we were preempted, nobody knows when that was true. */
		record.time_ns = clock_now();
		if (record.time_ns - began_ns < READING_MAX_NS)
			error = drain_schedule(session->drain, &record);
	}
	return error;
}

/* In mid-run the rings would overflow while we waited for a lock. */
static enum snapshot_depth depth_for(enum thread_query query)
{
	if (query == THREADS_OVERDUE || query == THREADS_UNSEEN)
		return SNAPSHOT_STACK_UNLESS_LOCKED;
	return query == THREADS_STACKLESS ? SNAPSHOT_STACK : SNAPSHOT_STATE;
}

int probe_snapshots(struct session *session, enum thread_query query)
{
	int error;

	if (session->wishes.module && session->device < 0)
		return 0;
	error = tracker_list(session->pipeline.tracker, query, clock_now(),
			     &session->threads);
	array_for_each(ids, &session->threads.ids)
		if (!error)
			error = probe_snapshot(session, *ids, depth_for(query));
	return error;
}
