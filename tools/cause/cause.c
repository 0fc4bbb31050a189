// SPDX-License-Identifier: GPL-2.0
#include "cause/cause.h"

#include "cause/context.h"
#include "cause/limits.h"
#include "graph/intake.h"
#include "span/loop.h"

struct cause {
	struct sink sink;
	struct graph graph;
	struct stall_log stalls;
	struct request_spans requests;
	struct cpu_sums cpus;
	struct socket_sums sockets;
	struct limit_log limits;
	/* Frames have been renamed since the wait sites were classified. */
	bool stale;
	struct diagnosis diagnosis;
};

static void begin_run(struct graph *graph, const struct run_info *info)
{
	const uint32_t sleeps = BIT(STATE_S) | BIT(STATE_D);
	const struct selection *selection = &info->selection;

	graph->info = *info;
	graph->info.title = NULL;
	graph->info.kernel = NULL;
	graph->now_ns = info->start_ns;
	graph->partial |= selection->min_ns || selection->max_ns ||
			  (selection->states & sleeps) != sleeps;
}

static int keep_up(struct cause *cause, const struct item *item)
{
	const struct progress *progress = item->progress;
	struct graph *graph = &cause->graph;
	int error = cause->stale ? graph_reclassify(graph) : 0;

	cause->stale = false;
	graph->now_ns = progress->time_ns;
	limit_log_progress(&cause->limits, progress->time_ns);
	stall_log_progress(&cause->stalls, progress);
	graph->partial |=
		progress->lost_records ||
		(progress->threshold_ns &&
		 !(graph->info.capabilities & CAPABILITY_WAKER_STACKS));
	if (!error && item->type != ITEM_TICK)
		error = intake_settle(graph);
	return error ?: request_spans_settle(&cause->requests);
}

static int cause_put(struct sink *sink, const struct item *item)
{
	struct cause *cause = container_of(sink, struct cause, sink);
	struct graph *graph = &cause->graph;

	switch (item->type) {
	case ITEM_SLEEP:
	case ITEM_WAKEUP_EDGE:
		if (item->sleep->kind == SLEEP_PREEMPTED)
			return stall_log_preemption(&cause->stalls,
						    item->sleep);
		if (item->sleep->kind != SLEEP_BLOCKED)
			return running_add_sample(graph, item->sleep);
		return intake_sleep(graph, item->sleep) ?:
			       socket_sums_add(&cause->sockets, graph,
					       item->sleep);
	case ITEM_THREAD_TIMES:
		return graph_thread_times(graph, item->thread_times);
	case ITEM_LIMIT_HIT:
		return limit_log_add(&cause->limits, item->hit);
	case ITEM_CPU_SURVEY:
		cpu_sums_add(&cause->cpus, item->survey);
		return stall_log_survey(&cause->stalls, item->survey);
	case ITEM_REQUEST:
		return request_spans_take(&cause->requests, item->request);
	case ITEM_REQUEST_GAUGE:
		return request_spans_take_gauge(&cause->requests, item->gauge);
	case ITEM_BEGIN:
		begin_run(graph, item->info);
		return 0;
	case ITEM_RENAME:
		classifier_forget(graph->classifier, item->frame);
		cause->stale = true;
		return 0;
	case ITEM_TICK:
	case ITEM_CUT:
	case ITEM_END:
		return keep_up(cause, item);
	default:
		return 0;
	}
}

static int log_long_wait(struct graph *graph, struct graph_task *task,
			 const struct sleep_entry *entry)
{
	return stall_log_sleep(
		&container_of(graph, struct cause, graph)->stalls, task, entry);
}

struct cause *cause_create(const struct cause_scope *scope)
{
	__cleanup(freep) struct cause *cause = calloc(1, sizeof(*cause));

	if (!cause || graph_init(&cause->graph))
		return NULL;
	cause->graph.scope = *scope;
	cause->graph.on_sleep = log_long_wait;
	cause->stalls.graph = cause->requests.graph = &cause->graph;
	cause->sink.put = cause_put;
	return take_pointer(cause);
}

void cause_destroy(struct cause *cause)
{
	diagnosis_deinit(&cause->diagnosis);
	request_spans_deinit(&cause->requests);
	socket_sums_deinit(&cause->sockets);
	limit_log_deinit(&cause->limits);
	stall_log_deinit(&cause->stalls);
	trees_free(&cause->graph);
	running_free(&cause->graph);
	graph_deinit(&cause->graph);
	free(cause);
}

struct sink *cause_sink(struct cause *cause)
{
	return &cause->sink;
}

static void spans_find(struct analysis_ctx *ctx)
{
	graph_reset_facts(ctx->graph);
	callers_name(ctx);
	ctx_check(ctx, homes_find(ctx->graph));
	ctx_check(ctx, critical_path_init(&ctx->path, ctx->graph));
	for (struct listener *listener = ctx->requests->listeners; listener;
	     listener = listener->hh.next) {
		listener_reset_facts(listener);
		ctx_check(ctx, listener_find_stuck(ctx->requests, listener));
	}
}

static void analyse(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;

	spans_find(ctx);
	stages_find(ctx);
	verdicts_decide(ctx);
	stalls_report(ctx);
	hangs_report(ctx);
	if (ctx->graph->scope.stalls_only)
		return;
	groups_collect(ctx);
	chain_sums_collect(ctx);
	listeners_report(ctx);
	waterfalls_report(ctx);
	loads_collect(ctx);
	stuck_report(ctx);
	processes_report(ctx);
	child_report(ctx);
	stages_report(ctx);
	suspended_report(ctx);
	loads_report(ctx);
	cpus_report(ctx);
	requests_report(ctx);
	running_report(ctx);
	findings_rank(ctx);
	sockets_report(ctx);
	chain_sums_report(ctx);
	if (!diagnosis->findings.count && !diagnosis->stalls.count)
		diagnosis->clearance = clearance_find(ctx);
}

struct diagnosis *cause_conclude(struct cause *cause,
				 const struct cause_extras *extras)
{
	struct diagnosis *diagnosis = &cause->diagnosis;
	struct graph *graph = &cause->graph;
	struct analysis_ctx ctx = { .graph = graph,
				    .stalls = &cause->stalls,
				    .requests = &cause->requests,
				    .cpus = &cause->cpus,
				    .limits = &cause->limits,
				    .sockets = &cause->sockets,
				    .shown = *extras,
				    .diagnosis = diagnosis,
				    .range_ns = graph_overlap(graph, 0,
							      graph->now_ns) };

	diagnosis_deinit(diagnosis);
	diagnosis->pool = pool_create();
	if (!diagnosis->pool)
		return NULL;
	diagnosis->window_ns = elapsed(graph->info.start_ns, graph->now_ns);
	diagnosis->slow_ns = graph->scope.slow_ns ?: SLOW_NS;
	diagnosis->has_cpu_time = graph->info.capabilities &
				  CAPABILITY_CPU_TIME;
	analyse(&ctx);
	limits_report(&cause->limits, graph, diagnosis);
	for_each_task(task, graph)
		for_each_thread_wait(site, task)
			site->shown_ns = site->shown_count = 0;
	critical_path_deinit(&ctx.path);
	array_deinit(&ctx.stages);
	hash_clear(ctx.chain_sums, free);
	hash_clear(ctx.groups, free);
	free(ctx.suspended);
	return diagnosis->out_of_memory ? NULL : diagnosis;
}

const struct wait *cause_wait(struct cause *cause, const struct stack *stack)
{
	return classifier_wait(cause->graph.classifier, stack);
}

enum evidence cause_evidence(const struct cause *cause, struct sleep_key key)
{
	const struct thread_wait *site = graph_find_site(
		&cause->graph, key.thread_id, key.stack, key.object);

	return site ? site->wait_site->facts.evidence : EVIDENCE_NONE;
}

uint32_t cause_site_number(const struct cause *cause, struct sleep_key key)
{
	const struct thread_wait *site = graph_find_site(
		&cause->graph, key.thread_id, key.stack, key.object);

	return site ? site->wait_site->number : 0;
}

void cause_show(struct cause *cause, struct sleep_key key, uint64_t time_ns,
		uint64_t count)
{
	struct thread_wait *site = graph_find_site(&cause->graph, key.thread_id,
						   key.stack, key.object);

	if (!site)
		return;
	site->shown_ns = MIN(site->shown_ns + time_ns, site->time_ns);
	site->shown_count = MIN(site->shown_count + count, site->count);
}

void cause_hide_thread(struct cause *cause, uint32_t thread_id, bool hidden)
{
	struct graph_task *task = graph_find_task(&cause->graph, thread_id);

	if (task)
		task->hidden = hidden;
}
