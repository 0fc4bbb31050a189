/* SPDX-License-Identifier: GPL-2.0 */
/* A command line, cut down to a name for its process. */
#ifndef MODEL_COMMAND_H
#define MODEL_COMMAND_H

/* It holds a target's bytes. */
struct short_command {
	char text[384];
};

/* The program's base name and its arguments; if those are long, only the files that it reads. */
struct short_command command_shorten(const char *command);

#endif
