// SPDX-License-Identifier: GPL-2.0
#include "output/text/requests.h"

#include "output/request_text.h"

/* Of each kind, without --full. */
#define SUMS_SHOWN 4
#define PARTS_SHOWN 4
#define LEAST_PART_SHARE 0.05

/* Left out if nothing is known of them. */
static void write_parts(FILE *out, const struct time_parts *parts,
			const struct screen *screen)
{
	struct label text = label_printf("Their time:");
	bool is_known = false;

	for (size_t i = 0; i < MIN(parts->count, PARTS_SHOWN) &&
			   parts->items[i].share >= LEAST_PART_SHARE;
	     i++) {
		const struct time_part *part = &parts->items[i];

		label_append(&text, "%s %s%.0f%% %s", i ? ";" : "",
			     part->estimated ? "about " : "", 100 * part->share,
			     part->text);
		is_known |= part->kind != PART_UNREAD;
	}
	label_append(&text, ".");
	if (is_known)
		paragraph_print(text.text, INK_PLAIN, out, screen);
}

/* The listener of the first finding, or else the one whose requests took longest in sum. */
static const struct endpoint_sum *main_listener(const struct report *report)
{
	const struct diagnosis *diagnosis = report->diagnosis;
	const struct endpoint_sum *first =
		report->profile->requests.listeners.items;

	if (diagnosis->findings.count)
		return diagnosis->findings.items->requests.listener ?: first;
	return first;
}

/* Gives the number of listeners or upstreams that were left out. */
static size_t write_list(FILE *out, const struct endpoint_sums *list,
			 const struct report *report, bool brief,
			 const struct screen *screen)
{
	const struct listener_summary *summaries =
		report->diagnosis->listeners.items;
	size_t shown = 0, hidden = 0;

	array_for_each(sum, list) {
		struct label text = request_headline(sum);
		struct label remarks = request_remarks(sum);
		bool calls = sum->endpoint.is_upstream;
		bool is_main = sum == main_listener(report);
		int ink = calls ? INK_PLAIN : INK_STRONG;

		if (calls && !endpoint_sum_is_active(sum))
			continue;
		if (!report->style.full && !is_main && shown >= SUMS_SHOWN) {
			hidden++;
			continue;
		}
		shown++;
		if (brief && !is_main) {
			paragraph_print(request_brief(sum).text, ink, out,
					screen);
			continue;
		}
		if (*remarks.text)
			label_append(&text, " %s", remarks.text);
		paragraph_print(text.text, ink, out, screen);
		if (!calls)
			write_parts(out, &summaries[sum - list->items].parts,
				    screen);
	}
	return hidden;
}

static void write_hidden(FILE *out, size_t count, const char *noun,
			 const struct screen *screen)
{
	if (count)
		paragraph_print(label_printf("%s: --full shows all.",
					     label_plural(count, noun).text)
					.text,
				INK_FAINT, out, screen);
}

void requests_write(FILE *out, const struct report *report, bool brief,
		    const struct screen *screen)
{
	const struct request_profile *requests = &report->profile->requests;
	size_t hidden;

	if (!requests->rows)
		return;
	hidden = write_list(out, &requests->listeners, report, brief, screen);
	write_hidden(out, hidden, "more listener", screen);
	hidden = write_list(out, &requests->upstreams, report, brief, screen);
	write_hidden(out, hidden, "more upstream", screen);
	fputc('\n', out);
}
