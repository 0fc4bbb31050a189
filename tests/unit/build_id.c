// SPDX-License-Identifier: GPL-2.0
/* Some kernels leave one listener's build-id flag in the next one's records. */
#include "base/macros.h"
#include "perf/decode.h"
#include "suite.h"

START_TEST(flag_is_believed_only_of_a_file)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation, protection;
		char path[8];
	} raw = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID,
		    sizeof(raw) },
		  .major = 8,
		  .inode = 77,
		  .path = "/a" };
	struct decoder *decoder = decoder_create(_i);
	struct record record;

	ck_assert(!decoder_decode(decoder, &raw.header, &record));
	ck_assert_uint_eq(record.mmap.inode, _i ? 0 : 77);
	ck_assert_uint_eq(record.mmap.build_id_size, _i ? 8 : 0);
	decoder_destroy(decoder);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, flag_is_believed_only_of_a_file, 0, 2);
}
