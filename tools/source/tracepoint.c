// SPDX-License-Identifier: GPL-2.0
#include "source/tracepoint.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <tracefs.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(struct tep_handle *, tep_free)

/* Gives a descriptor of a mount that is attached nowhere, or -1. */
static int mount_privately(void)
{
	__cleanup(closep) int context =
		(int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 ||
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
			    MOUNT_ATTR_RDONLY);
}

static struct raw_field field_of(struct tep_event *event, const char *name)
{
	struct tep_format_field *field = name ? tep_find_field(event, name) :
						NULL;

	if (!field)
		return (struct raw_field){};
	return (struct raw_field){ .offset = field->offset,
				   .size = field->size };
}

static struct tracepoint tracepoint_read(struct tep_handle *tep,
					 const char *name, const char *state,
					 const char *tid)
{
	__cleanup(freep) char *format = NULL;
	struct tep_event *event = NULL;
	int size;

	format = tracefs_event_file_read(NULL, "sched", name, "format", &size);
	/* A print format that the library cannot parse is no loss to us. */
	if (format)
		tep_parse_event(tep, format, size, "sched");
	event = tep_find_event_by_name(tep, "sched", name);
	if (!event)
		return (struct tracepoint){};
	return (struct tracepoint){ .id = event->id,
				    .state = field_of(event, state),
				    .tid = field_of(event, tid) };
}

void tracepoints_read(struct tracepoints *tracepoints)
{
	__cleanup(tep_freep) struct tep_handle *tep = tep_alloc();
	__cleanup(closep) int mount_fd = -1;
	const char *mounted = NULL;
	char path[32];

	*tracepoints = (struct tracepoints){};
	tep_set_loglevel(TEP_LOG_NONE);
	tracefs_set_loglevel(TEP_LOG_NONE);

	/* Left to itself, the library would mount it for the whole system. */
	if (tracefs_tracing_dir_is_mounted(false, &mounted) != 1) {
		mount_fd = mount_privately();
		if (mount_fd < 0)
			return;
		snprintf(path, sizeof(path), "/proc/self/fd/%d", mount_fd);
		mounted = path;
	}
	if (!tep || tracefs_set_tracing_dir((char *)mounted))
		return;
	tracepoints->sched_switch =
		tracepoint_read(tep, "sched_switch", "prev_state", "prev_pid");
	tracepoints->sched_waking =
		tracepoint_read(tep, "sched_waking", NULL, "pid");
	tracefs_set_tracing_dir(NULL);
}
