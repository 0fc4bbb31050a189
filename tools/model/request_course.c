// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "base/duration.h"
#include "model/requests.h"

#define COLUMNS_MAX 256
/* The usual length of a struct request_slice. */
#define FIRST_GRAIN_NS (100 * NS_PER_MS)

void request_course_deinit(struct request_course *course)
{
	array_for_each(column, &course->columns)
		request_sums_deinit(column);
	array_deinit(&course->columns);
}

static int double_grain(struct request_course *course)
{
	struct request_sums *columns = course->columns.items;
	int error = 0;

	for (size_t i = 1; i < course->columns.count; i++) {
		error = error ?:
				request_sums_merge(&columns[i / 2],
						   &columns[i]);
		request_sums_deinit(&columns[i]);
		columns[i] = (struct request_sums){};
	}
	course->columns.count = (course->columns.count + 1) / 2;
	course->grain_ns *= 2;
	return error;
}

int request_course_add(struct request_course *course, uint64_t at_ns,
		       const struct request_sums *sums)
{
	size_t place;

	course->grain_ns = course->grain_ns ?: FIRST_GRAIN_NS;
	while (at_ns / course->grain_ns >= COLUMNS_MAX)
		if (double_grain(course))
			return -ENOMEM;
	place = at_ns / course->grain_ns;
	while (course->columns.count <= place)
		if (array_push(&course->columns, (struct request_sums){}))
			return -ENOMEM;
	return request_sums_merge(&course->columns.items[place], sums);
}
