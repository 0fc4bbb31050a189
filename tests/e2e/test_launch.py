# SPDX-License-Identifier: GPL-2.0
"""A launched command: its times, by state and length."""

import pytest

from harness.stacks import names, whole_through
from harness.timing import (MS, check_ledgers, clock, elapsed, near, slept,
                            thread, total, under)

SITES = "short_wait", "long_wait"


def check_site(done, site):
    """For a profile with R: a site's clock counts a wait for a CPU too."""
    # The two clocks differ by what a busy host takes from a guest.
    assert (0.98 * clock(done.stdout)[site] <= total(under(done.report, site))
            <= 1.02 * elapsed(done.stdout)[site])


def check_split(machine):
    done = machine.profile("--state", "S,R", "--", machine.build("split.c"))
    report = done.report
    asleep = [stack for stack in report["stacks"] if stack["state"] == "S"]

    assert sorted(site for stack in asleep for site in SITES
                  if site in names(stack)) == sorted(SITES)
    for site in SITES:
        whole_through(report, "main", site)
        assert (total(under(report, site), "count", state="S")
                == slept(done.stdout)[site])
        check_site(done, site)
    assert not total(under(report, "busy_work"), kind="blocked")
    assert report["threshold_ns"] == 0
    check_ledgers(report)
    return report


def test_split_natively(host):
    check_split(host)


def test_split_with_the_module(each_kernel):
    assert check_split(each_kernel)["paired"] >= 20


@pytest.mark.parametrize("state", "SDR")
def test_each_state_selects_its_time(backend, build, state):
    done = backend.profile("--state", state, "--", build("states.c"))
    report, site = done.report, f"in_{state.lower()}"

    assert {stack["state"] for stack in report["stacks"]} == {state}
    # The clock cannot tell a wait for a CPU from the sleep next to it.
    preempted = (total(under(report, "[CPU stolen]")) if state == "R"
                 else report["threads"][0]["preempted_ns"])
    own = clock(done.stdout)[site]
    assert 0.85 * own - preempted <= total(under(report, site)) <= 1.15 * own
    assert total(under(report, site)) > 100 * MS
    assert (total(report["stacks"], kind="blocked") + report["filtered_ns"]
            == total(report["threads"], "blocked_ns"))


@pytest.mark.parametrize("options, field, mask", [
    (["--state", "S"], "prev_state", "0x1"),
    (["--state", "D"], "state", "0x202"),
    (["--state", "R"], "state", "0x300"),
    (["--min", "1ms"], "blocked_ns", "")])
def test_filters_are_the_kernels(guest, build, options, field, mask):
    done = guest.profile(*options, "--", "true", env={
        "LD_PRELOAD": build("filter_log.c", "-shared", "-fPIC")})
    filters = [line for line in done.stderr.splitlines()
               if line.startswith("filter ")]

    wanted = f"{field} & {mask}" if mask else f"{field} >= 1000000"
    assert any(wanted in line for line in filters), filters
    assert any("prev_state" in line for line in filters) == bool(mask)


def test_slow_synchronous_write(guest, build):
    report = guest.profile("--state", "D", "--", build("states.c"),
                           f"{guest.disk}/states").report

    whole_through(report, "main", "in_d")
    assert not total(under(report, "in_s"), state="S")
    assert {stack["state"] for stack in report["stacks"]} == {"D"}
    main = report["threads"][0]
    assert 0 < main["iowait_ns"] <= main["states_ns"]["D"]
    assert 0 < main["runqueue_ns"] <= main["blocked_ns"]


@pytest.mark.parametrize("option, kept", [("--min", "long_wait"),
                                          ("--max", "short_wait")])
def test_length_filters(backend, build, option, kept):
    report = backend.profile(option, "39ms", "--", build("split.c"), "10",
                             "0").report

    assert under(report, kept)
    for stack in report["stacks"]:
        assert (stack["longest_ns"] <= 39 * MS if option == "--max"
                else stack["mean_ns"] >= 39 * MS)
    assert report["filtered_ns"] > 0
    assert (total(report["stacks"]) + report["filtered_ns"]
            == total(report["threads"], "blocked_ns"))


def test_wall_explains_the_elapsed_time(backend, build):
    done = backend.profile("--wall", "--", build("wall.c"))
    stacks, own = under(done.report, "work_and_rest"), clock(done.stdout)

    assert total(stacks, kind="blocked") == near(own["sleeping"], 0.05)
    # A timer that a busy host keeps from a guest takes no sample.
    missed = total(under(done.report, "[on CPU, not sampled]")
                   + under(done.report, "[CPU stolen]"))
    assert (total(stacks, kind="on_cpu") + total(stacks, kind="preempted")
            + missed == near(own["spinning"], 0.1))
    assert missed < total(stacks, kind="on_cpu") or backend.name != "host"
    assert total(stacks, kind="on_cpu") > 0


def test_follows_children_from_exec_on(backend, build):
    done = backend.profile("--state", "S,R", "--", "sh", "-c",
                           '"$0" 20 0 & wait', build("split.c"))
    report = done.report

    assert {each["comm"] for each in report["threads"]} == {"sh", "split"}
    assert {stack["comm"] for stack in under(report, "long_wait")} == {"split"}
    check_site(done, "long_wait")
    assert thread(report, "split")["parent_pid"] == thread(report, "sh")["pid"]
    check_ledgers(report)


def test_exec_from_another_thread(backend, build):
    done = backend.profile("--state", "S,D,R", "--", build("usurper.c"))

    for site in "before_exec", "after_exec":
        assert (total(under(done.report, site))
                == near(clock(done.stdout)[site], 0.1))
    assert len(done.report["threads"]) == 2
    assert not done.report["anomalies"]
    check_ledgers(done.report)


def test_child_that_outlives_the_command(backend):
    report = backend.profile(
        "--", "sh", "-c", "sleep 5 >/dev/null 2>&1 & sleep 0.5").report

    assert len([stack for stack in under(report, "clock_nanosleep")
                if stack["whole"]]) == 2
    check_ledgers(report, slack_ms=20)


def test_no_tracefs_and_no_perf(guest, build):
    for backend in "module", "stock":
        done = guest.run(
            ["unshare", "-m", "sh", "-c",
             'umount -a -t tracefs,debugfs; PATH=/nowhere "$@" && '
             "! grep tracefs /proc/mounts", "sh", guest.sleepprof, "--backend",
             backend, "--state", "S", "-f", "--", build("split.c"), "2", "0"],
            check=True)
        assert ";main;long_wait;" in done.stdout


def test_stock_back_end_on_other_kernels(each_kernel, build):
    done = each_kernel.profile("--backend", "stock", "--", build("split.c"),
                               "5", "0")

    assert done.report["backend"] == "stock"
    for site in SITES:
        whole_through(done.report, "main", site)
    check_ledgers(done.report)
