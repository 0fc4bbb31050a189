# SPDX-License-Identifier: GPL-2.0
"""The size of a recording beside perf's, how `report` grows with it, and the
memory of a run that writes a file for each interval."""

import os
import resource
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


def cost(options: Options, *arguments: Word) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one run of sleepprof."""
    # A child of this process would start with Python's memory as its peak.
    figures = options.scratch / "figures"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    common.run("time", "-f", "%M", "-o", figures, options.sleepprof,
               *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (sum(after[:2]) - sum(before[:2]),
            int(figures.read_text()) * 1024 / 1e6)


def report_cost(options: Options, recording: Path,
                format_name: str) -> tuple[float, float]:
    seconds, peaks = zip(*(
        cost(options, "report", "--format", format_name, "-o", os.devnull,
             recording) for _ in range(REPEATS)))
    return min(seconds), min(peaks)


def compare_intervals(options: Options) -> None:
    """Every process is new, and has a command line of its own."""
    def peak(processes: int) -> float:
        return cost(options, "--interval", "200ms", "-o",
                    options.scratch / "interval.pb.gz", "--", "sh", "-c",
                    f"for i in $(seq {processes}); do "
                    f"sleep 0.002$i {'0 ' * 100}; done")[1]

    few = 50 if options.quick else 500
    less, more = peak(few), peak(10 * few)
    print(f"--interval: {less:.1f} MB for {few:,} processes, {more:.1f} MB "
          f"for {10 * few:,}")
    options.target("--interval: memory at ten times the length", more / less,
                   at_most=1.1)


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
    compare_intervals(options)
