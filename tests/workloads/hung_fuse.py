# SPDX-License-Identifier: GPL-2.0
"""hung_fuse.py FOLDER FILE REQUEST COMMAND...

Serves a copy of FILE as FOLDER/program while COMMAND runs. A request of that
kind from sleepprof is taken and never answered, so not even SIGKILL ends its
wait. Run it in a mount namespace of its own.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

OPCODES = dict(lookup=1, getattr=3, open=14, read=15, statfs=17, release=18,
               flush=25, init=26)
NO_REPLY = 2, 36, 42  # forget, interrupt, batch_forget
ROOT, PROGRAM = 1, 2
PARALLEL_LOOKUPS = 1 << 18
DIRECT_IO, KEEP_CACHE = 1, 2


def attributes(node, content):
    size, mode = (len(content), 0o100755) if node == PROGRAM else (0, 0o40755)
    return struct.pack("<6Q10I", node, size, *[0] * 7, mode, 1, 0, 0, 0, 0, 0)


def answer(kind, node, body, content):
    """The reply's body, or an errno."""
    if kind == "init":
        return struct.pack("<4I2HI",
                           7, 25, 0, PARALLEL_LOOKUPS, 0, 0, 4096) + bytes(40)
    if kind == "lookup":
        if body != b"program\0":
            return errno.ENOENT
        return struct.pack("<Q32x", PROGRAM) + attributes(PROGRAM, content)
    if kind == "getattr":
        return bytes(16) + attributes(node, content)
    if kind == "read":
        offset, size = struct.unpack_from("<8xQI", body)
        return content[offset:offset + size]
    return {"open": bytes(16), "statfs": bytes(80), "flush": b"",
            "release": b""}.get(kind, errno.ENOSYS)


def is_sleepprof(tid):
    with suppress(OSError):
        return Path(f"/proc/{tid}/comm").read_text() == "sleepprof-files\n"


def serve(device, content, hung):
    kinds = {number: name for name, number in OPCODES.items()}
    while True:
        request = os.read(device, 1 << 20)
        opcode, unique, node, tid = struct.unpack_from("<4xIQQ8xI", request)
        if opcode in NO_REPLY:
            continue
        if kinds.get(opcode) == hung and is_sleepprof(tid):
            print("hung", flush=True)
            continue
        body = answer(kinds.get(opcode), node, request[40:], content)
        # A hung read of a cached page would stop the program too.
        if kinds.get(opcode) == "open" and is_sleepprof(tid):
            body = struct.pack("<QII", 0, DIRECT_IO | KEEP_CACHE, 0)
        error, body = (body, b"") if isinstance(body, int) else (0, body)
        with suppress(FileNotFoundError):
            header = struct.pack("<IiQ", 16 + len(body), -error, unique)
            os.write(device, header + body)


def main(folder, file, hung, *command):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    if ctypes.CDLL(None).mount(b"hung", folder.encode(), b"fuse", 0,
                               options.encode()):
        sys.exit("cannot mount")
    threading.Thread(target=serve, daemon=True,
                     args=(device, Path(file).read_bytes(), hung)).start()
    # Reading to the end shows that nothing is left holding the pipe.
    done = subprocess.run(command, stdout=subprocess.PIPE)
    sys.stdout.flush()
    os._exit(done.returncode)


main(*sys.argv[1:])
