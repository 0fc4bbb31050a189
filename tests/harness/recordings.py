# SPDX-License-Identifier: GPL-2.0
"""Recordings with chosen content, written from docs/recordings.md alone."""

import itertools
import json
import struct
import subprocess

from harness.timing import MS, total

BEGIN, STRING, FRAME, STACK, THREAD, SLEEP = range(1, 7)
LEDGER, NOTE, TICK, END = 8, 9, 11, 13
STATES = "SDIT?R"
KERNEL, UNNAMED = 1, 4
KNOWS_STATES_AND_CPU = 1 | 32
# Markup, quotes, folded's separator, a newline, an escape code, bad UTF-8.
HOSTILE = b"</script>\"';\n\x1b[31m\xff"


def varint(number):
    return (bytes([number]) if number < 128
            else bytes([number & 127 | 128]) + varint(number >> 7))


def signed(number):
    return 2 * number if number >= 0 else -2 * number - 1


def field(tag, value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return varint(tag << 3 | 2) + varint(len(value)) + value
    return varint(tag << 3) + varint(value) if value else b""


def entry(tag, fields):
    return field(tag, b"".join(field(*pair) for pair in fields.items()))


def block(content):
    packed = subprocess.run(["zstd", f"--stream-size={len(content)}"],
                            input=content, stdout=subprocess.PIPE,
                            check=True).stdout
    return struct.pack("<II", len(packed), ~len(packed) % 2**32) + packed


def header(version=1):
    return b"SLEEPPRF" + struct.pack("<I", version)


class Recording:
    """Sleeps follow each other, and the window ends with the last."""

    def __init__(self, title="test", start_ns=1000 * MS, realtime_ns=2**60,
                 states="SDIT?"):
        self.start_ns = self.now_ns = start_ns
        self.clock = 0
        self.numbers = {STRING: {}, FRAME: {}, STACK: {}, THREAD: {}}
        self.blocked = {}
        self.entries = [entry(BEGIN, {
            3: title, 7: KNOWS_STATES_AND_CPU,
            8: sum(1 << STATES.index(state) for state in states),
            12: start_ns, 13: realtime_ns})]

    def define(self, tag, fields):
        known, encoded = self.numbers[tag], entry(tag, fields)
        if encoded not in known:
            known[encoded] = len(known) + 1
            self.entries.append(encoded)
        return known[encoded]

    def string(self, text):
        return text and self.define(STRING, {1: text})

    def frame(self, name, path=None, build_id=None, offset=0, line=0, flags=0):
        return self.define(FRAME, {
            1: self.string(name), 2: self.string(path),
            3: self.string(build_id), 4: line and self.string("main.c"),
            5: offset, 6: line, 7: flags})

    def stack(self, frames):
        """Each frame is a name, or what frame() gave."""
        return self.define(STACK, {2: 1, 1: b"".join(
            varint(frame if isinstance(frame, int) else self.frame(frame))
            for frame in frames)})

    def sleep(self, frames, ns, state="S", comm="app", tid=100, error_ns=0,
              container=None):
        self.define(THREAD, {1: tid, 4: signed(100), 5: signed(tid),
                             9: self.string(comm), 12: self.string(container)})
        self.now_ns += ns
        self.entries.append(entry(SLEEP, {
            1: tid, 2: self.stack(frames), 4: STATES.index(state),
            6: signed(self.now_ns - self.clock), 7: ns, 11: error_ns}))
        self.clock = self.now_ns
        self.blocked.setdefault(tid, [0] * 5)[STATES.index(state)] += ns
        return self

    def content(self):
        ledgers = [entry(LEDGER, {1: tid, 2: self.start_ns, 3: self.now_ns,
                                  **dict(zip(itertools.count(6), times))})
                   for tid, times in self.blocked.items()]
        return b"".join([*self.entries, *ledgers,
                         entry(END, {1: self.now_ns})])

    def write(self, path):
        path.write_bytes(header() + block(self.content()))
        return path


def report(machine, *arguments, **options):
    """What `sleepprof report` makes of the arguments, as JSON."""
    return json.loads(machine.run(
        [machine.sleepprof, "report", "--format=json", *arguments],
        check=True, **options).stdout)


def time_under(profile, function):
    """The function may be the kernel's."""
    return total(stack for stack in profile["stacks"]
                 if function in (frame["name"] for frame in stack["frames"]))
