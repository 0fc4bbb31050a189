// SPDX-License-Identifier: GPL-2.0
#include "output/sentences/sentences.h"

#include <errno.h>

#include "output/sentences/words.h"

static const char *say_clearance(struct diagnosis *diagnosis)
{
	switch (diagnosis->clearance) {
	case CLEAR_NOTHING_HELD:
		return "Nothing held work up.";
	case CLEAR_TOO_LITTLE:
		return "Nothing held work up for long enough to matter.";
	case CLEAR_UNJUDGED:
		return "No finding, but some waits could not be judged.";
	case CLEAR_NO_SPANS:
		return "No finding: the threads only waited, and no work was seen to begin and end.";
	case CLEAR_PARALLEL:
		return say(diagnosis,
			   "No finding: %s kept several CPUs busy, %s.",
			   diagnosis->parallel.actor.name,
			   say_step(diagnosis, &diagnosis->parallel));
	case CLEAR_REQUESTS_QUICK:
		return say(
			diagnosis,
			"No finding: they are quick, under %s on average, and none is stuck.",
			TIME(diagnosis->slow_ns));
	case CLEAR_REQUESTS_UNSEEN:
		return "No finding among the threads' waits. Requests were not timed, so a queue or a hang may not show.";
	case CLEAR_REQUESTS_UNEXPLAINED:
		return "No finding: no one cause is known to hold much of the requests' time.";
	case CLEAR_REQUESTS_OPEN:
		return "No finding, but some requests had no answer, and nothing shows why. They may be long polls.";
	case CLEAR_LONG_POLL:
		return "No finding: a loop repeats one call that always takes as long, as a long poll for work does.";
	default:
		return NULL;
	}
}

static void describe_chain(struct diagnosis *diagnosis, struct chain *chain)
{
	for (unsigned int i = 0; i < chain->count; i++)
		chain->steps[i].doing = say_step(diagnosis, &chain->steps[i]);
	chain->ended_by = say_waker(diagnosis, &chain->waker);
}

static void describe_parts(struct diagnosis *diagnosis,
			   struct time_parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		parts->items[i].text = say_part(diagnosis, &parts->items[i]);
}

/* The text ends with the last sentence that fits, and has at least one. */
static void describe_finding(struct diagnosis *diagnosis,
			     struct finding *finding)
{
	const char *all = say(diagnosis, "%s%s%s%s",
			      finding->requests.listener ?
				      say_request_finding(diagnosis, finding) :
				      say_thread_finding(diagnosis, finding),
			      say_socket(diagnosis, &finding->socket),
			      say_limits(diagnosis, &finding->limits),
			      say_callers(diagnosis, finding));

	describe_chain(diagnosis, &finding->chain);
	finding->text = all;
	if (count_words(all) <= FINDING_WORDS)
		return;
	for (const char *end = all; (end = strstr(end, ". ")); end += 2) {
		const char *head =
			say(diagnosis, "%.*s", (int)(end + 1 - all), all);

		if (finding->detail && count_words(head) > FINDING_WORDS)
			break;
		finding->text = head;
		finding->detail = end + 2;
	}
}

int diagnosis_describe(struct diagnosis *diagnosis)
{
	array_for_each(finding, &diagnosis->findings)
		describe_finding(diagnosis, finding);
	array_for_each(stall, &diagnosis->stalls)
		stall->text = say_stall(diagnosis, stall);
	array_for_each(chain, &diagnosis->chains)
		describe_chain(diagnosis, chain);
	array_for_each(stuck, &diagnosis->stuck)
		stuck->step.doing = say_step(diagnosis, &stuck->step);
	array_for_each(step, &diagnosis->path)
		step->step.doing = say_step(diagnosis, &step->step);
	array_for_each(listener, &diagnosis->listeners) {
		describe_parts(diagnosis, &listener->parts);
		describe_parts(diagnosis, &listener->slow_parts);
		describe_parts(diagnosis, &listener->usual_parts);
	}
	array_for_each(activity, &diagnosis->activities)
		activity->part.text = say_part(diagnosis, &activity->part);
	array_for_each(request, &diagnosis->requests)
		describe_parts(diagnosis, &request->steps);
	diagnosis->all_clear = say_clearance(diagnosis);
	return diagnosis->out_of_memory ? -ENOMEM : 0;
}
