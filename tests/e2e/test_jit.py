# SPDX-License-Identifier: GPL-2.0
"""Generated code is named by its perf map file, however that was written."""

from pathlib import Path

import pytest

from harness.attach import outlive
from harness.stacks import all_names, notes, whole_through

NAMELESS = "[generated code]"
# The last command: the workload is still there whenever the profiler looks.
STAY = "kill -STOP $PPID; echo stopped"


def listing(text):
    return f'printf "{text}" >>$MAP'


@pytest.fixture
def run(host, build):
    def profile(command):
        done = outlive(host, [build("jit.c"), command, STAY], "stopped")
        Path(f"/tmp/perf-{done.stdout.split()[0]}.map").unlink(missing_ok=True)
        return done.report
    return profile


def test_named_though_the_map_is_removed(timed, build):
    done = timed.profile("--", build("jit.c"),
                         listing(r"$ADDRESS 20 compiled\n"), "rm $MAP")
    whole_through(done.report, "main", "compiled", "callback")
    assert "perf-PID.map" not in notes(done.report)


@pytest.mark.parametrize("text", [
    r"$ADDRESS 20 Lazy: a b\r\n",
    r"\n\r\n  \n$ADDRESS 20 Lazy: a b\n\n",
    r"0x0000$ADDRESS 0X00000020 Lazy: a b\n",
    r"\357\273\277 $ADDRESS\t20  Lazy: a b \n",
    r"nonsense\n1 2\nffffffffffffffff 9 x\n$ADDRESS 20 Lazy: a b\n",
    r"$ADDRESS 20 Lazy: a b",
], ids=["crlf", "blank", "prefix", "spacing", "junk", "unended"])
def test_spellings(run, text):
    whole_through(run(listing(text)), "main", "Lazy: a b", "callback")


def test_address_used_again(timed, build):
    report = timed.profile("--", build("jit.c"),
                           listing(r"$ADDRESS 20 early\n"),
                           listing(r"$ADDRESS 20 late\n"), "true").report
    for name in "early", "late":
        assert whole_through(report, "main", name)[0]["count"] == 1


def test_written_at_exit(timed, build):
    report = timed.profile("--", build("jit.c"), "true",
                           listing(r"$ADDRESS 20 dumped\n")).report
    whole_through(report, "main", "dumped", "callback")
    assert NAMELESS not in all_names(report)


@pytest.mark.parametrize("command", [
    "true",
    listing(r"$ADDRESS 1 too_short\n"),
    "mkfifo $MAP",
    "ln -s /dev/zero $MAP",
    "truncate -s 1T $MAP",
    listing(r"$ADDRESS 20 stale\n") + "; touch -d yesterday $MAP",
], ids=["absent", "elsewhere", "fifo", "device", "huge", "stale"])
def test_no_usable_map(run, command):
    report = run(command)
    whole_through(report, "main", NAMELESS, "callback")
    assert "perf-PID.map" in notes(report)


@pytest.mark.full
def test_map_of_another_user(guest, build):
    done = outlive(guest, [
        build("jit.c"),
        listing(r"$ADDRESS 20 planted\n") + "; chown nobody $MAP", STAY
    ], "stopped")
    guest.run(["rm", f"/tmp/perf-{done.stdout.split()[0]}.map"], check=True)
    whole_through(done.report, "main", NAMELESS, "callback")
