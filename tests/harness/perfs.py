# SPDX-License-Identifier: GPL-2.0
"""The two ends of the range of perf releases whose files we read."""

import re
from collections import Counter

from lib.archive import open_archive
from lib.common import CACHE, cached, program

SUITES = "trixie", "trixie-backports"
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def fetch_current(root):
    with open_archive(SUITES, "amd64") as archive:
        archive.unpack([package for package in archive.closure(["linux-perf"])
                        if package.startswith(("lib", "linux-", "zlib"))],
                       root)


def perf_command(release):
    """The words that run Debian 12's perf ("6.1") or the "current" one."""
    if release == "6.1":
        return [program("perf")]
    root = cached(CACHE / "perf", SUITES, fetch_current)
    # It needs its own release's libc, and its children must not get that.
    return [str(root / LIBRARIES / "ld-linux-x86-64.so.2"), "--library-path",
            str(root / LIBRARIES), str(root / "usr/bin/perf")]


def perf_times(machine, perf, path, piped=False):
    """From `perf report`: the time of each comm, under each symbol, and in
    all (under None)."""
    command = (f"{perf} report -f --stdio --no-children --no-inline "
               "--show-total-period --sort comm "
               "-g folded,0,caller,function,period -i")
    text = machine.run(f"cat {path} | {command} -" if piped
                       else f"{command} {path}", check=True).stdout
    times = Counter()
    for period, comm in re.findall(r"^ +[\d.]+% +(\d+) +(\S+)", text, re.M):
        times.update({comm: int(period), None: int(period)})
    for period, chain in re.findall(r"^(\d+) (.*)", text, re.M):
        times.update(dict.fromkeys(chain.split(";"), int(period)))
    return times
