/* SPDX-License-Identifier: GPL-2.0 */
/* Asks the kernel about another process's socket, without touching it. */
#ifndef SOURCE_SOCKET_H
#define SOURCE_SOCKET_H

#include <stdint.h>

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
	/* The other end of a Unix socket, or 0. */
	uint32_t peer_inode;
	/*
	 * The server's path, or its address and port; may be empty. An accepted
	 * one adds " from" and the client's address.
	 */
	char address[128];
};

/* The role stays SOCKET_UNKNOWN if it is not found, or not yet connected. */
void socket_describe(int32_t pid, uint32_t inode, struct socket_info *info);

#endif
