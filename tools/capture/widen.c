// SPDX-License-Identifier: GPL-2.0
#include "capture/widen.h"

#include "base/log.h"
#include "capture/attach.h"
#include "capture/hotplug.h"
#include "capture/level.h"

/* For a moment both sets deliver, and the tracker drops what it has seen already. */
void widen_if_busy(struct capture *capture)
{
	struct events per_task = capture->events;
	int error;

	if (!capture->facts.may_become_cpu_wide || capture->facts.cpu_wide ||
	    !capture->level || capture->stopped)
		return;
	capture->plan = &capture->plans[1];
	capture_plan(capture, SCOPE_CPUS);
	capture->events = (struct events){ .features = per_task.features,
					   .plan = capture->plan,
					   .rings = per_task.rings };
	capture->facts.cpu_wide = true;
	error = hotplug_follow(capture) ?: attach_events(capture);
	if (error) {
		events_deinit(&capture->events);
		capture->events = per_task;
		capture->plan = capture->plans;
		capture->facts.cpu_wide = false;
		capture->facts.may_become_cpu_wide = false;
		log_message(
			"going on with the command's own events, which cost it more");
		return;
	}
	level_select(capture, capture->level);
	events_select(&per_task, 0);
	capture->lost_earlier = events_lost_count(&per_task);
	events_deinit(&per_task);
}
