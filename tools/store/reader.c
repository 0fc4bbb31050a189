// SPDX-License-Identifier: GPL-2.0
#include "store/reader.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/log.h"
#include "model/tasks.h"
#include "store/block.h"
#include "store/entry.h"
#include "store/requests.h"
#include "store/version_1.h"

struct definitions {
	ARRAY(const void *) things;
};

struct known_thread {
	UT_hash_handle hh;
	struct thread thread;
	/* Its latest ITEM_ASLEEP. The stack is NULL if that is out of date. */
	struct sleep asleep;
};

struct reader {
	struct block_reader blocks;
	struct pool *pool;
	struct sink *sink;
	struct definitions strings;
	struct definitions frames;
	struct definitions stacks;
	struct definitions objects;
	struct known_thread *threads;
	ARRAY(const struct frame *) frame_list;
	uint64_t clock;
	uint64_t start_ns;
	/* The latest, with time_ns as far as any entry has reached. */
	struct progress progress;
	/* What is wrong with the entry in hand, or NULL. */
	const char *fault;
	bool out_of_memory;
	bool begun;
	bool ended;
};

static void reader_deinit(struct reader *reader)
{
	block_reader_deinit(&reader->blocks);
	array_deinit(&reader->strings.things);
	array_deinit(&reader->frames.things);
	array_deinit(&reader->stacks.things);
	array_deinit(&reader->objects.things);
	array_deinit(&reader->frame_list);
	hash_clear(reader->threads, free);
}

static int reject(const struct reader *reader, const char *cause)
{
	return block_reject(&reader->blocks, cause);
}

/* This and the helpers below leave a failure for entry_error() to report. */
static bool require(struct reader *reader, bool holds, const char *fault)
{
	if (!holds && !reader->fault)
		reader->fault = fault;
	return holds;
}

static int entry_error(const struct reader *reader)
{
	if (reader->out_of_memory)
		return -ENOMEM;
	return reader->fault ? reject(reader, reader->fault) : 0;
}

static const void *allocated(struct reader *reader, const void *thing)
{
	reader->out_of_memory |= !thing;
	return thing;
}

static const void *optional(struct reader *reader,
			    const struct definitions *known, uint32_t number)
{
	if (!number || !require(reader, number <= known->things.count,
				"an entry refers to nothing"))
		return NULL;
	return known->things.items[number - 1];
}

static const void *required(struct reader *reader,
			    const struct definitions *known, uint32_t number)
{
	require(reader, number, "an entry lacks a field");
	return optional(reader, known, number);
}

static uint32_t choice(struct reader *reader, uint32_t value, uint32_t last)
{
	return require(reader, value <= last,
		       "a field has an impossible value") ?
		       value :
		       0;
}

/* For an enum to which a later release may add. An unknown value becomes 0. */
static uint32_t known_choice(uint32_t value, uint32_t count)
{
	return value < count ? value : 0;
}

static const char *text_of(struct reader *reader, ProtobufCBinaryData bytes)
{
	const char *start = bytes.len ? (const char *)bytes.data : "";

	if (!require(reader, bytes.len <= TEXT_SIZE_MAX,
		     "a name is over the limit of 2 MiB"))
		return NULL;
	return allocated(reader, pool_string_n(reader->pool, start,
					       strnlen(start, bytes.len)));
}

static struct known_thread *thread_of(struct reader *reader, uint32_t id)
{
	struct known_thread *known = hash_find(reader->threads, id);

	require(reader, id, "an entry lacks a field");
	require(reader, known, "an entry refers to nothing");
	return known;
}

static void scope(struct reader *reader, uint64_t from_ns, uint64_t to_ns)
{
	if (require(reader, from_ns <= to_ns && to_ns <= INT64_MAX,
		    "an interval ends before it starts"))
		reader->progress.time_ns = MAX(reader->progress.time_ns, to_ns);
}

static int define(struct reader *reader, struct definitions *known,
		  const void *thing)
{
	if (!reader->fault)
		allocated(reader, thing);
	return entry_error(reader) ?: array_push(&known->things, thing);
}

static int deliver(struct reader *reader, struct item item)
{
	return entry_error(reader) ?: reader->sink->put(reader->sink, &item);
}

static int play_begin(struct reader *reader, const Recording__Begin *begin)
{
	struct run_info info = {
		.pool = reader->pool,
		.backend = text_of(reader, begin->backend),
		.target = choice(reader, begin->target, TARGET_ALL),
		.title = text_of(reader, begin->title),
		.kernel = begin->kernel.len ? text_of(reader, begin->kernel) :
					      NULL,
		.command_pid = begin->command_pid,
		.cpu_count = begin->cpu_count,
		.capabilities = begin->capabilities,
		.selection = { begin->states, begin->min, begin->max,
			       begin->on_cpu },
		.start_ns = begin->start,
		.start_realtime_ns = begin->start_realtime,
		.arguments_filtered = begin->arguments_filtered,
		.stall_least_ns = begin->stall_least,
		.restricted = begin->restricted,
	};

	if (reader->blocks.version == 1)
		require(reader, version_1_backend(begin->v1_backend, &info),
			"a field has an impossible value");
	reader->begun = true;
	reader->start_ns = info.start_ns;
	scope(reader, 0, info.start_ns);
	return deliver(reader, (struct item){ ITEM_BEGIN, .info = &info });
}

static struct frame frame_of(struct reader *reader,
			     const Recording__Frame *frame)
{
	return (struct frame){
		.name = required(reader, &reader->strings, frame->name_string),
		.object = optional(reader, &reader->strings,
				   frame->object_string),
		.build_id = optional(reader, &reader->strings,
				     frame->build_id_string),
		.source = optional(reader, &reader->strings,
				   frame->source_string),
		.offset = frame->offset,
		.line = frame->line,
		.flags = frame->flags,
	};
}

static int define_frame(struct reader *reader, const Recording__Frame *message)
{
	struct frame like = frame_of(reader, message);

	return entry_error(reader) ?:
				     define(reader, &reader->frames,
					    pool_frame(reader->pool, &like));
}

static int play_rename(struct reader *reader, const Recording__Frame *message)
{
	const struct frame *frame =
		optional(reader, &reader->frames, message->renamed_frame);
	struct frame like = frame_of(reader, message);

	if (require(reader, frame, "a new name is for no frame") &&
	    !reader->fault)
		frame_rename(frame, &like);
	return deliver(reader, (struct item){ ITEM_RENAME, .frame = frame });
}

static int define_stack(struct reader *reader, const Recording__Stack *stack)
{
	if (stack->n_frames > STACK_DEPTH_MAX)
		return reject(reader,
			      "a stack is over the limit of 65536 frames");
	if (array_reserve(&reader->frame_list, stack->n_frames))
		return -ENOMEM;
	for (size_t i = 0; i < stack->n_frames; i++) {
		uint32_t number = stack->frames[i];

		if (!number || number > reader->frames.things.count)
			return reject(reader, "a stack has an undefined frame");
		reader->frame_list.items[i] =
			reader->frames.things.items[number - 1];
	}
	return define(reader, &reader->stacks,
		      pool_stack(reader->pool, reader->frame_list.items,
				 stack->n_frames, stack->flags));
}

static int define_object(struct reader *reader, const Recording__Object *object)
{
	enum object_type type =
		choice(reader, object->type, OBJECT_TYPE_COUNT - 1);

	return define(reader, &reader->objects,
		      pool_polled_object(reader->pool, type, object->id,
					 text_of(reader, object->name),
					 known_choice(object->polled_for,
						      POLLED_FOR_COUNT)));
}

static int define_thread(struct reader *reader,
			 const Recording__Thread *message)
{
	struct known_thread *known = hash_find(reader->threads, message->id);
	struct thread thread = {
		.id = message->id,
		.version = message->version,
		.creator_id = message->creator_id,
		.pid = message->pid,
		.tid = message->tid,
		.parent_pid = message->parent_pid,
		.inner_pid = message->inner_pid,
		.inner_tid = message->inner_tid,
		.comm = required(reader, &reader->strings,
				 message->comm_string),
		.command = message->command.len ?
				   text_of(reader, message->command) :
				   NULL,
		.cgroup = optional(reader, &reader->strings,
				   message->cgroup_string),
		.container = optional(reader, &reader->strings,
				      message->container_string),
		.born_ns = message->born,
		.exit_ns = message->exit,
	};

	require(reader, thread.id, "an entry lacks a field");
	if (!known)
		known = hash_create(reader->threads, thread.id, thread.id);
	if (!known)
		return -ENOMEM;
	known->thread = thread;
	return entry_error(reader);
}

static const struct object *object_of(struct reader *reader,
				      const Recording__Sleep *sleep)
{
	const char *text;

	if (reader->blocks.version > 1)
		return optional(reader, &reader->objects, sleep->object);
	text = optional(reader, &reader->strings, sleep->v1_object_string);
	return text ? allocated(reader, version_1_object(reader->pool, text)) :
		      NULL;
}

static struct peer peer_of(const Recording__Peer *message)
{
	struct peer peer = {};

	if (!message)
		return peer;
	peer.pid = message->pid;
	peer.is_client = message->is_client;
	if (message->comm.len)
		memcpy(peer.comm, message->comm.data,
		       MIN(message->comm.len, sizeof(peer.comm) - 1));
	if (message->ip.len == sizeof(peer.ip)) {
		memcpy(peer.ip, message->ip.data, sizeof(peer.ip));
		peer.port = message->port;
	}
	return peer;
}

static struct sleep sleep_of(struct reader *reader,
			     const Recording__Sleep *message, uint64_t clock)
{
	uint64_t end_ns = clock + (uint64_t)message->end;

	scope(reader, end_ns - message->span, end_ns);
	return (struct sleep){
		.stack = optional(reader, &reader->stacks, message->stack),
		.kind = choice(reader, message->kind, SLEEP_ON_CPU),
		.state = choice(reader, message->state, STATE_R),
		.flags = message->flags,
		.start_ns = end_ns - message->span,
		.end_ns = end_ns,
		.length_ns = message->span + (uint64_t)message->length,
		.time_ns = exchange_with_zero(message->time, message->span),
		.count = COUNT_ONE + (uint64_t)message->count,
		.error_ns = message->error,
		.runqueue_ns = message->runqueue,
		.waker = { choice(reader, message->waker_kind, WAKER_TIMER),
			   message->waker_thread_id, message->waker_pid,
			   message->waker_tid,
			   optional(reader, &reader->strings,
				    message->waker_comm_string),
			   optional(reader, &reader->stacks,
				    message->waker_stack) },
		.object = object_of(reader, message),
		.owner_tid = message->owner_tid,
		.tcp_delay = known_choice(message->tcp_delay, TCP_DELAY_COUNT),
		.peer = peer_of(message->peer),
	};
}

static int play_sleep(struct reader *reader, enum item_type type,
		      const Recording__Sleep *message)
{
	struct known_thread *known = thread_of(reader, message->thread_id);
	struct sleep sleep = sleep_of(reader, message,
				      type == ITEM_ASLEEP ? 0 : reader->clock);

	if (type != ITEM_WAKEUP_EDGE) {
		require(reader, sleep.stack, "a sleep has no stack");
		require(reader,
			(sleep.kind == SLEEP_BLOCKED) !=
				(sleep.state == STATE_R),
			"a sleep's state contradicts its kind");
	}
	if (!known)
		return entry_error(reader);
	sleep.thread = &known->thread;
	if (type == ITEM_ASLEEP) {
		known->asleep = sleep;
		return entry_error(reader);
	}
	reader->clock = sleep.end_ns;
	if (type == ITEM_SLEEP && sleep.end_ns > known->asleep.start_ns)
		known->asleep.stack = NULL;
	return deliver(reader, (struct item){ type, .sleep = &sleep });
}

static int play_thread_times(struct reader *reader,
			     const Recording__Times *times)
{
	struct known_thread *known = thread_of(reader, times->thread_id);
	struct thread_times thread_times = {
		.from_ns = times->from,
		.to_ns = times->to,
		.on_cpu_ns = times->on_cpu,
		.preempted_ns = times->preempted,
		.blocked_ns = { [STATE_S] = times->interruptible,
				[STATE_D] = times->uninterruptible,
				[STATE_I] = times->idle,
				[STATE_T] = times->stopped,
				[STATE_UNKNOWN] = times->unknown },
		.iowait_ns = times->iowait,
		.runqueue_ns = times->runqueue,
		.sleeps = times->sleeps,
		.lost_ns = times->lost,
		.filtered_ns = times->filtered,
	};

	if (known) {
		thread_times.thread = &known->thread;
		known->asleep.stack = NULL;
	}
	scope(reader, thread_times.from_ns, thread_times.to_ns);
	return deliver(reader, (struct item){ ITEM_THREAD_TIMES,
					      .thread_times = &thread_times });
}

/* ITEM_END waits until it is known that nothing follows. */
static int play_progress(struct reader *reader, enum item_type type,
			 const Recording__Progress *message)
{
	struct progress progress = { message->time,
				     message->threshold,
				     message->current_threshold,
				     message->sleeps,
				     message->lost_records,
				     message->anomalies,
				     message->paired,
				     message->incomplete,
				     0 };
	uint64_t reached_ns;

	scope(reader, type == ITEM_END ? reader->start_ns : 0,
	      progress.time_ns);
	reached_ns = reader->progress.time_ns;
	reader->progress = progress;
	reader->ended = type == ITEM_END;
	if (reader->ended)
		return entry_error(reader);
	reader->progress.time_ns = reached_ns;
	return deliver(reader, (struct item){ type, .progress = &progress });
}

static int play_survey(struct reader *reader, const Recording__Survey *message)
{
	size_t count =
		MIN(message->n_neighbour_strings, message->n_neighbour_times);
	struct cpu_survey survey = {
		.span_ns = message->span,
		.allowed_cpus = message->allowed_cpus,
		.online_cpus = message->online_cpus,
		.quota = message->quota,
		.throttled_ns = message->throttled,
		.stolen_ns = message->stolen,
		.own_ns = message->own,
		.others_ns = message->others,
	};

	for (size_t i = 0; i < count && i < NEIGHBOUR_COUNT; i++)
		survey.neighbours[i] = (struct neighbour){
			optional(reader, &reader->strings,
				 message->neighbour_strings[i]),
			message->neighbour_times[i]
		};
	return deliver(reader,
		       (struct item){ ITEM_CPU_SURVEY, .survey = &survey });
}

static int play_limit_hit(struct reader *reader,
			  const Recording__LimitHit *message)
{
	struct limit_hit hit = {
		.limit = { choice(reader, message->kind, LIMIT_KIND_COUNT - 1),
			   message->legacy, message->value },
		.cgroup = required(reader, &reader->strings,
				   message->cgroup_string),
		.span_ns = message->span,
		.thrashed = message->thrashed,
	};

	return deliver(reader, (struct item){ ITEM_LIMIT_HIT, .hit = &hit });
}

/* Takes only its stack, object and times from like. */
static int play_tasks(struct reader *reader, uint32_t thread_id,
		      struct sleep like)
{
	struct known_thread *known = thread_of(reader, thread_id);
	struct sleep sleep = task_sleep(known ? &known->thread : NULL,
					like.start_ns, like.end_ns);

	require(reader, like.stack, "a task has no stack");
	sleep.stack = like.stack;
	sleep.object = like.object;
	sleep.time_ns = like.time_ns;
	sleep.error_ns = like.error_ns;
	return deliver(reader, (struct item){ ITEM_SLEEP, .sleep = &sleep });
}

/* An old entry for goroutines. Its reason and its flag become markers in the stack. */
static int play_goroutines(struct reader *reader,
			   const Recording__Goroutines *message)
{
	const char *reason =
		required(reader, &reader->strings, message->reason_string);
	struct sleep like = {
		.stack = required(reader, &reader->stacks, message->stack),
		.object = optional(reader, &reader->objects, message->object),
		.start_ns = message->to - message->span,
		.end_ns = message->to,
		.time_ns = message->time,
		.error_ns = message->error,
	};

	if (!reason || !like.stack)
		return entry_error(reader);
	like.stack = task_remark(reader->pool, like.stack, FRAME_GO, reason);
	if (message->flags & 1)
		like.stack = task_remark(reader->pool, like.stack, FRAME_GO,
					 TASK_SENDING);
	scope(reader, like.start_ns, like.end_ns);
	return like.stack ? play_tasks(reader, message->thread_id, like) :
			    -ENOMEM;
}

static int play_requests(struct reader *reader, const Recording__Entry *entry)
{
	__cleanup(request_item_deinit) struct request_item read = {};
	int error = request_item_init(&read, entry, reader->pool);

	if (error == -EBADMSG)
		return reject(reader, "an entry about requests is malformed");
	for (uint32_t i = 0; !error && i < read.request.part_count; i++)
		read.request.parts[i].stack =
			optional(reader, &reader->stacks,
				 entry->request->parts[i]->stack);
	return error ?: deliver(reader, read.item);
}

static int play_entry(struct reader *reader, const Recording__Entry *entry)
{
	if (entry->kind_case &&
	    (reader->ended || reader->begun == (entry->kind_case ==
						RECORDING__ENTRY__KIND_BEGIN)))
		return reject(reader, "an entry is out of place");
	switch (entry->kind_case) {
	case RECORDING__ENTRY__KIND_BEGIN:
		return play_begin(reader, entry->begin);
	case RECORDING__ENTRY__KIND_STRING:
		return define(reader, &reader->strings,
			      text_of(reader, entry->string->text));
	case RECORDING__ENTRY__KIND_FRAME:
		return define_frame(reader, entry->frame);
	case RECORDING__ENTRY__KIND_STACK:
		return define_stack(reader, entry->stack);
	case RECORDING__ENTRY__KIND_OBJECT:
		return define_object(reader, entry->object);
	case RECORDING__ENTRY__KIND_THREAD:
		return define_thread(reader, entry->thread);
	case RECORDING__ENTRY__KIND_SLEEP:
		return play_sleep(reader, ITEM_SLEEP, entry->sleep);
	case RECORDING__ENTRY__KIND_WAKEUP_EDGE:
		return play_sleep(reader, ITEM_WAKEUP_EDGE, entry->wakeup_edge);
	case RECORDING__ENTRY__KIND_ASLEEP:
		return play_sleep(reader, ITEM_ASLEEP, entry->asleep);
	case RECORDING__ENTRY__KIND_TIMES:
		return play_thread_times(reader, entry->times);
	case RECORDING__ENTRY__KIND_LIMIT_HIT:
		return play_limit_hit(reader, entry->limit_hit);
	case RECORDING__ENTRY__KIND_CPU_SURVEY:
		return play_survey(reader, entry->cpu_survey);
	case RECORDING__ENTRY__KIND_TASKS:
		return play_tasks(reader, entry->tasks->thread_id,
				  sleep_of(reader, entry->tasks, 0));
	case RECORDING__ENTRY__KIND_GOROUTINES:
		return play_goroutines(reader, entry->goroutines);
	case RECORDING__ENTRY__KIND_REQUEST_SLICE:
	case RECORDING__ENTRY__KIND_REQUEST_GAUGE:
	case RECORDING__ENTRY__KIND_REQUEST:
		return play_requests(reader, entry);
	case RECORDING__ENTRY__KIND_NOTE:
		return deliver(
			reader,
			(struct item){
				ITEM_NOTE,
				.note = text_of(reader, entry->note->text) });
	case RECORDING__ENTRY__KIND_RENAME:
		return play_rename(reader, entry->rename);
	case RECORDING__ENTRY__KIND_TICK:
		return play_progress(reader, ITEM_TICK, entry->tick);
	case RECORDING__ENTRY__KIND_CUT:
		return play_progress(reader, ITEM_CUT, entry->cut);
	case RECORDING__ENTRY__KIND_END:
		return play_progress(reader, ITEM_END, entry->end);
	default:
		/* Skip a kind of entry that a later release wrote. */
		return 0;
	}
}

/* An entry is one length-delimited field: a key, a size, and that many bytes. */
static int play_block(struct reader *reader, struct cursor block)
{
	int result = 0;

	while (block.left && !result) {
		const uint8_t *start = block.next;
		uint64_t key = cursor_varint(&block);
		Recording__Entry *entry;

		cursor_bytes(&block, cursor_varint(&block));
		if (block.overrun ||
		    key % 8 != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || key < 8)
			return reject(reader, "an entry is malformed");
		entry = recording__entry__unpack(NULL, block.next - start,
						 start);
		if (!entry)
			return reject(reader, "a field is malformed");
		result = play_entry(reader, entry);
		recording__entry__free_unpacked(entry, NULL);
	}
	return result;
}

/* A file that stops short never tells of the end of these sleeps. */
static int play_unfinished(struct reader *reader)
{
	int error = 0;

	for (struct known_thread *known = reader->threads; known && !error;
	     known = known->hh.next)
		if (known->asleep.stack)
			error = deliver(
				reader,
				(struct item){ ITEM_SLEEP,
					       .sleep = &known->asleep });
	return error;
}

static int play_end(struct reader *reader)
{
	const char *name = reader->blocks.name;
	struct progress *progress = &reader->progress;

	if (!reader->begun)
		return log_fail(
			-EBADMSG,
			"%s is truncated: it ends before the run begins", name);
	if (!reader->ended) {
		int error = play_unfinished(reader);

		if (error)
			return error;
		log_message(
			"%s is incomplete (truncated, or still being written): it stops %s into the run",
			name,
			duration_format(progress->time_ns - reader->start_ns)
				.text);
		progress->incomplete = true;
	} else if (getc(reader->blocks.file) != EOF) {
		reader->blocks.offset = reader->blocks.next_offset;
		return reject(reader, "more data follows its end");
	}
	return deliver(reader, (struct item){ ITEM_END, .progress = progress });
}

int recording_play(FILE *file, const char *name, struct pool *pool,
		   struct sink *sink)
{
	__cleanup(reader_deinit) struct reader reader = {
		.blocks = { .file = file, .name = name },
		.pool = pool,
		.sink = sink,
	};

	while (!reader.ended) {
		struct cursor block;
		int result = block_read(&reader.blocks, &block);

		if (result == BLOCK_NONE)
			break;
		if (!result)
			result = play_block(&reader, block);
		if (result)
			return result;
	}
	return play_end(&reader);
}
