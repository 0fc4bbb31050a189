/* SPDX-License-Identifier: GPL-2.0 */
/* Names a container by the cgroup that its runtime made for it. */
#ifndef TARGET_CONTAINER_H
#define TARGET_CONTAINER_H

#include <stdbool.h>

#define CONTAINER_NAME_SIZE 96

/* "docker:0123456789ab", if a known runtime made the cgroup. */
bool container_name(const char *cgroup, char name[CONTAINER_NAME_SIZE]);

#endif
