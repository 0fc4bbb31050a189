// SPDX-License-Identifier: GPL-2.0
/* The events of an older module, and of a newer one. */
#include <string.h>

#include "base/macros.h"
#include "perf/decode.h"
#include "suite.h"

static const struct {
	enum event_role role;
	size_t first_size, size;
} events[] = {
	{ EVENT_FINISH, SLEEPPROF_FINISH_SIZE_VER0,
	  sizeof(struct sleepprof_finish_event) },
	{ EVENT_TOTALS, SLEEPPROF_TOTALS_SIZE_VER0,
	  sizeof(struct sleepprof_totals_event) },
	{ EVENT_WAKE, SLEEPPROF_WAKE_SIZE_VER0,
	  sizeof(struct sleepprof_wake_event) },
};

START_TEST(any_size_from_the_first_on)
{
	struct event_layout layout = { .role = events[_i].role,
				       .sample_type = PERF_SAMPLE_RAW };
	struct decoder *decoder = decoder_create(false);
	struct {
		struct perf_event_header header;
		uint32_t size;
		uint8_t bytes[1020];
	} __attribute__((aligned(8))) raw;

	decoder_add_event(decoder, 1, &layout);
	for (size_t size = 0; size < 1000; size += 8) {
		struct record record;
		const uint8_t *read = (const uint8_t *)&record.sample.finish;

		/* The kernel pads to 8 bytes, and may leave the padding unwritten. */
		memset(&record, 0xff, sizeof(record));
		memset(&raw, 0xa5, sizeof(raw));
		raw.header = (struct perf_event_header){ PERF_RECORD_SAMPLE, 0,
							 size + 16 };
		raw.size = size + 4;
		ck_assert(!decoder_decode(decoder, &raw.header, &record));
		ck_assert_int_eq(record.sample.has_raw,
				 size >= events[_i].first_size);
		for (size_t i = 0; i < events[_i].size; i++)
			ck_assert_uint_eq(read[i], i < size ? 0xa5 : 0);
	}
	decoder_destroy(decoder);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_size_from_the_first_on, 0,
			    ARRAY_SIZE(events));
}
