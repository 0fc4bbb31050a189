/* SPDX-License-Identifier: GPL-2.0 */
/* The walker of a thread's CPython frames. Its address is that of _PyRuntime. */
#ifndef RULES_CPYTHON_H
#define RULES_CPYTHON_H

#include <rules/walker.h>

/* A thread has a state in each interpreter that it has entered. */
#define CPYTHON_STATE_MAX 4
#define CPYTHON_FRAME_MAX 512
#define CPYTHON_STRING_MAX 256
#define CPYTHON_TABLE_MAX WALKER_APPEND_MAX

/* Where the structure that a pthread_t points to has the thread's tid. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define GLIBC_PTHREAD_TID 720
#define MUSL_PTHREAD_TID 48
#else
#define GLIBC_PTHREAD_TID 208
#define MUSL_PTHREAD_TID 32
#endif

/* Where one build of the interpreter keeps things. */
struct cpython_layout {
	/* From _PyRuntime. */
	__s32 code_type;
	__s32 string_type;
	__u16 minor;
	__u16 runtime_interpreters;
	/* The GIL is in the runtime, or an interpreter points to it. */
	__u16 runtime_gil;
	__u16 interpreter_gil;
	__u16 gil_holder;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	/* The thread points to its frame, or to a cframe that does, or to both. */
	__u16 thread_frame;
	__u16 thread_cframe;
	__u16 cframe_frame;
	/* From 3.15 its chain of frames ends in a sentinel, to which it points. */
	__u16 thread_sentinel;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	/* From 3.12, an owner from shim_owner up marks an entry into the evaluator. */
	__u16 frame_owner;
	__u16 shim_owner;
	__u16 code_name;
	__u16 code_file;
	__u16 code_first_line;
	__u16 code_table;
	__u16 code_instructions;
	/* Free-threaded, from 3.14: a frame runs one of its code's copies. */
	__u16 frame_copy;
	__u16 code_copies;
	__u16 object_type;
	__u16 bytes_size;
	__u16 bytes_data;
	__u16 string_length;
	__u16 string_state;
	__u16 string_kind_shift;
	__u16 ascii_data;
	__u16 compact_data;
};

/* Its name, its file and the start of its table of lines follow, padded to 8 bytes. */
struct cpython_frame {
	__u64 address;
	/* In bytes, into its code. */
	__s32 instruction;
	__s32 first_line;
	/* In bytes, and the bytes in each character. A shim has no name. */
	__u16 name_size;
	__u16 file_size;
	__u8 name_width;
	__u8 file_width;
	__u16 table_size;
};

/*
 * A copy has one of these for each of the thread's states, which are in no order.
 * The state's frames follow, innermost first, and then a frame of zeroes.
 */
struct cpython_head {
	/* The C library confirms that thread_id is the sleeping thread's. */
	__u64 is_own;
	__u64 thread_id;
	__u64 cframe;
	__u64 gil;
	/* The thread_id of the GIL's latest holder. */
	__u64 holder;
};

enum cpython_phase {
	CPYTHON_BEGIN,
	CPYTHON_HINT,
	CPYTHON_THREADS,
	CPYTHON_STATES,
	CPYTHON_HEAD,
	CPYTHON_FRAMES,
};

struct cpython_walk {
	/* The next to be visited. */
	__u64 interpreter, thread, frame;
	__u64 sentinel;
	/* The thread that is chosen so far, and how far its id lies from sp. */
	__u64 thread_id, distance;
	struct cpython_state {
		__u64 thread, interpreter;
	} states[CPYTHON_STATE_MAX];
	__u32 state_count;
	__u32 states_copied;
	__u32 frame_count;
	bool may_have_several;
	bool has_one_interpreter;
};

static inline const struct cpython_layout *cpython_layout(struct walker *walker)
{
	return WALKER_VIEW(struct cpython_layout, walker->layout);
}

static inline struct cpython_walk *cpython_walk(struct walker *walker)
{
	return WALKER_VIEW(struct cpython_walk, walker->state);
}

/* Goes to the first thread state of the interpreter that link points to. */
static inline void cpython_enter(struct walker *walker, __u64 link)
{
	struct cpython_walk *walk = cpython_walk(walker);

	walk->interpreter = walker_read(walker, link);
	walk->thread = 0;
	if (walk->interpreter)
		walk->thread = walker_read(
			walker,
			walk->interpreter +
				cpython_layout(walker)->interpreter_threads);
}

/* Each gives false when no thread state is left to visit. */
static inline bool cpython_rewind(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);

	cpython_enter(walker,
		      walker->address +
			      cpython_layout(walker)->runtime_interpreters);
	return walk->interpreter && !walker->failed;
}

static inline bool cpython_advance(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);
	const struct cpython_layout *layout = cpython_layout(walker);

	if (walk->thread)
		walk->thread =
			walker_read(walker, walk->thread + layout->thread_next);
	if (!walk->thread) {
		cpython_enter(walker,
			      walk->interpreter + layout->interpreter_next);
		walk->may_have_several |= walk->interpreter != 0;
	}
	return walk->interpreter && !walker->failed;
}

/* Gives the sentinel, which is 0 before 3.15, for a state with no frames. */
static inline __u64 cpython_top_frame(struct walker *walker, __u64 thread)
{
	const struct cpython_layout *layout = cpython_layout(walker);
	struct cpython_walk *walk = cpython_walk(walker);

	if (layout->thread_sentinel)
		walk->sentinel =
			walker_read(walker, thread + layout->thread_sentinel);
	if (layout->thread_frame)
		return walker_read(walker, thread + layout->thread_frame);
	return walker_read(walker,
			   walker_read(walker, thread + layout->thread_cframe) +
				   layout->cframe_frame);
}

static inline void cpython_add_state(struct walker *walker, __u64 thread)
{
	struct cpython_walk *walk = cpython_walk(walker);
	struct cpython_state *state =
		&walk->states[walk->state_count++ & (CPYTHON_STATE_MAX - 1)];

	state->thread = thread;
	state->interpreter = walk->interpreter;
	walker->failed |= walk->state_count > CPYTHON_STATE_MAX;
}

/*
 * A thread's id is its pthread_t, which lies at the top of its own stack. The first
 * thread's stack lies above them all, and its state is the oldest. A thread that has
 * no state gets its neighbour's, so the tool checks the choice against the stack.
 */
static inline bool cpython_try_thread(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);
	__u64 id, distance;

	if (!walk->thread)
		return cpython_advance(walker);
	id = walker_read(walker,
			 walk->thread + cpython_layout(walker)->thread_id);
	distance = id > walker->sp ? id - walker->sp : ~0ULL;
	if (!walk->state_count || distance <= walk->distance) {
		walk->may_have_several |= id == walk->thread_id;
		walk->state_count = 0;
		cpython_add_state(walker, walk->thread);
		walk->distance = distance;
		walk->thread_id = id;
		if (id > walker->sp) {
			walker->hint = walk->thread;
			walker->phase = CPYTHON_HINT;
		}
	}
	return cpython_advance(walker);
}

/* Takes each state of the chosen thread that has frames. With none, the first stays. */
static inline bool cpython_try_state(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);

	if (walk->thread &&
	    walker_read(walker,
			walk->thread + cpython_layout(walker)->thread_id) ==
		    walk->thread_id) {
		__u64 frame = cpython_top_frame(walker, walk->thread);

		if (frame && frame != walk->sentinel)
			cpython_add_state(walker, walk->thread);
	}
	return cpython_advance(walker);
}

static inline bool cpython_is_own(struct walker *walker, __u64 id)
{
	__u32 tid = walker_tid(walker);

	return tid &&
	       ((__u32)walker_read(walker, id + GLIBC_PTHREAD_TID) == tid ||
		(__u32)walker_read(walker, id + MUSL_PTHREAD_TID) == tid);
}

/*
 * Takes the hint, and so ends the search, if it is a state that is still in the list,
 * is this thread's and has frames. With several interpreters, the thread may have more.
 */
static inline bool cpython_take_hint(struct walker *walker)
{
	const struct cpython_layout *layout = cpython_layout(walker);
	struct cpython_walk *walk = cpython_walk(walker);
	__u64 thread = walker->hint, previous, link, frame, id;
	bool holds;

	if (!thread || !walk->has_one_interpreter)
		return false;
	/*
	 * A state begins with links to the previous state, the next one and its interpreter.
	 * The first two alone would also fit an object in the garbage collector's list.
	 */
	previous = walker_read(walker, thread + layout->thread_next - 8);
	link = previous ? previous + layout->thread_next :
			  walk->interpreter + layout->interpreter_threads;
	id = walker_read(walker, thread + layout->thread_id);
	frame = cpython_top_frame(walker, thread);
	holds = walker_read(walker, link) == thread &&
		walker_read(walker, thread + layout->thread_next + 8) ==
			walk->interpreter &&
		frame && frame != walk->sentinel &&
		cpython_is_own(walker, id) && !walker->failed;
	walker->failed = false;
	if (!holds)
		return false;
	walk->state_count = 0;
	cpython_add_state(walker, thread);
	walk->thread_id = id;
	return true;
}

static inline void cpython_copy_head(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);
	const struct cpython_layout *layout = cpython_layout(walker);
	struct cpython_head *head = walker_header(walker, struct cpython_head);
	const struct cpython_state *state =
		&walk->states[walk->states_copied++ & (CPYTHON_STATE_MAX - 1)];
	__u64 holder;

	walker->hint = state->thread;
	head->thread_id = walk->thread_id;
	walk->frame = cpython_top_frame(walker, state->thread);
	if (layout->thread_cframe)
		head->cframe = walker_read(
			walker, state->thread + layout->thread_cframe);
	if (walker->failed)
		return;
	head->gil =
		layout->runtime_gil ?
			walker->address + layout->runtime_gil :
			walker_read(walker, state->interpreter +
						    layout->interpreter_gil);
	holder = walker_read(walker, head->gil + layout->gil_holder);
	head->holder = walker_read(walker, holder + layout->thread_id);
	head->is_own = cpython_is_own(walker, walk->thread_id);
	/* These reads may fail: the holder may have gone, for one. */
	walker->failed = false;
}

/* Of a long name the start is kept, and of a long path the end. */
static inline __u16 cpython_append_string(struct walker *walker, __u64 string,
					  bool keep_end, __u8 *width)
{
	const struct cpython_layout *layout = cpython_layout(walker);
	/* Three bits for the width, then "compact" and "ascii". */
	__u32 state = walker_read(walker, string + layout->string_state) >>
		      (layout->string_kind_shift & 31);
	__u64 size = walker_read(walker, string + layout->string_length) *
		     (state & 7);
	__u64 data = string +
		     (state & 16 ? layout->ascii_data : layout->compact_data);

	*width = state & 7;
	if (!(state & 8) || walker_read(walker, string + layout->object_type) !=
				    walker->address + layout->string_type)
		walker->failed = true;
	if (size <= CPYTHON_STRING_MAX)
		return walker_append(walker, data, size);
	return walker_append(walker,
			     keep_end ? data + size - CPYTHON_STRING_MAX : data,
			     CPYTHON_STRING_MAX);
}

/* Where the instructions that a frame runs begin. An array of copies follows its length. */
static inline __u64 cpython_instructions(struct walker *walker, __u64 frame,
					 __u64 code)
{
	const struct cpython_layout *layout = cpython_layout(walker);
	__u64 copy;

	if (!layout->code_copies)
		return code + layout->code_instructions;
	copy = (__u32)walker_read(walker, frame + layout->frame_copy);
	return walker_read(walker,
			   walker_read(walker, code + layout->code_copies) +
				   8 * (copy + 1));
}

static inline void cpython_describe(struct walker *walker,
				    struct cpython_frame *frame)
{
	const struct cpython_layout *layout = cpython_layout(walker);
	/* From 3.14 the low bits are a tag. */
	__u64 code = walker_read(walker, frame->address + layout->frame_code) &
		     ~7ULL;
	__u64 instruction =
		walker_read(walker, frame->address + layout->frame_instruction);
	__u64 table = walker_read(walker, code + layout->code_table);
	__u64 size = walker_read(walker, table + layout->bytes_size), enough;

	if (walker_read(walker, code + layout->object_type) !=
	    walker->address + layout->code_type)
		walker->failed = true;
	if (layout->minor >= 11)
		instruction -=
			cpython_instructions(walker, frame->address, code);
	else if (layout->minor == 10)
		instruction *= 2;
	frame->instruction = instruction;
	frame->first_line = walker_read(walker, code + layout->code_first_line);
	frame->name_size = cpython_append_string(
		walker, walker_read(walker, code + layout->code_name), false,
		&frame->name_width);
	frame->file_size = cpython_append_string(
		walker, walker_read(walker, code + layout->code_file), true,
		&frame->file_width);
	/* The table is in the order of the code, with a few bytes for an instruction. */
	enough = 3ULL * (__u32)instruction + 64;
	if (size > enough)
		size = enough;
	frame->table_size = walker_append(
		walker, table + layout->bytes_data,
		size < CPYTHON_TABLE_MAX ? size : CPYTHON_TABLE_MAX);
}

/* Gives false after the frame of zeroes that ends a state. */
static inline bool cpython_copy_frame(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);
	const struct cpython_layout *layout = cpython_layout(walker);
	struct cpython_frame *frame =
		walker_header(walker, struct cpython_frame);

	if (!walk->frame || walk->frame == walk->sentinel)
		return false;
	frame->address = walk->frame;
	walker->failed |= walk->frame_count++ >= CPYTHON_FRAME_MAX;
	if (!layout->shim_owner ||
	    (__u8)walker_read(walker, walk->frame + layout->frame_owner) <
		    layout->shim_owner)
		cpython_describe(walker, frame);
	walk->frame = walker_read(walker, walk->frame + layout->frame_previous);
	return true;
}

static inline bool cpython_step(struct walker *walker)
{
	struct cpython_walk *walk = cpython_walk(walker);

	switch (walker->phase) {
	case CPYTHON_BEGIN:
		*walk = (struct cpython_walk){};
		walker->failed |= !cpython_rewind(walker);
		walk->has_one_interpreter = !walker_read(
			walker,
			walk->interpreter +
				cpython_layout(walker)->interpreter_next);
		walker->phase = CPYTHON_HINT;
		break;
	case CPYTHON_HINT:
		walker->phase = cpython_take_hint(walker) ? CPYTHON_HEAD :
							    CPYTHON_THREADS;
		break;
	case CPYTHON_THREADS:
		if (cpython_try_thread(walker))
			break;
		walker->failed |= !walk->thread_id;
		/* Most programs have one state for each thread, and need no second pass. */
		walker->phase = CPYTHON_HEAD;
		if (!walk->may_have_several)
			break;
		walk->state_count = 0;
		cpython_rewind(walker);
		walker->phase = CPYTHON_STATES;
		break;
	case CPYTHON_STATES:
		if (!cpython_try_state(walker))
			walker->phase = CPYTHON_HEAD;
		break;
	case CPYTHON_HEAD:
		cpython_copy_head(walker);
		walker->phase = CPYTHON_FRAMES;
		break;
	default:
		if (cpython_copy_frame(walker))
			break;
		walker->phase = CPYTHON_HEAD;
		return walk->states_copied < walk->state_count;
	}
	return true;
}

#endif
