// SPDX-License-Identifier: GPL-2.0
#include "store/writer.h"

#include <errno.h>

#include "base/duration.h"
#include "base/hash.h"
#include "store/block.h"
#include "store/entry.h"
#include "store/requests.h"

#define BLOCK_SIZE_WANTED (256U << 10)
/* With the delay of the rings, this keeps what a kill loses under a second. */
#define FLUSH_INTERVAL_NS (400 * NS_PER_MS)

/* The file's numbers for pooled things, by their ids. 0: not written yet. */
struct numbering {
	ARRAY(uint32_t) numbers;
	uint32_t last;
};

struct written_thread {
	UT_hash_handle hh;
	uint32_t id;
	uint32_t version;
};

struct recording_writer {
	struct sink sink;
	struct block_writer blocks;
	struct bytes block;
	struct numbering strings;
	struct numbering frames;
	struct numbering stacks;
	struct numbering objects;
	struct written_thread *threads;
	uint64_t clock;
	uint64_t flush_due_ns;
	/* The first failure. After it nothing more is written. */
	int error;
};

static void flush(struct recording_writer *writer)
{
	if (!writer->error && writer->block.data.count)
		writer->error = block_write(&writer->blocks,
					    writer->block.data.items,
					    writer->block.data.count);
	writer->block.data.count = 0;
}

static void write_entry(struct recording_writer *writer,
			Recording__Entry__KindCase kind, void *message)
{
	Recording__Entry entry = RECORDING__ENTRY__INIT;
	struct bytes *block = &writer->block;

	entry.kind_case = kind;
	entry.begin = message;
	writer->error =
		writer->error ?:
				array_reserve(&block->data,
					      block->data.count +
						      recording__entry__get_packed_size(
							      &entry));
	if (writer->error)
		return;
	block->data.count += recording__entry__pack(
		&entry, block->data.items + block->data.count);
	if (block->data.count >= BLOCK_SIZE_WANTED)
		flush(writer);
}

static void write_text(struct recording_writer *writer,
		       Recording__Entry__KindCase kind, const char *text)
{
	Recording__Text message = RECORDING__TEXT__INIT;

	message.text = bytes_of(text);
	write_entry(writer, kind, &message);
}

static uint32_t number_of(const struct numbering *numbering, uint32_t id)
{
	return id < numbering->numbers.capacity ? numbering->numbers.items[id] :
						  0;
}

/* For what has just been written. */
static uint32_t number_next(struct recording_writer *writer,
			    struct numbering *numbering, uint32_t id)
{
	writer->error =
		writer->error ?:
			array_reserve(&numbering->numbers, (size_t)id + 1);
	if (writer->error)
		return 0;
	return numbering->numbers.items[id] = ++numbering->last;
}

/* This and the next few write a thing unless the file has it, and give its number. */
static uint32_t string_number(struct recording_writer *writer, const char *text)
{
	uint32_t number = text ? number_of(&writer->strings, string_id(text)) :
				 0;

	if (number || !text)
		return number;
	write_text(writer, RECORDING__ENTRY__KIND_STRING, text);
	return number_next(writer, &writer->strings, string_id(text));
}

static void write_frame(struct recording_writer *writer,
			const struct frame *frame, uint32_t renamed)
{
	Recording__Frame message = RECORDING__FRAME__INIT;

	message.name_string = string_number(writer, frame->name);
	message.object_string = string_number(writer, frame->object);
	message.build_id_string = string_number(writer, frame->build_id);
	message.source_string = string_number(writer, frame->source);
	message.offset = frame->offset;
	message.line = frame->line;
	message.flags = frame->flags;
	message.renamed_frame = renamed;
	write_entry(writer,
		    renamed ? RECORDING__ENTRY__KIND_RENAME :
			      RECORDING__ENTRY__KIND_FRAME,
		    &message);
}

static uint32_t frame_number(struct recording_writer *writer,
			     const struct frame *frame)
{
	uint32_t number = number_of(&writer->frames, frame->id);

	if (number)
		return number;
	write_frame(writer, frame, 0);
	return number_next(writer, &writer->frames, frame->id);
}

static uint32_t stack_number(struct recording_writer *writer,
			     const struct stack *stack)
{
	uint32_t number = stack ? number_of(&writer->stacks, stack->id) : 0;
	Recording__Stack message = RECORDING__STACK__INIT;
	__cleanup(freep) uint32_t *frames = NULL;

	if (number || !stack)
		return number;
	frames = calloc(stack->count, sizeof(*frames));
	if (!frames) {
		writer->error = -ENOMEM;
		return 0;
	}
	for (uint32_t i = 0; i < stack->count; i++)
		frames[i] = frame_number(writer, stack->frames[i]);
	message.frames = frames;
	message.n_frames = stack->count;
	message.flags = stack->flags;
	write_entry(writer, RECORDING__ENTRY__KIND_STACK, &message);
	return number_next(writer, &writer->stacks, stack->id);
}

static uint32_t object_number(struct recording_writer *writer,
			      const struct object *object)
{
	uint32_t id = object ? string_id((const char *)object) : 0;
	uint32_t number = object ? number_of(&writer->objects, id) : 0;
	Recording__Object message = RECORDING__OBJECT__INIT;

	if (number || !object)
		return number;
	message.type = object->type;
	message.id = object->id;
	message.polled_for = object->polled_for;
	message.name = bytes_of(object->text + object->name_offset);
	write_entry(writer, RECORDING__ENTRY__KIND_OBJECT, &message);
	return number_next(writer, &writer->objects, id);
}

static void write_thread(struct recording_writer *writer,
			 const struct thread *thread)
{
	Recording__Thread message = RECORDING__THREAD__INIT;

	message.id = thread->id;
	message.version = thread->version;
	message.creator_id = thread->creator_id;
	message.pid = thread->pid;
	message.tid = thread->tid;
	message.parent_pid = thread->parent_pid;
	message.inner_pid = thread->inner_pid;
	message.inner_tid = thread->inner_tid;
	message.comm_string = string_number(writer, thread->comm);
	message.command = bytes_of(thread->command);
	message.cgroup_string = string_number(writer, thread->cgroup);
	message.container_string = string_number(writer, thread->container);
	message.born = thread->born_ns;
	message.exit = thread->exit_ns;
	write_entry(writer, RECORDING__ENTRY__KIND_THREAD, &message);
}

static uint32_t thread_number(struct recording_writer *writer,
			      const struct thread *thread)
{
	struct written_thread *written = hash_find(writer->threads, thread->id);

	if (written && written->version == thread->version)
		return thread->id;
	if (!written) {
		written = calloc(1, sizeof(*written));
		if (written)
			written->id = thread->id;
		if (!written || hash_add(writer->threads, id, written)) {
			free(written);
			writer->error = -ENOMEM;
			return 0;
		}
	}
	written->version = thread->version;
	write_thread(writer, thread);
	return thread->id;
}

static void write_begin(struct recording_writer *writer,
			const struct run_info *info)
{
	Recording__Begin message = RECORDING__BEGIN__INIT;

	message.backend = bytes_of(info->backend);
	message.target = info->target;
	message.title = bytes_of(info->title);
	message.kernel = bytes_of(info->kernel);
	message.command_pid = info->command_pid;
	message.cpu_count = info->cpu_count;
	message.capabilities = info->capabilities;
	message.states = info->selection.states;
	message.min = info->selection.min_ns;
	message.max = info->selection.max_ns;
	message.on_cpu = info->selection.on_cpu;
	message.start = info->start_ns;
	message.start_realtime = info->start_realtime_ns;
	message.arguments_filtered = info->arguments_filtered;
	message.stall_least = info->stall_least_ns;
	message.restricted = info->restricted;
	write_entry(writer, RECORDING__ENTRY__KIND_BEGIN, &message);
	flush(writer);
}

static Recording__Peer *peer_message(const struct peer *peer,
				     Recording__Peer *message)
{
	if (!peer_is_known(peer))
		return NULL;
	recording__peer__init(message);
	message->pid = peer->pid;
	message->comm.data = (uint8_t *)peer->comm;
	message->comm.len = strnlen(peer->comm, sizeof(peer->comm));
	message->is_client = peer->is_client;
	message->ip.data = (uint8_t *)peer->ip;
	message->ip.len = peer->port ? sizeof(peer->ip) : 0;
	message->port = peer->port;
	return message;
}

static void write_sleep(struct recording_writer *writer,
			Recording__Entry__KindCase kind,
			const struct sleep *sleep)
{
	Recording__Sleep message = RECORDING__SLEEP__INIT;
	Recording__Peer peer;

	message.thread_id = thread_number(writer, sleep->thread);
	message.stack = stack_number(writer, sleep->stack);
	message.kind = sleep->kind == SLEEP_TASK ? SLEEP_BLOCKED : sleep->kind;
	message.state = sleep->state;
	message.flags = sleep->flags;
	message.end = (int64_t)sleep->end_ns;
	if (kind == RECORDING__ENTRY__KIND_SLEEP ||
	    kind == RECORDING__ENTRY__KIND_WAKEUP_EDGE) {
		message.end = (int64_t)(sleep->end_ns - writer->clock);
		writer->clock = sleep->end_ns;
	}
	message.span = sleep->end_ns - sleep->start_ns;
	message.length = (int64_t)(sleep->length_ns - message.span);
	message.time = exchange_with_zero(sleep->time_ns, message.span);
	message.count = (int64_t)(sleep->count - COUNT_ONE);
	message.error = sleep->error_ns;
	message.runqueue = sleep->runqueue_ns;
	message.waker_kind = sleep->waker.kind;
	message.waker_thread_id = sleep->waker.thread_id;
	message.waker_pid = sleep->waker.pid;
	message.waker_tid = sleep->waker.tid;
	message.waker_comm_string = string_number(writer, sleep->waker.comm);
	message.waker_stack = stack_number(writer, sleep->waker.stack);
	message.object = object_number(writer, sleep->object);
	message.owner_tid = sleep->owner_tid;
	message.tcp_delay = sleep->tcp_delay;
	message.peer = peer_message(&sleep->peer, &peer);
	write_entry(writer, kind, &message);
}

static void write_thread_times(struct recording_writer *writer,
			       const struct thread_times *thread_times)
{
	Recording__Times message = RECORDING__TIMES__INIT;

	message.thread_id = thread_number(writer, thread_times->thread);
	message.from = thread_times->from_ns;
	message.to = thread_times->to_ns;
	message.on_cpu = thread_times->on_cpu_ns;
	message.preempted = thread_times->preempted_ns;
	message.interruptible = thread_times->blocked_ns[STATE_S];
	message.uninterruptible = thread_times->blocked_ns[STATE_D];
	message.idle = thread_times->blocked_ns[STATE_I];
	message.stopped = thread_times->blocked_ns[STATE_T];
	message.unknown = thread_times->blocked_ns[STATE_UNKNOWN];
	message.iowait = thread_times->iowait_ns;
	message.runqueue = thread_times->runqueue_ns;
	message.sleeps = thread_times->sleeps;
	message.lost = thread_times->lost_ns;
	message.filtered = thread_times->filtered_ns;
	write_entry(writer, RECORDING__ENTRY__KIND_TIMES, &message);
	/* They come only once a second, and must not wait longer. */
	writer->flush_due_ns = 0;
}

static void write_survey(struct recording_writer *writer,
			 const struct cpu_survey *survey)
{
	Recording__Survey message = RECORDING__SURVEY__INIT;
	uint32_t comms[NEIGHBOUR_COUNT];
	uint64_t times[NEIGHBOUR_COUNT];
	size_t count = 0;

	for (; count < NEIGHBOUR_COUNT && survey->neighbours[count].comm;
	     count++) {
		comms[count] =
			string_number(writer, survey->neighbours[count].comm);
		times[count] = survey->neighbours[count].cpu_ns;
	}
	message.span = survey->span_ns;
	message.allowed_cpus = survey->allowed_cpus;
	message.online_cpus = survey->online_cpus;
	message.quota = survey->quota;
	message.throttled = survey->throttled_ns;
	message.stolen = survey->stolen_ns;
	message.own = survey->own_ns;
	message.others = survey->others_ns;
	message.n_neighbour_strings = message.n_neighbour_times = count;
	message.neighbour_strings = comms;
	message.neighbour_times = times;
	write_entry(writer, RECORDING__ENTRY__KIND_CPU_SURVEY, &message);
}

static void write_limit_hit(struct recording_writer *writer,
			    const struct limit_hit *hit)
{
	Recording__LimitHit message = RECORDING__LIMIT_HIT__INIT;

	message.kind = hit->limit.kind;
	message.legacy = hit->limit.legacy;
	message.value = hit->limit.value;
	message.cgroup_string = string_number(writer, hit->cgroup);
	message.span = hit->span_ns;
	message.thrashed = hit->thrashed;
	write_entry(writer, RECORDING__ENTRY__KIND_LIMIT_HIT, &message);
}

static void write_requests(struct recording_writer *writer,
			   const struct item *item)
{
	struct request_message message;

	writer->error = writer->error ?: request_message_init(&message, item);
	if (writer->error)
		return;
	for (uint32_t i = 0;
	     item->type == ITEM_REQUEST && i < item->request->part_count; i++)
		message.parts[i].stack =
			stack_number(writer, item->request->parts[i].stack);
	write_entry(writer, message.kind, &message.slice);
	request_message_deinit(&message);
}

static void write_progress(struct recording_writer *writer,
			   Recording__Entry__KindCase kind,
			   const struct progress *progress)
{
	Recording__Progress message = RECORDING__PROGRESS__INIT;

	message.time = progress->time_ns;
	message.threshold = progress->threshold_ns;
	message.current_threshold = progress->current_threshold_ns;
	message.sleeps = progress->sleeps;
	message.lost_records = progress->lost_records;
	message.anomalies = progress->anomalies;
	message.paired = progress->paired;
	message.incomplete = progress->incomplete;
	write_entry(writer, kind, &message);
	if (kind == RECORDING__ENTRY__KIND_TICK &&
	    progress->time_ns < writer->flush_due_ns)
		return;
	writer->flush_due_ns = progress->time_ns + FLUSH_INTERVAL_NS;
	flush(writer);
}

static int writer_put(struct sink *sink, const struct item *item)
{
	struct recording_writer *writer =
		container_of(sink, struct recording_writer, sink);

	switch (item->type) {
	case ITEM_BEGIN:
		write_begin(writer, item->info);
		break;
	case ITEM_SLEEP:
		write_sleep(writer,
			    item->sleep->kind == SLEEP_TASK ?
				    RECORDING__ENTRY__KIND_TASKS :
				    RECORDING__ENTRY__KIND_SLEEP,
			    item->sleep);
		break;
	case ITEM_WAKEUP_EDGE:
		write_sleep(writer, RECORDING__ENTRY__KIND_WAKEUP_EDGE,
			    item->sleep);
		break;
	case ITEM_ASLEEP:
		write_sleep(writer, RECORDING__ENTRY__KIND_ASLEEP, item->sleep);
		break;
	case ITEM_THREAD_TIMES:
		write_thread_times(writer, item->thread_times);
		break;
	case ITEM_CPU_SURVEY:
		write_survey(writer, item->survey);
		break;
	case ITEM_LIMIT_HIT:
		write_limit_hit(writer, item->hit);
		break;
	case ITEM_REQUEST_SLICE:
	case ITEM_REQUEST_GAUGE:
	case ITEM_REQUEST:
		write_requests(writer, item);
		break;
	case ITEM_NOTE:
		write_text(writer, RECORDING__ENTRY__KIND_NOTE, item->note);
		break;
	case ITEM_RENAME:
		/*
		 * A frame that is not in the file yet will be written with its new
		 * name anyway.
		 */
		if (number_of(&writer->frames, item->frame->id))
			write_frame(writer, item->frame,
				    number_of(&writer->frames,
					      item->frame->id));
		break;
	case ITEM_TICK:
		write_progress(writer, RECORDING__ENTRY__KIND_TICK,
			       item->progress);
		break;
	case ITEM_CUT:
		write_progress(writer, RECORDING__ENTRY__KIND_CUT,
			       item->progress);
		break;
	case ITEM_END:
		write_progress(writer, RECORDING__ENTRY__KIND_END,
			       item->progress);
		break;
	}
	return writer->error;
}

struct recording_writer *recording_writer_create(FILE *file, const char *name)
{
	struct recording_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->sink.put = writer_put;
	writer->blocks = (struct block_writer){ .file = file, .name = name };
	return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
	block_writer_deinit(&writer->blocks);
	array_deinit(&writer->block.data);
	array_deinit(&writer->strings.numbers);
	array_deinit(&writer->frames.numbers);
	array_deinit(&writer->stacks.numbers);
	array_deinit(&writer->objects.numbers);
	hash_clear(writer->threads, free);
	free(writer);
}

struct sink *recording_writer_sink(struct recording_writer *writer)
{
	return &writer->sink;
}
