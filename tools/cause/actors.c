// SPDX-License-Identifier: GPL-2.0
/* Names threads and processes, and makes steps of their waits. */
#include "cause/context.h"

#include <string.h>

#include "model/command.h"
#include "model/pool_name.h"

struct actor actor_of_process(struct analysis_ctx *ctx,
			      const struct graph_process *process)
{
	const struct graph_task *task = process->leader ?: process->tasks;
	const struct graph_process *parent = process->parent;
	struct actor actor = { task->comm, process->pid, task->tid };

	/*
	 * A process title that has been shortened to "postgres:" says no more than
	 * the comm.
	 */
	if (!process->command || !*process->command ||
	    process->command[strlen(process->command) - 1] == ':')
		return actor;
	/* A child that did not exec is told apart by the name it took, if any. */
	if (parent && parent->command && parent->leader &&
	    parent->leader->comm != task->comm &&
	    strcmp(parent->command, process->command) == 0)
		return actor;
	actor.name = diagnosis_printf(ctx->diagnosis, "%s",
				      command_shorten(process->command).text);
	return actor;
}

struct actor actor_of_task(struct analysis_ctx *ctx,
			   const struct graph_task *task)
{
	const struct graph_process *process = task->process;
	const struct graph_process *parent = process ? process->parent : NULL;

	if (parent && parent->tasks && task == process->leader)
		return actor_of_process(ctx, process);
	return (struct actor){ task->comm, process ? process->pid : 0,
			       task->tid };
}

void names_add(struct name_list *names, const struct graph_task *task)
{
	unsigned int i = 0;

	while (i < names->count && names->tasks[i]->role != task->role)
		i++;
	if (i < names->count)
		names->numbered[i] |= names->tasks[i]->comm != task->comm;
	else if (i < NAMES_LIMIT)
		names->tasks[names->count++] = task;
	else
		names->has_more = true;
}

struct actor actor_of_names(struct analysis_ctx *ctx,
			    const struct name_list *names)
{
	const char *text = "";

	for (unsigned int i = 0; i < names->count; i++) {
		const char *comm = names->tasks[i]->comm;

		if (names->numbered[i])
			comm = diagnosis_printf(ctx->diagnosis, "%.*s*%s",
						comm_split(comm).head_length,
						comm, comm_split(comm).tail);
		text = diagnosis_printf(
			ctx->diagnosis, "%s%s%s%s", text, i ? ", " : "", comm,
			names->has_more && i + 1 == names->count ?
				" and others" :
				"");
	}
	return (struct actor){ .name = text };
}

struct actor actor_of_roles(struct analysis_ctx *ctx, struct name_list names)
{
	for (unsigned int i = 0; i < names.count; i++)
		for (const struct graph_task *other = ctx->graph->tasks;
		     other && !names.numbered[i]; other = other->hh.next)
			if (other->role == names.tasks[i]->role)
				names_add(&names, other);
	return actor_of_names(ctx, &names);
}

struct step step_of(struct analysis_ctx *ctx, const struct graph_task *task,
		    const struct wait_site *wait_site)
{
	struct step step = { .wait = wait_site->wait };

	step.awaits_client = step.wait.kind == WAIT_POLL &&
			     object_type(wait_site->object) ==
				     OBJECT_SOCKET_SERVER;
	step.awaits_gvl = object_type(wait_site->object) == OBJECT_GVL;
	step.is_address = object_is_address(wait_site->object);
	step.times_out = wait_site_times_out(wait_site);
	/*
	 * A timer or a call is often reached through one helper function, so name its
	 * caller too.
	 */
	step.names_caller = step.wait.kind == WAIT_TIMER ||
			    wait_site->is_caller ||
			    (step.times_out && step.wait.kind != WAIT_POLL);
	if (task)
		step.actor = actor_of_task(ctx, task);
	if (wait_class(step.wait.kind)->doing_to)
		step.object = object_text(wait_site->object);
	if (wait_site->suspended)
		step.activity = wait_site->suspended->doing;
	if (wait_site == &ctx->graph->unseen)
		step.doubt = STEP_NO_STACK;
	if (wait_site == &ctx->graph->filtered)
		step.doubt = STEP_FILTERED;
	return step;
}

struct step step_in_chain(struct analysis_ctx *ctx,
			  const struct graph_task *task,
			  const struct wait_site *wait_site)
{
	struct step step = step_of(ctx, task, wait_site);

	if (step.wait.kind == WAIT_RUNNING &&
	    (double)task->preempted_ns >
		    FINDING_SHARE *
			    (double)(task->on_cpu_ns + task->preempted_ns))
		step.doubt = STEP_MAY_BE_READY;
	return step;
}

/* Every packet arrives by an interrupt, so naming that as the waker would say nothing. */
static bool awaits_packet(const struct wait_site *wait_site)
{
	return object_is_socket(wait_site->object) ||
	       wait_site->wait.kind == WAIT_SOCKET_READ ||
	       wait_site->wait.kind == WAIT_NAME_LOOKUP;
}

struct outside_waker outside_waker_of(const struct wait_site *wait_site)
{
	if (wait_site_has(wait_site, TRAIT_FINAL) ||
	    wait_site_times_out(wait_site) ||
	    (wait_site->chains &&
	     is_most_of(wait_site, (double)wait_site->held_ns)))
		return (struct outside_waker){};
	for (int kind = WAKER_TASK; kind < WAKER_KIND_COUNT; kind++)
		if (is_most_of(wait_site,
			       (double)wait_site->outside_ns[kind]) &&
		    (kind != WAKER_INTERRUPT || !awaits_packet(wait_site)))
			return (struct outside_waker){
				kind, wait_site->external_waker.leader
			};
	return (struct outside_waker){};
}
