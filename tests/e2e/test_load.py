# SPDX-License-Identifier: GPL-2.0
"""Sampling under load, and losses."""

import pytest

from harness.attach import attach
from harness.timing import (MS, check_ledgers, clock, near, slept, thread,
                            total, under)
from lib.kernels import KERNELS


def test_storm(fast_backend, build):
    done = fast_backend.profile("--state", "S,D,R", "--", build("storm.c"),
                                "1500")
    report, own = done.report, clock(done.stdout)

    assert report["threshold_ns"] > 0
    for site in "storm_wait", "big_sleep":
        stacks = under(report, site)
        errors = 4 * sum(stack["error_ns"] ** 2 for stack in stacks) ** 0.5
        assert total(stacks) == near(own[site], 0.15, (
            errors + report["lost_ns"]) / MS + 100)
    assert total(under(report, "storm_wait"), "error_ns") > 0
    long_one, = (stack for stack in under(report, "long_sleep")
                 if stack["state"] == "S")
    assert (long_one["count"], long_one["error_ns"]) == (1, 0)
    assert long_one["time_ns"] == near(own["long_sleep"], 0.1)
    check_ledgers(report)


def test_stock_totals_stay_exact(host, build):
    """No reading corrects the CPU time of the last tenth of a second."""
    done = host.profile("--", build("storm.c"), "3000")

    assert done.report["threshold_ns"] > 0
    assert (total(done.report["stacks"]) + done.report["filtered_ns"]
            == total(done.report["threads"], "blocked_ns"))
    for comm in "ping", "pong":
        assert (thread(done.report, comm)["on_cpu_ns"]
                == near(clock(done.stdout)[f"cpu:{comm}"], 0.1))


def check_storm_and_calm(machine, storm_ms=600):
    done = machine.profile(
        "--", "sh", "-c", f'"$0" {storm_ms} && sleep 2 && "$1" 20 0',
        machine.build("storm.c"), machine.build("split.c"))
    report = done.report

    assert report["threshold_ns"] > 0
    assert total(under(report, "storm_wait"), "error_ns") > 0
    stacks = [stack for stack in under(report, "short_wait")
              if stack["state"] == "S"]
    assert total(stacks, "count") == slept(done.stdout)["short_wait"]
    assert total(stacks, "error_ns") == 0
    return report


def test_exact_again_after_a_storm(fast_backend):
    check_storm_and_calm(fast_backend)


@pytest.mark.full
@pytest.mark.parametrize("kernel", KERNELS)
def test_stock_windows_on_each_kernel(fresh_guest, kernel):
    """Between windows, switch records must get past a disabled leader."""
    guest = fresh_guest(kernel, icount=True, load_module=False)
    # Under KASAN and lockdep it takes longer to use up the budget.
    storm_ms = 2500 if kernel == "debug" else 600

    check_ledgers(check_storm_and_calm(guest, storm_ms))


def test_exact_never_samples(backend, build):
    report = backend.profile("--exact", "--", build("storm.c"), "500").report

    assert report["threshold_ns"] == 0
    assert total(report["stacks"], "error_ns") == 0


def test_many_threads_are_thinned(host, build):
    """How much is lost depends on the host's speed. It must all be stated."""
    report = host.profile("--", build("crowd.c"), "500", "2000", "2000").report
    threads = report["threads"]

    assert report["threshold_ns"] > 0
    assert total(under(report, "crowd_sleep")) > 0.5 * (
        total(report["stacks"]) - total(under(report, "[stack lost]")))
    assert (total(report["stacks"]) + report["filtered_ns"]
            == near(total(threads, "blocked_ns"), 0.01))
    assert (total(threads, "unaccounted_ns") - report["lost_ns"]
            < 0.01 * total(threads, "lifetime_ns"))


@pytest.mark.parametrize("module", [
    False, pytest.param(True, marks=pytest.mark.full)])
def test_one_budget_for_many_threads(fresh_guest, build, module):
    done = fresh_guest(icount=True, load_module=module).profile(
        "--", build("crowd.c"), "500", "2000", "2000")
    report, own = done.report, clock(done.stdout)["crowd_sleep"]
    placed = total(under(report, "crowd_sleep"))
    unsampled = total(under(report, "[stack not sampled]"))

    assert report["threshold_ns"] > 2 * MS
    assert report["lost_ns"] < 0.02 * report["blocked_ns"]
    assert placed + unsampled == near(own, 0.1)
    # Stock: in 2 s, few windows come, and each misses some of the threads.
    assert placed > (0.9 if module else 0.8) * own


def test_overflow_is_stated_as_time(backend, build):
    """The rings overflow while the tool is stopped."""
    done = attach(
        backend, [build("crowd.c"), "20", "100", "600000"],
        "--exact --state S -p $pid",
        during="kill -STOP $tool; sleep 3; kill -CONT $tool; sleep 0.2; "
        "kill -INT $tool")
    report = done.report
    threads = report["threads"]

    assert report["lost_records"] > 0 and report["lost_ns"] > 0
    assert not report["anomalies"]
    # Paired across the gap, one sleep would span most of the stop.
    assert max(stack["longest_ns"]
               for stack in under(report, "crowd_sleep")) < 1500 * MS
    # Whatever has no stack is in the lost time, under a frame or unaccounted.
    marked = total(under(report, "[stack lost]"))
    assert marked > 0
    assert report["lost_ns"] - marked <= total(threads, "unaccounted_ns")
    assert (total(report["stacks"]) + report["filtered_ns"]
            == near(total(threads, "blocked_ns"), 0.01))
    assert (total(threads, "unaccounted_ns") - (report["lost_ns"] - marked)
            < 0.05 * total(threads, "lifetime_ns"))


def test_storm_that_ends_in_a_deadlock(fast_backend, build):
    # The window closes when the shell exits, and leaves the program stuck.
    done = fast_backend.profile(
        "--", "sh", "-c",
        '{ "$0" 800 deadlock & echo "clock pid $! 1"; } | sed /^stuck$/q',
        build("storm.c", "-O0"))
    fast_backend.run(["kill", clock(done.stdout)["pid"]], check=True)
    report, own = done.report, clock(done.stdout)
    end = report["start_realtime_ns"] + report["window_ns"]

    assert report["threshold_ns"] > 0
    for comm in "ping", "pong":
        stuck = [stack for stack in under(report, "take_both")
                 if stack["comm"] == comm]
        assert (max(stack["time_ns"] for stack in stuck)
                == near(end - own[f"stuck_at:{comm}"], 0.03, 50))
    check_ledgers(report, slack_ms=20)


def test_fifty_thousand_stacks(host, build):
    report = host.profile("--exact", "--stack-size", "8k", "--",
                          build("paths.c"), "50000").report

    assert len({tuple(frame["name"] for frame in stack["frames"]
                      if frame["name"] in ("zero", "one"))
                for stack in under(report, "descend")}) == 50000
