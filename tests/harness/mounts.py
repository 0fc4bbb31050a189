# SPDX-License-Identifier: GPL-2.0
"""Native tests start with tracefs unmounted, whatever the host has.

perf mounts it when it runs as root. In a mount namespace of the tests' own,
that reaches neither the host nor the next test.
"""

import ctypes
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS = 0x20000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
MNT_DETACH = 2


def make_private():
    """Returns False for a user who may not, and so cannot mount either."""
    if LIBC.unshare(CLONE_NEWNS):
        return False
    if LIBC.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None):
        raise OSError(ctypes.get_errno(), "cannot make the mounts private")
    return True


def unmount_tracefs():
    """And debugfs, which mounts it on demand. Only after make_private()."""
    lines = Path("/proc/thread-self/mounts").read_bytes().splitlines()
    for _, folder, kind, *_ in map(bytes.split, reversed(lines)):
        if (kind in (b"tracefs", b"debugfs")
                and LIBC.umount2(folder, MNT_DETACH)):
            raise OSError(ctypes.get_errno(), "cannot unmount", folder)
