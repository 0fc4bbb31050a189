/* SPDX-License-Identifier: GPL-2.0 */
/* What version 1 of the format said in other ways. */
#ifndef STORE_VERSION_1_H
#define STORE_VERSION_1_H

#include "model/stream.h"

/* Sets the back end's name, and what it implied. False if there was none such. */
bool version_1_backend(uint32_t backend, struct run_info *info);

/* The first words of the text gave the type. NULL when out of memory. */
const struct object *version_1_object(struct pool *pool, const char *text);

#endif
