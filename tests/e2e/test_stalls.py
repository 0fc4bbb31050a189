# SPDX-License-Identifier: GPL-2.0
"""Stalls: the rules on written recordings, and planted ones, live."""

import re

import pytest

from harness.recordings import (HAS_RUNQUEUE, MS, S, UNFINISHED, US, Sleep,
                                report)
from harness.samples import HOSTILE_NAMES, Pool, Server, rare_stall
from harness.simulation import at, site
from harness.timing import total


def spans(profile):
    return [(stall["start_ns"], stall["time_ns"], stall["threads"])
            for stall in profile["stalls"]]


def test_threads_that_stall_together_are_one_stall(sleepprof):
    profile = rare_stall().json(sleepprof)
    assert spans(profile) == [(6 * S, 300 * MS, 4)]
    [stall] = profile["stalls"]
    assert stall["text"] == (
        "4 threads (worker-*) stalled for up to 300 ms, waiting for mutex "
        "routes_lock at look_up(), released by reloader (104), which was "
        "sleeping on a timer at reload() in watch() for all of that time.")
    assert stall["subject"]["object"] == "routes_lock"
    assert [step["function"] for step in stall["chain"]["steps"]] == [
        "look_up", "reload"]
    assert stall["realtime_ns"] == 2**60 + 6 * S
    assert profile["all_clear"] is None


def test_a_stall_at_several_functions_names_none(sleepprof):
    pool = Pool()
    pool.serve_until(6 * S)
    for worker, function in zip(pool.workers, ["get", "put"] * 2):
        worker.sleep(pool.call(["serve", function], "pthread_mutex_lock",
                               "futex"), 300 * MS, object="routes_lock")
    [stall] = pool.finish().json(sleepprof)["stalls"]
    assert stall["text"] == ("4 threads (worker-*) stalled for up to 300 ms, "
                             "waiting for mutex routes_lock.")


def test_the_report_says_how_to_isolate_it(sleepprof):
    text = " ".join(rare_stall().tree(sleepprof).split())
    assert "2006-07-14 23:58:30.606 UTC" in text
    options = re.search(r"--from \S+ --until \S+", text)[0].split()
    narrowed = rare_stall().json(sleepprof, *options)
    assert {(stack["frames"][3]["name"], stack["time_ns"])
            for stack in narrowed["stacks"]} == {("look_up", 300 * MS),
                                                 ("reload", 300 * MS)}
    assert spans(narrowed) == [(6 * S, 300 * MS, 4)]


def test_the_cause_is_what_the_holder_did_during_that_stall(sleepprof):
    pool = Pool()
    pool.hold_lock(2 * S, 400 * MS, "reload")
    pool.hold_lock(5 * S, 200 * MS, "save", call="fsync")
    pool.hold_lock(8 * S, 100 * MS, None)
    causes = [stall["chain"]["steps"][-1]["wait"]
              for stall in pool.finish().json(sleepprof)["stalls"]]
    assert causes == ["timer", "sync", "running"]


@pytest.mark.parametrize("seconds, period", [((1, 3, 5, 7), 2 * S),
                                             ((1, 2, 5, 9), None)])
def test_period(sleepprof, seconds, period):
    pool = Pool()
    for second in seconds:
        pool.hold_lock(second * S, 300 * MS, "reload")
    stalls = pool.finish().json(sleepprof)["stalls"]
    assert [stall["period_ns"] for stall in stalls] == [period] * 4
    assert ("recurs every 2.00 s" in stalls[0]["text"]) == bool(period)


@pytest.mark.parametrize("options, count", [
    (["--until", "5s"], 0), (["--from", "6.2s"], 1), (["--min", "1s"], 0),
    (["--only-name", "reloader"], 0), (["--only-frame", "query"], 0),
    (["--only-frame", "look_up"], 1), (["--state", "D"], 0)])
def test_stalls_follow_the_filters(sleepprof, options, count):
    assert len(rare_stall().json(sleepprof, *options)["stalls"]) == count


def test_a_pause_in_the_requests_is_none(sleepprof):
    pool = Pool()
    pool.serve_until(3 * S)
    for worker in pool.workers:
        worker.sleep(pool.accept, 2 * S)
    assert pool.finish().json(sleepprof)["stalls"] == []


def loop(lengths, between, function="nanosleep"):
    """A thread with no home: `between` short sleeps around each long one."""
    r = Server(window=None)
    thread = r.thread()
    for length in [*lengths, None]:
        thread.sleep(r.call(["main", "step"], "nanosleep"), MS, times=between)
        if length:
            thread.sleep(r.call(["main", "other"], function), length)
    return r


@pytest.mark.parametrize("recording, count", [
    pytest.param(loop([500 * MS], 2000), 1, id="once"),
    pytest.param(loop([S] * 5, 2000), 0, id="regular timer"),
    pytest.param(loop([S], 100), 0, id="most of its life"),
    pytest.param(loop([49 * MS], 2000), 0, id="short"),
    pytest.param(loop([MS] * 30 + [300 * MS], 20), 1, id="late timer"),
    pytest.param(loop([100 * MS] * 20, 30, "fsync"), 0, id="every round"),
    pytest.param(loop([100 * MS] * 3, 2000, "fsync"), 3, id="rare sync"),
    pytest.param(loop([S], 2000, "wait4"), 0, id="a script's child"),
])
def test_usual_and_rare(sleepprof, recording, count):
    assert len(recording.json(sleepprof)["stalls"]) == count


@pytest.mark.parametrize("command_pid", [0, 100])
def test_start_up_and_shutdown_are_none(sleepprof, command_pid):
    """In a launched command they lie on the critical path."""
    r = Server(window=None, command_pid=command_pid)
    thread = r.thread()
    thread.sleep(r.call(["main", "load"], "fsync"), 300 * MS)
    thread.sleep(r.call(["main", "step"], "nanosleep"), MS, times=3000)
    thread.sleep(r.call(["main", "linger"], "nanosleep"), 300 * MS)
    assert r.json(sleepprof)["stalls"] == []


def test_a_slow_call_in_every_request_is_a_finding_and_no_stall(sleepprof):
    pool = Pool(workers=1, window=20 * S)
    [worker] = pool.workers
    for _ in range(19):
        worker.sleep(pool.accept, 750 * MS)
        worker.sleep(pool.query, MS, times=50)
        worker.sleep(pool.call(["serve", "save"], "fsync"), 200 * MS)
    profile = pool.json(sleepprof)
    assert profile["findings"] and not profile["stalls"]


def test_woken_at_home_but_given_no_cpu(sleepprof):
    pool = Pool(workers=2)
    pool.serve_until(4 * S)
    for worker in pool.workers:
        worker.sleep(pool.accept, S, flags=HAS_RUNQUEUE, runqueue_ns=200 * MS)
    pool.survey(400 * MS, quota=500, throttled=200 * MS)
    pool.tick(5100 * MS)
    # This one is of other times.
    pool.survey(4 * S, others=16 * S, gcc=16 * S)
    pool.tick(9 * S)
    profile = pool.finish().json(sleepprof)
    assert spans(profile) == [(4800 * MS, 200 * MS, 2)]
    assert re.search("waiting for a CPU.*quota of 0.5 CPUs",
                     profile["stalls"][0]["text"])


@pytest.mark.parametrize("times, count", [(1, 1), (100, 0)])
def test_preempted(sleepprof, times, count):
    r = Server()
    thread = r.thread(preempted_ns=times * 80 * MS)
    r.add(Sleep(thread, None, 20 * MS, 80 * MS, kind="preempted"),
          times=times, period=100 * MS)
    assert len(r.json(sleepprof)["stalls"]) == count


def test_a_collection_is_one_stall(sleepprof):
    pool = Pool()
    pool.serve_until(5 * S)
    for number, worker in enumerate(pool.workers):
        inner = (["SafepointSynchronize::block"] if number
                 else ["JVM_GC", "VMThread::execute"])
        worker.sleep(pool.call(
            ["serve", f"step_{number}", *inner],
            "pthread_cond_wait", "futex", ["futex_wait"]),
            250 * MS - number * MS, at=5 * S + number * MS)
    profile = pool.finish().json(sleepprof)
    assert spans(profile) == [(5 * S, 250 * MS, 4)]
    assert "garbage collection" in profile["stalls"][0]["text"]


def test_a_waiter_with_no_waker_joins_its_fellows(sleepprof):
    pool = Pool()
    pool.serve_until(5 * S)
    holder, first, *others = pool.workers
    holder.sleep(pool.call(["serve", "save"], "fsync"), 300 * MS)
    first.sleep(pool.lock, 290 * MS, at=5010 * MS, waker=holder)
    for worker in others:
        worker.sleep(pool.lock, 200 * MS, at=5020 * MS, waker="timer")
    profile = pool.finish().json(sleepprof)
    assert spans(profile) == [(5 * S, 300 * MS, 4)]
    assert re.match(r"3 threads.*worker-0 \(100\), which .*fsync.*time\.$",
                    profile["stalls"][0]["text"])


def test_a_deadlock_never_ends(sleepprof):
    pool = Pool(workers=2)
    pool.serve_until(4 * S)
    for worker, holder in zip(pool.workers, reversed(pool.workers)):
        worker.sleep(pool.lock, 6 * S, flags=UNFINISHED, owner=holder.tid,
                     object=f"lock_{holder.tid}")
    profile = pool.json(sleepprof)
    assert spans(profile) == [(4 * S, 6 * S, 2)]
    assert profile["stalls"][0]["unfinished"]
    assert "a deadlock" in profile["stalls"][0]["text"]


def test_idle_waits_do_not_crowd_a_stall_out(sleepprof):
    pool = Pool(window=4000 * S)
    pool.hold_lock(S, 60 * MS, "reload")
    pool.serve_until(2 * S)
    for worker in pool.workers:
        worker.sleep(pool.accept, 200 * MS, times=15_000, gap=US)
    assert spans(pool.json(sleepprof)) == [(S, 60 * MS, 4)]


def test_time_of_day_in_merged_recordings(host, tmp_path):
    later = Pool(realtime_ns=2**60 + 3600 * S)
    later.hold_lock(6 * S, 300 * MS, "reload")
    [stall] = report(host, Pool().finish().write(tmp_path / "a"),
                     later.finish().write(tmp_path / "b"))["stalls"]
    assert stall["start_ns"] == 16 * S
    assert stall["realtime_ns"] == 2**60 + 3606 * S


def test_hostile_names_stay_text(sleepprof):
    pool = Pool()
    for second, name in enumerate(HOSTILE_NAMES, 1):
        pool.hold_lock(second * S, 100 * MS, name)
    texts = " ".join(stall["text"]
                     for stall in pool.finish().json(sleepprof)["stalls"])
    assert all(text in texts for text in HOSTILE_NAMES.values())
    assert "\x1b" not in pool.tree(sleepprof)


def planted(output):
    return [tuple(map(int, line.split()[1:])) for line in output.splitlines()
            if line.startswith("stall ")]


@pytest.mark.parametrize("mode, cause", [
    ("lock", r"routes_lock at look_up_route\(\).*rebuild_routes\(\)"),
    ("pause", r"timer at refresh_token\(\)"),
    ("starve", "waiting for a CPU"),
])
@pytest.mark.full
def test_planted(timed, build, mode, cause):
    done = timed.profile("--", build("stalls.c"), mode, 2, 300)
    stalls = sorted(done.report["stalls"], key=lambda each: each["start_ns"])
    assert len(stalls) == 2
    for stall, (start, end) in zip(stalls, planted(done.stdout), strict=True):
        assert abs(stall["realtime_ns"] - start) < 10 * MS
        assert abs(stall["realtime_ns"] + stall["time_ns"] - end) < 10 * MS
        assert re.search(cause, stall["text"])


@pytest.mark.full
def test_healthy(timed, build):
    done = timed.profile("--", build("stalls.c"), "healthy", 2, 300)
    assert len(planted(done.stdout)) == 2 and done.report["stalls"] == []


@pytest.mark.parametrize("backend_name", ["module", "bpf"])
def test_sampling_hides_no_long_sleep(simulate):
    result, truth = simulate([site(1, 5 * MS, 1000), site(1, 110 * MS, 1)],
                             threads=64)
    assert result["threshold_ns"] > 200 * MS
    assert total(at(result, 1), "count") == truth["sites"][1]["count"] > 10
    assert total(at(result, 1), "error_ns") == 0
