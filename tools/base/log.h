/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Messages for the user: one "sleepprof: " line on standard error, with control
 * characters made harmless. Whoever knows the object, the cause and the remedy
 * reports a failure; its callers only pass the negative errno up. -ENOMEM is
 * the exception: main() reports it.
 */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/macros.h"

__printf(1, 2) void log_message(const char *format, ...);

/* For "return log_fail(-EINVAL, ...)". */
#define log_fail(error, ...)              \
	({                                \
		int log_error_ = (error); \
		log_message(__VA_ARGS__); \
		log_error_;               \
	})

/* Appends the text for errno, and returns its negative. */
__printf(1, 2) int log_errno(const char *format, ...);

#endif
