/* SPDX-License-Identifier: GPL-2.0 */
/* Asks the kernel about another process's socket, without touching it. */
#ifndef TARGET_SOCKET_H
#define TARGET_SOCKET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "model/target_ops.h"

enum socket_role {
	SOCKET_UNKNOWN,
	/* Connected, with no telling which end asked: one of a pair, say. */
	SOCKET_PEER,
	SOCKET_CLIENT,
	/* Listening, or accepted. */
	SOCKET_SERVER,
};

struct socket_info {
	enum socket_role role;
	/* The other end, if it is on this machine; or 0. */
	uint32_t peer_inode;
	/* The other end may be here, and not accepted yet: ask again for it. */
	bool provisional;
	/*
	 * The server's path, or its address and port; may be empty. An accepted
	 * one adds " from" and the client's address.
	 */
	char address[128];
};

/* Keeps the kernel's tables, which take milliseconds to read, between questions. */
struct sockets;

struct sockets *sockets_create(struct target_ops *ops);
void sockets_destroy(struct sockets *sockets);
DEFINE_CLEANUP(struct sockets *, sockets_destroy)

/*
 * The role is SOCKET_UNKNOWN if it is not found, or not yet connected. With
 * afresh, or for a socket that is not in the tables kept, they are read again.
 */
int sockets_describe(struct sockets *sockets, int32_t pid, uint32_t inode,
		     bool afresh, struct socket_info *info);

#endif
