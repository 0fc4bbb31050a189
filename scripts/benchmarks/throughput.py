# SPDX-License-Identifier: GPL-2.0
"""What profiling costs a busy server, natively, beside the peers.

One load runs throughout. Each contender is switched on in turn, many times,
and is compared with the moments just before and after, so that the machine's
drift cancels. --problem chooses loads by name, such as "Redis".
"""

import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, quantiles

from lib import toolchain
from lib.archive import open_archive
from lib.common import CACHE, Word, cached

from .diagnosis_stage import Stage
from .frame import PERF_DWARF, Options, need_root, table
from .throughput_loads import LOADS, Load, rate

ROUNDS = 24
RESAMPLINGS = 2000
SLICE_SECONDS = 0.4
# From its first wait until sleepprof's first burst of stacks is over.
SETTLING_SECONDS = 0.7
LOADED = re.compile("poll|nanosleep|pause")
HOOKS = "sched_switch", "sched_waking", "sched_exit_tp"


@dataclass
class Contender:
    command: list[Word]
    settling_seconds: float = SETTLING_SECONDS
    # Sent when it has settled.
    first_signal: int = 0


Field = Callable[[Options, Load], dict[str, Contender]]


def offcputime() -> list[Word]:
    """Debian 13's, which is newer than the guests'."""
    def fill(root: Path) -> None:
        with open_archive(["trixie"], toolchain.HOST) as archive:
            archive.unpack(archive.closure(["libbpf-tools"]), root)

    usr = cached(CACHE / "libbpf-tools", ["trixie"], fill) / "usr"
    libraries = usr / "lib" / toolchain.TRIPLETS[toolchain.HOST]
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
            usr / "sbin/offcputime-libbpf"]


def sleepprof(options: Options, load: Load, *flags: str) -> list[Word]:
    return [options.sleepprof, "-o", os.devnull, "-p", str(load.pids[0]),
            "--backend", *flags]


def contenders(options: Options, load: Load) -> dict[str, Contender]:
    empty, pids = options.build("empty_hooks.c"), ",".join(map(str, load.pids))
    found = {
        "one empty BPF program": Contender([empty, HOOKS[0]], 0.1),
        "three empty ones": Contender([empty, *HOOKS], 0.1),
        "sleepprof, BPF, `--no-requests`": Contender(
            sleepprof(options, load, "bpf", "--no-requests")),
        "sleepprof, BPF": Contender(sleepprof(options, load, "bpf")),
        "sleepprof, stock": Contender(sleepprof(options, load, "stock")),
        "`offcputime`": Contender([*offcputime(), "-p", pids], 0.1),
        "perf, DWARF": Contender(
            [*PERF_DWARF, "-B", "-N", "-p", pids, "-o", os.devnull], 0.3)}
    # Of a list of pids, it traces only the first.
    if len(load.pids) > 1:
        del found["`offcputime`"]
    return found


@contextmanager
def switched_on(stage: Stage, contender: Contender) -> Iterator[None]:
    with (open(stage.folder / "log", "a") as log,
          subprocess.Popen(contender.command, stdin=subprocess.DEVNULL,
                           stdout=subprocess.DEVNULL, stderr=log) as process):
        try:
            wchan = Path(f"/proc/{process.pid}/wchan")
            while process.poll() is None and not LOADED.search(
                    wchan.read_text()):
                time.sleep(0.01)
            time.sleep(contender.settling_seconds)
            if contender.first_signal:
                process.send_signal(contender.first_signal)
            yield
            if process.poll() is not None:
                raise stage.fail(contender.command, "ended by itself")
        finally:
            process.send_signal(signal.SIGINT)


def time_slice() -> tuple[int, int]:
    start_us = time.time_ns() // 1000
    time.sleep(SLICE_SECONDS)
    return start_us, time.time_ns() // 1000


def measure(stage: Stage, load: Load, field: dict[str, Contender],
            rounds: int) -> tuple[float, dict[str, list[float]]]:
    """The answers a second with no contender, and each one's losses."""
    order = [name for _ in range(rounds)
             for name in random.sample(list(field), len(field))]
    off, on = [time_slice()], []
    for name in order:
        with switched_on(stage, field[name]):
            on.append(time_slice())
        off.append(time_slice())
    # The client's log is buffered.
    time.sleep(1)
    times = load.read_times()
    bare = [rate(times, *each) for each in off]
    losses: dict[str, list[float]] = {name: [] for name in field}
    for place, name in enumerate(order):
        losses[name].append(
            1 - rate(times, *on[place]) / mean(bare[place:place + 2]))
    return median(bare) * load.answers_a_time, losses


def with_interval(losses: Sequence[float]) -> str:
    """The median, and its middle 90% with the slices drawn again at random."""
    cuts = quantiles((median(random.choices(losses, k=len(losses)))
                      for _ in range(RESAMPLINGS)), n=20)
    return f"{median(losses):.1%} ({cuts[0]:.1%} to {cuts[-1]:.1%})"


def compare(options: Options, names: list[str], field: Field) -> None:
    need_root()
    columns = {}
    for name in names:
        with (tempfile.TemporaryDirectory(dir=options.scratch) as folder,
              Stage(options.scratch, Path(folder)) as stage,
              LOADS[name](options, stage) as load):
            bare, losses = measure(stage, load, field(options, load),
                                   3 if options.quick else ROUNDS)
        columns[f"{name}, {bare:,.0f} a second"] = losses
    table(["Loss, and its 90% interval", *columns],
          [(row, *(with_interval(each[row]) if row in each else ""
                   for each in columns.values()))
           for row in max(columns.values(), key=len)])


def run(options: Options) -> None:
    compare(options, options.choose(list(LOADS)), contenders)
