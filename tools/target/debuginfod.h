/* SPDX-License-Identifier: GPL-2.0 */
/* Debug files from the servers that the user has named in DEBUGINFOD_URLS. */
#ifndef TARGET_DEBUGINFOD_H
#define TARGET_DEBUGINFOD_H

#include <stdbool.h>

struct debug_server;

bool debug_server_is_configured(void);

/* Loads nothing and connects to nothing yet. NULL when out of memory. */
struct debug_server *debug_server_create(void);
void debug_server_destroy(struct debug_server *server);

/* Gives the file's path, for free(), or NULL. It shows progress under object. */
char *debug_server_fetch(struct debug_server *server, const char *build_id,
			 const char *object);

#endif
