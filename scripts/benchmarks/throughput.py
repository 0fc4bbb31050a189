# SPDX-License-Identifier: GPL-2.0
"""What profiling costs PostgreSQL, natively, beside perf."""

import random
from collections.abc import Sequence
from itertools import cycle, islice, permutations
from statistics import median, quantiles

from lib.common import Word

from .frame import PERF_DWARF, Options, table
from .postgres import Postgres

RESAMPLINGS = 2000

# Transactions a second, by profiler.
Round = dict[str, float]


def loss(rounds: Sequence[Round], name: str) -> float:
    """Each run is compared within its round, so a machine's drift cancels."""
    return 1 - median(rates[name] / rates["none"] for rates in rounds)


def interval(rounds: Sequence[Round], name: str) -> str:
    """The middle 90% of loss(), with the rounds drawn again at random."""
    cuts = quantiles((loss(random.choices(rounds, k=len(rounds)), name)
                      for _ in range(RESAMPLINGS)), n=20)
    return f"{cuts[0]:.1%} to {cuts[-1]:.1%}"


def measure(options: Options) -> list[Round]:
    # A long run is about as noisy as a short one, so there are many short.
    count, seconds = (2, 2) if options.quick else (24, 3)
    postgres = Postgres(options.scratch)
    output = options.scratch / "throughput.json"
    profilers: dict[str, list[Word]] = {
        "none": [],
        **{name: [options.sleepprof, "--backend", name, "-o", output, "--"]
           for name in ("bpf", "stock")},
        "perf": [*PERF_DWARF, "-o", output, "--"]}
    rounds: list[Round] = []

    # In every order, as a run may suffer from the one before.
    for order in islice(cycle(permutations(profilers)), count):
        rounds.append({})
        for name in order:
            with postgres.serving(*profilers[name]):
                rounds[-1][name] = postgres.pgbench(seconds)
            output.unlink(missing_ok=True)
    return rounds


def run(options: Options) -> None:
    rounds = measure(options)
    table(["Profiler", "Median tps", "Loss in the median round",
           "Its 90% interval"],
          [(name, f"{median(each[name] for each in rounds):,.0f}",
            f"{loss(rounds, name):.1%}", interval(rounds, name))
           for name in rounds[0]])
