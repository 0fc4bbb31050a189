# SPDX-License-Identifier: GPL-2.0
"""Attaching to a running workload, with no guess at how long that takes."""

import json
import shlex

from harness.machines import Profile

# The tool polls only once its window is open.
AWAIT_WINDOW = "await poll /proc/$tool/wchan $tool\n"
SCRIPT = """
cd "$(mktemp -d -p /dev/shm)" && trap 'kill -9 $pid; rm -r "$PWD"' EXIT
mkfifo input
{workload} <input >output & pid=$!
exec 3>input
await() {{
    until grep -qs "$1" "$2"; do kill -0 "$3" || exit; sleep 0.05; done
}}
await ready output $pid
{before}
{tool} {options} & tool=$!
{during}
wait $tool; status=$?
cat output
exit $status
"""


def words(argv):
    return shlex.join(map(str, argv))


def attach(machine, workload, options="-p $pid", *, before="",
           during="sleep 0.5; kill -INT $tool", **run_options):
    """Start workload, and the tool once it has printed "ready".

    The shell text may use $pid and $tool, and write to the workload's standard
    input on descriptor 3. The result's stdout is the workload's.
    """
    report = machine.stage.scratch() / "profile.json"
    tool = [machine.sleepprof, "--backend", machine.backend, "-o", report]
    # With nothing to do in it, a short window may pass unseen.
    if during:
        during = AWAIT_WINDOW + during
    done = machine.run(SCRIPT.format(
        workload=words(workload), tool=words(tool), options=options,
        before=before, during=during), check=True, **run_options)
    return Profile(json.loads(report.read_text()), done.stdout, done.stderr)
