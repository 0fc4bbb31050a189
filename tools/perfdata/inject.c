// SPDX-License-Identifier: GPL-2.0
/*
 * Rewrites perf.data so that each sleep is one sample whose
 * period is its length. Stacks stay raw, for perf itself to unwind and name.
 */
#include "perfdata/inject.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/log.h"
#include "perfdata/input.h"
#include "base/output_file.h"
#include "perfdata/writer.h"

/* How long the hooks may take to stamp the two ends of a sleep. */
#define STAMP_SLACK_NS (100 * NS_PER_US)

/* In the order of a sample, up to the two fields that are rewritten. */
#define FIELDS_BEFORE_TIME \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define FIELDS_BEFORE_PERIOD                                        \
	(FIELDS_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

/* The sample of a thread that has left the CPU and not yet come back. */
struct departure {
	UT_hash_handle hh;
	int32_t tid;
	/* SLEEPPROF_STATE_*, if the sample has it. */
	uint32_t state;
	uint64_t time_ns;
	uint64_t sample_type;
	bool has_stack;
	uint64_t sample[];
};

struct injector {
	struct perf_input input;
	/* The input's, with events of its own that all have a period. */
	struct perf_description description;
	struct perf_writer writer;
	struct departure *departures;
	uint64_t paired;
	uint64_t unpaired;
	uint64_t blocked_ns;
};

static void put(struct injector *injector, const void *record)
{
	perf_writer_put(&injector->writer, record);
}

static struct departure *take_departure(struct injector *injector, int32_t tid)
{
	struct departure *departure = hash_find(injector->departures, tid);

	if (departure)
		HASH_DEL(injector->departures, departure);
	return departure;
}

/* The record's header and each of these fields are one word. */
static uint64_t *field_after(struct departure *departure, uint64_t fields)
{
	return departure->sample + 1 +
	       __builtin_popcountll(departure->sample_type & fields);
}

/* perf record -c leaves the period out. */
static void make_room_for_period(struct departure *departure)
{
	struct perf_event_header *header = (void *)departure->sample;
	uint64_t *period = field_after(departure, FIELDS_BEFORE_PERIOD);

	memmove(period + 1, period,
		header->size - (period - departure->sample) * sizeof(*period));
	header->size += sizeof(*period);
}

static int depart(struct injector *injector)
{
	const struct perf_event_header *raw = injector->input.raw;
	const struct record *record = &injector->input.record;
	const struct sample_record *sample = &record->sample;
	bool has_period = sample->event->sample_type & PERF_SAMPLE_PERIOD;
	size_t size = raw->size + (has_period ? 0 : sizeof(uint64_t));
	struct departure *departure;

	if (size > UINT16_MAX)
		return log_fail(
			-E2BIG,
			"%s has samples with no room for a period; give perf record -P",
			injector->input.name);
	departure = malloc(sizeof(*departure) + size);
	if (!departure)
		return -ENOMEM;
	free(take_departure(injector, record->tid));
	*departure = (struct departure){
		.tid = record->tid,
		.state = sample->has_raw ? sample->out.state :
					   SLEEPPROF_STATE_UNKNOWN,
		.sample_type = sample->event->sample_type,
		.time_ns = record->time_ns,
		.has_stack = sample->has_stack,
	};
	memcpy(departure->sample, raw, raw->size);
	if (!has_period)
		make_room_for_period(departure);
	if (!hash_add(injector->departures, tid, departure))
		return 0;
	free(departure);
	return -ENOMEM;
}

/* It takes the time of the sleep's end, to keep the file in order. */
static void put_sleep(struct injector *injector, struct departure *departure,
		      uint64_t blocked_ns)
{
	*field_after(departure, FIELDS_BEFORE_TIME) =
		injector->input.record.time_ns;
	*field_after(departure, FIELDS_BEFORE_PERIOD) = blocked_ns;
	put(injector, departure->sample);
	injector->paired++;
	injector->blocked_ns += blocked_ns;
}

static bool is_runnable(uint32_t state)
{
	return !(state & ~SLEEPPROF_STATE_PREEMPTED);
}

/* Filters or a loss may have left the departure of another sleep. */
static bool belongs(const struct injector *injector,
		    const struct departure *departure,
		    const struct sleepprof_finish_event *finish)
{
	const struct perf_input *input = &injector->input;

	if (!departure || finish->flags & SLEEPPROF_FLAG_NO_SWITCH_OUT)
		return false;
	if (departure->time_ns <= input->loss_until_ns &&
	    input->record.time_ns - departure->time_ns >
		    finish->blocked_ns + STAMP_SLACK_NS)
		return false;
	return departure->state == finish->state ||
	       departure->state == SLEEPPROF_STATE_UNKNOWN;
}

static void finish_sleep(struct injector *injector)
{
	const struct record *record = &injector->input.record;
	const struct sleepprof_finish_event *finish = &record->sample.finish;
	__cleanup(freep) struct departure *departure =
		take_departure(injector, record->tid);

	if (is_runnable(finish->state))
		return;
	if (belongs(injector, departure, finish) &&
	    (departure->has_stack || !record->sample.has_stack)) {
		put_sleep(injector, departure, finish->blocked_ns);
		return;
	}
	/* Its own period is the blocked time already. */
	put(injector, injector->input.raw);
	injector->blocked_ns += finish->blocked_ns;
	if (record->sample.has_stack && belongs(injector, departure, finish))
		injector->paired++;
	else
		injector->unpaired++;
}

/* Without the module, a switch record marks the end. */
static void switch_in(struct injector *injector)
{
	const struct record *record = &injector->input.record;
	__cleanup(freep) struct departure *departure =
		take_departure(injector, record->tid);

	if (departure && !is_runnable(departure->state) &&
	    departure->time_ns > injector->input.loss_until_ns &&
	    departure->time_ns <= record->time_ns)
		put_sleep(injector, departure,
			  record->time_ns - departure->time_ns);
}

static int inject_record(struct injector *injector)
{
	const struct record *record = &injector->input.record;
	bool by_finish = injector->input.roles & BIT(EVENT_FINISH);

	if (record->type == RECORD_SAMPLE) {
		if (record->sample.event->role == EVENT_SWITCH)
			return depart(injector);
		if (record->sample.event->role == EVENT_FINISH &&
		    record->sample.has_raw) {
			finish_sleep(injector);
			return 0;
		}
	} else if (record->type == RECORD_SWITCH_IN && !by_finish) {
		switch_in(injector);
	} else if (record->type == RECORD_EXIT ||
		   (record->type == RECORD_SWITCH_OUT && !by_finish &&
		    record->switch_out.preempted)) {
		free(take_departure(injector, record->tid));
	}
	put(injector, injector->input.raw);
	return 0;
}

static int describe_output(struct injector *injector)
{
	const struct perf_input *input = &injector->input;
	struct perf_description *output = &injector->description;
	const uint64_t needed = PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;

	if (!(input->roles & (BIT(EVENT_SWITCH) | BIT(EVENT_FINISH))))
		return log_fail(
			-ENODATA,
			"%s has no samples of sleeps; give perf record '-g -e sched:sched_switch'",
			input->name);
	memcpy(output->features, input->description->features,
	       sizeof(output->features));
	for (size_t i = 0; i < input->description->events.count; i++) {
		struct perf_event_description event =
			input->description->events.items[i];
		enum event_role role = input->layouts[i].role;

		if (role == EVENT_FINISH &&
		    (event.attr.sample_type & needed) != needed)
			return log_fail(
				-ENODATA,
				"%s has finish events with no period; give perf record -P",
				input->name);
		if (role == EVENT_SWITCH)
			event.attr.sample_type |= PERF_SAMPLE_PERIOD;
		if (array_push(&output->events, event))
			return -ENOMEM;
	}
	return 0;
}

static void summarize(const struct injector *injector)
{
	log_message("%llu sleeps, %s blocked",
		    (unsigned long long)injector->paired + injector->unpaired,
		    duration_format(injector->blocked_ns).text);
	if (injector->unpaired && injector->input.roles & BIT(EVENT_SWITCH))
		log_message(
			"%llu of them have no switch-out in the file, and stay under sched:sched_switch_finish",
			(unsigned long long)injector->unpaired);
	if (perf_input_lost_count(&injector->input))
		log_message(PERF_LOSS_ADVICE);
}

static void injector_deinit(struct injector *injector)
{
	hash_clear(injector->departures, free);
	array_deinit(&injector->description.events);
	perf_input_close(&injector->input);
}

int perf_inject(FILE *in, const char *name, struct output_file *output)
{
	__cleanup(injector_deinit) struct injector injector = {};
	FILE *out = output_file_stream(output);
	int error = perf_input_open(&injector.input, in, name) ?:
			    describe_output(&injector);

	if (error)
		return error;
	perf_writer_begin(&injector.writer, out, &injector.description,
			  PERF_SIGNED_INJECT);
	do {
		error = perf_input_next(&injector.input);
		if (!error && injector.input.raw)
			error = inject_record(&injector);
	} while (!error && injector.input.raw && !ferror(out));
	if (error)
		return error;
	perf_writer_end(&injector.writer);
	error = output_file_commit(output);
	if (!error)
		summarize(&injector);
	return error;
}
