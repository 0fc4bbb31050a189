// SPDX-License-Identifier: GPL-2.0
/* Puts threads, processes and waits into words. */
#include "cause/inquiry.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

/* A longer command line is cut down to the program and the files it works on. */
#define COMMAND_LIMIT 40
#define FILE_LIMIT 2

const char *say(struct inquiry *inquiry, const char *format, ...)
{
	const char *pooled = NULL;
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		pooled = pool_string(inquiry->words, text);
		free(text);
	}
	va_end(arguments);
	if (!pooled)
		inquiry->error = -ENOMEM;
	return pooled ?: "";
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

/* It has an extension, and is not what an option names as a by-product or a tool. */
static bool is_input_file(const char *word, const char *previous)
{
	static const char *const options[] = { "-M", "-plugin", "-dump",
					       "-include", "-dynamic-linker" };
	const char *dot = strrchr(base_name(word), '.');

	if (word[0] == '-' || !dot || !isalpha((unsigned char)dot[1]))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (previous &&
		    !strncmp(previous, options[i], strlen(options[i])) &&
		    strcmp(previous, "-MP") != 0)
			return false;
	return true;
}

static const char *say_command(struct inquiry *inquiry, const char *command)
{
	__cleanup(freep) char *copy = strdup(command);
	const char *program, *text, *previous = "", *output = NULL;
	char *rest = copy;
	int files = 0;

	if (!copy) {
		inquiry->error = -ENOMEM;
		return "";
	}
	program = base_name(strsep(&rest, " "));
	command += program - copy;
	if (strlen(command) <= COMMAND_LIMIT)
		return say(inquiry, "%s", command);

	for (text = program; rest;) {
		const char *word = strsep(&rest, " ");

		if (strcmp(previous, "-o") == 0)
			output = base_name(word);
		else if (is_input_file(word, previous) &&
			 !strstr(text, base_name(word)) && files++ < FILE_LIMIT)
			text = say(inquiry, "%s %.*s", text, COMMAND_LIMIT,
				   base_name(word));
		previous = word;
	}
	if (files > FILE_LIMIT && output)
		return say(inquiry, "%s -o %.*s", program, COMMAND_LIMIT,
			   output);
	return files ? text : say(inquiry, "%.*s...", COMMAND_LIMIT, command);
}

struct actor actor_of_process(struct inquiry *inquiry,
			      const struct process *process)
{
	const struct task *task = process->leader ?: process->tasks;
	const struct process *parent = process->parent;
	struct actor actor = { task->comm, process->pid, task->tid };

	if (!process->command || !*process->command)
		return actor;
	/* A child that did not exec is told apart by the name it took, if any. */
	if (parent && parent->command && parent->leader &&
	    parent->leader->comm != task->comm &&
	    strcmp(parent->command, process->command) == 0)
		return actor;
	actor.name = say_command(inquiry, process->command);
	return actor;
}

struct actor actor_of_task(struct inquiry *inquiry, const struct task *task)
{
	const struct process *process = task->process;
	const struct process *parent = process ? process->parent : NULL;

	if (parent && parent->tasks && task == process->leader)
		return actor_of_process(inquiry, process);
	return (struct actor){ task->comm, process ? process->pid : 0,
			       task->tid };
}

const char *say_actor(struct inquiry *inquiry, const struct actor *actor)
{
	if (!actor->tid)
		return say(inquiry, "%s (several)", actor->name);
	return say(inquiry, "%s (%d)", actor->name, actor->tid);
}

const char *say_doing(struct inquiry *inquiry, const struct wait *wait,
		      const char *object)
{
	const struct wait_class *class = wait_class(wait->kind);
	const char *doing = class->doing;

	if (!class->doing_to)
		object = NULL;
	if (wait->kind == WAIT_SYNC && *wait->syscall)
		doing = say(inquiry, "in %s%s%s", wait->syscall,
			    object ? " on " : "", object ?: "");
	else if (object)
		doing = say(inquiry, "%s %s", class->doing_to, object);
	else if (wait->kind == WAIT_OTHER && *wait->syscall)
		doing = say(inquiry, "blocked in %s", wait->syscall);

	if (!wait->function || wait->kind == WAIT_GIL)
		return doing;
	if (wait->caller &&
	    (wait->kind == WAIT_TIMER || wait->kind == WAIT_BACKOFF))
		return say(inquiry, "%s at %s() in %s()", doing, wait->function,
			   wait->caller);
	return say(inquiry, "%s at %s()", doing, wait->function);
}

const char *say_step(struct inquiry *inquiry, const struct task *task,
		     const struct spot *spot)
{
	if (spot->wait.kind == WAIT_RUNNING &&
	    task->preempted_ns > task->on_cpu_ns / 3)
		return "running or waiting for a CPU";
	if (spot == &inquiry->model->unseen)
		return "in sleeps that have no stack";
	if (spot == &inquiry->model->filtered)
		return "in sleeps that the filters left out";
	return say_doing(inquiry, &spot->wait, object_text(spot->key.object));
}

struct step step_of(struct inquiry *inquiry, const struct task *task,
		    const struct spot *spot)
{
	const char *object = wait_class(spot->wait.kind)->doing_to ?
				     object_text(spot->key.object) :
				     NULL;

	return (struct step){
		.actor = actor_of_task(inquiry, task),
		.wait = spot->wait,
		.object = object,
		.doing = say_doing(inquiry, &spot->wait, object),
	};
}

const char *say_outsider(struct inquiry *inquiry, const struct spot *spot)
{
	static const char *const names[WAKER_KIND_COUNT] = {
		[WAKER_TASK] = "another process",
		[WAKER_OTHER_USER] = "another user's process",
		[WAKER_KERNEL_THREAD] = "a kernel thread",
		[WAKER_INTERRUPT] = "an interrupt",
		[WAKER_TIMER] = "a timeout",
	};

	if (spot_has(spot, TRAIT_FINAL) ||
	    (spot->chains && spot->held_ns > spot->time_ns / 2))
		return NULL;
	for (int kind = WAKER_TASK; kind < WAKER_KIND_COUNT; kind++) {
		if (spot->outside_ns[kind] <= spot->time_ns / 2)
			continue;
		if (kind == WAKER_TASK && spot->outsider.leader)
			return say(inquiry, "%s, outside the profile",
				   (const char *)spot->outsider.leader);
		return names[kind];
	}
	return NULL;
}
