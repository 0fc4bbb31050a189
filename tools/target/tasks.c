// SPDX-License-Identifier: GPL-2.0
#include "target/tasks.h"

#include <argz.h>
#include <errno.h>

#include "base/log.h"
#include "base/redact.h"

#define TITLE_ID_MAX 3

static int choose_kind(const struct target_options *options,
		       enum target_kind *kind)
{
	const bool given[] = {
		[TARGET_COMMAND] = options->command && options->command[0],
		[TARGET_PROCESSES] = options->pids.ids.count,
		[TARGET_THREADS] = options->tids.ids.count,
		[TARGET_CGROUP] = options->cgroup,
		[TARGET_ALL] = options->all,
	};
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
		if (given[i]) {
			*kind = i;
			count++;
		}
	}
	if (!count)
		return log_fail(
			-EINVAL,
			"nothing to profile: give a command, or -p PID, -t TID, --cgroup PATH or -a (see --help)");
	if (count > 1)
		return log_fail(
			-EINVAL,
			"give only one of a command, -p, -t, --cgroup and -a; --duration sets how long to watch");
	return 0;
}

/* Some may have exited since the user listed them. */
static int check_ids(struct target_ops *ops, const struct id_list *list,
		     bool processes)
{
	const char *option = processes ? "-p" : "-t";
	const char *noun = processes ? "process" : "thread";
	size_t alive = 0;

	array_for_each(id, &list->ids) {
		int32_t tgid = proc_read_tgid(ops, *id);

		if (processes && tgid >= 0 && tgid != *id)
			return log_fail(
				-EINVAL,
				"-p: %d is a thread of process %d; use -p %d or -t %d",
				*id, tgid, tgid, *id);
		alive += tgid >= 0;
	}
	array_for_each(id, &list->ids) {
		if (proc_read_tgid(ops, *id) >= 0)
			continue;
		if (!alive)
			return log_fail(-ESRCH, "%s: there is no %s %d", option,
					noun, *id);
		log_message(
			"%s: there is no %s %d, so only the rest are profiled",
			option, noun, *id);
	}
	return 0;
}

static int find_cgroup(struct target *target)
{
	const char *name = target->options->cgroup;
	int error = cgroup_find(target->ops, name, &target->cgroup);

	if (error == -EXDEV)
		return log_fail(
			error,
			"--cgroup: %s is in a hierarchy without the perf_event controller, as most of cgroup v1 are; give the perf_event line's path from /proc/PID/cgroup, or else the 0:: line's, or use -p",
			name);
	if (error)
		return log_fail(
			error,
			"--cgroup: there is no cgroup %s; give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup",
			name);
	return 0;
}

int target_init(struct target *target, struct target_ops *ops,
		const struct target_options *options)
{
	int error;

	*target = (struct target){ .ops = ops, .options = options };
	error = choose_kind(options, &target->kind)	     ?:
			check_ids(ops, &options->pids, true) ?:
			check_ids(ops, &options->tids, false);
	if (!error && options->no_children && target->kind != TARGET_PROCESSES)
		return log_fail(-EINVAL, "--no-children goes with -p");
	if (!error && options->follow &&
	    (options->no_children || (target->kind != TARGET_PROCESSES &&
				      target->kind != TARGET_COMMAND)))
		return log_fail(
			-EINVAL,
			"--follow goes with a command or -p, and not with --no-children");
	return error || !options->cgroup ? error : find_cgroup(target);
}

static void print_ids(struct target_ops *ops, FILE *out, const char *noun,
		      const struct id_list *list)
{
	size_t shown = list->ids.count > TITLE_ID_MAX ? 1 : list->ids.count;

	fputs(noun, out);
	for (size_t i = 0; i < shown; i++) {
		struct proc_stat stat;

		fprintf(out, "%s %d", i ? "," : "", list->ids.items[i]);
		if (!proc_read_stat(ops, list->ids.items[i], &stat))
			fprintf(out, " (%.*s)", (int)title_length(stat.comm),
				stat.comm);
	}
	if (shown < list->ids.count)
		fprintf(out, " and %zu more", list->ids.count - shown);
}

static char *command_title(const struct target *target,
			   enum arguments_kept arguments)
{
	size_t size;
	char *title;

	if (argz_create(target->options->command, &title, &size))
		return NULL;
	command_line_join(target->ops->files, 0, arguments, title, size);
	return title;
}

char *target_title(const struct target *target, enum arguments_kept arguments)
{
	const struct target_options *options = target->options;
	char *title = NULL;
	size_t size;
	FILE *out;

	if (target->kind == TARGET_COMMAND)
		return command_title(target, arguments);
	out = open_memstream(&title, &size);
	if (!out)
		return NULL;
	if (target->kind == TARGET_PROCESSES)
		print_ids(target->ops, out, "pid", &options->pids);
	else if (target->kind == TARGET_THREADS)
		print_ids(target->ops, out, "tid", &options->tids);
	else if (target->kind == TARGET_CGROUP)
		fprintf(out, "cgroup %s", options->cgroup);
	else
		fputs("the whole machine", out);
	if (fclose(out))
		free(take_pointer(title));
	return title;
}

/* A command inherits our affinity. For several tasks, the first one's is used. */
uint32_t target_count_cpus(const struct target *target)
{
	const struct target_options *options = target->options;
	const struct id_list *ids = options->pids.ids.count ? &options->pids :
							      &options->tids;
	int32_t tid = ids->ids.count ? ids->ids.items[0] : 0;
	uint32_t count = 0;

	target_query(target->ops, QUERY_CPU_COUNT, &count, sizeof(count), "%d",
		     options->all || options->cgroup ? -1 : tid);
	return count;
}

static int list_threads_of(struct target_ops *ops, const struct id_list *pids,
			   struct id_list *tids)
{
	array_for_each(pid, &pids->ids)
		if (proc_list_threads(ops, *pid, tids) == -ENOMEM)
			return -ENOMEM;
	return 0;
}

struct parenthood {
	int32_t parent;
	int32_t child;
};

static int compare_parents(const void *a, const void *b)
{
	return ((const struct parenthood *)a)->parent -
	       ((const struct parenthood *)b)->parent;
}

static size_t first_with_parent(const struct parenthood *pairs, size_t count,
				int32_t parent)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (pairs[middle].parent < parent)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Not every kernel has /proc/PID/task/TID/children, so all processes are read. */
static int list_family(struct target_ops *ops, const struct id_list *roots,
		       struct id_list *family)
{
	__cleanup(id_list_deinit) struct id_list everyone = {};
	__cleanup(freep) struct parenthood *pairs = NULL;
	size_t count = 0;

	if (proc_list_processes(ops, &everyone) == -ENOMEM)
		return -ENOMEM;
	pairs = calloc(everyone.ids.count + 1, sizeof(*pairs));
	if (!pairs)
		return -ENOMEM;
	array_for_each(pid, &everyone.ids) {
		struct proc_stat stat;

		if (!target_is_ours(ops, *pid) && !id_list_has(roots, *pid) &&
		    !proc_read_stat(ops, *pid, &stat))
			pairs[count++] =
				(struct parenthood){ stat.parent_pid, *pid };
	}
	qsort(pairs, count, sizeof(*pairs), compare_parents);

	array_for_each(pid, &roots->ids)
		if (array_push(&family->ids, *pid))
			return -ENOMEM;
	for (size_t i = 0; i < family->ids.count; i++) {
		int32_t parent = family->ids.items[i];

		for (size_t j = first_with_parent(pairs, count, parent);
		     j < count && pairs[j].parent == parent; j++)
			if (array_push(&family->ids, pairs[j].child))
				return -ENOMEM;
	}
	return 0;
}

int target_list_threads(const struct target *target, struct id_list *tids)
{
	__cleanup(id_list_deinit) struct id_list everyone = {};
	const struct target_options *options = target->options;

	switch (target->kind) {
	case TARGET_PROCESSES:
		if (options->no_children)
			return list_threads_of(target->ops, &options->pids,
					       tids);
		return list_family(target->ops, &options->pids, &everyone) ?:
			       list_threads_of(target->ops, &everyone, tids);
	case TARGET_THREADS:
		array_for_each(tid, &options->tids.ids)
			if (array_push(&tids->ids, *tid))
				return -ENOMEM;
		return 0;
	case TARGET_CGROUP:
		return cgroup_list_threads(target->ops, target->cgroup.text,
					   tids) == -ENOMEM ?
			       -ENOMEM :
			       0;
	case TARGET_ALL:
		if (proc_list_processes(target->ops, &everyone) == -ENOMEM)
			return -ENOMEM;
		return list_threads_of(target->ops, &everyone, tids);
	default:
		return 0;
	}
}
