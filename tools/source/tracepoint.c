// SPDX-License-Identifier: GPL-2.0
#include "source/tracepoint.h"

#include <event-parse.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <mntent.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"

#define FORMAT_SIZE_MAX 8192

DEFINE_CLEANUP(struct tep_handle *, tep_free)
DEFINE_CLEANUP(FILE *, endmntent)

/* Gives a descriptor of the first tracefs mount, or -1. */
static int open_mounted(void)
{
	__cleanup(endmntentp)
		FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;

	while (mounts && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "tracefs"))
			return open(mount->mnt_dir, O_PATH | O_CLOEXEC);
	return -1;
}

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

static struct tracepoint tracepoint_read(struct tep_handle *tep, int tracefs,
					 const char *name, const char *state,
					 const char *tid)
{
	char format[FORMAT_SIZE_MAX];
	int size = file_read_text(format, sizeof(format),
				  "/proc/self/fd/%d/events/sched/%s/format",
				  tracefs, name);
	struct tep_event *event;

	/* A print format that the library cannot parse is no loss to us. */
	if (size > 0)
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
	__cleanup(closep) int tracefs = mount_privately();

	*tracepoints = (struct tracepoints){};
	if (tracefs < 0)
		tracefs = open_mounted();
	if (!tep || tracefs < 0)
		return;
	tep_set_loglevel(TEP_LOG_NONE);
	tracepoints->sched_switch = tracepoint_read(
		tep, tracefs, "sched_switch", "prev_state", "prev_pid");
	tracepoints->sched_waking =
		tracepoint_read(tep, tracefs, "sched_waking", NULL, "pid");
}
