# SPDX-License-Identifier: GPL-2.0
"""Guest instructions that each profiler adds to a sleep of a ping-pong."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from lib.common import say
from lib.guest import Guest
from lib.kernels import KERNELS
from lib.qemu import Hardware

from .frame import PERF_DWARF, PERF_RECORD, Options, clocks, in_guest, table

REPORT = "/dev/shm/report.json"
PERF_DATA = "/dev/shm/perf.data"
PERF_POINTERS = [*PERF_RECORD, "-g", "-e", "sched:sched_switch"]

# A guest nanosecond is an instruction, except that an idle guest skips ahead.
# /proc/stat counts idle time and I/O wait in hundredths of a second.
TIMED = """
busy() {
    read -r _ _ _ _ idle iowait _ </proc/stat
    echo $(($(date +%%s%%N) - (idle + iowait) * 10000000))
}
rm -f /dev/shm/perf.data*
began=$(busy)
%s
echo "clock busy $(($(busy) - began)) 1"
"""
# The profiler attaches while the workload waits, and is done when it is.
ATTACHED = """
cd /dev/shm; rm -f go said; mkfifo go said
%s wait <go >said & workload=$!
exec 3>go 4<said
read -r pids <&4
%s >/dev/null & profiler=$!
until grep -qE 'poll|nanosleep' /proc/$profiler/wchan; do
    kill -0 $profiler || exit; sleep 0.5
done
echo >&3
cat <&4; wait $workload
kill -INT $profiler 2>/dev/null; wait $profiler
"""


@dataclass
class Case:
    profiler: str
    attaches: bool = False
    # sleepprof's start-up counts against it, so its runs are the long ones.
    ours: bool = False

    def script(self, pingpong: Path, rounds: int) -> str:
        workload = f"{pingpong} {rounds}"
        if self.attaches:
            return TIMED % (ATTACHED % (workload, self.profiler))
        return TIMED % f"{self.profiler} {workload} || exit"


def cases(options: Options) -> dict[str, Case]:
    tool = f"{shlex.quote(str(options.sleepprof))} -o {REPORT}"
    return {
        "offcputime": Case("offcputime", attaches=True),
        "perf, frame pointers": Case(
            shlex.join([*PERF_POINTERS, "-o", PERF_DATA, "--"])),
        "perf, DWARF": Case(
            shlex.join([*PERF_DWARF, "-o", PERF_DATA, "--"])),
        "module": Case(f"{tool} --", ours=True),
        "module, -p": Case(f"{tool} -p $pids", attaches=True, ours=True),
        "module, --min 1ms": Case(f"{tool} --min 1ms --", ours=True),
        "module, --wakers": Case(f"{tool} --wakers --", ours=True),
        "stock": Case(f"{tool} --backend stock --", ours=True)}


def bare_cost(guest: Guest, pingpong: Path, rounds: int) -> float:
    """A sleep's instructions by the workload's own clock."""
    times, counts = clocks(in_guest(guest, pingpong, str(rounds)))
    return times["rounds"] / counts["rounds"]


def added(guest: Guest, script: str, bare: float) -> tuple[float, int]:
    """All the instructions beyond the workload's own, and its sleeps."""
    times, counts = clocks(in_guest(guest, "sh", "-c", script))
    return times["busy"] - bare * counts["rounds"], counts["rounds"]


def whole_share(guest: Guest) -> str:
    report = json.loads(in_guest(guest, "cat", REPORT))
    total = sum(stack["time_ns"] for stack in report["stacks"])
    return f"{report['whole_stacks_ns'] / total:.1%}" if total else ""


def measure(options: Options, kernel: str) -> dict[str, float]:
    pingpong = options.build("pingpong.c")
    short, long = (10_000, 30_000) if options.quick else (50_000, 500_000)
    costs, rows = {}, []
    cached: set[str] = set()

    with Guest(KERNELS[kernel], Hardware(icount=True)) as guest:
        in_guest(guest, "rmmod", "sleepprof")
        bare = bare_cost(guest, pingpong, short)
        in_guest(guest, "insmod", guest.environment["SLEEPPROF_KO"])
        costs["idle"] = bare_cost(guest, pingpong, short) - bare
        rows.append(("module loaded, no listener", f"{costs['idle']:.0f}",
                     "", ""))

        for name, case in cases(options).items():
            # A program's first run fills the page cache.
            program = case.profiler.split()[0]
            for _ in range(1 if program in cached else 2):
                start_up, _ = added(guest, case.script(pingpong, 1), bare)
            cached.add(program)
            total, sleeps = added(
                guest, case.script(pingpong, long if case.ours else short),
                bare)
            costs[name] = (total - (0 if case.ours else start_up)) / sleeps
            say(f"{kernel}, {name}: {costs[name]:,.0f}")
            rows.append((name, f"{costs[name]:,.0f}",
                         f"{start_up / sleeps:,.0f}" if case.ours else "",
                         whole_share(guest) if case.ours else ""))

    print(f"Linux {KERNELS[kernel].release}: a sleep alone takes "
          f"{bare:,.0f} instructions.\n")
    table(["Profiler", "Added per sleep", "Of that, start-up",
           "Whole stacks"], rows)
    return costs


def run(options: Options) -> None:
    for kernel in options.kernels:
        costs = measure(options, kernel)
        # Two runs of the workload alone differ by a few instructions.
        options.target("idle module, instructions", costs["idle"], at_most=10)
        for name, peer, limit in (("module", "offcputime", 1 / 4),
                                  ("module, -p", "offcputime", 2 / 5),
                                  ("module, --min 1ms", "offcputime", 1 / 4),
                                  ("module, --wakers", "offcputime", 1 / 2),
                                  ("stock", "perf, DWARF", 1 / 3)):
            options.target(f"{name} over {peer}", costs[name] / costs[peer],
                           at_most=limit)
        print()
