# SPDX-License-Identifier: GPL-2.0
"""Made-up streams of sleeps, whose right totals are known to the nanosecond.

tests/feed/feed.c turns one into a report. The numbers are sleep/stream.h's.
"""

import functools
import json
import os
import subprocess
from dataclasses import dataclass, field
from urllib.parse import quote

from lib.common import BUILD, ROOT, locked, run

US, MS, S = 10**3, 10**6, 10**9
START = 5000 * S
STATES = "SDIT?R"
KINDS = "blocked", "preempted", "on_cpu"
WAKERS = "unknown", "task", "other_user", "kernel_thread", "interrupt", "timer"
KERNEL, INLINED, UNNAMED, MARKER = 1, 2, 4, 8
AGGREGATE, STACK_LOST = 8, 16
COUNT_ONE = 1024
KNOWS_ALL = 0x3f
LIBC = "/usr/lib/libc.so.6"

# Each must come out as text, with a '?' for what could not.
HOSTILE = {
    b"</script><img src=x onerror=alert(1)>":
        "</script><img src=x onerror=alert(1)>",
    b"<!--<script>": "<!--<script>",
    b"q\"u'o\\te%s%n": "q\"u'o\\te%s%n",
    b"semi;colon 7": "semi;colon 7",
    b"new\nline\r\ttab": "new?line??tab",
    b"\x1b[2J\x1b]0;x\x07\xc2\x9b": "?[2J?]0;x??",
    b"bad\xff\xc0\xafutf\xe2\x82": "bad???utf??",
    "\u202eflip\u2028 日本語".encode(): "?flip? 日本語",
}


@functools.cache
def feed_program():
    with locked(BUILD / "sleepprof"):
        run("make", "-s", "-j2", "build/feed", cwd=ROOT)
    return BUILD / "feed"


@dataclass
class Thread:
    id: int
    clock: int = 0
    sleeps: int = 0
    blocked: list = field(default_factory=lambda: [0] * 5)
    # Overrides the fields of its ledger.
    ledger: dict = field(default_factory=dict)


class Stream:
    def __init__(self, window=10 * S, title="./server", knows=KNOWS_ALL):
        self.window = window
        self.lines = []
        self.frames = {}
        self.threads = []
        # Fields of the last item's struct progress.
        self.progress = {}
        self.put("begin", title=title, knows=knows, start_ns=START)

    @staticmethod
    def line(type, **members):
        return json.dumps({"type": type} | {
            name: quote(value) if isinstance(value, (str, bytes)) else value
            for name, value in members.items()})

    def put(self, type, **members):
        self.lines.append(self.line(type, **members))

    def frame(self, name, **members):
        key = name, *members.items()
        if key not in self.frames:
            self.frames[key] = len(self.frames)
            self.put("frame", name=name, **members)
        return self.frames[key]

    def stack(self, user=(), libc=(), kernel=()):
        """Root first. A frame is a name, or a number from frame()."""
        return [name if isinstance(name, int) else self.frame(name, **members)
                for names, members in ((user, {"object": "/bin/server"}),
                                       (libc, {"object": LIBC}),
                                       (kernel, {"flags": KERNEL}))
                for name in names]

    def call(self, callers, function, syscall=None, kernel=()):
        """With all the frames that a real system call has around them."""
        return (self.stack(["_start"], ["__libc_start_main"])
                + self.stack(callers, [function], [
                    "entry_SYSCALL_64_after_hwframe", "do_syscall_64",
                    f"__x64_sys_{syscall or function}", *kernel,
                    "schedule", "__schedule"]))

    def thread(self, comm="server", pid=100, tid=None, **members):
        thread = Thread(len(self.threads) + 1)
        self.threads.append(thread)
        self.put("thread", id=thread.id, comm=comm, pid=pid,
                 tid=tid or pid + thread.id - 1, **members)
        return thread

    def sleep(self, thread, stack, length, times=1, at=None, gap=0, weight=1,
              state="S", kind="blocked", waker=None, **members):
        """After the thread's last sleep, unless at says when."""
        start = thread.clock if at is None else at
        thread.clock = start + times * (length + gap)
        if kind == "blocked":
            thread.blocked[STATES.index(state)] += times * length * weight
            thread.sleeps += times * weight
        if isinstance(waker, Thread):
            members |= {"waker": waker.id, "waker_kind": WAKERS.index("task")}
        elif waker:
            members["waker_kind"] = WAKERS.index(waker)
        self.put("sleep", thread=thread.id, stack=stack,
                 kind=KINDS.index(kind),
                 state=STATES.index(state if kind == "blocked" else "R"),
                 start_ns=START + start, length_ns=length,
                 time_ns=length * weight, count=COUNT_ONE * weight,
                 repeats=times - 1, period_ns=length + gap, **members)

    def text(self):
        end = START + self.window
        ledgers = [self.line("ledger", **{
            "thread": thread.id, "from_ns": START, "to_ns": end,
            "blocked_ns": thread.blocked, "sleeps": thread.sleeps,
            "on_cpu_ns": max(self.window - sum(thread.blocked), 0),
        } | thread.ledger) for thread in self.threads]
        last = self.line("end", time_ns=end, **self.progress)
        return "\n".join([*self.lines, *ledgers, last, ""]).encode()

    def run(self, *options, env=None, status=0, prefix=(), **how):
        """Decoding is strict: a report is always valid UTF-8."""
        done = subprocess.run(
            [*prefix, feed_program(), *map(str, options)], input=self.text(),
            env={"LANG": "C.UTF-8", "PATH": os.defpath} | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how)
        assert done.returncode == status, done.stderr
        done.stdout = (done.stdout or b"").decode()
        done.stderr = done.stderr.decode()
        return done

    def tree(self, *options, **env):
        return self.run(*options, env=env).stdout

    def json(self, *options):
        return json.loads(self.run("--format", "json", *options).stdout)

    def folded(self, *options):
        lines = self.run("-f", *options).stdout.split("\n")[:-1]
        pairs = [line.rsplit(" ", 1) for line in lines]
        assert len({stack for stack, _ in pairs}) == len(pairs)
        return {stack: int(time) for stack, time in pairs}


def server():
    """A handler that waits 4 s for a lock, and the flusher that holds it."""
    stream = Stream()
    handler, flusher = stream.thread("handler"), stream.thread("flusher")
    stream.sleep(
        handler, stream.call(["main", "serve", "lookup"], "pthread_mutex_lock",
                             "futex", ["do_futex", "futex_wait"]),
        40 * MS, times=100, gap=10 * MS, object="cache_lock", waker=flusher,
        runqueue_ns=1 * MS,
        waker_stack=stream.call(["main", "flush"], "pthread_mutex_unlock",
                                "futex", ["futex_wake"]))
    stream.sleep(
        flusher, stream.call(["main", "flush"], "fsync",
                             kernel=["ext4_sync_file"]),
        20 * MS, times=50, gap=30 * MS, at=6 * S, state="D",
        object="/var/wal.log", waker="interrupt")
    return stream


def add_idle_pool(stream, workers=50):
    accept = stream.call(["worker"], "accept4", kernel=["inet_csk_accept"])
    for _ in range(workers):
        stream.sleep(stream.thread("pool"), accept, stream.window)
    return stream


def hostile():
    """Each name is a title, thread, frame, object and waker somewhere."""
    stream = Stream(title=b" ".join(HOSTILE))
    for name in HOSTILE:
        thread = stream.thread(name, command=name, cgroup=name, container=name)
        stack = stream.call([name], "pthread_mutex_lock", "futex", [name])
        stream.sleep(thread, stack, 1 * S, times=3, gap=MS, object=name,
                     waker=thread, waker_stack=stack)
        stream.put("note", text=name)
    return stream


def many_stacks(count=50_000, threads=50, depth=16):
    """Stack n takes n + 1 us, in leaf_n, under a path that its bits choose."""
    stream = Stream(window=100 * S)
    workers = [stream.thread("worker") for _ in range(threads)]
    for n in range(count):
        path = [f"step_{level}_{n >> level & 1}" for level in range(depth)]
        stream.sleep(workers[n % threads],
                     stream.call(["main", *path, f"leaf_{n}"], "fsync"),
                     (n + 1) * US, gap=10 * MS)
    return stream
