// SPDX-License-Identifier: GPL-2.0
#include "output/text/requests.h"

#include "output/request_text.h"

/* Of each kind, without --full. */
#define SUMS_SHOWN 4
#define PARTS_SHOWN 4
#define LEAST_PART_SHARE 0.05

/* A view of a request_profile's listeners or upstreams. */
struct sum_list {
	const struct endpoint_sum *first, *end;
};

#define SUM_LIST(array) \
	((struct sum_list){ (array).items, (array).items + (array).count })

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

/* summaries is NULL for upstreams. */
static void write_list(FILE *out, struct sum_list list,
		       const struct listener_summary *summaries, bool full,
		       const struct screen *screen)
{
	size_t shown = 0, hidden = 0;
	bool calls = false;

	for (const struct endpoint_sum *sum = list.first; sum != list.end;
	     sum++) {
		struct label text = request_headline(sum);
		struct label remarks = request_remarks(sum);

		calls = sum->endpoint.is_upstream;
		if (calls && !endpoint_sum_is_active(sum))
			continue;
		if (!full && shown == SUMS_SHOWN) {
			hidden++;
			continue;
		}
		shown++;
		if (*remarks.text)
			label_append(&text, " %s", remarks.text);
		paragraph_print(text.text, calls ? INK_PLAIN : INK_STRONG, out,
				screen);
		if (summaries)
			write_parts(out, &summaries[sum - list.first].parts,
				    screen);
	}
	if (hidden)
		paragraph_print(
			label_printf("%s: --full shows all.",
				     label_plural(hidden,
						  calls ? "more upstream" :
							  "more listener")
					     .text)
				.text,
			INK_FAINT, out, screen);
}

void requests_write(FILE *out, const struct report *report,
		    const struct screen *screen)
{
	const struct request_profile *requests = &report->profile->requests;
	bool full = report->style.full;

	if (!requests->rows)
		return;
	write_list(out, SUM_LIST(requests->listeners),
		   report->diagnosis->listeners.items, full, screen);
	write_list(out, SUM_LIST(requests->upstreams), NULL, full, screen);
	fputc('\n', out);
}
