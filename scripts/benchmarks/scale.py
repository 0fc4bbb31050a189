# SPDX-License-Identifier: GPL-2.0
"""Whether any subcommand or format grows faster than its input.

Each input is recorded small and large. --problem chooses "threads", "seconds"
or "requests", and --judge FOLDER times the recordings there instead.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lib import common
from lib.common import Failure

from .diagnosis_stage import Stage
from .frame import Options, need_root, table
from .recording import cost
from .request_window import window
from .walks import cpu_seconds

FORMATS = ("tree", "folded", "json", "html", "pprof", "trace", "perf",
           "prometheus")
# CPU seconds and peak megabytes.
Costs = dict[str, tuple[float, float]]


def usage(pid: int) -> tuple[float, float]:
    status = Path(f"/proc/{pid}/status").read_text()
    return cpu_seconds(pid), int(status.split("VmHWM:")[1].split()[0]) / 1000


def top_cost(options: Options, *arguments: str) -> tuple[float, float]:
    """It needs a terminal."""
    top = shlex.join(["env", "TERM=xterm", str(options.sleepprof), "top",
                      *arguments])
    return cost(replace(options, sleepprof=Path("script")), "-qec", top,
                os.devnull)


def record_crowd(options: Options, recording: Path, threads: int,
                 sleep_ms: int, seconds: int) -> Costs:
    argv = [str(options.build("crowd.c")), str(threads), f"{sleep_ms}000",
            f"{seconds + 600}000"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as crowd:
        try:
            if not crowd.stdout or not crowd.stdout.readline():
                raise Failure(f"cannot start {threads} threads")
            attach = "-p", str(crowd.pid), "--duration", f"{seconds}s"
            return {
                "`record`": cost(options, "record", *attach, "-o", recording),
                "a live report": cost(options, *attach, "-o", os.devnull),
                "`top`": top_cost(options, *attach)}
        finally:
            crowd.kill()


def record_threads(options: Options, recording: Path, count: int) -> Costs:
    return record_crowd(options, recording, count, 1000, 5)


def record_seconds(options: Options, recording: Path, count: int) -> Costs:
    return record_crowd(options, recording, 20, 20, count)


def record_requests(options: Options, recording: Path, count: int) -> Costs:
    with (tempfile.TemporaryDirectory(dir=options.scratch) as folder,
          Stage(options.scratch, Path(folder)) as stage):
        port = str(stage.port)
        pid = stage.listening(stage.port, "redis-server", "--bind",
                              "127.0.0.1", "--port", port, "--save", "",
                              "--logfile", "log")
        with window(stage, pid, recording, options.sleepprof) as tool:
            common.run("redis-benchmark", "-p", port, "-t", "incr", "-c", "8",
                       "-n", str(count))
            costs = {"`record`": usage(tool)}
    return costs


INPUTS: dict[str, tuple[Callable[[Options, Path, int], Costs], int, int]] = {
    "threads": (record_threads, 10, 10_000),
    "seconds": (record_seconds, 1, 30),
    "requests": (record_requests, 100, 1_000_000)}


def read_costs(options: Options, recording: Path) -> Costs:
    output = "-o", options.scratch / "output"
    return {
        **{f"`report`, {name}": cost(options, "report", "--format", name,
                                     *output, recording)
           for name in FORMATS},
        **{f"`diff`, {name}": cost(options, "diff", "--format", name, *output,
                                   recording, recording)
           for name in ("tree", "html")}}


def show(columns: dict[str, Costs]) -> None:
    def cell(costs: Costs, row: str) -> str:
        return (f"{1000 * costs[row][0]:,.0f} ms, {costs[row][1]:.0f} MB"
                if row in costs else "")

    rows = dict.fromkeys(row for costs in columns.values() for row in costs)
    table(["CPU time and peak memory", *columns],
          [(row, *(cell(costs, row) for costs in columns.values()))
           for row in rows])


def run(options: Options) -> None:
    if options.judge:
        show({path.name: read_costs(options, path)
              for path in sorted(options.judge.glob("*.rec"))})
        return
    need_root()
    columns, growth = {}, {}
    for name in options.choose(list(INPUTS)):
        record, *sizes = INPUTS[name]
        for size in sizes:
            recording = (options.keep or options.scratch) / f"{size}{name}.rec"
            columns[f"{size:,} {name}"] = (record(options, recording, size)
                                           | read_costs(options, recording))
        small, large = (columns[f"{size:,} {name}"] for size in sizes)
        growth[name] = max(
            large[row][i] / small[row][i] for row in small for i in (0, 1)
        ) * sizes[0] / sizes[1]
    show(columns)
    for name, worst in growth.items():
        options.target(f"worst growth, over that of the {name}", worst,
                       at_most=1)
