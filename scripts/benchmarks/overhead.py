# SPDX-License-Identifier: GPL-2.0
"""Guest instructions that each profiler adds to a sleep of a ping-pong, to a
TCP round trip, and to a program that only computes.

--problem chooses rows by name, such as "bpf, -p", or "TCP*" for the round
trip. A target is judged if its rows were measured.
"""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from lib.common import ROOT, say
from lib.guest import Guest
from lib.kernels import KERNELS
from lib.qemu import Hardware

from .frame import PERF_DWARF, PERF_RECORD, Options, clocks, in_guest, table
from .on_cpu import ROWS, on_cpu_costs

REPORT = "/dev/shm/report.json"
IDLE_ROUNDS = 11
# Its search for build ids, at exit, is slow and would not be counted.
PERF_OUTPUT = ["-B", "-N", "-o", "/dev/shm/perf.data", "--"]
PERF_POINTERS = [*PERF_RECORD, "-g", "-e", "sched:sched_switch"]

# A guest nanosecond is an instruction, except that an idle guest skips ahead.
# So this reads the time that tasks have had on the CPU. The idle time in
# /proc/stat will not do: it can be a quarter of a second off.
TIMED = """
busy() { awk '$1 == "cpu0" { print $8 }' /proc/schedstat; }
rm -f /dev/shm/perf.data*
began=$(busy)
%s
echo "clock busy $(($(busy) - began)) 1"
"""
# The profiler attaches while the workload waits, and is done when it is.
ATTACHED = """
cd /dev/shm; rm -f go said; mkfifo go said
sleep 100000 & stranger=$!
%s wait <go >said & workload=$!
exec 3>go 4<said
read -r pids <&4
%s >/dev/null & profiler=$!
until grep -qE 'poll|nanosleep' /proc/$profiler/wchan; do
    kill -0 $profiler || exit; sleep 0.5
done
sleep 1
echo >&3
cat <&4; wait $workload
kill -INT $profiler 2>/dev/null; wait $profiler; kill $stranger
"""
# By kernel: our share of offcputime's cost, and what a stranger may pay.
LIMITS = {"6.1": (1 / 8, 850), "latest": (1 / 10, 550)}
PYTHON = f"/usr/bin/python3 -S {ROOT}/tests/workloads/pingpong.py"
CROWDED = "Python with 1,000 threads"
LANGUAGES = {"Python": f"env IDLE_THREADS=10 {PYTHON}",
             CROWDED: f"env IDLE_THREADS=1000 {PYTHON}"}
IDLE = "module loaded, no listener"
# Two runs of one case differ by a few instructions.
NOISE = 10


@dataclass
class Case:
    profiler: str
    attaches: bool = False
    # sleepprof begins with a burst of stacks, so its runs are long.
    ours: bool = False

    def script(self, pingpong: Path | str, rounds: int) -> str:
        workload = f"{pingpong} {rounds}"
        if self.attaches:
            return TIMED % (ATTACHED % (workload, self.profiler))
        return TIMED % f"{self.profiler} {workload} || exit"


def cases(options: Options) -> dict[str, Case]:
    tool = f"{shlex.quote(str(options.sleepprof))} -o {REPORT} --backend"
    found = {
        "offcputime": Case("offcputime", attaches=True),
        "perf, frame pointers": Case(
            shlex.join([*PERF_POINTERS, *PERF_OUTPUT])),
        "perf, DWARF": Case(
            shlex.join([*PERF_DWARF, *PERF_OUTPUT])),
        "stock": Case(f"{tool} stock --", ours=True)}
    for name in "module", "bpf":
        found |= {
            name: Case(f"{tool} {name} --", ours=True),
            f"{name}, -p": Case(f"{tool} {name} -p $pids", True, True),
            f"{name}, --wakers": Case(f"{tool} {name} --wakers --", ours=True),
            f"{name}, no target": Case(f"{tool} {name} -p $stranger", True)}
    return found


def language_cases(options: Options, language: str) -> dict[str, Case]:
    return {f"{language}, {name}": cases(options)[name]
            for name in ("offcputime", "module", "bpf")}


def pingpong_names(options: Options) -> list[str]:
    return [IDLE, *cases(options), *(
        name for each in LANGUAGES for name in language_cases(options, each))]


def round_trip_cases(options: Options) -> dict[str, Case]:
    tool = f"{shlex.quote(str(options.sleepprof))} -o {REPORT} --backend"
    server, client = "-p ${pids%,*}", "-p ${pids#*,}"
    found = {"TCP server, offcputime": Case(f"offcputime {server}", True)}
    for side, target in ("server", server), ("client", client):
        for name in "module", "bpf":
            for flag in "", "--no-requests":
                found[", ".join(filter(None, (f"TCP {side}", name, flag)))] = (
                    Case(f"{tool} {name} {target} {flag}", True, True))
    return found


def per_sleep(guest: Guest, script: str) -> tuple[float, float]:
    """Instructions while the workload ran, and all that the script took."""
    times, counts = clocks(in_guest(guest, "sh", "-c", script))
    return times["rounds"] / counts["rounds"], times["busy"] / counts["rounds"]


def bare_and_idle(guest: Guest, script: str) -> tuple[float, float]:
    """A sleep with no module, and what one with no listener adds."""
    bare: list[float] = []
    idle: list[float] = []

    # In turns, as single runs differ by up to 20 and drift after the boot.
    for _ in range(IDLE_ROUNDS):
        in_guest(guest, "rmmod", "sleepprof")
        bare.append(per_sleep(guest, script)[0])
        in_guest(guest, "insmod", guest.environment["SLEEPPROF_KO"])
        idle.append(per_sleep(guest, script)[0])
    return median(bare), median(idle) - median(bare)


def whole_share(guest: Guest) -> str:
    report = json.loads(in_guest(guest, "cat", REPORT))
    total = sum(stack["time_ns"] for stack in report["stacks"])
    return f"{report['whole_stacks_ns'] / total:.1%}" if total else ""


def round_counts(options: Options) -> tuple[int, int]:
    """For a peer, and for sleepprof."""
    return (10_000, 30_000) if options.quick else (25_000, 500_000)


def language_costs(options: Options, guest: Guest, language: str,
                   pingpong: str) -> dict[str, float]:
    """For the same ping-pong in another language, given as a command."""
    chosen = {name: case
              for name, case in language_cases(options, language).items()
              if options.chooses(name)}
    if not chosen:
        return {}
    short, long = round_counts(options)
    # The first run fills the page cache.
    bare = [per_sleep(guest, Case("").script(pingpong, short // 5))[0]
            for _ in range(2)][-1]
    in_guest(guest, options.sleepprof, "--", *pingpong.split(), "100")
    return {name: per_sleep(guest, case.script(
        pingpong, long // 2 if case.ours else short))[0] - bare
        for name, case in chosen.items()}


def pingpong_costs(options: Options, guest: Guest,
                   kernel: str) -> dict[str, float]:
    if not any(map(options.chooses, pingpong_names(options))):
        return {}
    pingpong = options.build("pingpong.c")
    short, long = round_counts(options)
    alone = Case("").script(pingpong, short // 5)
    costs: dict[str, float] = {}
    rows = []

    bare, costs[IDLE] = bare_and_idle(guest, alone)
    rows.append((IDLE, f"{costs[IDLE]:.0f}", "", ""))
    # Fills the page cache.
    in_guest(guest, options.sleepprof, "--", pingpong, "100")

    for name, case in cases(options).items():
        if not options.chooses(name):
            continue
        during, overall = (cost - bare for cost in per_sleep(
            guest, case.script(pingpong, long if case.ours else short)))
        costs[name] = during
        say(f"{kernel}, {name}: {costs[name]:,.0f}")
        rows.append((name, f"{during:,.0f}",
                     f"{(overall - during) * 2 * long / 1e6:,.0f} million"
                     if case.ours else "",
                     whole_share(guest) if case.ours else ""))
    for language, command in LANGUAGES.items():
        found = language_costs(options, guest, language, command)
        costs |= found
        rows += [(name, f"{found[name]:,.0f}", "", "") for name in found]

    print(f"Linux {KERNELS[kernel].release}: a sleep alone takes "
          f"{bare:,.0f} instructions.\n")
    table(["Profiler", "Added while it runs", "Start-up and report",
           "Whole stacks"], rows)
    return costs


def per_round_trip(guest: Guest, script: str) -> tuple[float, float]:
    """The mean, and the median, which has the hooks' cost and little else."""
    times, counts = clocks(in_guest(guest, "sh", "-c", script))
    return times["rounds"] / counts["rounds"], times["median"]


def requests_counted(guest: Guest) -> int:
    report = json.loads(in_guest(guest, "cat", REPORT))
    return sum(each["requests"] for each in report.get("endpoints", []))


def round_trip_costs(options: Options, guest: Guest,
                     kernel: str) -> dict[str, float]:
    chosen = {name: case for name, case in round_trip_cases(options).items()
              if options.chooses(name)}
    if not chosen:
        return {}
    program = options.build("round_trip.c")
    # Or the kernel would load it in the middle of the first row that asks.
    in_guest(guest, "modprobe", "tcp_diag")
    short, long = (3_000, 9_000) if options.quick else (6_000, 30_000)
    # By the rows' own script, with sleep for a profiler. A plain run in a new
    # guest takes some 570 instructions more, which would flatter every row.
    bare, bare_median = per_round_trip(
        guest, Case("sleep 5", attaches=True).script(program, short))
    costs, rows, unseen = {}, [], []
    for name, case in chosen.items():
        # Only its median is wanted, and that needs no long run.
        is_client = name.startswith("TCP client")
        rounds = long if case.ours and not is_client else short
        mean, middle = per_round_trip(guest, case.script(program, rounds))
        costs[name] = mean - bare
        costs[f"{name}, median"] = middle - bare_median
        say(f"{kernel}, {name}: median {middle - bare_median:,.0f}")
        counted = requests_counted(guest) if case.ours else 0
        rows.append((name, "" if is_client else f"{costs[name]:,.0f}",
                     f"{middle - bare_median:,.0f}", f"{rounds:,}",
                     f"{counted:,}" if case.ours else ""))
        if name in ("TCP server, module", "TCP server, bpf"):
            unseen.append(100 * abs(1 - counted / rounds))

    print(f"Linux {KERNELS[kernel].release}: a round trip alone takes "
          f"{bare:,.0f} instructions.\n")
    table(["Target and profiler", "Added while it runs", "Added to the median",
           "Round trips", "Requests counted"], rows)
    if unseen:
        options.target("round trips not counted as requests", max(unseen),
                       at_most=1, unit="%")
    return costs


def judge(options: Options, kernel: str, costs: dict[str, float]) -> None:
    def share(name: str, peer: str, limit: float) -> None:
        if name in costs and peer in costs:
            options.target(f"{name} over {peer}", costs[name] / costs[peer],
                           at_most=limit)

    def added(name: str, limit: float) -> None:
        if name in costs:
            options.target(f"{name}, instructions", costs[name], at_most=limit)

    added(IDLE, NOISE)
    ours, stranger = LIMITS.get(kernel, LIMITS["6.1"])
    for name in "module", "bpf":
        share(name, "offcputime", ours)
        share(f"{name}, -p", "offcputime", ours)
        share(f"{name}, --wakers", "offcputime", 1 / 2)
        share(f"Python, {name}", "Python, offcputime", 1 / 4)
        share(f"{CROWDED}, {name}", f"Python, {name}", 1.1)
        added(f"{name}, no target", stranger)
        share(f"TCP server, {name}", "TCP server, offcputime", 1 / 4)
        on, off = (costs.get(f"TCP client, {name}{flag}, median")
                   for flag in ("", ", --no-requests"))
        if on is not None and off is not None:
            options.target(f"TCP client, {name}, instructions for requests",
                           on - off, at_most=NOISE)
    share("stock", "perf, DWARF", 1 / 3)


def run(options: Options) -> None:
    options.choose([*pingpong_names(options), *round_trip_cases(options),
                    *ROWS])
    for kernel in options.kernels:
        with Guest(KERNELS[kernel], Hardware(icount=True)) as guest:
            costs = (pingpong_costs(options, guest, kernel)
                     | round_trip_costs(options, guest, kernel))
            on_cpu_costs(options, guest)
        judge(options, kernel, costs)
        print()
