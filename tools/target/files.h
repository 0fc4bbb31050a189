/* SPDX-License-Identifier: GPL-2.0 */
/* A target's files on this machine, by way of the process of file_server.h. */
#ifndef TARGET_FILES_H
#define TARGET_FILES_H

#include "base/cleanup.h"
#include "model/target_ops.h"

/* Forks: call it while there is one thread, and little memory in use. */
int files_create(struct target_ops *ops, struct target_files **files);
void files_destroy(struct target_files *files);
DEFINE_CLEANUP(struct target_files *, files_destroy)

/* The process that is as much ours as we are, and so never a target. */
int32_t files_server_pid(const struct target_files *files);

#endif
