# SPDX-License-Identifier: GPL-2.0
"""The size of a recording beside perf's, and how `report` grows with it."""

import os
from pathlib import Path

from lib import common
from lib.common import Word

from .frame import PERF_DWARF, Options, table
from .postgres import Postgres

CLIENTS = 8
FORMATS = "tree", "html", "perf"
REPEATS = 5


def record(postgres: Postgres, transactions: int, path: Path,
           *profiler: Word) -> Path:
    """Every profiler sees the same work, however much it slows the server."""
    with postgres.serving(*profiler, "-o", path, "--"):
        postgres.client("pgbench", "-c", str(CLIENTS),
                        "-t", str(transactions // CLIENTS))
    return path


def report_cost(options: Options, recording: Path,
                format_name: str) -> tuple[float, float]:
    """The least CPU seconds and peak megabytes of several runs."""
    peak = options.scratch / "peak"
    costs = []
    # A child of this process would start with Python's memory as its peak.
    argv = [common.program("time"), "-f", "%M", "-o", str(peak),
            str(options.sleepprof), "report", "--format", format_name,
            "-o", os.devnull, str(recording)]
    for _ in range(REPEATS):
        child = os.posix_spawn(argv[0], argv, os.environ)
        _, status, usage = os.wait4(child, 0)
        if status:
            raise common.Failure(f"sleepprof cannot report on {recording}")
        costs.append((usage.ru_utime + usage.ru_stime,
                      int(peak.read_text()) * 1024 / 1e6))
    return min(cost[0] for cost in costs), min(cost[1] for cost in costs)


def compare_growth(options: Options, small: Path, large: Path) -> None:
    growth = large.stat().st_size / small.stat().st_size
    costs = {name: [report_cost(options, path, name)
                    for path in (small, large)] for name in FORMATS}
    table(["report", *(f"{path.stat().st_size / 1e6:.2f} MB file"
                       for path in (small, large))],
          [(name, *(f"{seconds:.3f} s, {peak:.1f} MB"
                    for seconds, peak in pair))
           for name, pair in costs.items()])
    for name, (less, more) in costs.items():
        for index, what in enumerate(("time", "memory")):
            options.target(f"{name}: growth of {what}, over that of the file",
                           more[index] / less[index] / growth, at_most=1)


def run(options: Options) -> None:
    transactions = 800 if options.quick else 8000
    postgres = Postgres(options.scratch)
    ours: list[Word] = [options.sleepprof, "record"]
    profilers: dict[str, list[Word]] = {
        "perf": [*PERF_DWARF, "--mmap-pages", "32M"],
        "sleepprof": ours,
        "sleepprof --exact": [*ours, "--exact"]}
    paths = {name: record(postgres, transactions,
                          options.scratch / f"recording-{number}", *profiler)
             for number, (name, profiler) in enumerate(profilers.items())}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    paths["perf"].unlink()

    table([f"{transactions:,} transactions", "Bytes", "Of perf's"],
          [(name, f"{size:,}", f"1/{sizes['perf'] / size:,.0f}")
           for name, size in sizes.items()])
    options.target("size of the recording, over perf's",
                   sizes["sleepprof"] / sizes["perf"], at_most=1 / 200)
    compare_growth(options, paths["sleepprof --exact"],
                   record(postgres, 10 * transactions,
                          options.scratch / "recording-large", *ours,
                          "--exact"))
