# SPDX-License-Identifier: GPL-2.0
"""What profiling costs PostgreSQL, natively, beside perf."""

from statistics import median

from lib.common import Word

from .frame import PERF_DWARF, Options, table
from .postgres import Postgres


def run(options: Options) -> None:
    rounds, seconds = (2, 2) if options.quick else (30, 5)
    postgres = Postgres(options.scratch)
    output = options.scratch / "throughput.json"
    profilers: dict[str, list[Word]] = {
        "none": [],
        "sleepprof": [options.sleepprof, "-o", output, "--"],
        "perf": [*PERF_DWARF, "-o", output, "--"]}
    names = list(profilers)
    rates: dict[str, list[float]] = {name: [] for name in names}

    for number in range(rounds):
        # Each takes every place in the order.
        for name in names[number % 3:] + names[:number % 3]:
            with postgres.serving(*profilers[name]):
                rates[name].append(postgres.pgbench(seconds))
            output.unlink(missing_ok=True)

    lost = {name: 1 - median(rates[name]) / median(rates["none"])
            for name in names}
    table(["Profiler", "Median tps", "Range", "Lost"],
          [(name, f"{median(values):,.0f}",
            f"{min(values):,.0f} to {max(values):,.0f}", f"{lost[name]:.1%}")
           for name, values in rates.items()])
    options.target("throughput lost, over what perf loses",
                   lost["sleepprof"] / max(lost["perf"], 1e-9), at_most=1 / 3)
