/* SPDX-License-Identifier: GPL-2.0 */
/* What the sleepprof module offers beside its events. Failures are silent. */
#ifndef SOURCE_MODULE_H
#define SOURCE_MODULE_H

#include <stdbool.h>
#include <stdint.h>
#include <uapi/sleepprof.h>

struct module_info {
	bool loaded;
	long long layout_version;
	/* Loaded, and of our layout. Only then are the ids set. */
	bool usable;
	long long finish_id;
	long long totals_id;
	long long wake_id;
	long long switch_id;
};

/* Counted since the module was loaded. */
struct module_counters {
	long long missed;
	long long overflows;
};

void module_read_info(struct module_info *info);
struct module_counters module_read_counters(void);

/* Gives a descriptor for module_snapshot(), or a negative errno. */
int module_open(void);

/* Must be called by the thread that opened the perf events. */
int module_snapshot(int device, int32_t tid,
		    struct sleepprof_snapshot *snapshot);

#endif
