# SPDX-License-Identifier: GPL-2.0
"""Recordings with chosen content, written from recording.proto alone.

Their right totals are known to the nanosecond. Times count from the start of
the window.
"""

import dataclasses
import json
import os
import struct
import subprocess

import zstandard

from harness import ROOT
from harness.timing import MS, total

US, S = MS // 1000, 1000 * MS

(BEGIN, STRING, FRAME, STACK, THREAD, SLEEP, WAKEUP_EDGE, THREAD_TIMES, NOTE,
 RENAME, TICK, CUT, END, ASLEEP, OBJECT, SURVEY) = range(1, 17)
STATES = "SDIT?R"
TARGETS = "command", "processes"
KINDS = "blocked", "preempted", "on_cpu"
WAKERS = "unknown", "task", "other_user", "kernel_thread", "interrupt", "timer"
# The flags of a frame, of a sleep, and of what a run knows.
KERNEL, INLINED, UNNAMED, MARKER, PYTHON, JAVA = 1, 2, 4, 8, 16, 32
UNFINISHED, AGGREGATE, STACK_LOST, HAS_RUNQUEUE = 2, 8, 16, 64
OWNER_IS_THREAD = 256
KNOWS_WAKERS, KNOWS_WAKER_STACKS, KNOWS_CPU, KNOWS_ALL = 8, 16, 32, 63
KNOWS_FILES = 128
# Types of object, in version 2.
MEMORY, SOCKET_CLIENT, GIL, MONITOR = 1, 8, 10, 11
KNOWS_STATES_AND_CPU = 1 | KNOWS_CPU
COUNT_ONE = 1024
PROGRESS_TAGS = {"threshold_ns": 2, "lost_records": 5, "anomalies": 6,
                 "paired": 7, "incomplete": 8}
ENTRIES_PER_BLOCK = 10_000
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
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(content)
    return struct.pack("<II", len(packed), ~len(packed) % 2**32) + packed


def header(version=1):
    return b"SLEEPPRF" + struct.pack("<I", version)


def unpacked(recording):
    """The entries of all its blocks."""
    content, at = b"", len(header())
    while at < len(recording):
        size, = struct.unpack_from("<I", recording, at)
        at += 8 + size
        content += zstandard.decompress(recording[at - size:at])
    return content


@dataclasses.dataclass
class Thread:
    """Its id in the file is its tid. It runs whenever it does not sleep."""

    recording: "Recording"
    comm: str
    pid: int
    tid: int
    creator: "Thread | None" = None
    parent_pid: int = 0
    inner_pid: int = 0
    inner_tid: int = 0
    command: str | None = None
    cgroup: str | None = None
    container: str | None = None
    born: int = 0
    exited: int = 0
    version: int = 0
    # For its thread times. With no on_cpu_ns, it is what the rest leaves.
    on_cpu_ns: int | None = None
    preempted_ns: int = 0
    iowait_ns: int = 0
    runqueue_ns: int = 0
    lost_ns: int = 0
    filtered_ns: int = 0

    def __post_init__(self):
        self.clock = self.born
        self.sleeps = 0
        self.blocked = [0] * STATES.index("R")
        self.change()

    def change(self, **members):
        vars(self).update(members)
        self.version += 1
        string, start_ns = self.recording.string, self.recording.start_ns
        self.recording.entries.append(entry(THREAD, {
            1: self.tid, 2: self.version, 3: self.creator and self.creator.tid,
            4: signed(self.pid), 5: signed(self.tid),
            6: signed(self.parent_pid), 7: signed(self.inner_pid),
            8: signed(self.inner_tid), 9: string(self.comm), 10: self.command,
            11: string(self.cgroup), 12: string(self.container),
            13: self.born and start_ns + self.born,
            14: self.exited and start_ns + self.exited}))

    def sleep(self, stack, length, times=1, gap=0, at=None, **members):
        """After its last sleep, unless at says when. See Sleep."""
        start = self.clock if at is None else at
        self.clock = start + times * (length + gap)
        self.recording.add(Sleep(self, stack, start, length, **members),
                           times=times, period=length + gap)

    def exit(self, at):
        self.change(exited=at)
        self.recording.entries.append(self.thread_times(at))

    def thread_times(self, end):
        start_ns = self.recording.start_ns
        rest = end - self.born - sum(self.blocked) - self.preempted_ns
        return entry(THREAD_TIMES, {
            1: self.tid, 2: start_ns + self.born, 3: start_ns + end,
            4: max(rest, 0) if self.on_cpu_ns is None else self.on_cpu_ns,
            5: self.preempted_ns, **dict(enumerate(self.blocked, 6)),
            11: self.iowait_ns, 12: self.runqueue_ns, 13: self.sleeps,
            14: self.lost_ns, 15: signed(self.filtered_ns)})


@dataclasses.dataclass
class Sleep:
    """A stack is a list for Recording.stack(). With none, this is a link."""

    thread: Thread
    stack: list | None
    start: int
    length: int
    state: str = "S"
    kind: str = "blocked"
    weight: int = 1  # how many sleeps it stands for
    flags: int = 0
    error_ns: int = 0
    runqueue_ns: int = 0
    waker: Thread | str = "unknown"
    waker_stack: list | None = None
    object: str | tuple | None = None  # in version 2, its type and name
    owner: int = 0

    def fields(self):
        """All but the time of its end."""
        recording, waker = self.thread.recording, self.waker
        by = {13: WAKERS.index(waker)} if isinstance(waker, str) else {
            13: WAKERS.index("task"), 14: waker.tid, 15: signed(waker.pid),
            16: signed(waker.tid), 17: recording.string(waker.comm)}
        on = {21: recording.define(OBJECT, dict(zip((1, 3), self.object)))
              } if isinstance(self.object, tuple) else {
                  19: recording.string(self.object)}
        return {
            1: self.thread.tid, 2: self.stack and recording.stack(self.stack),
            3: KINDS.index(self.kind),
            4: STATES.index(self.state if self.kind == "blocked" else "R"),
            5: self.flags, 7: self.length,
            9: self.length * self.weight if self.weight > 1 else 0,
            10: signed(COUNT_ONE * (self.weight - 1)), 11: self.error_ns,
            12: self.runqueue_ns, **by,
            18: self.waker_stack and recording.stack(self.waker_stack),
            **on, 20: signed(self.owner)}


class Recording:
    """With no window given, it ends with the last sleep."""

    def __init__(self, title="test", start_ns=1000 * MS, realtime_ns=2**60,
                 states="SDIT?", window=None, knows=KNOWS_STATES_AND_CPU,
                 wall=False, target="command", command_pid=0, cpus=0,
                 arguments_left_out=True, version=1):
        self.version = version
        self.start_ns, self.window = start_ns, window
        self.last_end_ns = self.elapsed = 0
        self.numbers = {STRING: {}, FRAME: {}, STACK: {}, OBJECT: {}}
        self.markers = set()
        self.threads = []
        # For the end entry, by the names in PROGRESS_TAGS.
        self.progress = {}
        self.entries = [entry(BEGIN, {
            2: TARGETS.index(target), 3: title, 5: signed(command_pid),
            6: cpus, 7: knows,
            8: sum(1 << STATES.index(state) for state in states), 11: wall,
            12: start_ns, 13: realtime_ns, 14: arguments_left_out})]

    def define(self, tag, fields):
        known, key = self.numbers[tag], tuple(fields.items())
        if key not in known:
            known[key] = len(known) + 1
            self.entries.append(entry(tag, fields))
        return known[key]

    def string(self, text):
        return text and self.define(STRING, {1: text})

    def frame(self, name, path=None, build_id=None, offset=0, line=0, flags=0,
              source="main.c"):
        number = self.define(FRAME, {
            1: self.string(name), 2: self.string(path),
            3: self.string(build_id), 4: line and self.string(source),
            5: offset, 6: line, 7: flags})
        if flags & MARKER:
            self.markers.add(number)
        return number

    def rename(self, frame, name):
        self.entries.append(entry(RENAME, {1: self.string(name), 8: frame}))

    def stack(self, frames):
        """Root first. Each frame is a name, or what frame() gave."""
        numbers = [frame if isinstance(frame, int) else self.frame(frame)
                   for frame in frames]
        return self.define(STACK, {1: b"".join(map(varint, numbers)),
                                   2: numbers[0] not in self.markers})

    def note(self, text):
        self.entries.append(entry(NOTE, {1: text}))

    def survey(self, span, allowed=4, online=4, quota=0, throttled=0, stolen=0,
               own=0, others=0, **neighbours):
        numbers = span, allowed, online, quota, throttled, stolen, own, others
        self.entries.append(entry(SURVEY, {
            **dict(enumerate(numbers, 1)),
            9: b"".join(varint(self.string(name)) for name in neighbours),
            10: b"".join(map(varint, neighbours.values()))}))

    def thread(self, comm="server", pid=100, tid=None, **members):
        """Tids count up from 100."""
        self.threads.append(Thread(self, comm, pid,
                                   tid or 100 + len(self.threads), **members))
        return self.threads[-1]

    def add(self, *sleeps, times=1, period=0):
        """Only two rounds are encoded: the later ones equal the second."""
        def encode(shift):
            for sleep in sleeps:
                end_ns = self.start_ns + shift + sleep.start + sleep.length
                step, self.last_end_ns = end_ns - self.last_end_ns, end_ns
                yield entry(SLEEP if sleep.stack else WAKEUP_EDGE,
                            sleep.fields() | {6: signed(step)})

        first = list(encode(0))
        self.entries += first
        if times > 1:
            self.entries += list(encode(period)) * (times - 1)
            self.last_end_ns += (times - 2) * period
        for sleep in sleeps:
            self.elapsed = max(self.elapsed, (times - 1) * period
                               + sleep.start + sleep.length)
            if sleep.stack and sleep.kind == "blocked":
                count = times * sleep.weight
                sleep.thread.sleeps += count
                sleep.thread.blocked[STATES.index(sleep.state)] += (
                    count * sleep.length)

    def sleep(self, frames, ns, state="S", comm="app", tid=100, error_ns=0,
              container=None):
        """One sleep after all the others, for a recording in one line."""
        thread = next((each for each in self.threads if each.tid == tid),
                      None) or self.thread(comm, tid=tid, container=container)
        if (thread.comm, thread.container) != (comm, container):
            thread.change(comm=comm, container=container)
        thread.sleep(frames, ns, at=self.elapsed, state=state,
                     error_ns=error_ns)
        return self

    def finished_entries(self):
        end = self.window or self.elapsed
        progress = {PROGRESS_TAGS[name]: value
                    for name, value in self.progress.items()}
        return [*self.entries,
                *(each.thread_times(end) for each in self.threads
                  if not each.exited),
                entry(END, {1: self.start_ns + end, **progress})]

    def content(self):
        return b"".join(self.finished_entries())

    def __bytes__(self):
        entries = self.finished_entries()
        return header(self.version) + b"".join(
            block(b"".join(entries[at:at + ENTRIES_PER_BLOCK]))
            for at in range(0, len(entries), ENTRIES_PER_BLOCK))

    def write(self, path):
        path.write_bytes(bytes(self))
        return path

    def run(self, tool, *options, env=None, status=0, prefix=(),
            stdout=subprocess.PIPE):
        """`report`, with none of the developer's locale or terminal settings.

        Decoding is strict: a report is always valid UTF-8.
        """
        sanitizers = {name: value for name, value in os.environ.items()
                      if name.endswith("SAN_OPTIONS")}
        done = subprocess.run(
            [*prefix, tool, "report", *map(str, options), "-"],
            input=bytes(self), stdout=stdout, stderr=subprocess.PIPE,
            env={"LANG": "C.UTF-8", "PATH": os.defpath, **sanitizers,
                 **(env or {})})
        assert done.returncode == status, done.stderr
        done.stdout = (done.stdout or b"").decode()
        done.stderr = done.stderr.decode()
        return done

    def tree(self, tool, *options, **env):
        return self.run(tool, *options, env=env).stdout

    def json(self, tool, *options):
        return json.loads(self.run(tool, "--format=json", *options).stdout)

    def folded(self, tool, *options):
        lines = self.run(tool, "-f", *options).stdout.split("\n")[:-1]
        pairs = [line.rsplit(" ", 1) for line in lines]
        assert len({stack for stack, _ in pairs}) == len(pairs)
        return {stack: int(time) for stack, time in pairs}

    def peak_kib(self, tool, *options):
        """The most memory that `report` held, with none in quarantine."""
        asan = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        return int(self.run(tool, *options, env={"ASAN_OPTIONS": asan},
                            prefix=["time", "-f", "%M"]).stderr)


def problem(name):
    """The path of a real recording, which BPF made, of a planted problem."""
    return ROOT / f"tests/fixtures/diagnosis/{name}-bpf.rec"


def report(machine, *arguments, **options):
    """What `sleepprof report` makes of the arguments, as JSON."""
    return json.loads(machine.run(
        [machine.sleepprof, "report", "--format=json", *arguments],
        check=True, **options).stdout)


def time_under(profile, function):
    """The function may be the kernel's."""
    return total(stack for stack in profile["stacks"]
                 if function in (frame["name"] for frame in stack["frames"]))
