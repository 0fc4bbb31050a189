/* SPDX-License-Identifier: GPL-2.0 */
/* The address of a server, in one form for IPv4 and IPv6. */
#ifndef REQUEST_ADDRESS_H
#define REQUEST_ADDRESS_H

#include <rules/request_log.h>
#include <stdint.h>

/* It has no padding, so that it can be hashed. */
struct server_address {
	struct socket_address at; /* an IPv4 address is mapped */
	uint32_t is_unix;
};

/* From a REQUEST_SOCKET. */
struct server_address address_of(const struct request_record *record);

#define ADDRESS_FORMS 3

/*
 * Steps through the addresses at which a listener would accept a connection to this
 * one: the address itself, and then the wildcards. Gives false after the last.
 */
bool address_widen(const struct server_address *address, int form,
		   struct server_address *wider);

bool address_is_loopback(const struct server_address *address);

struct address_text {
	char text[SOCKET_PATH_SIZE + 2];
};

/* "127.0.0.1:80", "[::1]:80", "/run/x.sock" or "@abstract". */
struct address_text address_format(const struct server_address *address);

#endif
