# SPDX-License-Identifier: GPL-2.0
"""Comparing a report's times with a workload's own clock."""

import pytest

from benchmarks.frame import clocks
from harness.stacks import names

MS = 1_000_000
PARTS = "on_cpu_ns", "preempted_ns", "blocked_ns", "unaccounted_ns"


def clock(output):
    return clocks(output)[0]


def slept(output, column=2):
    """How often the kernel says that each site of a workload slept."""
    return {words[1]: int(words[column])
            for words in map(str.split, output.splitlines())
            if words[:1] == ["slept"]}


def elapsed(output):
    """The time in each site of split.c, with its CPU time."""
    return slept(output, 5)


def under(report, site):
    return [stack for stack in report["stacks"] if site in names(stack)]


def total(stacks, field="time_ns", **wanted):
    return sum(stack[field] for stack in stacks
               if all(stack[key] == value for key, value in wanted.items()))


def thread(report, comm):
    found, = (each for each in report["threads"] if each["comm"] == comm)
    return found


def near(ns, share=0.02):
    """Only for times from an --icount guest."""
    return pytest.approx(ns, rel=share)


def check_thread_times(report):
    """The parts add up, whatever the load."""
    assert report["threads"]
    for each in report["threads"]:
        assert sum(each[part] for part in PARTS) == each["lifetime_ns"], each
        assert min(each[part] for part in PARTS) >= 0, each
        assert each["lifetime_ns"] <= report["window_ns"], each


def check_accounted(report):
    """Also, under 1% is unaccounted. Only for an --icount guest."""
    check_thread_times(report)
    for each in report["threads"]:
        assert each["unaccounted_ns"] <= 0.01 * each["lifetime_ns"], each
