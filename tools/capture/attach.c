// SPDX-License-Identifier: GPL-2.0
#include "capture/attach.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/duration.h"
#include "base/log.h"

/* Each round attaches the threads that were born during the last. */
#define ATTACH_ROUNDS 4
/* Many times what the rest of a thread's clone() takes. */
#define FORK_NS NS_PER_MS

static int compare_ids(const void *a, const void *b)
{
	return *(const int32_t *)a - *(const int32_t *)b;
}

/*
 * A thread born meanwhile may have inherited all of its creator's events, some
 * or none. So it is attached in any case, and the tracker drops the duplicates.
 * The youngest go first, as they are the likeliest to start another.
 */
static int attach_new_threads(struct capture *capture,
			      const struct target *target,
			      thread_attacher *attach, struct id_list *attached)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	size_t earlier = attached->ids.count;
	int error = target_list_threads(target, &tids);

	for (size_t i = tids.ids.count; i--;) {
		const int32_t *tid = &tids.ids.items[i];

		if (error ||
		    (earlier && bsearch(tid, attached->ids.items, earlier,
					sizeof(*tid), compare_ids)))
			continue;
		error = attach(capture, *tid);
		if (!error || error == -ESRCH)
			error = array_push(&attached->ids, *tid);
	}
	if (attached->ids.count)
		qsort(attached->ids.items, attached->ids.count, sizeof(int32_t),
		      compare_ids);
	return error;
}

void attach_await_forks(struct capture *capture)
{
	struct target_ops *ops = capture->ops;
	struct pollfd signals;

	if (capture->plan->scope == SCOPE_PROCESSES)
		capture->asked_to_end |=
			ops->wait(ops, &signals, 1, target_now(ops) + FORK_NS);
}

int attach_each_thread(struct capture *capture, const struct target *target,
		       thread_attacher *attach)
{
	__cleanup(id_list_deinit) struct id_list attached = {};
	size_t before = SIZE_MAX;
	int error = 0;

	for (int round = 0;
	     !error && round < ATTACH_ROUNDS && attached.ids.count != before;
	     round++) {
		if (round)
			attach_await_forks(capture);
		before = attached.ids.count;
		error = attach_new_threads(capture, target, attach, &attached);
	}
	return error;
}

static int open_on_thread(struct capture *capture, int32_t tid)
{
	return events_attach(&capture->events, (struct perf_scope){ tid, -1 });
}

static int report_no_descriptors(const struct capture *capture)
{
	const struct features *features = &capture->features;
	enum access cpu_wide = capture->backend->access[true];
	enum scope scope = capture->plan->scope;

	if (scope == SCOPE_COMMAND || scope == SCOPE_CPUS ||
	    features->access >= cpu_wide)
		return log_fail(
			-EMFILE,
			"the limit of %zu open files is too low for the events; raise it with: ulimit -n",
			features->descriptor_limit);
	return log_fail(
		-EMFILE,
		"each thread takes %zu descriptors, and they ran out; raise ulimit -Hn, or let sleepprof use CPU-wide events: %s",
		capture->plan->count * features->cpus.count,
		features_advise_access(features, cpu_wide).text);
}

int attach_events(struct capture *capture)
{
	struct events *events = &capture->events;
	int error;

	if (capture->plan->scope == SCOPE_COMMAND)
		error = events_attach(
			events,
			(struct perf_scope){ capture->ops->command_pid, -1 });
	else if (capture->plan->scope == SCOPE_CPUS)
		error = events_attach(
			events, (struct perf_scope){ -1, capture->cgroup_fd });
	else
		error = attach_each_thread(capture, capture->target,
					   open_on_thread);
	error = error ?: events_attach_every_cpu(events);

	if (error == -ESRCH)
		return log_fail(error,
				"the command was killed before it could start");
	if (error == -EMFILE)
		return report_no_descriptors(capture);
	array_for_each(event, &events->open)
		if (!error)
			error = decoder_add_event(capture->decoder, event->id,
						  &event->plan->layout);
	return error;
}

bool capture_has_room(const struct capture *capture, size_t threads)
{
	const struct features *features = &capture->features;

	return capture->plan->scope == SCOPE_CPUS ||
	       capture->events.open.count + threads * capture->plan->count *
						    features->cpus.count <=
		       features->descriptor_limit / 4 * 3;
}

static int open_in_mid_run(struct capture *capture, int32_t tid)
{
	struct perf_event_attr dummy = perf_dummy_attr();
	struct events *events = &capture->events;
	struct plan *plan = capture->plan;
	size_t first = events->open.count;
	int error = perf_try(&capture->features.perf, &dummy,
			     (struct perf_scope){ tid, -1 },
			     capture->features.cpus.items[0]);

	if (error)
		return error == -ESRCH ? error : -EACCES;
	/* That was for the command alone. */
	for (size_t i = 0; i < plan->count; i++)
		plan->events[i].attr.enable_on_exec = 0;
	error = open_on_thread(capture, tid);
	for (size_t i = first; !error && i < events->open.count; i++) {
		const struct open_event *event = &events->open.items[i];

		error = decoder_add_event(capture->decoder, event->id,
					  &event->plan->layout);
		if (!error && events->enabled & BIT(event->plan - plan->events))
			capture->ops->ioctl(capture->ops, event->fd,
					    PERF_EVENT_IOC_ENABLE, NULL);
	}
	/* A later change of level would enable events that the decoder does not know. */
	while (error && events->open.count > first)
		target_close(capture->ops,
			     &events->open.items[--events->open.count].fd);
	return error;
}

int capture_add_thread(struct capture *capture, int32_t tid)
{
	int error = capture->plan->scope == SCOPE_CPUS ?
			    0 :
			    open_in_mid_run(capture, tid);

	if (!error && capture->backend->read_totals)
		capture->backend->read_totals(capture, tid,
					      &capture->snapshot.totals);
	return error;
}
