// SPDX-License-Identifier: GPL-2.0
/* Sorts wait sites into the groups that would each make one finding. */
#include "cause/context.h"

static struct group *group_get(struct analysis_ctx *ctx, struct group_key key)
{
	struct group *group = hash_get(ctx->groups, key, key);

	ctx_check(ctx, !group);
	return group;
}

/* A launched command's processes all work for it. Other families have findings of their own. */
static struct group_key key_of_kind(const struct analysis_ctx *ctx,
				    const struct wait_site *wait_site)
{
	enum wait_kind kind = wait_site->wait.kind;

	return (struct group_key){
		.family = ctx->graph->info.command_pid ? 0 :
							 wait_site->key.family,
		/* A collection stops the thread that asked for it, and all the others. */
		.kind = kind == WAIT_COLLECTION ? WAIT_SAFEPOINT : kind,
		.is_harmful = wait_site->facts.verdict == VERDICT_HARMFUL,
		.times_out = wait_site_times_out(wait_site),
	};
}

/*
 * A lock or a server is one finding, wherever it is waited for. Other waits for threads go
 * by their function. NULL for timers and disks, which are causes wherever they come.
 */
static struct group *group_of_object(struct analysis_ctx *ctx,
				     const struct wait_site *wait_site)
{
	const struct object *object = wait_site->object ?:
					      wait_site->call->facts.object;
	struct group_key key = key_of_kind(ctx, wait_site);

	if (key.kind == WAIT_SAFEPOINT || key.kind == WAIT_GIL ||
	    key.kind == WAIT_ROW_LOCK)
		return group_get(ctx, key);
	if (wait_site->wait.locked && !object) {
		key.function = wait_site->wait.locked;
		return group_get(ctx, key);
	}
	if (object && wait_class(key.kind)->doing_to &&
	    (wait_site_has(wait_site, TRAIT_LOCK) ||
	     object->type == OBJECT_SOCKET_CLIENT ||
	     key.kind == WAIT_SEMAPHORE))
		key.object = object;
	else if (!wait_site_has(wait_site, TRAIT_FINAL) && !key.times_out)
		key.function = wait_site->wait.function;
	return key.object || key.function ? group_get(ctx, key) : NULL;
}

static void group_add(struct group *group, struct wait_site *wait_site)
{
	wait_site->facts.group = group;
	if (!group)
		return;
	wait_site->facts.same_group = group->sites;
	group->sites = wait_site;
	if (!group->largest ||
	    wait_site->facts.shown_ns > group->largest->facts.shown_ns)
		group->largest = wait_site;
}

static void join_by_kind(struct analysis_ctx *ctx, struct wait_site *wait_site)
{
	struct group_key key = key_of_kind(ctx, wait_site);

	key.role = wait_site->key.role;
	group_add(group_get(ctx, key), wait_site);
	if (wait_site->facts.group)
		wait_site->facts.group->all_ns += wait_site->facts.shown_ns;
}

/* Suspended tasks take part in the findings about requests as wait sites that have no thread. */
static void suspended_sites_create(struct analysis_ctx *ctx)
{
	ctx->suspended = calloc(ctx->shown.suspended_count + 1,
				sizeof(struct wait_site));
	if (!ctx->suspended)
		ctx->shown.suspended_count = 0;
	ctx_check(ctx, !ctx->suspended);
	for (size_t i = 0; i < ctx->shown.suspended_count; i++) {
		const struct task_sum *sum = &ctx->shown.suspended[i];
		struct wait_site *wait_site = &ctx->suspended[i];

		*wait_site = (struct wait_site){
			.key = { .role = (uintptr_t)sum->wait.function ^
					 (uintptr_t)sum->doing,
				 .family = (uint32_t)sum->thread->pid,
				 .stack = sum->stack },
			.wait = sum->wait,
			.object = sum->object,
			.time_ns = sum->time_ns,
			.suspended = sum,
			.facts = { .evidence = sum->evidence,
				   .verdict = evidence_class(sum->evidence)
						      ->verdict,
				   .shown_ns = sum->time_ns },
		};
		join_by_kind(ctx, wait_site);
	}
}

/*
 * Groups that are too small for a finding, such as the locks of a table's buckets,
 * are joined by their kind of wait.
 */
void groups_collect(struct analysis_ctx *ctx)
{
	for_each_wait_site(wait_site, ctx->graph) {
		struct group *group = wait_site->facts.shown_ns ?
					      group_of_object(ctx, wait_site) :
					      NULL;

		wait_site->facts.group = group;
		if (group)
			group->all_ns += wait_site->facts.shown_ns;
	}
	for_each_wait_site(wait_site, ctx->graph) {
		struct group *group = wait_site->facts.group;

		if (group && time_matters(ctx, (double)group->all_ns))
			group_add(group, wait_site);
		else if (wait_site->facts.shown_ns)
			join_by_kind(ctx, wait_site);
	}
	suspended_sites_create(ctx);
}
