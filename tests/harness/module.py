# SPDX-License-Identifier: GPL-2.0
"""For tests of the module alone, through the programs built on listener.h."""

import json
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace

TRACEFS = "/sys/kernel/tracing"
DEBUGFS = "/sys/kernel/debug"
FINISH = f"{TRACEFS}/events/sched/sched_switch_finish"


def play(machine, source, *arguments, **options):
    """Run a scene: its JSON lines, listed by their "line" member."""
    done = machine.run([machine.build(source), *arguments], check=True,
                       **options)
    lines = defaultdict(list)
    for text in done.stdout.splitlines():
        line = SimpleNamespace(**json.loads(text))
        lines[line.line].append(line)
    return lines


def counter(machine, name):
    return int(machine.run(["cat", f"/sys/kernel/sleepprof/{name}"],
                           check=True).stdout)


@contextmanager
def undone(machine, do, undo):
    machine.run(do, check=True)
    try:
        yield
    finally:
        if machine.guest.alive:
            machine.run(undo, check=True)


def listening(machine):
    """Has the finish event enabled in tracefs for a while."""
    return undone(machine, f"echo 1 >{FINISH}/enable",
                  f"echo 0 >{FINISH}/enable; echo >{TRACEFS}/trace")


def unloaded(machine):
    return undone(machine, "rmmod sleepprof",
                  f"rmmod sleepprof; insmod {machine.module}")


def table_of(machine, slots):
    path = "/sys/module/sleepprof/parameters/table_slots"
    return undone(machine, f"echo {slots} >{path}", f"echo 0 >{path}")
