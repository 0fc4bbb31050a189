// SPDX-License-Identifier: GPL-2.0
#include "cause/cause.h"

#include "base/macros.h"

struct cause {
	struct sink sink;
	struct classifier *classifier;
	struct diagnosis diagnosis;
};

static int cause_put(struct sink *sink, const struct item *item)
{
	struct cause *cause = container_of(sink, struct cause, sink);

	if (item->type == ITEM_RENAME)
		classifier_forget(cause->classifier, item->frame);
	return 0;
}

struct cause *cause_create(void)
{
	__cleanup(freep) struct cause *cause = calloc(1, sizeof(*cause));

	if (!cause)
		return NULL;
	cause->sink.put = cause_put;
	cause->classifier = classifier_create();
	return cause->classifier ? take_pointer(cause) : NULL;
}

void cause_destroy(struct cause *cause)
{
	classifier_destroy(cause->classifier);
	free(cause);
}

struct sink *cause_sink(struct cause *cause)
{
	return &cause->sink;
}

const struct diagnosis *cause_conclude(struct cause *cause)
{
	return &cause->diagnosis;
}

const struct wait *cause_wait(struct cause *cause, const struct stack *stack)
{
	return classifier_wait(cause->classifier, stack);
}

enum verdict cause_verdict(struct cause *cause, uint32_t thread_id,
			   const struct stack *stack)
{
	const struct wait *wait = cause_wait(cause, stack);

	return wait ? wait_class(wait->kind)->verdict : VERDICT_UNKNOWN;
}
