// SPDX-License-Identifier: GPL-2.0
#include "output/request_text.h"

#include "base/duration.h"

struct label request_title(const struct endpoint *endpoint)
{
	struct label label = label_printf(
		"%s to %s", endpoint->is_upstream ? "Calls" : "Requests",
		endpoint->address);

	if (!endpoint->is_upstream && *endpoint->name)
		label_append(&label, " (%s)", endpoint->name);
	else if (endpoint->peer_name)
		label_append(&label, " (%s, pid %d)", endpoint->peer_name,
			     endpoint->peer_pid);
	return label;
}

static struct label label_amount(double amount)
{
	if (amount >= 10)
		return label_count((uint64_t)MIN(amount + 0.5, 0x1p62));
	return label_printf("%.2g", amount);
}

struct label request_rate(const struct endpoint_sum *sum)
{
	double rate = (double)request_sums_total(&sum->sums) * NS_PER_S /
		      (double)MAX(sum->watched_ns, 1);
	bool is_rare = rate > 0 && rate < 0.1;

	return label_printf("%s a %s",
			    label_amount(is_rare ? 60 * rate : rate).text,
			    is_rare ? "minute" : "second");
}

static void append_time(struct label *label, const char *before, uint64_t ns)
{
	label_append(label, "%s %s", before, duration_format(ns).text);
}

static void append_latency(struct label *label, const struct endpoint_sum *sum)
{
	const struct request_sums *sums = &sum->sums;
	uint64_t timed = sums->tallies[TALLY_TIMED];

	append_time(label, "; median", request_sums_percentile(sums, 0.5));
	append_time(label, ", p99", request_sums_percentile(sums, 0.99));
	append_time(label, ", longest", sums->longest_ns);
	append_time(label, ", mean", sums->tallies[TALLY_TIME_NS] / timed);
	if (sum->endpoint.is_upstream)
		return;
	append_time(label, " with", sums->tallies[TALLY_QUEUED_NS] / timed);
	label_append(label, " queued");
}

static void append_open(struct label *label, const struct endpoint_sum *sum)
{
	if (!sum->open)
		return;
	label_append(label, " %s %s open", label_count(sum->open).text,
		     sum->open == 1 ? "is" : "are");
	if (sum->oldest_ns)
		append_time(label,
			    sum->open == 1 ? ", for" : ", the oldest for",
			    sum->oldest_ns);
	if (sum->unread)
		label_append(label, "; %s not yet read",
			     label_count(sum->unread).text);
	label_append(label, ".");
}

struct label request_headline(const struct endpoint_sum *sum)
{
	enum doubt withheld = request_sums_withheld(&sum->sums);
	struct label label = request_title(&sum->endpoint);

	if (!request_sums_total(&sum->sums))
		append_time(&label,
			    endpoint_sum_is_active(sum) ? ": none answered in" :
							  ": none in",
			    sum->watched_ns);
	else if (withheld)
		label_append(
			&label,
			": %s exchanges; their times are withheld, because %s",
			label_count(request_sums_total(&sum->sums)).text,
			doubt_text(withheld));
	else if (sum->callers_requests)
		label_append(&label, ": %s for each request",
			     label_amount((double)sum->served_calls /
					  (double)sum->callers_requests)
				     .text);
	else
		label_append(&label, ": %s", request_rate(sum).text);
	if (!withheld && sum->sums.tallies[TALLY_TIMED])
		append_latency(&label, sum);
	label_append(&label, ".");
	append_open(&label, sum);
	return label;
}

static struct label label_digest(const char *title,
				 const struct endpoint_sum *sum)
{
	const struct request_sums *sums = &sum->sums;
	struct label label =
		label_printf("%s: %s", title, request_rate(sum).text);

	if (sum->open)
		label_append(&label, ", %s open", label_count(sum->open).text);
	if (request_sums_withheld(sums)) {
		label_append(&label, "; times withheld");
	} else if (sums->tallies[TALLY_TIMED]) {
		append_time(&label, "; median",
			    request_sums_percentile(sums, 0.5));
		append_time(&label, ", p99",
			    request_sums_percentile(sums, 0.99));
	}
	return label;
}

struct label request_brief(const struct endpoint_sum *sum)
{
	const uint64_t *tallies = sum->sums.tallies;
	struct label label =
		label_digest(request_title(&sum->endpoint).text, sum);

	if (!request_sums_total(&sum->sums))
		label = label_printf("%s: none answered, %s open",
				     request_title(&sum->endpoint).text,
				     label_count(sum->open).text);
	if (tallies[TALLY_UNANSWERED])
		label_append(&label, "; %s unanswered",
			     label_count(tallies[TALLY_UNANSWERED]).text);
	if (tallies[TALLY_DROPPED])
		label_append(
			&label, "; %s dropped",
			label_plural(tallies[TALLY_DROPPED], "packet").text);
	label_append(&label, ".");
	return label;
}

struct label request_digest(const struct endpoint_sum *sum)
{
	return label_digest(label_printf("%.32s", sum->endpoint.address).text,
			    sum);
}

static void append_count(struct label *label, uint64_t count, const char *noun,
			 const char *rest)
{
	if (count)
		label_append(label, " %s %s.", label_plural(count, noun).text,
			     rest);
}

struct label request_remarks(const struct endpoint_sum *sum)
{
	const char *noun = sum->endpoint.is_upstream ? "call" : "request";
	const uint64_t *tallies = sum->sums.tallies;
	uint64_t handshakes = tallies[TALLY_HANDSHAKES];
	struct label label = {};

	append_count(&label, tallies[TALLY_UNANSWERED], noun,
		     "ended with no answer");
	append_count(&label, tallies[TALLY_DROPPED], "packet",
		     "dropped, as happens when the backlog is full");
	if (request_sums_withheld(&sum->sums))
		return label_printf("%s", label.text + !!*label.text);
	if (handshakes) {
		label_append(&label, " Apart from these, %s took",
			     label_plural(handshakes, "connection").text);
		append_time(&label, "",
			    tallies[TALLY_HANDSHAKE_NS] / handshakes);
		label_append(&label, " each for a handshake or a login");
		if (tallies[TALLY_HANDSHAKE_QUEUED_NS] * 2 >
		    tallies[TALLY_HANDSHAKE_NS]) {
			append_time(&label, ", with",
				    tallies[TALLY_HANDSHAKE_QUEUED_NS] /
					    handshakes);
			label_append(&label, " queued");
		}
		label_append(&label, ".");
	}
	append_count(&label,
		     tallies[TALLY_ANSWERED] -
			     MIN(tallies[TALLY_TIMED], tallies[TALLY_ANSWERED]),
		     noun, "could not be timed");
	append_count(&label, tallies[TALLY_IRREGULAR], "exchange",
		     "left out, on connections that do not take turns");
	return label_printf("%s", label.text + !!*label.text);
}
