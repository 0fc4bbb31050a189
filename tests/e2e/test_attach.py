# SPDX-License-Identifier: GPL-2.0
"""Running targets, and the sleeps that cross the window's edges."""

import pytest

from harness.attach import attach
from harness.stacks import whole_through
from harness.timing import (MS, check_accounted, check_thread_times, clock,
                            near, thread, total, under)

TURN = "echo >&3; await turned; kill -TERM $tool"
# The pauses give the sleeps on each side of the turn a length to measure.
TIMED_TURN = "sleep 0.4; echo >&3; await turned; sleep 0.3; kill -TERM $tool"
EDGES = {"edges", "early", "late", "constant"}


def comms(report):
    return {each["comm"] for each in report["threads"]}


def check_edges(done):
    report = done.report
    window = report["window_ns"]

    for site, comm in (("asleep_throughout", "constant"),
                       ("event_loop", "edges")):
        assert total(under(report, site)) == window
        assert thread(report, comm)["blocked_ns"] == window
        assert thread(report, comm)["on_cpu_ns"] == 0
    for site in "asleep_before", "asleep_at_end", "asleep_throughout":
        whole_through(report, site)
    assert (total(under(report, "asleep_before"))
            + total(under(report, "asleep_at_end")) < window)
    assert "disturbed" not in done.stdout
    check_thread_times(report)


def check_timed_edges(done):
    report = done.report
    turn = clock(done.stdout)["turn"] - report["start_realtime_ns"]

    check_edges(done)
    assert total(under(report, "asleep_before")) == near(turn)
    assert (total(under(report, "asleep_at_end"))
            == near(report["window_ns"] - turn))


def test_sleeps_across_the_edges(backend, build):
    check_edges(attach(backend, [build("edges.c")], during=TURN))


def test_times_across_the_edges(timed, build):
    done = attach(timed, [build("edges.c")], during=TIMED_TURN)

    check_timed_edges(done)
    check_accounted(done.report)


def test_with_no_scheduler_statistics(icount_guest, build):
    with icount_guest.sysctl("kernel.sched_schedstats", 0):
        check_timed_edges(attach(icount_guest.using("stock"),
                                 [build("edges.c")], during=TIMED_TURN))


def test_one_thread(backend, build):
    report = attach(
        backend, [build("edges.c")], "-t $tid --duration 300ms", during="",
        before="tid=$(grep -l constant /proc/$pid/task/*/comm | cut -d/ -f5)"
    ).report

    assert [each["comm"] for each in report["threads"]] == ["constant"]
    assert report["window_ns"] >= 300 * MS
    assert total(under(report, "asleep_throughout")) == report["window_ns"]


def test_target_that_exits_ends_the_run(backend, build):
    report = attach(backend, [build("edges.c")], during="kill $pid").report

    assert comms(report) == EDGES
    check_thread_times(report)


def test_sleep_that_ends_in_death_is_timed(timed, build):
    report = attach(timed, [build("edges.c")],
                    during="sleep 0.3; kill $pid").report

    assert report["window_ns"] >= 300 * MS
    assert total(under(report, "event_loop")) == near(report["window_ns"])
    check_accounted(report)


@pytest.mark.full
def test_process_and_machine_agree(timed, build):
    def shares(target):
        report = attach(timed, [build("crowd.c"), "3", "30000", "600000"],
                        f"{target} --duration 2s", during="").report
        mine = [each for each in report["threads"] if each["comm"] == "crowd"]
        assert len(mine) == 4
        assert (len(report["threads"]) > 4) == (target == "-a")
        assert "sleepprof" not in comms(report)
        waiting = total(mine, "blocked_ns") + total(mine, "preempted_ns")
        asleep = total(under(report, "crowd_sleep"))
        return (waiting / report["window_ns"],
                asleep / total(mine, "blocked_ns"))

    for target in "-a", "-p $pid":
        assert shares(target) == pytest.approx((4, 3 / 4), rel=0.02)


def test_cgroup(timed, build):
    name = f"attach-{timed.backend}"
    group = f"/sys/fs/cgroup/{name}"
    done = attach(
        timed, [build("edges.c")], f"--cgroup /{name}",
        before="echo +pids >/sys/fs/cgroup/cgroup.subtree_control; "
        f"mkdir -p {group}/inner; echo $pid >{group}/inner/cgroup.procs",
        during=f"sh -c 'echo $$ >{group}/cgroup.procs; sleep 0.3; :'; "
        + TIMED_TURN)

    check_timed_edges(done)
    assert comms(done.report) == EDGES | {"sh", "sleep"}
    assert total(done.report["stacks"], comm="sleep",
                 state="S") == near(300 * MS)


def sleeps_of_new_threads(machine):
    """For each thread born in the window: (reported, by its own count).

    All descend from threads that were born during the attach, and so may have
    inherited events as well as being given their own.
    """
    done = attach(machine, [machine.build("churn.c")],
                  "--exact --state S -p $pid",
                  during="echo >&3; await done; kill -INT $tool")
    report = done.report
    own = dict(map(int, line.split()[1:])
               for line in done.stdout.splitlines() if line.startswith("life"))
    tids = [each["tid"] for each in report["threads"]]

    assert len(own) == 30
    assert len(tids) == len(set(tids))
    assert set(own) <= set(tids)
    check_thread_times(report)
    return [(total(under(report, "leg"), "count", tid=tid), count)
            for tid, count in own.items()]


def test_threads_born_during_the_attach_count_no_sleep_twice(backend):
    counts = sleeps_of_new_threads(backend)

    assert all(reported <= own for reported, own in counts), counts
    assert any(reported for reported, _ in counts)


def test_threads_born_during_the_attach_miss_no_sleep(timed):
    assert sleeps_of_new_threads(timed) == [(2, 2)] * 30


def test_too_few_descriptors_for_each_thread(guest, build):
    report = attach(guest.using("stock"),
                    [build("crowd.c"), "200", "600000000", "600000", "asleep"],
                    before="ulimit -n 100").report

    assert len({stack["tid"] for stack in under(report, "crowd_sleep")}) == 200
    assert len(report["threads"]) == 201
