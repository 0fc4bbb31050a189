// SPDX-License-Identifier: GPL-2.0
#include "perfdata/input.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/log.h"
#include "perfdata/facts.h"

#define NEEDED_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static int add_event(struct perf_input *input,
		     const struct perf_event_description *event,
		     struct event_layout *layout)
{
	const struct perf_event_attr *attr = &event->attr;
	int error = 0;

	if (perf_event_layout(input->description, attr, layout))
		return log_fail(
			-EPROTO,
			"%s has a sched:sched_switch_finish of another layout; read it with the sleepprof whose module made it",
			input->name);
	if ((attr->sample_type & NEEDED_FIELDS) != NEEDED_FIELDS ||
	    !attr->sample_id_all)
		return log_fail(
			-EINVAL,
			"%s has records with no thread or time; record again with 'perf record -T --switch-events -g -c 1 -e context-switches'",
			input->name);
	input->roles |= BIT(layout->role);
	input->has_switch_records |= attr->context_switch;
	/* What perf makes up itself has the id 0, and the first event's form. */
	if (layout == input->layouts)
		error = decoder_add_event(input->decoder, 0, layout);
	array_for_each(id, &event->ids)
		if (!error && *id)
			error = decoder_add_event(input->decoder, *id, layout);
	return error;
}

int perf_input_open(struct perf_input *input, FILE *stream, const char *name)
{
	int error = perf_file_open(stream, name, &input->file);
	size_t count;

	if (error)
		return error;
	input->name = name;
	input->description = perf_file_description(input->file);
	count = input->description->events.count;
	input->layouts = calloc(count, sizeof(*input->layouts));
	input->decoder = decoder_create(true);
	if (!input->layouts || !input->decoder)
		return -ENOMEM;
	for (size_t i = 0; i < count && !error; i++)
		error = add_event(input, &input->description->events.items[i],
				  &input->layouts[i]);
	if (error || input->roles & BIT(EVENT_FINISH) ||
	    input->has_switch_records)
		return error;
	return log_fail(
		-ENODATA,
		"%s does not tell when sleeps end; give perf record '-e sched:sched_switch_finish' (with the module loaded) or '--switch-events'",
		name);
}

void perf_input_close(struct perf_input *input)
{
	free(input->raw);
	rounds_deinit(&input->rounds);
	decoder_destroyp(&input->decoder);
	free(input->layouts);
	perf_file_closep(&input->file);
}

/* A malformed record is reported when its turn comes. */
static void count_loss(struct perf_input *input,
		       const struct perf_event_header *header)
{
	struct cursor body =
		cursor_over(header + 1, header->size - sizeof(*header));
	struct record loss;

	if (header->type == PERF_RECORD_LOST &&
	    !decoder_decode(input->decoder, header, &loss)) {
		input->lost_by_rings += loss.gap.count;
		input->loss_until_ns = MAX(input->loss_until_ns, loss.time_ns);
	} else if (header->type == PERF_RECORD_LOST_SAMPLES &&
		   !(header->misc & PERF_LOST_TO_FILTER)) {
		input->lost_by_perf += cursor_u64(&body);
	}
}

uint64_t perf_input_lost_count(const struct perf_input *input)
{
	return MAX(input->lost_by_rings, input->lost_by_perf);
}

static int read_more(struct perf_input *input)
{
	const struct perf_event_header *header;
	int error = perf_file_next(input->file, &header);

	if (error)
		return error;
	if (header && header->type != PERF_RECORD_FINISHED_ROUND) {
		uint64_t time_ns = decoder_time(input->decoder, header);

		if (time_ns > INT64_MAX)
			return log_fail(
				-EBADMSG,
				"%s is corrupt: a record has an impossible time",
				input->name);
		count_loss(input, header);
		return rounds_add(&input->rounds, header, time_ns);
	}
	input->drained = !header;
	rounds_finish(&input->rounds, input->drained);
	if (input->drained && perf_file_truncated(input->file))
		log_message("%s is incomplete: it is truncated inside a record",
			    input->name);
	return 0;
}

int perf_input_next(struct perf_input *input)
{
	int error = 0;

	free(input->raw);
	while (!(input->raw = rounds_take(&input->rounds))) {
		if (input->drained)
			return 0;
		error = read_more(input);
		if (error)
			return error;
	}
	error = decoder_decode(input->decoder, input->raw, &input->record);
	if (error == -EBADMSG)
		return log_fail(
			error,
			"%s is corrupt: a record of type %u is malformed",
			input->name, input->raw->type);
	return error;
}
