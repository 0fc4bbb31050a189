// SPDX-License-Identifier: GPL-2.0
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cleanup.h"

__printf(3, 0) static int read_text(char *buffer, size_t size,
				    const char *format, va_list arguments)
{
	__cleanup(closep) int fd = -1;
	char path[PATH_MAX];
	ssize_t length;

	buffer[0] = '\0';
	vsnprintf(path, sizeof(path), format, arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	length = read(fd, buffer, size - 1);
	if (length < 0)
		return -errno;
	buffer[length] = '\0';
	return (int)length;
}

int file_read_text(char *buffer, size_t size, const char *path, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, path);
	length = read_text(buffer, size, path, arguments);
	va_end(arguments);
	return length;
}

int file_read_number(long long *number, const char *path, ...)
{
	va_list arguments;
	char text[32];
	long long value;
	int length;
	char *end;

	va_start(arguments, path);
	length = read_text(text, sizeof(text), path, arguments);
	va_end(arguments);
	if (length < 0)
		return length;
	value = strtoll(text, &end, 10);
	if (end == text)
		return -EINVAL;
	*number = value;
	return 0;
}
