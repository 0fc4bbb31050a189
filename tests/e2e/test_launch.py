# SPDX-License-Identifier: GPL-2.0
"""A launched command: its times, by state and length."""

import json

import pytest

from harness.attach import outlive
from harness.runners import BACKENDS
from harness.stacks import names, whole_through
from harness.timing import (MS, check_accounted, check_thread_times, clock,
                            elapsed, near, slept, thread, total, under)
from lib.common import ROOT

SITES = "short_wait", "long_wait"
ROUNDS = 10


def check_split(machine):
    done = machine.profile("--state", "S,R", "--", machine.build("split.c"),
                           ROUNDS, "5")
    report = done.report
    asleep = [stack for stack in report["stacks"] if stack["state"] == "S"]

    assert report["backend"] == machine.backend
    assert sorted(site for stack in asleep for site in SITES
                  if site in names(stack)) == sorted(SITES)
    for site in SITES:
        whole_through(report, "main", site)
        assert (total(under(report, site), "count", kind="blocked")
                == slept(done.stdout)[site])
        assert 0 < total(under(report, site)) <= elapsed(done.stdout)[site]
    assert not total(under(report, "busy_work"), kind="blocked")
    assert report["threshold_ns"] == 0
    check_thread_times(report)
    return done


def test_split_natively(host):
    check_split(host)


@pytest.mark.smoke
def test_split_with_the_module(each_kernel):
    check_split(each_kernel)
    # Preemptions are paired too, and would make up for a sleep that is not.
    done = each_kernel.profile("--state", "S", "--",
                               each_kernel.build("split.c"), ROUNDS, "0")

    assert done.report["paired"] == sum(slept(done.stdout).values()) > 0


def test_split_agrees_with_its_own_clock(timed):
    done = check_split(timed)

    for site in SITES:
        assert (total(under(done.report, site))
                == near(clock(done.stdout)[site], 0.005))
    check_accounted(done.report)


def select_state(machine, state):
    """The time in the state's own function: (reported, by its own clock)."""
    done = machine.profile("--state", state, "--", machine.build("states.c"))
    report, site = done.report, f"in_{state.lower()}"

    assert {stack["state"] for stack in report["stacks"]} == {state}
    assert (total(report["stacks"], kind="blocked") + report["filtered_ns"]
            == total(report["threads"], "blocked_ns"))
    return total(whole_through(report, "main", site)), clock(done.stdout)[site]


@pytest.mark.parametrize("state", "SDR")
def test_each_state_selects_its_stacks(host, state):
    select_state(host, state)


@pytest.mark.parametrize("state", [
    "D", *(pytest.param(state, marks=pytest.mark.full) for state in "SR")])
def test_each_state_selects_its_time(timed, state):
    reported, own = select_state(timed, state)

    assert own > 50 * MS
    assert reported == near(own)


def test_filters_keep_what_sleep_events_does(icount_guest, build):
    program = build("selection.c", ROOT / "tools/capture/filter.c",
                    f"-I{ROOT}/tools")
    lines = icount_guest.run([program], check=True).stdout.splitlines()
    assert lines
    for line in lines:
        count, selected, differing, over_budget = map(int, line.split())
        assert 0 < selected < count and over_budget and not differing, lines


def test_slow_synchronous_write(guest, build):
    report = guest.profile("--state", "D", "--", build("states.c"),
                           f"{guest.disk}/states").report

    whole_through(report, "main", "in_d")
    assert not total(under(report, "in_s"), state="S")
    assert {stack["state"] for stack in report["stacks"]} == {"D"}
    main = report["threads"][0]
    assert 0 < main["iowait_ns"] <= main["states_ns"]["D"]
    assert 0 < main["runqueue_ns"] <= main["blocked_ns"]


@pytest.mark.full
@pytest.mark.parametrize("option, kept", [("--min", "long_wait"),
                                          ("--max", "short_wait")])
def test_length_filters(timed, build, option, kept):
    report = timed.profile(option, "39ms", "--", build("split.c"), ROUNDS,
                           "0").report

    for site in SITES:
        assert (total(under(report, site), "count")
                == (ROUNDS if site == kept else 0))
    for stack in report["stacks"]:
        assert (stack["longest_ns"] <= 39 * MS if option == "--max"
                else stack["mean_ns"] >= 39 * MS)
    assert report["filtered_ns"] > 0
    assert (total(report["stacks"]) + report["filtered_ns"]
            == total(report["threads"], "blocked_ns"))


def test_wall_explains_the_elapsed_time(timed, build):
    done = timed.profile("--wall", "--", build("wall.c"))
    stacks, own = under(done.report, "work_and_rest"), clock(done.stdout)

    assert total(stacks, kind="blocked") == near(own["sleeping"])
    assert (total(stacks, kind="on_cpu") + total(stacks, kind="preempted")
            == near(own["spinning"]))
    assert total(stacks, kind="on_cpu") == near(own["spinning"], 0.1)
    check_accounted(done.report)


def test_follows_children_from_exec_on(backend, build):
    done = backend.profile("--state", "S", "--", "sh", "-c",
                           '"$0" 5 0 & wait', build("split.c"))
    report = done.report
    stacks = under(report, "long_wait")

    assert {each["comm"] for each in report["threads"]} == {"sh", "split"}
    assert {stack["comm"] for stack in stacks} == {"split"}
    assert total(stacks, "count") == slept(done.stdout)["long_wait"]
    assert total(stacks) <= elapsed(done.stdout)["long_wait"]
    assert thread(report, "split")["parent_pid"] == thread(report, "sh")["pid"]
    check_thread_times(report)


def usurp(machine):
    done = machine.profile("--state", "S,D,R", "--",
                           machine.build("usurper.c"))

    for site in "before_exec", "after_exec":
        assert total(under(done.report, site), "count", state="S") == 1
    assert len(done.report["threads"]) == 2
    assert not done.report["anomalies"]
    check_thread_times(done.report)
    return done


def test_exec_from_another_thread(host):
    usurp(host)


def test_exec_from_another_thread_loses_no_time(timed):
    done = usurp(timed)

    for site in "before_exec", "after_exec":
        assert (total(under(done.report, site))
                == near(clock(done.stdout)[site]))
    check_accounted(done.report)


def test_child_that_outlives_the_command(backend, build):
    done = outlive(backend, [build("frames.c"), "stuck"], "ready")

    stack, = whole_through(done.report, "main", "stuck", "pause")
    assert stack["pid"] == int(done.stdout.split()[0])
    check_thread_times(done.report)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("mount", [
    "true", "mount -t tracefs none /sys/kernel/tracing",
    pytest.param("mount -t tracefs none /mnt", marks=pytest.mark.full),
    pytest.param("mount -t debugfs none /sys/kernel/debug",
                 marks=pytest.mark.full),
], ids=["unmounted", "mounted", "elsewhere", "debugfs"])
def test_needs_neither_tracefs_nor_perf(guest, build, name, mount):
    """The states are known in any case, and the mounts stay as they were."""
    done = guest.run(
        ["unshare", "-m", "sh", "-ec", f"""
            umount -a -t tracefs,debugfs; {mount}
            mounts() {{ grep -v debug/tracing /proc/mounts; }}
            before=$(mounts)
            PATH=/nowhere "$@"
            test "$before" = "$(mounts)" """,
         "sh", guest.sleepprof, "--backend", name, "--format", "json", "--",
         build("split.c"), "2", "0"], check=True)
    stacks = whole_through(json.loads(done.stdout), "main", "long_wait")

    assert (total(stacks, "count", kind="blocked")
            == slept(done.stderr)["long_wait"])


@pytest.mark.smoke
def test_stock_back_end_on_other_kernels(each_kernel):
    check_split(each_kernel.using("stock"))
