// SPDX-License-Identifier: GPL-2.0
/* Which function, and which line, a finding names for a wait. */
#include "cause/context.h"
#include "wait/origin.h"

/* How many wrappers may lie between a wait and the function that tells it from others. */
#define WRAPPER_LIMIT 3

/* A wait's function, and its callers in the same kind of code. */
struct call_path {
	const struct frame *frames[WRAPPER_LIMIT + 1];
	unsigned int count;
};

static struct call_path call_path_in(const struct stack *stack,
				     const char *function)
{
	struct call_path path = {};

	for (int i = stack ? stack_find_function(stack, function) : -1;
	     i >= 0 && path.count < ARRAY_SIZE(path.frames);
	     i = stack_find_caller(stack, i))
		path.frames[path.count++] = stack->frames[i];
	return path;
}

static struct call_path call_path_of(const struct wait_site *wait_site)
{
	return wait_site ? call_path_in(wait_site->key.stack,
					wait_site->wait.function) :
			   (struct call_path){};
}

static unsigned int common_length(const struct call_path *a,
				  const struct call_path *b)
{
	unsigned int length = 0;

	while (length < MIN(a->count, b->count) &&
	       a->frames[length]->name == b->frames[length]->name)
		length++;
	return length;
}

/* How many of the path's functions nearly all of the time in its first one has. */
static unsigned int agreed_length(const struct burden_list *list,
				  const struct call_path *path)
{
	double ns[WRAPPER_LIMIT + 1] = {};
	unsigned int length = 0;

	array_for_each(burden, &list->burdens) {
		struct call_path other = call_path_of(burden->wait_site);

		for (unsigned int i = common_length(path, &other); i-- > 0;)
			ns[i] += burden->ns;
	}
	while (length < path->count && ns[length] >= (1 - SMALL_SHARE) * ns[0])
		length++;
	return length;
}

/*
 * Where the program's other waits in the same innermost function branch off from a
 * call_path.
 */
struct parting {
	/* The index of the outermost function at which another wait branches off, or 0. */
	unsigned int place;
	/* The other functions that call into the path, up to FEW_COUNT. */
	unsigned int count;
	const char *callers[FEW_COUNT];
};

static void parting_add(struct parting *parting, const struct call_path *path,
			struct call_path other)
{
	unsigned int length = common_length(path, &other), i = 0;

	if (length == MIN(path->count, other.count))
		return;
	parting->place = MAX(parting->place, length);
	while (i < parting->count &&
	       parting->callers[i] != other.frames[length]->name)
		i++;
	if (i == parting->count && i < FEW_COUNT)
		parting->callers[parting->count++] = other.frames[length]->name;
}

static bool is_same_program(const struct analysis_ctx *ctx,
			    const struct task_sum *sum,
			    const struct wait_site *site)
{
	const struct graph_process *process =
		hash_find(ctx->graph->pids, sum->thread->pid);

	if (site->suspended)
		return site->suspended->thread == sum->thread;
	return process && process->leader &&
	       process->leader->family == site->key.family;
}

/* Few of a quick call's writes have a stack, so its suspended task may be its only sign. */
static struct parting parting_of(const struct analysis_ctx *ctx,
				 const struct wait_site *own,
				 const struct call_path *path)
{
	struct parting parting = {};

	for_each_wait_site(wait_site, ctx->graph)
		if (wait_site->key.family == own->key.family &&
		    wait_site->wait.function == own->wait.function)
			parting_add(&parting, path, call_path_of(wait_site));
	for (size_t i = 0; i < ctx->shown.suspended_count; i++) {
		const struct task_sum *sum = &ctx->shown.suspended[i];

		if (sum->wait.function == own->wait.function &&
		    is_same_program(ctx, sum, own))
			parting_add(&parting, path,
				    call_path_in(sum->stack,
						 sum->wait.function));
	}
	return parting;
}

static void name_line(struct step *step, const struct burden_list *list,
		      const struct call_path *path, unsigned int place)
{
	const struct frame *frame = path->frames[place];
	double all_ns = 0, line_ns = 0;

	array_for_each(burden, &list->burdens) {
		struct call_path other = call_path_of(burden->wait_site);

		if (common_length(path, &other) <= place)
			continue;
		all_ns += burden->ns;
		if (other.frames[place]->line == frame->line)
			line_ns += burden->ns;
	}
	step->source = frame->source;
	step->line = is_most(line_ns, all_ns) ? frame->line : 0;
}

/*
 * A helper function with few callers is named together with its caller. A wrapper
 * with many callers is not named, and its caller is.
 */
void step_name_function(const struct analysis_ctx *ctx, struct step *step,
			const struct burden_list *list)
{
	const struct burden *largest = NULL;
	struct parting parting;
	struct call_path path;
	unsigned int place;

	array_for_each(burden, &list->burdens)
		if (burden->wait_site && step->wait.function &&
		    burden->wait_site->wait.function == step->wait.function &&
		    (!largest || burden->ns > largest->ns))
			largest = burden;
	path = call_path_of(largest ? largest->wait_site : NULL);
	if (!largest || !path.count)
		return;
	step->wait.entry = largest->wait_site->wait.entry;
	step->wait.taker = largest->wait_site->wait.taker;
	path.count = agreed_length(list, &path);
	parting = parting_of(ctx, largest->wait_site, &path);
	place = parting.place;
	if (!place && path.count > 1 && step->names_caller)
		place = 1;
	step->names_caller = place && parting.count < FEW_COUNT;
	if (step->names_caller)
		step->wait.caller = path.frames[place]->name;
	else
		step->wait.function = path.frames[place]->name;
	name_line(step, list, &path, place);
}

struct step step_with_function(const struct analysis_ctx *ctx, struct step step,
			       const struct wait_site *wait_site)
{
	struct burden only = { (struct wait_site *)wait_site, 1 };
	struct burden_list list = { { .items = &only, .count = 1 } };

	step_name_function(ctx, &step, &list);
	return step;
}
