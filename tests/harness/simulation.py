# SPDX-License-Identifier: GPL-2.0
"""Running the tool on the simulated kernel of tests/simulation/."""

import json
import math

from harness.stacks import names
from harness.timing import MS

US, SECOND = MS // 1000, 1000 * MS
S, D = 1, 2


def site(state, mean_ns, weight, from_ns=0, until_ns=1000 * SECOND,
         phase=(0, 0), threads=range(4096)):
    """phase is an offset and a length in each period_ns."""
    return "site=" + ",".join(map(str, (state, mean_ns, weight, from_ns,
                                        until_ns, *phase, threads.start,
                                        threads.stop)))


CALM = site(S, 20 * MS, 1), site(D, 5 * MS, 1)
# 35,000 sleeps a second, and a third of the time in each site.
STORM = site(S, 30 * US, 1000), site(S, 300 * US, 100), site(D, 3 * MS, 10)


def simulator(host, tool, folder, backend):
    """The function gives the report in a.json, if any, and the truth."""
    def run(sites, *options, output="a.json", **settings):
        settings = {"seed": 1, "length_ns": 2 * SECOND, "run_ns": 20 * US,
                    "threads": 4, **settings}
        done = host.run(
            [tool, *options, "--no-requests", "--backend", backend, "-o",
             output, "--", *sites,
             *(f"{name}={value}" for name, value in settings.items())],
            cwd=folder, check=True)
        path = folder / "a.json"
        return (json.loads(path.read_text()) if path.exists() else None,
                json.loads(done.stdout) | {"stderr": done.stderr})
    return run


def at(result, index):
    return [stack for stack in result["stacks"]
            if f"site_{index}" in names(stack, kernel=True)]


def error(stacks):
    return math.hypot(*(stack["error_ns"] for stack in stacks))
