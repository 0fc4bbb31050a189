/* SPDX-License-Identifier: GPL-2.0 */
/*
 * At each switch of a task the kernel schedules all its enabled events, and
 * visits the disabled ones. But it passes over a whole group whose leader is
 * disabled, and a member of that group still writes the records that are not
 * samples. No manual promises that, so it is tried on ourselves.
 */
#ifndef TARGET_GROUP_PROBE_H
#define TARGET_GROUP_PROBE_H

#include "model/target_ops.h"

bool disabled_group_writes_records(struct target_ops *ops);

#endif
