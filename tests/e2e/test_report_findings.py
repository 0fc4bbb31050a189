# SPDX-License-Identifier: GPL-2.0
"""What findings about threads say, on written recordings."""

import re
from pathlib import Path

import pytest

from harness.program import Program
from harness.recordings import KNOWS_FILES, MS, UNFINISHED

ROOT = Path(__file__).parent.parent.parent
EPOLL = "main loop|__x64_sys_epoll_wait"
NAP = "main serve nap|__x64_sys_nanosleep"
WAIT = " pthread_cond_wait|__x64_sys_futex"
LOCK = " pthread_mutex_lock|__x64_sys_futex"
UPSTREAM, LISTENER = "socket to 10.0.0.1:80", "socket at 10.0.0.2:80"


def evidence(r, tool, key="wait"):
    return {stack[key]: (stack["verdict"], stack["evidence"])
            for stack in r.json(tool)["stacks"]}


def texts(r, tool, *options):
    return [each["text"] for each in r.json(tool, *options)["findings"]]


def test_a_sampled_share_agrees_with_its_time(sleepprof):
    """Half of the threads have more samples than their life has room for."""
    r = Program()
    for n, thread in enumerate(r.start(*["worker"] * 10)):
        r.block(thread, "main take" + LOCK, 0, 100, weight=13 if n % 2 else 5)
    [text] = texts(r, sleepprof)
    assert "10 threads (worker) spent 90% of their time (9.00 s)" in text


def test_one_epoll_wait_is_judged_by_what_ended_it(sleepprof):
    r = Program(knows=KNOWS_FILES)
    [proxy] = r.start("proxy")
    r.cycle(r.span(proxy, EPOLL, 0, 20, object=LISTENER, waker="interrupt"),
            r.span(proxy, EPOLL, 20, 40, waker="timer"),
            r.span(proxy, EPOLL, 40, 99, object=UPSTREAM, waker="interrupt"))
    assert evidence(r, sleepprof, "object") == {
        LISTENER: ("idle", "server_end"), None: ("unknown", "none"),
        UPSTREAM: ("harmful", "client_end")}
    assert texts(r, sleepprof) == [
        "proxy (100) spent 74% of its busy time (590 ms) waiting for data on "
        f"{UPSTREAM} at loop()."]


@pytest.mark.parametrize("waker, verdict, words", [
    ("timer", ("idle", "quiet"), "Requests were not timed"),
    ("interrupt", ("unknown", "none"), "some waits could not be judged")])
@pytest.mark.parametrize("call", ["epoll_wait", "poll", "io_uring_enter"])
def test_a_poll_is_not_idle_if_unnamed_events_end_it(sleepprof, call, waker,
                                                     verdict, words):
    r = Program()
    r.cycle(r.span(*r.start("server"), f"main loop|__x64_sys_{call}", 0, 99,
                   waker=waker))
    assert evidence(r, sleepprof) == {"poll": verdict}
    assert words in r.json(sleepprof)["all_clear"]
    assert words in r.tree(sleepprof)


@pytest.mark.parametrize("timeout_ms, verdict", [(1, "harmful"),
                                                 (40, "unknown")])
def test_a_client_that_often_times_out_may_follow_a_stream(
        sleepprof, timeout_ms, verdict):
    r = Program(knows=KNOWS_FILES)
    [replica] = r.start("replica")
    r.cycle(r.span(replica, EPOLL, 0, timeout_ms, waker="timer"),
            r.span(replica, EPOLL, 50, 99, object=UPSTREAM, waker="interrupt"))
    assert evidence(r, sleepprof, "object")[UPSTREAM][0] == verdict


def test_a_reply_that_never_came_is_not_idle(sleepprof):
    r = Program()
    r.block(*r.start("worker"), "main ask|__x64_sys_poll", 0, 1000,
            flags=UNFINISHED, object=UPSTREAM)
    assert evidence(r, sleepprof) == {"socket_read": ("unknown", "none")}


def test_polls_that_proc_missed_join_those_that_it_named(sleepprof):
    r = Program()
    [worker] = r.start("worker")
    r.cycle(r.span(worker, "main ask|__x64_sys_poll", 0, 60),
            r.span(worker, "main ask|__x64_sys_poll", 60, 90, object=UPSTREAM))
    [text] = texts(r, sleepprof)
    assert f"(900 ms) waiting for data on {UPSTREAM}" in text


def test_a_worker_that_hangs_in_a_request_is_not_idle(sleepprof):
    r = Program()
    free, hung = r.start("worker", "worker")
    r.block(free, "body take" + WAIT, 0, 1000, object="jobs", flags=UNFINISHED)
    r.block(hung, "body serve borrow" + WAIT, 0, 1000, object="pool",
            flags=UNFINISHED)
    assert evidence(r, sleepprof, "object") == {"jobs": ("idle", "home"),
                                                "pool": ("unknown", "none")}


def test_threads_that_wait_for_a_sync_are_no_idle_pool(sleepprof):
    r = Program()
    flusher, *workers = r.start("flusher", "worker", "worker")
    r.cycle(r.span(flusher, "body flush|__x64_sys_fsync", 0, 89),
            *(r.span(each, "body commit" + WAIT, 0, 90, waker=flusher)
              for each in workers))
    assert evidence(r, sleepprof)["condition"] == ("unknown", "none")


def test_a_launched_commands_timers(sleepprof):
    r = Program(launched=True)
    main, ticker = r.start("main", "ticker")
    r.cycle(r.span(main, NAP, 0, 99), r.span(ticker, NAP, 0, 99))
    assert evidence(r, sleepprof, "comm") == {"main": ("harmful", "path"),
                                              "ticker": ("idle", "tick")}


def test_a_slow_stage(sleepprof):
    r = Program()
    _, source, stage, sink = r.start("main", "source", "stage", "sink")
    r.cycle(r.span(source, "body put" + WAIT, 0, 90, waker=stage),
            r.span(sink, "body get" + WAIT, 0, 90, waker=stage))
    assert evidence(r, sleepprof) == {"condition": ("harmful", "stage")}


def test_a_slow_child_is_traced_to_the_hook_that_ran_it(sleepprof):
    r = Program(launched=True)
    [git] = r.start("git")
    hook = r.fork(git, "pre-commit", 10)
    lint = r.fork(hook, "lint", 20)
    r.block(lint, NAP, 20, 980)
    for child, parent, at in (lint, hook, 980), (hook, git, 990):
        child.exit(at * MS)
        r.block(parent, "main|__x64_sys_wait4", 1000 - at, at)
    assert texts(r, sleepprof)[0].endswith("started by pre-commit (101).")


def busy_lock():
    """Over the first half second it is held in fsync, then in a sleep."""
    r = Program()
    holder, *waiters = r.start("holder", "http-1", "http-2", "cron")
    for at in range(0, 1000, 100):
        r.block(holder, "body flush|__x64_sys_fsync" if at < 500 else NAP,
                at, at + (80 if at < 500 else 60))
        for thread, name in zip(waiters, ("get", "get", "expire")):
            r.block(thread, f"body {name}" + LOCK, at + (40 if at >= 500
                    else 0), at + (80 if at < 500 else 60), waker=holder,
                    object="db")
    return r


def test_a_lock_has_its_total_and_then_its_sites(sleepprof):
    assert texts(busy_lock(), sleepprof)[0].startswith(
        "3 threads (http-*, cron) spent 50% of their time (1.50 s) waiting "
        "for mutex db, at get() for 67% of it, expire() for 33%, released by")


@pytest.mark.parametrize("options, pattern", [
    (["--only-name", "cron"], r"^cron .* 50% .*500 ms.* at expire\(\),"),
    (["--only-frame", "^get$"], r"^2 threads .*1.00 s.* at get\(\),"),
    (["--from", "500ms"], r" 20% of their time \(300 ms\).*timer.* 100%"),
    (["--min", "70ms"], r"\(1.20 s\).* in fsync at flush\(\) for 100%"),
    (["--only-name", "holder"], r"^holder .*\(400 ms\) in fsync")])
def test_findings_follow_the_filters(sleepprof, options, pattern):
    assert re.search(pattern, texts(busy_lock(), sleepprof, *options)[0])


def test_numbered_threads_are_joined_only_for_people(sleepprof):
    r = busy_lock()
    tree = r.tree(sleepprof, "--full")
    assert "http-* (2 threads)" in tree
    assert {"http-1", "http-2"} <= {stack.split(";")[0]
                                    for stack in r.folded(sleepprof)}


def test_one_server_is_one_finding_whoever_asks(sleepprof):
    r = Program()
    r.cycle(*(r.span(*r.start(name), f"body {name}_query recv_all=/usr/lib/"
                     "libpq.so.5|__x64_sys_recvfrom", 0, 50, object=UPSTREAM)
              for name in ("web", "cron")))
    [text] = texts(r, sleepprof)
    assert "cron_query() for 50% of it, web_query() for 50%" in text


@pytest.mark.parametrize("survey, words", [
    ({"quota": 500, "throttled": 900 * MS, "others": 900 * MS},
     "The cgroup was throttled at its quota of 0.5 CPUs."),
    ({"quota": 3000, "stolen": 2000 * MS},
     "The hypervisor took 50% of the CPU time."),
    ({"allowed": 1, "own": 1000 * MS}, "An affinity mask allows 1 of the 4 "
     "CPUs. The profiled threads competed with each other."),
    ({"others": 3000 * MS, "cc1": 2000 * MS, "cron": MS},
     "Other programs took 75% of the CPU time, above all cc1."),
    ({"others": 3000 * MS}, "Other programs took 75% of the CPU time."),
    (None, "What withheld the CPU is not known.")])
def test_what_withheld_the_cpu(sleepprof, survey, words):
    r = Program()
    r.start("solver-1", "solver-2", preempted_ns=500 * MS)
    if survey:
        r.survey(1000 * MS, **survey)
    [finding] = r.json(sleepprof)["findings"]
    assert finding["kind"] == "cpus"
    assert finding["text"] == (
        "Too few CPUs: 2 threads (solver-*) wanted 2.0 CPUs and got 1.00, and "
        "so waited for a CPU for 50% of the time they could have run (1.00 s)."
        f" {words}")


def test_a_timer_is_not_blamed_for_the_run_queue(sleepprof):
    r = Program(launched=True)
    [main] = r.start("main", runqueue_ns=720 * MS)
    r.cycle(r.span(main, NAP, 0, 90))
    cpus, timer = texts(r, sleepprof)
    assert cpus.startswith("Too few CPUs")
    assert "For 80% of it, a thread had been woken" in timer


def test_why_gives_the_evidence(sleepprof):
    r = busy_lock()
    assert "why:" not in r.tree(sleepprof)
    assert "why: no thread waits for new work in this way" in r.tree(
        sleepprof, "--why", COLUMNS="120")


def test_the_manual_explains_all_evidence():
    names = re.findall(r'\[EVIDENCE_\w+\] =\s+{ "(\w+)",\s+VERDICT_(\w+)',
                       (ROOT / "tools/wait/classes.c").read_text())
    manual = (ROOT / "docs/verdicts.md").read_text()
    assert len(names) > 10
    for name, verdict in names:
        assert f"| `{name}` | {verdict.lower()} |" in manual
