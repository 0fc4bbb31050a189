# SPDX-License-Identifier: GPL-2.0
"""The module's events, seen without the tool."""

import errno
import re
from collections import Counter

import pytest

from harness.module import DEBUGFS, TRACEFS, counter, listening, play, table_of
from harness.timing import elapsed

SCENES = "module_events.c"
MS = 1_000_000
NOBODY = 65534
S, D, UNKNOWN = 0x1, 0x2, 0x200
NO_SWITCH_OUT, IOWAIT = 0x1, 0x2
TASK, OTHER_USER, KERNEL_THREAD, INTERRUPT, TIMER = range(1, 6)
EXEC, EXIT = 1, 2


def end(event):
    return event.start_ns + event.blocked_ns


def during(wait, events):
    return [event for event in events if event.tid == wait.tid
            and wait.began <= event.start_ns and end(event) <= wait.ended]


def test_each_sleep_is_one_event_and_a_timer_is_no_bystander(each_kernel):
    """As an ordinary user with no tracefs, beside a thread that spins."""
    with each_kernel.sysctl("kernel.perf_event_paranoid", 1):
        lines = play(each_kernel, SCENES, "timers", "state == 1",
                     user="nobody")
    assert len(lines["wait"]) == 10
    for wait in lines["wait"]:
        [event] = during(wait, lines["finish"])
        assert event.tgid == wait.tgid
        assert event.runqueue_ns < event.blocked_ns == event.period
        assert event.rank >= event.blocked_ns
        assert (event.waker_kind, event.waker_tid) == (TIMER, 0)


def test_totals_account_for_all_the_time_between_events(guest):
    events = play(guest, SCENES, "timers")["finish"]
    assert len(events) >= 10
    for before, event in zip(events, events[1:]):
        assert event.sum - before.sum == end(event) - end(before)
        assert (event.on_cpu_ns - before.on_cpu_ns
                == event.start_ns - end(before))
        assert (event.interruptible_ns - before.interruptible_ns
                == event.blocked_ns * (event.state == S))
        assert event.sleeps - before.sleeps == (event.state in (S, D))


def test_totals_run_from_birth_to_exec_and_exit(each_kernel):
    lines = play(each_kernel, SCENES, "life")
    nap, fork = lines["wait"]
    at_exec, at_exit = lines["totals"]
    assert (at_exec.reason, at_exit.reason) == (EXEC, EXIT)
    for totals in at_exec, at_exit:
        assert totals.tid == totals.tgid == nap.tid
        assert fork.began <= totals.time_ns - totals.sum <= fork.ended
    assert 0 < at_exec.interruptible_ns < at_exec.time_ns - fork.began
    assert at_exit.on_cpu_ns > at_exec.on_cpu_ns > 0


def test_disk_wait_is_iowait_ended_by_no_task(each_kernel):
    events = play(each_kernel, SCENES, "disk",
                  f"{each_kernel.disk}/module")["finish"]
    waits = [event for event in events if event.flags & IOWAIT]
    assert waits
    assert waits[-1].iowait_ns >= sum(wait.blocked_ns for wait in waits)
    assert {wait.waker_kind for wait in waits} <= {INTERRUPT, KERNEL_THREAD}
    assert {wait.waker_tid for wait in waits} == {0}


def wakes_and_sleeps(machine, uid):
    lines = play(machine, SCENES, "wakers", uid)
    wakes = {wake.cookie: wake for wake in lines["wake"]}
    pairs = [(wakes[event.cookie], event) for event in lines["finish"]
             if event.cookie in wakes]
    assert [event.state for _, event in pairs] == [UNKNOWN, S]
    return lines["wait"][0], pairs


def test_waker_is_named_even_for_a_sleep_begun_before_arming(each_kernel):
    arming, pairs = wakes_and_sleeps(each_kernel, 0)
    for wake, event in pairs:
        assert (event.waker_kind, event.waker_tid, event.waker_tgid) == (
            TASK, arming.tid, arming.tgid)
        assert (wake.tid, wake.tgid, wake.state) == (
            arming.tid, event.tgid, event.state)
        assert wake.rank / (event.blocked_ns - event.runqueue_ns) == (
            pytest.approx(event.rank / event.blocked_ns, rel=1e-4))
    (_, first), (_, second) = pairs
    assert (first.flags, second.flags) == (NO_SWITCH_OUT, 0)
    assert arming.began <= first.start_ns <= arming.ended


def test_neither_side_learns_another_users_ids(guest):
    for wake, event in wakes_and_sleeps(guest, NOBODY)[1]:
        assert (event.waker_kind, event.waker_tid, event.waker_tgid) == (
            OTHER_USER, 0, 0)
        assert (wake.tgid, wake.rank) == (0, 2**64 - 1)


def test_several_listeners_at_once(each_kernel):
    with listening(each_kernel):
        lines = play(each_kernel, SCENES, "listeners")
        trace = each_kernel.run(
            f"grep 'module_events.*state=0x1 ' {TRACEFS}/trace").stdout

    def cookies(events):
        return [event.cookie for event in events]

    late = lines["late"]
    assert len(late) >= 40 > len(lines["early"]) >= 20
    assert set(cookies(lines["early"])) < set(cookies(late))
    assert cookies(lines["picky"]) == cookies(
        event for event in late if event.rank >= 40 * MS)
    assert all(f"cookie={cookie:#x}" in trace for cookie in cookies(late))


@pytest.mark.kernels("6.1", "6.12-rt")
@pytest.mark.full
def test_stock_perf_gets_one_finish_for_each_switch(each_kernel):
    done = each_kernel.run(
        "perf record -q -N -B --no-bpf-event -o /dev/shm/perf.data "
        "-e sched:sched_switch -g --filter 'prev_state == 1' "
        "-e sched:sched_switch_finish --filter 'state == 1' -P "
        f"{each_kernel.build('split.c')} 5 5 && "
        "perf script -G -F event,period -i /dev/shm/perf.data && "
        "rm /dev/shm/perf.data", check=True)
    samples = re.findall(r"(\d+) +sched:(\w+):", done.stdout)
    assert [name for _, name in samples] == [
        "sched_switch", "sched_switch_finish"] * 10
    blocked = sum(int(period) for period, _ in samples[1::2])
    assert 0 < blocked <= sum(elapsed(done.stdout).values())


@pytest.mark.full
def test_a_sample_for_each_nanosecond_is_throttled(guest):
    """Unthrottled, one sleep would keep a CPU busy for hours."""
    done = guest.run(
        "perf record -q -N -B --no-bpf-event -o /dev/shm/perf.data -c 1 "
        "--no-period -g -e sched:sched_switch_finish "
        "--filter 'blocked_ns > 400000000' sleep 0.5 && "
        "perf report --stats -i /dev/shm/perf.data && rm /dev/shm/perf.data",
        check=True)
    assert re.search(r" THROTTLE events: +[1-9]", done.stdout)


def test_overflow_is_counted_and_no_time_is_wrong(guest):
    before = counter(guest, "overflows")
    with table_of(guest, 64):
        lines = play(guest, SCENES, "crowd")
    assert counter(guest, "overflows") > before

    seen = Counter(len([event for event in during(wait, lines["finish"])
                        if event.state == S]) for wait in lines["wait"])
    assert seen[0] and seen[1], "some are tracked, and some are not"
    # Each was born after the arming, so none can have an unknown past.
    assert not [event for event in lines["finish"] if event.state == UNKNOWN]
    for event in lines["finish"]:
        for wait in lines["wait"]:
            if wait.tid == event.tid:
                assert not event.start_ns < wait.began < end(event)
                assert not event.start_ns < wait.ended < end(event)
    last = max(lines["wait"], key=lambda wait: wait.ended)
    assert during(last, lines["finish"]), "freed slots are used again"


def test_missed_probe_is_counted_and_totals_stay_right(guest):
    before = counter(guest, "missed")
    lines = play(guest, SCENES, "unprobed", f"{DEBUGFS}/kprobes/enabled")
    [first], missed, [last] = (during(wait, lines["finish"])
                               for wait in lines["wait"])
    assert not missed
    assert counter(guest, "missed") > before
    assert last.sum - first.sum == end(last) - end(first)
    assert last.interruptible_ns - first.interruptible_ns > last.blocked_ns


def test_ordinary_run_misses_nothing(each_kernel):
    def counters():
        return [counter(each_kernel, name) for name in ("missed", "overflows")]

    before = counters()
    assert play(each_kernel, SCENES, "timers")["finish"]
    assert counters() == before


def test_listener_in_a_pid_namespace_learns_no_outside_id(guest):
    lines = play(guest, SCENES, "namespace", "1")

    woken = [event for event in lines["inside"] if event.waker_kind == TASK]
    assert woken
    assert {(event.waker_tid, event.waker_tgid) for event in woken} == {(0, 0)}
    assert {event.tgid for event in lines["wake"]} <= {0}


def test_listener_outside_learns_who_woke_a_contained_task(guest):
    lines = play(guest, SCENES, "namespace", "0")

    assert {event.waker_tid for event in lines["outside"]
            if event.waker_kind == TASK} == {lines["wait"][0].tid}


def test_event_that_can_get_no_sample_is_refused_and_arms_nothing(guest):
    with guest.sysctl("kernel.perf_event_paranoid", 2):
        ordinary, = play(guest, SCENES, "blind", user="nobody")["blind"]
    root, = play(guest, SCENES, "blind")["blind"]

    assert ordinary.error == root.error == errno.EOPNOTSUPP
    assert root.snapshot == errno.ENODATA


def test_only_what_some_listener_wants_is_fired(icount_guest):
    lines = play(icount_guest, SCENES, "declared")
    assert [len(during(wait, lines["finish"]))
            for wait in lines["wait"]] == [0, 1, 0, 1]
