# SPDX-License-Identifier: GPL-2.0
"""Putting a workload and the tool's window in order, by pipes."""

import json
import shlex

from harness.runners import Profile

# A recording's first block is written when the window opens.
SCRIPT = """
folder=$(mktemp -d -p /dev/shm) && cd "$folder" || exit
trap 'kill -9 $pid $tool; rm -r "$folder"' EXIT
mkfifo input output recording
{workload} <input >output & pid=$!
exec 3>input 4<output
await() {{
    while read -r line <&4; do
        printf '%s\\n' "$line"
        case $line in *"$1"*) return; esac
    done
    echo "the workload ended before it printed $1" >&2
    exit 1
}}
await ready
{before}
{tool} {options} >recording & tool=$!
exec 5<recording
[ "$(head -c 1 <&5 | wc -c)" = 1 ] || exit
cat <&5 >/dev/null &
{during}
wait $tool; status=$?
kill -9 $pid 2>/dev/null
pid= tool=
trap 'rm -r "$folder"' EXIT
cat <&4
exit $status
"""
OUTLIVE = """{ sh -c 'echo $$; exec "$@"' sh "$@" & } | sed "/^$0\\$/q" """


def words(argv):
    return shlex.join(map(str, argv))


def attach(machine, workload, options="-p $pid", *, before="",
           during="kill -INT $tool", **run_options):
    """Start workload, and the tool once it has printed "ready".

    The shell text `during` runs once the window is open. It may use $pid and
    $tool, write to the workload's standard input on descriptor 3, and `await
    WORD` in its output. The result's stdout is the workload's.
    """
    report = machine.stage.scratch() / "profile.json"
    tool = [machine.sleepprof, "record", "--backend", machine.backend,
            "-o", "-", "--report", report]
    done = machine.run(SCRIPT.format(
        workload=words(workload), tool=words(tool), options=options,
        before=before, during=during), check=True, **run_options)
    return Profile(json.loads(report.read_text()), done.stdout, done.stderr)


def outlive(machine, workload, last_line):
    """Launch workload, and close the window when it has printed last_line.

    It must then wait to be killed. The result's stdout starts with its pid.
    """
    done = machine.profile("--", "sh", "-c", OUTLIVE, last_line, *workload)
    machine.run(["kill", "-9", done.stdout.split()[0]], check=True)
    assert done.stdout.splitlines()[-1] == last_line
    return done
