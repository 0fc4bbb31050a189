// SPDX-License-Identifier: GPL-2.0
#include "target/container.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define ID_LENGTH 64
/* As the runtimes' own tools abbreviate it. */
#define SHORT_ID_LENGTH 12

static const char *id_runtime(const char *cgroup, const char *id)
{
	static const char *const runtimes[][2] = {
		{ "docker", "docker" },		{ "libpod", "podman" },
		{ "containerd", "containerd" }, { "crio", "crio" },
		{ "kubepods", "kubernetes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (memmem(cgroup, id - cgroup, runtimes[i][0],
			   strlen(runtimes[i][0])))
			return runtimes[i][1];
	return "container";
}

/* The innermost id counts. A runtime's monitor is outside its container. */
static bool name_by_id(const char *cgroup, char *name)
{
	const char *id = NULL;

	for (const char *at = cgroup; *at;) {
		size_t length = strspn(at, "0123456789abcdef");

		if (length == ID_LENGTH)
			id = at;
		at += length ?: 1;
	}
	if (!id || strstr(cgroup, "-conmon-"))
		return false;
	snprintf(name, CONTAINER_NAME_SIZE, "%s:%.*s", id_runtime(cgroup, id),
		 SHORT_ID_LENGTH, id);
	return true;
}

bool container_name(const char *cgroup, char name[CONTAINER_NAME_SIZE])
{
	static const char *const prefixes[][2] = {
		{ "/lxc.payload.", "lxc" },
		{ "/lxc/", "lxc" },
		{ "/systemd-nspawn@", "machine" },
		{ "/machine.slice/machine-", "machine" },
	};

	if (name_by_id(cgroup, name))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *at = strstr(cgroup, prefixes[i][0]);

		if (!at)
			continue;
		at += strlen(prefixes[i][0]);
		snprintf(name, CONTAINER_NAME_SIZE, "%s:%.*s", prefixes[i][1],
			 (int)strcspn(at, "/."), at);
		return true;
	}
	return false;
}
