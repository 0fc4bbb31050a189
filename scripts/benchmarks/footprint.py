# SPDX-License-Identifier: GPL-2.0
"""The tool's memory over a long storm, and its time to attach to a crowd."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lib import common
from lib.guest import Guest
from lib.kernels import KERNELS
from lib.qemu import Hardware

from .frame import Options, in_guest, need_root

THREADS = 5000
# They sleep through the whole benchmark.
CROWD = str(THREADS), "600000000", "600000"

ATTACH_IN_GUEST = """
cd /dev/shm; rm -f said; mkfifo said
"$@" >said &
read -r _ <said
for backend in module bpf stock; do
    "$0" --backend $backend -p $! --duration 1s -o $backend.json || exit
done
kill $!
"""


def peak_megabytes(options: Options, seconds: int) -> float:
    """The rings are mapped into the tool, and count."""
    with subprocess.Popen(
            [options.sleepprof, "-o", options.scratch / "footprint.json", "--",
             options.build("storm.c"), str(seconds * 1000)],
            stdout=subprocess.DEVNULL) as tool:
        _, status, usage = os.wait4(tool.pid, 0)
    if status:
        raise common.Failure("sleepprof failed on the storm")
    return int(usage.ru_maxrss) * 1024 / 1e6


@contextmanager
def own_cgroup() -> Iterator[Path]:
    """As a service has. CPU-wide events then see nothing else of the host."""
    root = common.run("findmnt", "-n", "-o", "TARGET", "-t", "cgroup2").split()
    folder = Path(root[0], f"sleepprof-bench-{os.getpid()}")
    folder.mkdir()
    try:
        yield folder
    finally:
        folder.rmdir()


def threads_with_stacks(text: str) -> int:
    return len({stack["tid"] for stack in json.loads(text)["stacks"]
                if any(frame["name"] == "crowd_sleep"
                       for frame in stack["frames"])})


def attach_natively(options: Options) -> None:
    path = options.scratch / "crowd.json"
    with own_cgroup() as cgroup, subprocess.Popen(
            ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs",
             options.build("crowd.c"), *CROWD],
            stdout=subprocess.PIPE) as crowd:
        try:
            assert crowd.stdout and crowd.stdout.readline()
            began = time.time_ns()
            common.run(options.sleepprof, "-p", str(crowd.pid), "--duration",
                       "1s", "-o", path)
        finally:
            crowd.kill()
    opened = json.loads(path.read_text())["start_realtime_ns"]
    options.target(f"from start to an open window on {THREADS} threads",
                   (opened - began) / 1e9, at_most=2, unit=" s")
    options.target("threads without their stack",
                   THREADS - threads_with_stacks(path.read_text()), at_most=0)


def attach_in_guest(options: Options) -> None:
    crowd = options.build("crowd.c")
    with Guest(KERNELS["6.1"], Hardware(cpus=16)) as guest:
        in_guest(guest, "sh", "-c", ATTACH_IN_GUEST, options.sleepprof, crowd,
                 *CROWD)
        for backend in "module", "bpf", "stock":
            text = in_guest(guest, "cat", f"/dev/shm/{backend}.json")
            options.target(f"the same in a 16-CPU guest, {backend}",
                           THREADS - threads_with_stacks(text), at_most=0)


def run(options: Options) -> None:
    need_root()
    seconds = 1 if options.quick else 10
    short, long = (peak_megabytes(options, seconds * n) for n in (1, 10))
    options.target(f"peak memory over {seconds} s of storm", short,
                   at_most=40, unit=" MB")
    options.target("at ten times the duration, over that", long / short,
                   at_most=1.1)
    attach_natively(options)
    attach_in_guest(options)
