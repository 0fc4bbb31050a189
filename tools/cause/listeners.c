// SPDX-License-Identifier: GPL-2.0
/* Where each listener's requests spent their time, and which processes serve them. */
#include "cause/context.h"

struct time_part time_part_of(struct analysis_ctx *ctx,
			      const struct span_part *part, double all_ns)
{
	struct time_part shown = { .kind = part->key.kind,
				   .upstream = part->key.upstream,
				   .site = site_id_of(part->key.wait_site),
				   .share = share(part->time_ns, all_ns),
				   .estimated = part->key.estimated };

	if (part->key.wait_site == &ctx->graph->helping)
		shown.step.activity = "running in another thread";
	else if (part->key.wait_site && shown.kind != PART_QUEUE)
		shown.step = step_of(ctx, NULL, part->key.wait_site);
	else if (shown.kind == PART_SLEEP)
		shown.step.doubt = STEP_NO_STACK;
	/* Calls differ only in their upstream and their function. */
	if (shown.kind == PART_CALL || shown.kind == PART_POOL)
		shown.step = (struct step){ .wait.function =
						    shown.step.wait.function };
	return shown;
}

static int time_part_compare(const void *first, const void *second)
{
	const struct time_part *a = first, *b = second;

	return compare_numbers(b->share, a->share) ?:
		       compare_numbers(a->kind, b->kind);
}

/* Parts that read the same are one. */
static struct time_parts time_parts_of(struct analysis_ctx *ctx,
				       const struct span_parts *parts,
				       bool by_share)
{
	struct time_parts shown = {
		.items = calloc(parts->parts.count + 1, sizeof(*shown.items)),
		.mean_ns = whole_ns(share(parts->time_ns, parts->count))
	};
	double all_ns = 0;

	ctx_check(ctx, !shown.items);
	if (!shown.items)
		return shown;
	array_for_each(part, &parts->parts)
		all_ns += part->time_ns;
	array_for_each(part, &parts->parts) {
		struct time_part own = time_part_of(ctx, part, all_ns),
				 *same = shown.items;

		while (same < shown.items + shown.count &&
		       (same->kind != own.kind ||
			same->upstream != own.upstream ||
			step_compare(&same->step, &own.step)))
			same++;
		if (same == shown.items + shown.count) {
			shown.items[shown.count++] = own;
		} else {
			same->estimated |= own.estimated &&
					   own.share >=
						   SMALL_SHARE * same->share;
			same->share += own.share;
		}
	}
	if (by_share)
		qsort(shown.items, shown.count, sizeof(*shown.items),
		      time_part_compare);
	return shown;
}

static void add_request(struct analysis_ctx *ctx,
			const struct listener *listener,
			const struct slow_request *request)
{
	__auto_type list = &ctx->diagnosis->requests;
	struct request_summary summary = { &listener->facts.sum->endpoint,
					   (int64_t)(request->start_ns -
						     ctx->graph->info.start_ns),
					   whole_ns(request->steps.time_ns),
					   request->unfinished,
					   {} };
	size_t place = list->count;

	while (place && list->items[place - 1].time_ns < summary.time_ns)
		place--;
	if (!summary.time_ns || place == SLOWEST_COUNT ||
	    ctx_push(ctx, list, summary))
		return;
	summary.steps = time_parts_of(ctx, &request->steps, false);
	memmove(list->items + place + 1, list->items + place,
		(list->count - 1 - place) * sizeof(summary));
	list->items[place] = summary;
	if (list->count > SLOWEST_COUNT)
		free(list->items[--list->count].steps.items);
}

static void add_answered(struct analysis_ctx *ctx,
			 const struct listener *listener,
			 const struct handler_waits *handlers,
			 struct slow_request request)
{
	const struct span_parts traced = request.steps;

	request.steps = (struct span_parts){ .time_ns = traced.time_ns,
					     .count = traced.count };
	array_for_each(part, &traced.parts) {
		struct span_part step = *part;

		handlers_withhold(handlers, &step.key);
		ctx_push(ctx, &request.steps.parts, step);
	}
	add_request(ctx, listener, &request);
	array_deinit(&request.steps.parts);
}

static void add_slowest(struct analysis_ctx *ctx,
			const struct listener *listener)
{
	struct handler_waits handlers = suspended_sum_handlers(ctx, listener);

	for (size_t i = 0; i < SLOWEST_COUNT; i++)
		add_answered(ctx, listener, &handlers, listener->slowest[i]);
	for (size_t i = 0; i < listener_open_count(ctx->graph, listener); i++) {
		struct slow_request request = {
			listener->open.items[i].start_ns, true, {}
		};

		ctx_check(ctx, unanswered_resolve(ctx->graph, listener,
						  &listener->open.items[i],
						  &request.steps));
		add_request(ctx, listener, &request);
		array_deinit(&request.steps.parts);
	}
}

/* A health check now and then says nothing of the process's real work. */
static bool speaks_for_process(const struct analysis_ctx *ctx,
			       const struct listener *listener)
{
	const struct span_parts *all = &listener->facts.all;
	double unknown_ns = 0;

	if (listener->facts.stuck.count)
		return true;
	if (!all->count || (all->count < RARITY &&
			    !cost_matters(ctx, all->time_ns, all->count, 0)))
		return false;
	array_for_each(part, &all->parts)
		if (part->key.kind == PART_UNATTRIBUTED ||
		    part->key.kind == PART_UNREAD)
			unknown_ns += part->time_ns;
	return !is_most(unknown_ns, all->time_ns);
}

/* A server is the worker's process, its parents that run the same program, and all below. */
static void mark_served(struct graph_process *process)
{
	for (int i = 0; process && i < GENERATION_LIMIT;
	     i++, process = process->parent) {
		const struct graph_process *parent = process->parent;

		process->facts.is_served = true;
		if (!parent || !parent->leader || !process->leader ||
		    parent->leader->role != process->leader->role)
			break;
	}
}

static void mark_descendants(struct graph *graph)
{
	for (struct graph_process *process = graph->processes; process;
	     process = process->next) {
		const struct graph_process *elder = process->parent;

		/*
		 * Under --all, init and sshd listen too, and their descendants are
		 * not their workers.
		 */
		for (int i = 0;
		     elder && i < GENERATION_LIMIT && !process->facts.is_served;
		     i++, elder = elder->parent)
			process->facts.is_served =
				elder->facts.is_served && elder->leader &&
				process->leader &&
				(process->leader->born_ns ||
				 process->leader->role == elder->leader->role);
	}
}

void listeners_report(struct analysis_ctx *ctx)
{
	for (size_t i = 0; i < ctx->shown.listener_count; i++) {
		const struct endpoint_sum *sum = &ctx->shown.listeners[i];
		struct listener *listener =
			listener_get(ctx->requests, &sum->endpoint);
		struct listener_summary summary = { .sum = sum };
		struct listener_facts *facts;

		if (ctx_check(ctx, !listener) || !listener)
			return;
		facts = &listener->facts;
		facts->sum = sum;
		ctx_check(ctx, listener_estimate(ctx->graph, listener));
		callers_spread(&facts->all);
		callers_spread(&facts->slow);
		callers_spread(&facts->usual);
		suspended_fill_parts(ctx, listener, &facts->all);
		suspended_fill_parts(ctx, listener, &facts->slow);
		suspended_fill_parts(ctx, listener, &facts->usual);
		/*
		 * A listener whose times are withheld may still have early turns that
		 * looked like requests.
		 */
		if (!request_sums_withheld(&sum->sums))
			add_slowest(ctx, listener);
		if (speaks_for_process(ctx, listener)) {
			mark_served(hash_find(ctx->graph->pids, listener->pid));
			array_for_each(worker, &listener->workers)
				mark_served((*worker)->process);
		}
		summary.stuck = (uint32_t)facts->stuck.count;
		summary.parts = time_parts_of(
			ctx, facts->all.count ? &facts->all : &facts->stuck,
			true);
		summary.slow_parts = time_parts_of(
			ctx, facts->all.count ? &facts->slow : &facts->stuck,
			true);
		summary.usual_parts = time_parts_of(ctx, &facts->usual, true);
		summary.slow_from_ns = octave_start_ns(facts->slow_octave);
		summary.has_tail = facts->has_tail;
		if (array_push(&ctx->diagnosis->listeners, summary)) {
			ctx_check(ctx, -ENOMEM);
			free(summary.parts.items);
			free(summary.slow_parts.items);
			free(summary.usual_parts.items);
		}
	}
	mark_descendants(ctx->graph);
	for (size_t i = 0; ctx->path.steps && i < ctx->shown.upstream_count;
	     i++)
		ctx->serves_itself |=
			upstream_listener(ctx, &ctx->shown.upstreams[i]) !=
			NULL;
}
