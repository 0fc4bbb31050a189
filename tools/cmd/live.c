// SPDX-License-Identifier: GPL-2.0
#include "cmd/live.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "output/text/status.h"
#include "base/log.h"
#include "base/output_file.h"
#include "target/live.h"

#define BACKEND_MAX 8

static int parse_ids(const struct option_spec *spec, const char *text,
		     void *field)
{
	const char *next = text + strspn(text, OPTION_LIST_SEPARATORS);
	struct id_list *list = field;

	if (!*next)
		return log_fail(
			-EINVAL,
			"-%c: the list of ids is empty; did pidof or pgrep find the process?",
			spec->letter);
	while (*next) {
		char *end;
		long id = strtol(next, &end, 10);

		if (id <= 0 || id > INT32_MAX ||
		    !strchr(OPTION_LIST_SEPARATORS, *end))
			return option_reject(
				spec, text,
				"ids above 0, such as 12,34 or $(pidof NAME)");
		if (!id_list_has(list, (int32_t)id) &&
		    array_push(&list->ids, (int32_t)id))
			return -ENOMEM;
		next = end + strspn(end, OPTION_LIST_SEPARATORS);
	}
	return 0;
}

static int parse_backend(const struct option_spec *spec, const char *text,
			 void *field)
{
	const char *names[BACKEND_MAX + 1] = { "auto" };
	int index;

	for (size_t i = 1; i < BACKEND_MAX; i++)
		names[i] = capture_backend_name(i - 1);
	index = option_choose(spec, text, names);
	if (index < 0)
		return index;
	*(const char **)field = index ? names[index] : NULL;
	return 0;
}

static int parse_stack_size(const struct option_spec *spec, const char *text,
			    void *field)
{
	char *end;
	unsigned long size = strtoul(text, &end, 10);

	if (size <= UINT16_MAX && (*end == 'k' || *end == 'K')) {
		size *= 1024;
		end++;
	}
	/*
	 * Accept "64k" for the largest size, though the kernel's limit is a little
	 * lower.
	 */
	if (*end || size < STACK_SIZE_MIN || size > UINT16_MAX + 1)
		return option_reject(spec, text,
				     "a number of bytes from 256 to 64k");
	*(uint64_t *)field = MIN(size, STACK_SIZE_MAX);
	return 0;
}

#define FIELD(name) offsetof(struct session_config, name)

const struct option_spec live_option_specs[] = {
	{ "pid", 'p', "PID[,PID]...",
	  "watch these running processes and their descendants", parse_ids,
	  FIELD(target.pids) },
	{ "no-children", 0, NULL, "with -p, only the processes named",
	  option_flag, FIELD(target.no_children) },
	{ "follow", 0, NULL,
	  "also watch the local servers that the target calls, and those that they call",
	  option_flag, FIELD(target.follow) },
	{ "tid", 't', "TID[,TID]...", "watch these running threads", parse_ids,
	  FIELD(target.tids) },
	{ "cgroup", 0, "PATH", "watch a cgroup and those below it",
	  option_string, FIELD(target.cgroup) },
	{ "all", 'a', NULL, "watch the whole machine", option_flag,
	  FIELD(target.all) },
	{ "duration", 0, "TIME",
	  "stop after this long (default: at exit or Ctrl-C)",
	  option_positive_duration, FIELD(duration_ns) },
	{ "backend", 0, "NAME", "auto (the default), module, bpf or stock",
	  parse_backend, FIELD(capture.backend) },
	{ "exact", 0, NULL, "take a stack for every sleep, and never sample",
	  option_flag, FIELD(capture.exact) },
	{ "no-requests", 0, NULL,
	  "do not measure requests and calls on the target's sockets",
	  option_flag, FIELD(capture.no_requests) },
	{ "no-cpu-stacks", 0, NULL,
	  "do not sample what the target runs, unless --wall is given",
	  option_flag, FIELD(capture.no_cpu_stacks) },
	{ "stack-size", 0, "BYTES",
	  "copy this much of each user stack, up to 64k", parse_stack_size,
	  FIELD(capture.stack_size) },
	{}
};

void live_options_deinit(struct live_options *options)
{
	id_list_deinit(&options->session.target.pids);
	id_list_deinit(&options->session.target.tids);
}

int live_check_output(const struct live_options *options, const char *path)
{
	const char *program = options->session.target.command[0];

	if (!program || !strchr(program, '/') || access(program, X_OK))
		return 0;
	return output_check_input(path, program);
}

int live_run(const struct live_options *options, struct pool *pool,
	     struct sink *sink)
{
	struct target_ops *ops;
	struct status status;
	int result = live_target_launch(options->session.target.command,
					options->divert_output, &ops);
	int exit_status;

	if (result)
		return result;
	/* A launched command has the terminal to itself, so it gets no status line. */
	if (!options->no_status && !ops->command_pid)
		sink = status_init(&status, sink);
	result = session_run(&options->session, ops, pool, sink);
	exit_status = live_target_destroy(ops);
	return result ?: exit_status;
}
