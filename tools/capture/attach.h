/* SPDX-License-Identifier: GPL-2.0 */
/* Opens a plan's events on the target. */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/backend.h"

/* They are disabled, and the decoder knows them. */
int attach_events(struct capture *capture);

#endif
