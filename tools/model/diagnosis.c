// SPDX-License-Identifier: GPL-2.0
#include "model/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>

void diagnosis_deinit(struct diagnosis *diagnosis)
{
	array_for_each(listener, &diagnosis->listeners) {
		free(listener->parts.items);
		free(listener->slow_parts.items);
		free(listener->usual_parts.items);
	}
	array_for_each(request, &diagnosis->requests)
		free(request->steps.items);
	array_deinit(&diagnosis->findings);
	array_deinit(&diagnosis->chains);
	array_deinit(&diagnosis->stuck);
	array_deinit(&diagnosis->hung_threads);
	array_deinit(&diagnosis->stalls);
	array_deinit(&diagnosis->stall_parts);
	array_deinit(&diagnosis->listeners);
	array_deinit(&diagnosis->requests);
	array_deinit(&diagnosis->waterfalls);
	array_deinit(&diagnosis->waterfall_steps);
	array_deinit(&diagnosis->activities);
	array_deinit(&diagnosis->finding_sites);
	array_deinit(&diagnosis->path);
	array_deinit(&diagnosis->processes);
	if (diagnosis->pool)
		pool_destroy(diagnosis->pool);
	memset(diagnosis, 0, sizeof(*diagnosis));
}

const char *diagnosis_printf(struct diagnosis *diagnosis, const char *format,
			     ...)
{
	const char *pooled = NULL;
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		pooled = pool_string(diagnosis->pool, text);
		free(text);
	}
	va_end(arguments);
	diagnosis->out_of_memory |= !pooled;
	return pooled ?: "";
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

int step_compare(const struct step *a, const struct step *b)
{
	bool names_syscall = a->wait.kind == WAIT_SYNC ||
			     a->wait.kind == WAIT_OTHER;

	return compare_numbers(a->wait.kind, b->wait.kind)	   ?:
		       compare_numbers(a->doubt, b->doubt)	   ?:
		       compare_names(a->activity, b->activity)	   ?:
		       compare_numbers(a->times_out, b->times_out) ?:
		       compare_names(a->is_address ? NULL : a->object, b->is_address ? NULL : b->object) ?:
		       compare_names(a->wait.function, b->wait.function) ?:
		       compare_names(step_named_caller(a), step_named_caller(b)) ?:
		       compare_names(a->wait.locked, b->wait.locked) ?:
		       (names_syscall ?
				strcmp(a->wait.syscall, b->wait.syscall) :
				0);
}
