// SPDX-License-Identifier: GPL-2.0
#include "output/html/findings_data.h"

#include "output/json_value.h"

static json_t *json_sites(const struct diagnosis *diagnosis,
			  const struct finding *finding)
{
	json_t *sites = json_array();

	for (size_t i = 0; i < finding->site_count; i++)
		json_push(&sites,
			  json_integer(page_site(
				  diagnosis->finding_sites
					  .items[finding->first_site + i])));
	return sites;
}

/* A finding with no sites may be about one thread, or about one child process. */
static json_t *json_subjects(const struct profile *profile,
			     const struct finding *finding)
{
	const struct actor *actor = &finding->subject.actor;
	json_t *threads = json_array();

	if (finding->site_count || !actor->tid)
		return threads;
	array_for_each(own, &profile->threads)
		if (finding->kind == FINDING_CHILD ?
			    (*own)->thread.pid == actor->pid :
			    (*own)->thread.tid == actor->tid)
			json_push(&threads, json_integer((*own)->index));
	return threads;
}

static json_t *json_page_finding(const struct report *report,
				 const struct finding *finding)
{
	const struct request_details *requests = &finding->requests;
	const struct json_member members[] = {
		{ "text", json_text(finding->text) },
		{ "detail", json_text(finding->detail) },
		{ "wait", json_integer(finding->subject.wait.kind) },
		{ "sites", json_sites(report->diagnosis, finding) },
		{ "threads", json_subjects(report->profile, finding) },
		{ "listener",
		  json_integer(page_listener(report, requests->listener)) },
		{ "part", json_integer(requests->kind) },
		{ "upstream", json_text(requests->address) },
		{ "ofSlow",
		  json_boolean(finding->spans == SPANS_SLOW_REQUESTS) },
		{ "ofStuck",
		  json_boolean(finding->spans == SPANS_STUCK_REQUESTS) },
		{}
	};

	return json_record(members);
}

json_t *findings_data(const struct report *report)
{
	json_t *findings = json_array();

	array_for_each(finding, &report->diagnosis->findings)
		json_push(&findings, json_page_finding(report, finding));
	return findings;
}
