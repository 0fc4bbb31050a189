/* SPDX-License-Identifier: GPL-2.0 */
/* Takes sleeps into the model. This is the hot path. */
#ifndef CAUSE_INTAKE_H
#define CAUSE_INTAKE_H

#include "cause/model.h"

/* An ITEM_SLEEP or an ITEM_WAKEUP_EDGE. */
int intake_sleep(struct model *model, const struct sleep *sleep);

/* At a cut or the end, when every thread's history is up to date. */
int intake_settle(struct model *model);

#endif
