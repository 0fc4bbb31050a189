// SPDX-License-Identifier: GPL-2.0
/* HotSpot, whose compiled code has names and frame pointers only on request. */
#include <string.h>

#include "runtime/runtimes.h"

static bool hotspot_detect(const char *path)
{
	return !strcmp(basename(path), "libjvm.so");
}

const struct runtime hotspot_runtime = { .detect = hotspot_detect,
					 .advice = NOTE_JVM,
					 .advice_helps_walk = true };
