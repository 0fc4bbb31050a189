// SPDX-License-Identifier: GPL-2.0
#include "sleep/skew.h"

#include "base/duration.h"
#include "base/macros.h"

#define SWITCHES_PER_READING 16
#define RUN_PER_READING_NS (20 * NS_PER_MS)
#define READING_INTERVAL_NS (100 * NS_PER_MS)
#define INTERVAL_PER_THREAD_NS (2 * NS_PER_MS)
/* More than this is no context switch, whatever else it may be. */
#define SKEW_MAX_NS 50000
/* A thread may run while its count is being read. */
#define READING_ERROR_NS 1000000

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
	return MIN(MAX(value, low), high);
}

uint64_t skew_take(struct skew *skew, uint64_t room_ns)
{
	int64_t repaid_ns = clamp(skew->owed_ns, -skew->each_ns, skew->each_ns);
	uint64_t taken_ns = MIN((uint64_t)(skew->each_ns + repaid_ns), room_ns);

	skew->owed_ns -= repaid_ns;
	skew->switches++;
	skew->given_ns += taken_ns;
	return taken_ns;
}

bool skew_is_due(struct skew *skew, bool off_cpu, uint64_t now_ns,
		 uint64_t thread_count)
{
	uint64_t interval_ns =
		MAX(READING_INTERVAL_NS, thread_count * INTERVAL_PER_THREAD_NS);
	bool busy = skew->switches >= SWITCHES_PER_READING ||
		    (off_cpu && skew->ran_ns >= RUN_PER_READING_NS);

	if (!busy || now_ns < skew->read_ns + interval_ns)
		return false;
	skew->read_ns = now_ns;
	return true;
}

uint64_t skew_measure(struct skew *skew, uint64_t kernel_ns)
{
	int64_t debt_ns = (int64_t)(kernel_ns - skew->counted_ns);
	int64_t stolen_ns = 0;

	if (skew->aligned && skew->switches) {
		int64_t total_ns =
			(int64_t)skew->given_ns + debt_ns - skew->debt_ns;

		skew->each_ns = clamp(total_ns / (int64_t)skew->switches, 0,
				      SKEW_MAX_NS);
		/* We would have counted too much even with no skew at all. */
		if (debt_ns < -READING_ERROR_NS)
			stolen_ns = clamp(-total_ns, 0, -debt_ns);
		skew->counted_ns -= stolen_ns;
		debt_ns += stolen_ns;
	} else {
		skew->counted_ns = kernel_ns;
		debt_ns = 0;
	}
	skew->aligned = true;
	skew->debt_ns = debt_ns;
	skew->owed_ns = debt_ns;
	skew->ran_ns = 0;
	skew->switches = 0;
	skew->given_ns = 0;
	return stolen_ns;
}
