// SPDX-License-Identifier: GPL-2.0
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define MESSAGE_MAX 2048

__printf(2, 0) static void log_write(const char *cause, const char *format,
				     va_list arguments)
{
	char message[MESSAGE_MAX];

	vsnprintf(message, sizeof(message), format, arguments);
	text_sanitize(message);
	fprintf(stderr, "sleepprof: %s%s%s\n", message, cause ? ": " : "",
		cause ? cause : "");
}

void log_message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write(NULL, format, arguments);
	va_end(arguments);
}

int log_errno(const char *format, ...)
{
	int error = errno ? errno : EIO;
	va_list arguments;

	va_start(arguments, format);
	log_write(strerror(error), format, arguments);
	va_end(arguments);
	return -error;
}
