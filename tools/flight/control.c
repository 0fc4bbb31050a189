// SPDX-License-Identifier: GPL-2.0
#include "flight/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"

struct control {
	const char *path;
	int fd;
	bool made;
	/* Unknown input gets one message, and no more until the next valid command. */
	bool complained;
	size_t length;
	char line[32];
};

int control_open(const char *path, struct control **opened)
{
	__cleanup(control_closep) struct control *control =
		malloc(sizeof(*control));
	struct stat status;

	if (!control)
		return -ENOMEM;
	*control = (struct control){ .path = path,
				     .fd = -1,
				     .made = !mkfifo(path, 0600) };
	if ((!control->made && errno != EEXIST) || stat(path, &status))
		return log_errno("cannot make the FIFO %s", path);
	if (!S_ISFIFO(status.st_mode))
		return log_fail(
			-EINVAL,
			"%s is not a FIFO; give --control one, or a name that is free",
			path);
	/*
	 * Open for writing too, so that read() sees no end of file when the last
	 * writer closes.
	 */
	control->fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (control->fd < 0)
		return log_errno("cannot open %s", path);
	*opened = take_pointer(control);
	return 0;
}

void control_close(struct control *control)
{
	if (control->made)
		unlink(control->path);
	closep(&control->fd);
	free(control);
}

/* Ends the line so far with a NUL, and gives its length less any blanks at its end. */
static size_t trim_line(struct control *control)
{
	size_t length = control->length;

	control->line[length] = '\0';
	while (length && isblank((unsigned char)control->line[length - 1]))
		length--;
	return length;
}

static bool line_is_dump(struct control *control)
{
	return trim_line(control) == strlen("dump") &&
	       !strncasecmp(control->line, "dump", strlen("dump"));
}

static bool end_line(struct control *control)
{
	bool is_dump = line_is_dump(control);

	if (control->length && !is_dump && !control->complained)
		log_message("%s: '%s' is no command; write the line 'dump'",
			    control->path, control->line);
	if (control->length)
		control->complained = !is_dump;
	control->length = 0;
	return is_dump;
}

bool control_wants_dump(struct control *control)
{
	unsigned char bytes[4096];
	ssize_t count = read(control->fd, bytes, sizeof(bytes));
	bool wanted = false;

	for (ssize_t i = 0; i < count; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\r')
			wanted |= end_line(control);
		else if ((control->length || !isblank(bytes[i])) &&
			 control->length + 1 < sizeof(control->line))
			control->line[control->length++] = (char)bytes[i];
	}
	/* No newline will come after 'printf dump'. */
	if (count < (ssize_t)sizeof(bytes) && line_is_dump(control))
		wanted |= end_line(control);
	return wanted;
}
