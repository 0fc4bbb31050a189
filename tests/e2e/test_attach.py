# SPDX-License-Identifier: GPL-2.0
"""Running targets, and the sleeps that cross the window's edges."""

import pytest

from harness.attach import attach
from harness.stacks import whole_through
from harness.timing import (MS, check_ledgers, clock, near, thread, total,
                            under)

TURN = "sleep 0.4; echo >&3; sleep 0.4; kill -TERM $tool"


def check_edges(done):
    report = done.report
    window = report["window_ns"]
    turn = clock(done.stdout)["turn"] - report["start_realtime_ns"]
    slack_ms = 30 + sum(thread(report, name)["preempted_ns"]
                        for name in ("early", "late")) / MS

    assert 0 < turn < window
    assert total(under(report, "asleep_before")) == near(turn, 0, slack_ms)
    assert (total(under(report, "asleep_at_end"))
            == near(window - turn, 0, 4 * slack_ms))
    for site, comm in (("asleep_throughout", "constant"),
                       ("event_loop", "edges")):
        assert total(under(report, site)) == window
        assert thread(report, comm)["blocked_ns"] == window
        assert thread(report, comm)["on_cpu_ns"] == 0
    for site in "asleep_before", "asleep_at_end", "asleep_throughout":
        whole_through(report, site)
    assert "disturbed" not in done.stdout


def test_sleeps_across_the_edges(backend, build):
    done = attach(backend, [build("edges.c")], during=TURN)

    check_edges(done)
    check_ledgers(done.report)


def test_with_no_scheduler_statistics(guest, build):
    with guest.sysctl("kernel.sched_schedstats", 0):
        done = attach(guest, [build("edges.c")], "--backend stock -p $pid",
                      during=TURN)
    check_edges(done)


def test_one_thread(backend, build):
    report = attach(
        backend, [build("edges.c")], "-t $tid --duration 300ms", during="",
        before="tid=$(grep -l constant /proc/$pid/task/*/comm | cut -d/ -f5)"
    ).report

    assert [each["comm"] for each in report["threads"]] == ["constant"]
    assert report["window_ns"] >= 300 * MS
    assert total(under(report, "asleep_throughout")) == report["window_ns"]


def test_target_that_exits_ends_the_run(backend, build):
    report = attach(backend, [build("edges.c")],
                    during="sleep 0.3; kill $pid").report

    assert total(under(report, "event_loop")) >= 300 * MS
    check_ledgers(report)


@pytest.mark.parametrize("name", ["module", "stock"])
def test_process_and_machine_agree(guest, build, name):
    def shares(target):
        report = attach(guest, [build("crowd.c"), "3", "30000", "600000"],
                        f"--backend {name} {target}",
                        during="sleep 2; kill -INT $tool").report
        mine = [each for each in report["threads"] if each["comm"] == "crowd"]
        assert len(mine) == 4
        assert (len(report["threads"]) > 4) == (target == "-a")
        assert not [each for each in report["threads"]
                    if each["comm"] == "sleepprof"]
        waiting = total(mine, "blocked_ns") + total(mine, "preempted_ns")
        asleep = total(under(report, "crowd_sleep"))
        return (waiting / report["window_ns"],
                asleep / total(mine, "blocked_ns"))

    assert shares("-a") == pytest.approx(shares("-p $pid"), rel=0.05)


@pytest.mark.parametrize("name", ["module", "stock"])
def test_cgroup(guest, build, name):
    group = f"/sys/fs/cgroup/attach-{name}"
    done = attach(
        guest, [build("edges.c")], f"--backend {name} --cgroup /attach-{name}",
        before="echo +pids >/sys/fs/cgroup/cgroup.subtree_control; "
        f"mkdir -p {group}/inner; echo $pid >{group}/inner/cgroup.procs",
        during=f"sh -c 'echo $$ >{group}/cgroup.procs; sleep 0.3; :'; {TURN}")

    check_edges(done)
    assert ({each["comm"] for each in done.report["threads"]}
            == {"edges", "early", "late", "constant", "sh", "sleep"})
    assert total(done.report["stacks"], comm="sleep") >= 250 * MS


def test_threads_born_during_the_attach(backend, build):
    done = attach(backend, [build("churn.c")], "--state S -p $pid",
                  during="sleep 1; kill -INT $tool")
    report = done.report
    start = report["start_realtime_ns"]
    lives = [tuple(map(int, line.split()[1:]))
             for line in done.stdout.splitlines() if line.startswith("life")]
    end = start + report["window_ns"]
    overlapping = {tid: began > start and ended < end
                   for tid, began, ended in lives
                   if ended > start + MS and began < end}
    tids = [each["tid"] for each in report["threads"]]

    assert len(overlapping) > 10
    assert len(tids) == len(set(tids))
    assert set(overlapping) <= set(tids)
    for each in report["threads"]:
        assert each["blocked_ns"] <= each["lifetime_ns"]
        if overlapping.get(each["tid"]):
            assert each["lifetime_ns"] >= 100 * MS
            if not report["threshold_ns"]:
                assert 1 <= total(under(report, "leg"), "count",
                                  tid=each["tid"]) <= 5


def test_too_few_descriptors_for_each_thread(guest, build):
    report = attach(guest, [build("crowd.c"), "200", "600000000", "600000"],
                    "--backend stock -p $pid", before="ulimit -n 100").report

    assert len({stack["tid"] for stack in under(report, "crowd_sleep")}) == 200
    assert len(report["threads"]) == 201
