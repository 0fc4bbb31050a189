# SPDX-License-Identifier: GPL-2.0
"""What profiling costs PostgreSQL, natively, beside perf."""

import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice, permutations
from statistics import median, quantiles

from lib.common import Word

from .frame import PERF_DWARF, Options, table
from .postgres import Postgres

RESAMPLINGS = 2000

# Transactions a second, by profiler.
Round = dict[str, float]
Loss = Callable[[Sequence[Round], str], float]


def loss_of_medians(rounds: Sequence[Round], name: str) -> float:
    return 1 - (median(rates[name] for rates in rounds)
                / median(rates["none"] for rates in rounds))


def median_loss(rounds: Sequence[Round], name: str) -> float:
    """Each run is compared within its round, so a machine's drift cancels."""
    return 1 - median(rates[name] / rates["none"] for rates in rounds)


def over_perf(loss: Loss, rounds: Sequence[Round]) -> float:
    return loss(rounds, "sleepprof") / max(loss(rounds, "perf"), 1e-9)


def interval(loss: Loss, rounds: Sequence[Round]) -> str:
    """The middle 90% of over_perf(), with the rounds drawn again at random."""
    cuts = quantiles((over_perf(loss, random.choices(rounds, k=len(rounds)))
                      for _ in range(RESAMPLINGS)), n=20)
    return f"{cuts[0]:.2f} to {cuts[-1]:.2f}"


def measure(options: Options) -> list[Round]:
    # A long run is about as noisy as a short one, so there are many short.
    count, seconds = (2, 2) if options.quick else (84, 4)
    postgres = Postgres(options.scratch)
    output = options.scratch / "throughput.json"
    profilers: dict[str, list[Word]] = {
        "none": [],
        "sleepprof": [options.sleepprof, "-o", output, "--"],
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
    rates = {name: [each[name] for each in rounds] for name in rounds[0]}
    losses: dict[str, Loss] = {"of the medians": loss_of_medians,
                               "in the median round": median_loss}

    table(["Profiler", "Median tps", "Range",
           *(f"Loss {how}" for how in losses)],
          [(name, f"{median(values):,.0f}",
            f"{min(values):,.0f} to {max(values):,.0f}",
            *(f"{loss(rounds, name):.1%}" for loss in losses.values()))
           for name, values in rates.items()])
    for how, loss in losses.items():
        options.target(f"loss {how}, over perf's "
                       f"(90% interval {interval(loss, rounds)})",
                       over_perf(loss, rounds), at_most=1 / 3)
