/* SPDX-License-Identifier: GPL-2.0 */
/* The option --interval, and a report for each interval. */
#ifndef CMD_INTERVAL_REPORTS_H
#define CMD_INTERVAL_REPORTS_H

#include "store/interval.h"
#include "cmd/view.h"

/* Its value is session_config.cut_interval_ns. */
extern const struct option_spec interval_option_specs[];

/* As interval_create(). The options must outlive it. */
int interval_create_reports(const struct view_options *options,
			    struct interval **interval);

#endif
