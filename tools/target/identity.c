// SPDX-License-Identifier: GPL-2.0
#include "target/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "target/cgroup.h"
#include "target/container.h"

/* No record tells that a cgroup is gone, so the oldest make way. */
#define CGROUP_MAX 16384
/* /proc knows the rest, but for those of tasks that have already exited. */
#define LIVE_CGROUP_MAX 512

struct known_cgroup {
	UT_hash_handle hh;
	uint64_t id;
	char path[];
};

void identifier_init(struct identifier *identifier, struct pool *pool,
		     struct target_ops *ops, bool live,
		     enum arguments_kept arguments)
{
	*identifier = (struct identifier){
		.pool = pool,
		.ops = ops,
		.live = live,
		.arguments = arguments,
		.own_namespace =
			live ? proc_read_pid_namespace(ops, ops->own_pids[0]) :
			       INITIAL_PID_NAMESPACE,
	};
}

void identifier_deinit(struct identifier *identifier)
{
	hash_clear(identifier->cgroups, free);
}

static int cgroup_learn(struct identifier *identifier, uint64_t id,
			const char *path)
{
	struct known_cgroup *cgroup = hash_find(identifier->cgroups, id);
	size_t size = strlen(path) + 1;

	if (cgroup)
		return 0;
	if (HASH_COUNT(identifier->cgroups) ==
	    (identifier->live ? LIVE_CGROUP_MAX : CGROUP_MAX)) {
		cgroup = identifier->cgroups;
		HASH_DEL(identifier->cgroups, cgroup);
		free(cgroup);
	}
	cgroup = calloc(1, sizeof(*cgroup) + size);
	if (!cgroup)
		return -ENOMEM;
	cgroup->id = id;
	memcpy(cgroup->path, path, size);
	if (!hash_add(identifier->cgroups, id, cgroup))
		return 0;
	free(cgroup);
	return -ENOMEM;
}

int identifier_record(struct identifier *identifier,
		      const struct record *record)
{
	identifier->tid = record->tid;
	identifier->exec = record->type == RECORD_COMM && record->comm.exec;
	identifier->pid_namespace =
		record->type == RECORD_NAMESPACES ?
			record->namespaces.inodes[PID_NS_INDEX] :
			0;
	if (record->type != RECORD_CGROUP)
		return 0;
	return cgroup_learn(identifier, record->cgroup.id, record->cgroup.path);
}

/* After an exec, the process's old command line is wrong. */
static void command_fill(const struct identifier *identifier,
			 struct thread *thread, bool exec)
{
	char *command = identifier->live ?
				command_line_read(identifier->ops, thread->pid,
						  identifier->arguments) :
				NULL;

	if (!command && !exec)
		return;
	free((char *)thread->command);
	thread->command = command;
}

static int cgroup_fill(struct identifier *identifier, struct thread *thread)
{
	size_t size;
	__cleanup(freep) char *text = target_read_all(
		identifier->ops, &size, "/proc/%d/cgroup", thread->pid);
	struct cgroup_names names = cgroup_parse(text);
	const char *path = names.shown;
	struct cgroup_path folder;

	if (names.shown_is_unified && cgroup_is_outside(path)) {
		int length = host_cgroups_find(identifier->ops,
					       &identifier->unified, NULL, path,
					       &folder);

		path = length < 0 ? path : folder.text + length;
	}
	/* On some kernels a process that is exiting shows as in the root. */
	if (!path || (thread->cgroup && !strcmp(path, "/") &&
		      !proc_read_pid_namespace(identifier->ops, thread->pid)))
		return 0;
	thread->cgroup = pool_string(identifier->pool, path);
	return thread->cgroup ? 0 : -ENOMEM;
}

/* By the runtime's id if the cgroup has one, or else by its pid namespace. */
static int container_fill(const struct identifier *identifier,
			  struct thread *thread, uint64_t namespace)
{
	char name[CONTAINER_NAME_SIZE];

	if (!thread->cgroup || !container_name(thread->cgroup, name)) {
		if (namespace && namespace == identifier->own_namespace)
			thread->container = NULL;
		if (!namespace || namespace == identifier->own_namespace)
			return 0;
		snprintf(name, sizeof(name), "pidns:%" PRIu64, namespace);
	}
	thread->container = pool_string(identifier->pool, name);
	return thread->container ? 0 : -ENOMEM;
}

static void inner_ids_fill(const struct identifier *identifier,
			   struct thread *thread)
{
	struct proc_status status;

	if (proc_read_status(identifier->ops, thread->tid, &status) ||
	    status.pid != thread->pid || !status.nested)
		return;
	thread->inner_pid = status.inner_pid;
	thread->inner_tid = status.inner_tid;
}

int identifier_fill(struct identifier *identifier, struct thread *thread,
		    const struct thread *creator)
{
	bool told = identifier->tid == thread->tid;
	uint64_t namespace = told ? identifier->pid_namespace : 0;

	/* A new thread differs from its siblings in nothing but its id. */
	if (creator && creator->pid == thread->pid) {
		thread->inner_pid = creator->inner_pid;
		if (identifier->live && creator->inner_pid)
			inner_ids_fill(identifier, thread);
		return 0;
	}

	if (!creator && !namespace)
		command_fill(identifier, thread, told && identifier->exec);
	if (identifier->live && !namespace) {
		namespace =
			proc_read_pid_namespace(identifier->ops, thread->pid);
		if (cgroup_fill(identifier, thread))
			return -ENOMEM;
	}
	if (identifier->live && namespace != identifier->own_namespace &&
	    !thread->inner_tid)
		inner_ids_fill(identifier, thread);
	return container_fill(identifier, thread, namespace);
}

/* Falls back to /proc for cgroups that existed before the records began. */
int identifier_move(struct identifier *identifier, struct thread *thread,
		    uint64_t cgroup_id)
{
	const struct known_cgroup *known =
		hash_find(identifier->cgroups, cgroup_id);

	if (known) {
		thread->cgroup = pool_string(identifier->pool, known->path);
		if (!thread->cgroup)
			return -ENOMEM;
	} else if (identifier->live && cgroup_fill(identifier, thread)) {
		return -ENOMEM;
	}
	return container_fill(identifier, thread, 0);
}
