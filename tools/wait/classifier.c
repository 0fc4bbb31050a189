// SPDX-License-Identifier: GPL-2.0
#include "wait/classifier.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "wait/kernel_lock.h"
#include "wait/names.h"
#include "wait/origin.h"
#include "wait/rules.h"

#define RULE_BIT(index) ((__uint128_t)1 << (index))

/* Functions that only wrap a lock. Their names do not say what the lock protects. */
#define LOCK_WRAPPERS \
	"*mutex* *Mutex* *futex* *_lock::* *lock_guard* *ondvar* *cond*wait* *sem_*wait* *RwLock* *rwlock* gthread_* syscall *.park* *__enter__ *locks.* std::sync::* std::sys*"

/* Names are compared once for each frame, and not once for each stack. */
struct frame_facts {
	bool known;
	bool in_pthread;
	enum origin origin;
	enum wait_kind kind;
	enum serving serving;
	/*
	 * Bit masks of the rules that list this frame as a kernel or user frame, and
	 * as a caller.
	 */
	__uint128_t rules;
	__uint128_t caller_rules;
};

struct stack_facts {
	uint32_t generation;
	struct wait wait;
};

struct classifier {
	struct rule_table table;
	ARRAY(struct frame_facts) frames;
	ARRAY(struct stack_facts) stacks;
	uint32_t generation;
};

/* The facts of all the frames of one stack, combined. */
struct clues {
	__uint128_t kernel_rules;
	__uint128_t user_rules;
	__uint128_t caller_rules;
	struct name_span syscall, file;
	bool in_pthread;
};

struct classifier *classifier_create(void)
{
	struct classifier *classifier = calloc(1, sizeof(*classifier));

	if (!classifier)
		return NULL;
	classifier->generation = 1;
	rule_table_init(&classifier->table);
	return classifier;
}

void classifier_destroy(struct classifier *classifier)
{
	array_deinit(&classifier->frames);
	array_deinit(&classifier->stacks);
	free(classifier);
}

void classifier_forget(struct classifier *classifier, const struct frame *frame)
{
	if (frame->id < classifier->frames.capacity)
		classifier->frames.items[frame->id].known = false;
	classifier->generation++;
}

static const struct frame_facts *frame_facts(struct classifier *classifier,
					     const struct frame *frame)
{
	const struct name_rule *named;
	struct frame_facts *facts;
	struct name_span stem;

	if (array_reserve(&classifier->frames, (size_t)frame->id + 1))
		return NULL;
	facts = &classifier->frames.items[frame->id];
	if (facts->known)
		return facts;

	stem = frame_stem(frame);
	*facts = (struct frame_facts){
		.known = true,
		.origin = frame_origin(frame),
		.in_pthread = list_has("pthread_* cnd_* mtx_*", stem),
	};
	if (frame->flags & (FRAME_UNNAMED | FRAME_MARKER))
		return facts;
	named = frame->flags & FRAME_KERNEL ? NULL : frame_name_rule(frame);
	if (named) {
		facts->kind = named->kind;
		facts->serving = named->serving;
	}
	for (unsigned int i = 0; i < classifier->table.count; i++) {
		const struct wait_rule *rule = classifier->table.rules[i];

		if (list_has(frame->flags & FRAME_KERNEL ? rule->kernel :
							   rule->user,
			     stem))
			facts->rules |= RULE_BIT(i);
		if (list_has(rule->caller, stem))
			facts->caller_rules |= RULE_BIT(i);
	}
	return facts;
}

/* An entry point that ends in a tail call leaves only its helper's frame. */
static struct name_span kernel_syscall(const struct frame *frame)
{
	static const char *const prefixes[] = { "x64_sys_",  "arm64_sys_",
						"ia32_sys_", "se_sys_",
						"do_sys_",   "ksys_",
						"sys_" };
	struct name_span stem = frame_stem(frame);

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (span_skip(&stem, prefixes[i]) &&
		    !list_has("call restart_syscall", stem))
			return stem;
	/* After a stop, a timed wait goes on in restart_syscall(). */
	if (list_has("futex_wait*", stem))
		return span_of("futex");
	if (list_has(
		    "do_futex do_epoll_wait do_epoll_pwait do_readv do_writev do_fsync",
		    stem) &&
	    span_skip(&stem, "do_"))
		return stem;
	return span_of("");
}

/* Where the kernel's frames have no names, the C library's wrapper tells. */
static struct name_span wrapper_syscall(const struct frame *frame)
{
	struct name_span stem = frame_stem(frame);

	if (list_has("pthread_* lll_* futex_* *sem_*wait*", stem))
		return span_of("futex");
	span_skip(&stem, "libc_");
	if (list_has(
		    "read readv pread* write writev pwrite* recv* send* accept* connect poll ppoll select pselect epoll_* *nanosleep wait4 waitid waitpid vfork f*sync msync flock pause sig*",
		    stem))
		return stem;
	return span_of("");
}

static int gather_kernel(struct classifier *classifier,
			 const struct stack *stack, struct clues *clues,
			 bool *named)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];
		const struct frame_facts *facts;

		if ((frame->flags & (FRAME_KERNEL | FRAME_UNNAMED |
				     FRAME_MARKER)) != FRAME_KERNEL)
			continue;
		facts = frame_facts(classifier, frame);
		if (!facts)
			return -ENOMEM;
		*named = true;
		clues->kernel_rules |= facts->rules;
		if (!clues->syscall.length)
			clues->syscall = kernel_syscall(frame);
	}
	return 0;
}

static int gather(struct classifier *classifier, const struct stack *stack,
		  struct clues *clues)
{
	/* The first frame outside the libraries, which may have no name. */
	const struct frame *outside = NULL;
	bool kernel_named = false, caller_found = false;
	int error = gather_kernel(classifier, stack, clues, &kernel_named);

	for (uint32_t i = stack->count; !error && i-- > 0;) {
		const struct frame *frame = stack->frames[i];
		const struct frame_facts *facts;

		if (frame->flags & (FRAME_KERNEL | FRAME_MARKER))
			continue;
		facts = frame_facts(classifier, frame);
		if (!facts)
			return -ENOMEM;
		clues->user_rules |= facts->rules;
		clues->in_pthread |= facts->in_pthread && !outside;
		if (!kernel_named && !outside && !clues->syscall.length)
			clues->syscall = wrapper_syscall(frame);
		if (facts->origin == ORIGIN_LIBRARY || caller_found)
			continue;
		outside = outside ?: frame;
		clues->file = span_of(basename(outside->object ?: ""));
		if (frame->flags & FRAME_UNNAMED)
			continue;
		caller_found = true;
		/* An extension's own wait is not its interpreter's. */
		if (frame->object == outside->object)
			clues->caller_rules = facts->caller_rules;
	}
	return error;
}

/* Call it after gather() has seen the stack. NULL for a frame that is not a user frame. */
static const struct frame_facts *user_facts(const struct classifier *classifier,
					    const struct frame *frame)
{
	return frame->flags & (FRAME_KERNEL | FRAME_MARKER) ?
		       NULL :
		       &classifier->frames.items[frame->id];
}

static bool is_interpreted(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++)
		if (stack->frames[i]->flags & FRAME_INTERPRETED)
			return true;
	return false;
}

/*
 * Finds the program's function that waited. From the first frame that a rule in @skip
 * lists, the frames belong to the wait itself. Native frames among a runtime's
 * frames, or in their place, belong to the runtime.
 */
static void find_functions(const struct classifier *classifier,
			   const struct stack *stack, __uint128_t skip,
			   struct wait *wait)
{
	bool interpreted = is_interpreted(stack), in_wait = false;
	enum origin best = interpreted ? ORIGIN_RUNTIME : ORIGIN_PACKAGE;
	const struct frame *chosen = NULL;

	if (stack_lacks_frames(stack))
		return;
	wait->has_depth = stack->flags & STACK_WHOLE;
	for (uint32_t i = 0; i < stack->count && !in_wait; i++) {
		const struct frame *frame = stack->frames[i];
		const struct frame_facts *facts = user_facts(classifier, frame);

		if (!facts ||
		    (interpreted && !(frame->flags & FRAME_INTERPRETED)))
			continue;
		/* A timer's rule goes by the name of the program's own function. */
		in_wait = facts->rules & skip;
		if (in_wait && (wait->kind != WAIT_TIMER || wait->own_futex))
			break;
		if (!interpreted && facts->origin == ORIGIN_RUNTIME)
			wait->has_depth = false;
		wait->depth += facts->origin <
			       (interpreted ? ORIGIN_RUNTIME : ORIGIN_LIBRARY);
		if (frame->flags & FRAME_UNNAMED || facts->origin > best)
			continue;
		/* An installed program is outside the libraries that it calls. */
		if (facts->origin == ORIGIN_INSTALLED &&
		    best == ORIGIN_INSTALLED && chosen &&
		    !language_of(frame)->same_package(frame, chosen))
			continue;
		chosen = frame;
		if (facts->origin < best || !wait->function) {
			wait->function = NULL;
			wait->outermost = frame->name;
		}
		best = facts->origin;
		wait->caller = wait->function;
		wait->function = frame->name;
		wait->file = interpreted ? frame->source : frame->object;
	}
}

static bool may_be_a_librarys(enum wait_kind kind)
{
	return kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_LOCK ||
	       kind == WAIT_MONITOR || kind == WAIT_CONDITION ||
	       kind == WAIT_SEMAPHORE || kind == WAIT_QUEUE_GET ||
	       kind == WAIT_QUEUE_PUT;
}

/*
 * A library's frames may lie between the program's function and the wait itself: a
 * logger's, an allocator's or a connection pool's. The lock then belongs to that
 * library.
 */
static void find_library(const struct classifier *classifier,
			 const struct stack *stack, struct wait *wait)
{
	int own = stack_find_function(stack, wait->function);
	uint32_t kind = own < 0 ? 0 :
				  stack->frames[own]->flags & FRAME_INTERPRETED;

	if (own < 0 || frame_origin(stack->frames[own]) > ORIGIN_INSTALLED ||
	    !may_be_a_librarys(wait->kind))
		return;
	for (uint32_t i = own + 1; i < stack_user_depth(stack); i++) {
		const struct frame *frame = stack->frames[i];
		const struct frame_facts *facts = user_facts(classifier, frame);

		if (!facts || (frame->flags &
			       (FRAME_INTERPRETED | FRAME_UNNAMED)) != kind)
			continue;
		if (facts->rules || facts->kind != WAIT_OTHER ||
		    list_has(LOCK_WRAPPERS, frame_stem(frame)))
			return;
		wait->entry = wait->entry ?: frame->name;
		wait->taker = frame;
	}
}

/* Whether a standard library may have built a wait of that kind out of this one. */
static bool is_built_from(enum wait_kind kind, enum wait_kind native)
{
	switch (native) {
	case WAIT_PARK:
	case WAIT_FUTEX:
	case WAIT_CONDITION:
	case WAIT_SEMAPHORE:
		return true;
	case WAIT_POLL:
	case WAIT_PIPE_READ:
	case WAIT_TIMER:
		return kind == WAIT_CHILD || kind == WAIT_WORK ||
		       kind == WAIT_QUEUE_GET;
	default:
		return false;
	}
}

/*
 * Of the standard library's frames inside the program's last, the outermost that
 * is a wait says what was asked for: a queue's get(), and not its condition.
 */
static void read_runtime_frames(const struct classifier *classifier,
				const struct stack *stack, struct wait *wait)
{
	const struct frame *innermost = NULL;
	enum wait_kind kind = WAIT_OTHER;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];
		const struct frame_facts *facts = user_facts(classifier, frame);

		if (!facts)
			continue;
		wait->serving = MAX(wait->serving, facts->serving);
		if (!(frame->flags & FRAME_INTERPRETED))
			continue;
		innermost = frame;
		if (facts->origin != ORIGIN_RUNTIME || facts->serving)
			kind = WAIT_OTHER;
		else if (kind == WAIT_OTHER)
			kind = facts->kind;
	}
	if (kind != WAIT_OTHER && is_built_from(kind, wait->kind)) {
		wait->kind = kind;
		wait->own_futex = true;
	} else if (innermost && language_of(innermost)->refine) {
		language_of(innermost)->refine(innermost, wait);
	}
}

/* The index of the first rule that fits the clues, or the table's count if none does. */
static unsigned int first_fit(const struct rule_table *table,
			      const struct clues *clues)
{
	for (unsigned int i = 0; i < table->count; i++) {
		const struct wait_rule *rule = table->rules[i];

		if ((!rule->kernel || clues->kernel_rules & RULE_BIT(i)) &&
		    (!rule->user || clues->user_rules & RULE_BIT(i)) &&
		    (!rule->caller || clues->caller_rules & RULE_BIT(i)) &&
		    (!rule->file || list_has(rule->file, clues->file)) &&
		    (!rule->syscall || list_has(rule->syscall, clues->syscall)))
			return i;
	}
	return table->count;
}

static bool in_file_fault(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++)
		if (stack->frames[i]->flags & FRAME_KERNEL &&
		    !strcmp(stack->frames[i]->name, "filemap_fault"))
			return true;
	return false;
}

static enum wait_argument argument_of(const struct stack *stack,
				      enum wait_kind kind,
				      struct name_span syscall)
{
	if (kind == WAIT_PAGE_FAULT && in_file_fault(stack))
		return ARGUMENT_FILE_FAULT;
	if (kind == WAIT_POLL &&
	    list_has("epoll_wait epoll_pwait* io_uring_enter", syscall))
		return ARGUMENT_EPOLL_SET;
	/* A page fault or a kernel lock inside a call is not about its object. */
	if (kind == WAIT_PAGE_FAULT || kind == WAIT_KERNEL_LOCK ||
	    kind == WAIT_MEMORY)
		return ARGUMENT_NONE;
	if (list_has("futex", syscall))
		return ARGUMENT_FUTEX;
	if (kind == WAIT_POLL && list_has("select pselect*", syscall))
		return ARGUMENT_SELECT_COUNT;
	if ((kind == WAIT_POLL || kind == WAIT_NAME_LOOKUP) &&
	    list_has("poll ppoll", syscall))
		return ARGUMENT_POLL_ARRAY;
	if (kind == WAIT_OTHER && list_has("read readv write writev", syscall))
		return ARGUMENT_DESCRIPTOR;
	if (wait_class(kind)->traits & TRAIT_DESCRIPTOR &&
	    list_has(
		    "read readv pread* recv* write writev pwrite* sendto sendm* accept* connect fsync fdatasync sync_file_range* syncfs flock fcntl*",
		    syscall))
		return ARGUMENT_DESCRIPTOR;
	return ARGUMENT_NONE;
}

const struct wait *classifier_wait(struct classifier *classifier,
				   const struct stack *stack)
{
	const struct rule_table *table = &classifier->table;
	struct clues clues = { .syscall = span_of("") };
	struct stack_facts *facts;
	unsigned int rule;

	if (array_reserve(&classifier->stacks, (size_t)stack->id + 1))
		return NULL;
	facts = &classifier->stacks.items[stack->id];
	if (facts->generation == classifier->generation)
		return &facts->wait;

	memset(&facts->wait, 0, sizeof(facts->wait));
	if (gather(classifier, stack, &clues))
		return NULL;
	rule = first_fit(table, &clues);
	if (rule < table->count) {
		facts->wait.kind = table->rules[rule]->kind;
		facts->wait.by_runtime = table->rules[rule]->by_runtime;
		facts->wait.own_futex = table->rules[rule]->own_futex;
	}
	facts->wait.argument =
		argument_of(stack, facts->wait.kind, clues.syscall);
	read_runtime_frames(classifier, stack, &facts->wait);
	find_functions(classifier, stack, RULE_BIT(rule), &facts->wait);
	find_library(classifier, stack, &facts->wait);
	facts->wait.in_pthread = clues.in_pthread;
	memcpy(facts->wait.syscall, clues.syscall.text,
	       MIN(clues.syscall.length, sizeof(facts->wait.syscall) - 1));
	if (facts->wait.kind == WAIT_KERNEL_LOCK)
		kernel_lock_name(stack, &facts->wait);
	facts->generation = classifier->generation;
	return &facts->wait;
}

enum wait_kind wait_refine(const struct wait *wait, const struct object *object)
{
	bool reads;

	if (object_type(object) == OBJECT_GIL ||
	    object_type(object) == OBJECT_GVL)
		return WAIT_GIL;
	if (object_type(object) == OBJECT_MONITOR)
		return WAIT_MONITOR;
	if (wait->kind == WAIT_FUTEX &&
	    object_type(object) == OBJECT_THREAD_EXIT)
		return WAIT_JOIN;
	if (wait->kind == WAIT_POLL &&
	    object_type(object) == OBJECT_NO_DESCRIPTOR)
		return WAIT_TIMER;
	if (wait->kind == WAIT_POLL && object && object->polled_for) {
		if (object->polled_for == POLLED_FOR_CONNECT)
			return WAIT_CONNECT;
		return object_is_socket(object) ? WAIT_SOCKET_WRITE :
						  WAIT_PIPE_WRITE;
	}
	/* An event loop's reply, or a library's poll before a read with a timeout. */
	if (wait->kind == WAIT_POLL &&
	    object_type(object) == OBJECT_SOCKET_CLIENT)
		return WAIT_SOCKET_READ;
	if (wait->kind == WAIT_POLL && wait->argument == ARGUMENT_POLL_ARRAY &&
	    object_type(object) == OBJECT_SOCKET_PEER)
		return WAIT_SOCKET_READ;
	if (wait->kind != WAIT_OTHER || !object)
		return wait->kind;

	reads = list_has("read readv", span_of(wait->syscall));
	if (object->type == OBJECT_PIPE)
		return reads ? WAIT_PIPE_READ : WAIT_PIPE_WRITE;
	if (object_is_socket(object))
		return reads ? WAIT_SOCKET_READ : WAIT_SOCKET_WRITE;
	return WAIT_OTHER;
}

const struct object *wait_object(const struct wait *wait,
				 const struct object *object)
{
	return wait->own_futex && object_type(object) == OBJECT_MEMORY ? NULL :
									 object;
}
