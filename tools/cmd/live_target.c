// SPDX-License-Identifier: GPL-2.0
/* What is to be watched. */
#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "base/log.h"
#include "cmd/session.h"

#define TITLE_ID_MAX 3

static int choose_kind(const struct live_options *options,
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

static int check_processes(const struct id_list *pids)
{
	array_for_each(pid, &pids->ids) {
		int32_t tgid = proc_read_tgid(*pid);

		if (tgid < 0)
			return log_fail(-ESRCH, "-p: there is no process %d",
					*pid);
		if (tgid != *pid)
			return log_fail(
				-EINVAL,
				"-p: %d is a thread of process %d; use -p %d or -t %d",
				*pid, tgid, tgid, *pid);
	}
	return 0;
}

static int check_threads(const struct id_list *tids)
{
	array_for_each(tid, &tids->ids)
		if (proc_read_tgid(*tid) < 0)
			return log_fail(-ESRCH, "-t: there is no thread %d",
					*tid);
	return 0;
}

static int open_cgroup(struct session *session)
{
	const char *name = session->options->cgroup;
	int error = cgroup_find(name, &session->cgroup);

	if (error == -EXDEV)
		return log_fail(
			error,
			"--cgroup: %s is in a hierarchy without the perf_event controller, as most of cgroup v1 are; give the perf_event line's path from /proc/PID/cgroup, or else the 0:: line's, or use -p",
			name);
	if (error)
		return log_fail(
			-ENOENT,
			"--cgroup: there is no cgroup %s; give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup",
			name);
	session->cgroup_fd =
		open(session->cgroup.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return session->cgroup_fd < 0 ? log_errno("--cgroup: %s", name) : 0;
}

static void print_ids(FILE *out, const char *noun, const struct id_list *list)
{
	size_t shown = list->ids.count > TITLE_ID_MAX ? 1 : list->ids.count;

	fputs(noun, out);
	for (size_t i = 0; i < shown; i++) {
		struct proc_stat stat;

		fprintf(out, "%s %d", i ? "," : "", list->ids.items[i]);
		if (!proc_read_stat(list->ids.items[i], &stat))
			fprintf(out, " (%s)", stat.comm);
	}
	if (shown < list->ids.count)
		fprintf(out, " and %zu more", list->ids.count - shown);
}

static int entitle_command(struct session *session)
{
	size_t size;

	if (argz_create(session->options->command, &session->title, &size))
		return -ENOMEM;
	command_line_join(session->files, 0, session->options->naming.arguments,
			  session->title, size);
	session->info.title = session->title;
	return 0;
}

int target_make_title(struct session *session)
{
	const struct live_options *options = session->options;
	size_t size;
	FILE *out;

	if (session->info.target == TARGET_COMMAND)
		return entitle_command(session);
	out = open_memstream(&session->title, &size);
	if (!out)
		return -ENOMEM;
	switch (session->info.target) {
	case TARGET_PROCESSES:
		print_ids(out, "pid", &options->pids);
		break;
	case TARGET_THREADS:
		print_ids(out, "tid", &options->tids);
		break;
	case TARGET_CGROUP:
		fprintf(out, "cgroup %s", options->cgroup);
		break;
	default:
		fputs("the whole machine", out);
		break;
	}
	if (fclose(out))
		return -ENOMEM;
	session->info.title = session->title;
	return 0;
}

/* A command inherits our affinity. Of several tasks, the first speaks. */
static uint32_t count_cpus(const struct session *session)
{
	const struct live_options *options = session->options;
	const struct id_list *ids = options->pids.ids.count ? &options->pids :
							      &options->tids;
	cpu_set_t set;

	if (options->all || options->cgroup ||
	    sched_getaffinity(ids->ids.count ? ids->ids.items[0] : 0,
			      sizeof(set), &set))
		return sysconf(_SC_NPROCESSORS_ONLN);
	return CPU_COUNT(&set);
}

int target_resolve(struct session *session)
{
	const struct live_options *options = session->options;
	int error = choose_kind(options, &session->info.target) ?:
			    check_processes(&options->pids)	?:
			    check_threads(&options->tids);

	if (!error && options->cgroup)
		error = open_cgroup(session);
	session->info.cpu_count = count_cpus(session);
	return error;
}

static int list_threads_of(const struct id_list *pids, struct id_list *tids)
{
	array_for_each(pid, &pids->ids)
		if (proc_list_threads(*pid, tids) == -ENOMEM)
			return -ENOMEM;
	return 0;
}

int target_list_threads(struct session *session, struct id_list *tids)
{
	__cleanup(id_list_deinit) struct id_list everyone = {};
	const struct live_options *options = session->options;

	switch (session->info.target) {
	case TARGET_PROCESSES:
		return list_threads_of(&options->pids, tids);
	case TARGET_THREADS:
		array_for_each(tid, &options->tids.ids)
			if (array_push(&tids->ids, *tid))
				return -ENOMEM;
		return 0;
	case TARGET_CGROUP:
		return cgroup_list_threads(session->cgroup.text, tids) ==
				       -ENOMEM ?
			       -ENOMEM :
			       0;
	case TARGET_ALL:
		if (proc_list_processes(&everyone) == -ENOMEM)
			return -ENOMEM;
		return list_threads_of(&everyone, tids);
	default:
		return 0;
	}
}
