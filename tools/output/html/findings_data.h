/* SPDX-License-Identifier: GPL-2.0 */
/* The findings for the page, each with what it takes to show its time. */
#ifndef OUTPUT_HTML_FINDINGS_DATA_H
#define OUTPUT_HTML_FINDINGS_DATA_H

#include <jansson.h>

#include "output/report.h"

/* The page has one number for a site: that of suspended tasks is negative. */
static inline int64_t page_site(struct site_id id)
{
	return id.is_task ? -(int64_t)id.number : id.number;
}

/* A listener's place in the page's list, or -1 for NULL. */
static inline int page_listener(const struct report *report,
				const struct endpoint_sum *sum)
{
	return sum ? (int)(sum - report->profile->requests.listeners.items) :
		     -1;
}

/* An array. NULL: out of memory. */
json_t *findings_data(const struct report *report);

#endif
