// SPDX-License-Identifier: GPL-2.0
#include "cause/cause.h"

#include <string.h>

#include "cause/analysis_ctx.h"
#include "cause/intake.h"

struct cause {
	struct sink sink;
	struct model model;
	/* Frames have been renamed since the wait sites were classified. */
	bool stale;
	struct diagnosis diagnosis;
	struct pool *words;
};

static void begin_run(struct model *model, const struct run_info *info)
{
	const uint32_t sleeps = BIT(STATE_S) | BIT(STATE_D);
	const struct selection *selection = &info->selection;

	model->info = *info;
	model->info.title = NULL;
	model->info.kernel = NULL;
	model->now_ns = info->start_ns;
	model->partial |= selection->min_ns || selection->max_ns ||
			  (selection->states & sleeps) != sleeps;
}

static int keep_up(struct cause *cause, const struct progress *progress)
{
	struct model *model = &cause->model;

	model->now_ns = progress->time_ns;
	model->partial |=
		progress->lost_records ||
		(progress->threshold_ns &&
		 !(model->info.capabilities & CAPABILITY_WAKER_STACKS));
	if (!cause->stale)
		return 0;
	cause->stale = false;
	return model_reclassify(model);
}

static int cause_put(struct sink *sink, const struct item *item)
{
	struct cause *cause = container_of(sink, struct cause, sink);
	struct model *model = &cause->model;

	switch (item->type) {
	case ITEM_SLEEP:
	case ITEM_WAKEUP_EDGE:
		return intake_sleep(model, item->sleep);
	case ITEM_THREAD_TIMES:
		return model_thread_times(model, item->thread_times);
	case ITEM_BEGIN:
		begin_run(model, item->info);
		return 0;
	case ITEM_RENAME:
		classifier_forget(model->classifier, item->frame);
		cause->stale = true;
		return 0;
	case ITEM_TICK:
		return keep_up(cause, item->progress);
	case ITEM_CUT:
	case ITEM_END:
		return keep_up(cause, item->progress) ?: intake_settle(model);
	default:
		return 0;
	}
}

struct cause *cause_create(void)
{
	__cleanup(freep) struct cause *cause = calloc(1, sizeof(*cause));

	if (!cause || model_init(&cause->model))
		return NULL;
	cause->sink.put = cause_put;
	return take_pointer(cause);
}

static void diagnosis_clear(struct cause *cause)
{
	struct diagnosis *diagnosis = &cause->diagnosis;

	array_deinit(&diagnosis->findings);
	array_deinit(&diagnosis->remarks);
	array_deinit(&diagnosis->chains);
	array_deinit(&diagnosis->stuck);
	array_deinit(&diagnosis->path);
	array_deinit(&diagnosis->processes);
	memset(diagnosis, 0, sizeof(*diagnosis));
	if (cause->words)
		pool_destroy(take_pointer(cause->words));
}

void cause_destroy(struct cause *cause)
{
	diagnosis_clear(cause);
	chain_clear(&cause->model);
	model_deinit(&cause->model);
	free(cause);
}

struct sink *cause_sink(struct cause *cause)
{
	return &cause->sink;
}

static void analyse(struct analysis_ctx *ctx)
{
	path_finish(ctx->model, &ctx->path);
	verdicts_decide(ctx);
	groups_collect(ctx);
	chain_sums_collect(ctx);
	stuck_report(ctx);
	processes_report(ctx);
	limits_report_child(ctx);
	groups_report(ctx);
	limits_report(ctx);
	chain_sums_report(ctx);
}

const struct diagnosis *cause_conclude(struct cause *cause)
{
	struct model *model = &cause->model;
	struct analysis_ctx ctx = { .model = model,
				    .diagnosis = &cause->diagnosis };

	diagnosis_clear(cause);
	cause->words = ctx.words = pool_create();
	if (!cause->words)
		return NULL;
	cause->diagnosis.window_ns =
		elapsed(model->info.start_ns, model->now_ns);
	cause->diagnosis.has_cpu_time = model->info.capabilities &
					CAPABILITY_CPU_TIME;
	analyse(&ctx);
	hash_clear(ctx.chain_sums, free);
	hash_clear(ctx.groups, free);
	return ctx.error ? NULL : &cause->diagnosis;
}

const struct wait *cause_wait(struct cause *cause, const struct stack *stack)
{
	return classifier_wait(cause->model.classifier, stack);
}

enum verdict cause_verdict(struct cause *cause, uint32_t thread_id,
			   const struct stack *stack)
{
	const struct thread_wait *site =
		model_find_site(&cause->model, thread_id, stack);
	uint64_t time_ns[VERDICT_IDLE + 1] = { 0 };
	enum verdict verdict = VERDICT_UNKNOWN;

	for (; site; site = site->same_stack) {
		time_ns[site->wait_site->verdict] += site->time_ns;
		if (time_ns[site->wait_site->verdict] > time_ns[verdict])
			verdict = site->wait_site->verdict;
	}
	return verdict;
}
