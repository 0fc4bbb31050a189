// SPDX-License-Identifier: GPL-2.0
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cleanup.h"

#define READ_SIZE_MIN 4096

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

char *file_read_all(size_t *size, const char *path, ...)
{
	__cleanup(freep) char *text = NULL;
	__cleanup(closep) int fd = -1;
	char name[PATH_MAX];
	size_t capacity = 0;
	va_list arguments;
	ssize_t got = 1;

	va_start(arguments, path);
	vsnprintf(name, sizeof(name), path, arguments);
	va_end(arguments);
	fd = open(name, O_RDONLY | O_CLOEXEC);
	for (*size = 0; fd >= 0 && got > 0; *size += MAX(got, 0)) {
		if (capacity - *size < READ_SIZE_MIN / 2) {
			char *larger;

			capacity = MAX(2 * capacity, READ_SIZE_MIN);
			larger = realloc(text, capacity);
			if (!larger)
				return NULL;
			text = larger;
		}
		got = TEMP_FAILURE_RETRY(
			read(fd, text + *size, capacity - *size - 1));
	}
	if (got)
		return NULL;
	text[*size] = '\0';
	return take_pointer(text);
}
