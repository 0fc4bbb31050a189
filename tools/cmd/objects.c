// SPDX-License-Identifier: GPL-2.0
#include "cmd/objects.h"

#include <errno.h>
#include <string.h>

#include "cause/wait.h"

struct objects {
	struct naming *naming;
	struct classifier *classifier;
};

struct objects *objects_create(struct pool *pool, struct naming *naming)
{
	__cleanup(freep) struct objects *objects = calloc(1, sizeof(*objects));

	if (!objects)
		return NULL;
	objects->naming = naming;
	objects->classifier = classifier_create();
	return objects->classifier ? take_pointer(objects) : NULL;
}

void objects_destroy(struct objects *objects)
{
	classifier_destroy(objects->classifier);
	free(objects);
}

int objects_record(struct objects *objects, const struct record *record)
{
	return 0;
}

int objects_tick(struct objects *objects, uint64_t now_ns)
{
	return 0;
}

int objects_name(struct objects *objects, struct sleep *sleep,
		 const struct syscall_args *args)
{
	const struct wait *wait =
		classifier_wait(objects->classifier, sleep->stack);

	if (!wait)
		return -ENOMEM;
	if (!args->known || strcmp(wait->syscall, "futex") != 0)
		return 0;
	sleep->object.name = naming_data(objects->naming, sleep->thread->pid,
					 args->values[0]);
	return sleep->object.name ? 0 : -ENOMEM;
}
