# SPDX-License-Identifier: GPL-2.0
"""Sampling under load, and losses."""

import re

import pytest

from harness.attach import attach, outlive
from harness.runners import BACKENDS
from harness.timing import (MS, check_accounted, check_thread_times, clock,
                            near, slept, thread, total, under)
from lib.kernels import KERNELS


def check_blocked_time_adds_up(report):
    assert (total(report["stacks"], kind="blocked") + report["filtered_ns"]
            == total(report["threads"], "blocked_ns") > 0)


def off_cpu(report, *comms):
    return sum(thread(report, comm)[part] for comm in comms
               for part in ("blocked_ns", "preempted_ns"))


def test_storm(timed, build):
    done = timed.profile("--state", "S,D,R", "--", build("storm.c"), "1500")
    report, own = done.report, clock(done.stdout)

    assert report["threshold_ns"] > 0
    assert (report["lost_records"], report["lost_ns"]) == (0, 0)
    assert off_cpu(report, "ping", "pong") == near(
        own["off:ping"] + own["off:pong"], 0.05)
    assert off_cpu(report, "storm") == near(own["off:storm"])
    assert under(report, "big_sleep")
    assert timed.backend == "stock" or not total(
        under(report, "[stack not sampled]"), comm="storm")
    assert total(under(report, "storm_wait"), "error_ns") > 0
    long_one, = (stack for stack in under(report, "long_sleep")
                 if stack["state"] == "S")
    assert (long_one["count"], long_one["error_ns"]) == (1, 0)
    assert long_one["time_ns"] == near(own["long_sleep"])
    for comm in "ping", "pong":
        assert (thread(report, comm)["on_cpu_ns"]
                == near(own[f"cpu:{comm}"], 0.05))
    check_accounted(report)


@pytest.mark.full
def test_estimates_in_a_storm(timed, build):
    """So long that the bounds are over five standard errors wide."""
    done = timed.profile("--state", "S,D,R", "--", build("storm.c"), "12000")
    report, own = done.report, clock(done.stdout)

    assert total(under(report, "storm_wait")) == near(own["storm_wait"], 0.15)
    # On stock a calm thread gets few samples, and may be left with less.
    placed = total(under(report, "big_sleep"))
    unsampled = total(under(report, "[stack not sampled]"), comm="storm")
    assert placed and placed + unsampled == near(own["big_sleep"], 0.15)


def test_stock_totals_stay_exact(host, build):
    report = host.profile("--", build("pingpong.c"), "50000").report

    assert report["threshold_ns"] > 0
    check_blocked_time_adds_up(report)
    check_thread_times(report)


@pytest.mark.parametrize("timed", ["module"], indirect=True)
def test_a_busy_command_is_moved_to_cpu_wide_events(timed, build):
    """They have no sched_switch among them, and so are fewer."""
    count = "ls -l /proc/$PPID/fd | grep -c perf_event >&2"
    stranger = timed.run(f"{build('split.c')} 100000 0 >/dev/null 2>&1 & "
                         "echo $!", check=True).stdout
    try:
        done = timed.profile(
            "--", "sh", "-c", f'{count}; "$0" 300 && "$1" 20 0 && {count}',
            build("storm.c"), build("split.c"))
    finally:
        timed.run(f"kill {stranger}")
    report = done.report
    before, after = map(int, done.stderr.split()[:2])
    late = thread(report, "split")

    assert after < before and not report["anomalies"]
    assert int(stranger) not in {each["pid"] for each in report["threads"]}
    assert late["sleeps"] >= 40 and not late["unaccounted_ns"]
    assert under(report, "long_wait")
    check_thread_times(report)


def check_storm_and_calm(machine):
    done = machine.profile(
        "--", "sh", "-c", '"$0" 1000 && "$1" 20 0 2000',
        machine.build("storm.c"), machine.build("split.c"))
    report = done.report

    assert report["threshold_ns"] > 0
    assert total(under(report, "storm_wait"), "error_ns") > 0
    stacks = [stack for stack in under(report, "short_wait")
              if stack["state"] == "S"]
    assert total(stacks, "count") == slept(done.stdout)["short_wait"] == 20
    assert total(stacks, "error_ns") == 0
    check_accounted(report)


@pytest.mark.full
def test_exact_again_after_a_storm(timed):
    check_storm_and_calm(timed)


@pytest.mark.full
@pytest.mark.parametrize("kernel", [name for name in KERNELS
                                    if name != "debug"])
def test_stock_periods_on_each_kernel(fresh_guest, kernel):
    """Under KASAN and lockdep, no storm is quick enough for the budget."""
    check_storm_and_calm(fresh_guest(kernel, icount=True, load_module=False))


@pytest.mark.full
def test_exact_never_samples(timed, build):
    command = "--", build("pingpong.c"), "2000"
    assert timed.profile(*command).report["threshold_ns"] > 0

    done = timed.profile("--exact", *command)
    own = slept(done.stdout)
    stacks = under(done.report, "receive")
    assert done.report["threshold_ns"] == 0
    assert total(stacks, "count") == own["parent"] + own["child"] > 3000
    assert total(stacks, "error_ns") == 0


def test_many_threads_are_thinned(host, build):
    """How much is lost depends on the host's speed. It must all be stated."""
    report = host.profile("--", build("crowd.c"), "500", "2000", "1000").report

    assert report["threshold_ns"] > 0
    assert len(report["threads"]) == 501
    assert under(report, "crowd_sleep")
    check_blocked_time_adds_up(report)
    check_thread_times(report)


@pytest.mark.full
def test_one_budget_for_many_threads(timed, build):
    """So long that the bounds are five standard errors wide."""
    done = timed.profile("--", build("crowd.c"), "500", "2000", "8000")
    report, own = done.report, clock(done.stdout)["crowd_sleep"]
    placed = total(under(report, "crowd_sleep"))
    unsampled = total(under(report, "[stack not sampled]"))

    assert report["threshold_ns"] > 2 * MS
    assert report["lost_ns"] < 0.02 * report["blocked_ns"]
    assert (total(report["threads"], "unaccounted_ns") - report["lost_ns"]
            < 0.01 * total(report["threads"], "lifetime_ns"))
    assert placed + unsampled == near(own, 0.1)
    # On stock a thread has two or three samples, for sleeps of more lengths.
    assert placed > (0.5 if timed.backend == "stock" else 0.9) * own


def overflow(machine):
    """The rings overflow while the tool is stopped, between two calm spells.

    Gives the report, and the part of the lost time that is under no frame.
    """
    # Switch records are small, so their ring takes far more sleeps to fill.
    count = 60000 if machine.backend == "stock" else 2000
    done = attach(
        machine, [machine.build("bursts.c")], "--exact --state S -p $pid",
        during=f"""
            burst() {{ echo $1 >&3; await done; }}
            burst 10; kill -STOP $tool; burst {count}; kill -CONT $tool
            burst 10; kill -INT $tool""")
    report = done.report
    longest = int(re.findall(r"longest (\d+)", done.stdout)[-1])
    marked = total(under(report, "[stack lost]"))

    assert report["lost_records"] > 0 and not report["anomalies"]
    # Paired across the gap, one sleep would outlast every call.
    assert max(stack["longest_ns"]
               for stack in under(report, "brief_sleep")) <= longest
    assert 0 < marked <= report["lost_ns"]
    assert (report["lost_ns"] - marked
            <= total(report["threads"], "unaccounted_ns"))
    check_blocked_time_adds_up(report)
    check_thread_times(report)
    return report, report["lost_ns"] - marked


def test_overflow_pairs_nothing_across_the_gap(backend):
    overflow(backend)


@pytest.mark.parametrize("timed", [
    pytest.param(name, marks=pytest.mark.full if name == "stock" else ())
    for name in BACKENDS], indirect=True)
def test_overflow_is_stated_as_time(timed):
    report, unmarked = overflow(timed)
    main, = report["threads"]

    assert main["unaccounted_ns"] - unmarked < 0.01 * main["lifetime_ns"]


@pytest.mark.full
def test_storm_that_ends_in_a_deadlock(timed, build):
    done = outlive(timed, [build("storm.c", "-O0"), "600", "deadlock"],
                   "stuck")
    report, own = done.report, clock(done.stdout)
    end = report["start_realtime_ns"] + report["window_ns"]

    assert report["threshold_ns"] > 0
    for comm in "ping", "pong":
        stuck = [stack for stack in under(report, "take_both")
                 if stack["comm"] == comm]
        assert (max(stack["time_ns"] for stack in stuck)
                == near(end - own[f"stuck_at:{comm}"]))
    check_accounted(report)


@pytest.mark.parametrize("count", [
    2000, pytest.param(50000, marks=pytest.mark.full)])
def test_many_distinct_stacks(host, build, count):
    report = host.profile("--exact", "--stack-size", "8k", "--",
                          build("paths.c"), count).report

    assert len({tuple(frame["name"] for frame in stack["frames"]
                      if frame["name"] in ("zero", "one"))
                for stack in under(report, "descend")}) == count
