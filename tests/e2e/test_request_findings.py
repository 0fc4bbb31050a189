# SPDX-License-Identifier: GPL-2.0
"""Findings about requests, on recordings that are written here."""

import pytest

from harness.metrics import Metrics
from harness.recordings import KNOWS_FILES, SOCKET_CLIENT, UNFINISHED
from harness.served import (CALL, KNOWS_REQUESTS, QUEUE, RUNNING, SLEEP,
                            UNATTRIBUTED, Part, Served)
from harness.timing import MS

DATABASE = "127.0.0.1:5432"
ACCEPT = "main|__x64_sys_accept4"
EPOLL = "main loop|__x64_sys_epoll_wait"
QUERY = "main serve query|__x64_sys_recvfrom"
NAP = "main serve nap|__x64_sys_nanosleep"
LOCK = "main serve get pthread_mutex_lock|__x64_sys_futex"
COMMIT = "main serve commit pthread_cond_wait|__x64_sys_futex"


def server():
    return Served(knows=KNOWS_FILES | KNOWS_REQUESTS, window=2000 * MS)


def serve(r, requests, **where):
    """Each request is its start in ms, and its parts."""
    for start, parts in requests:
        r.request(start * MS, parts, **where)
    r.answer(0, [sum(part.ns for part in parts) for _, parts in requests],
             **where)


def napping(lengths_ms, r=None, thread=None, **where):
    """One worker sleeps for each length in turn, with a pause between."""
    r = r or server()
    worker = thread or r.start("worker")[0]
    requests, at = [], 0
    for length in lengths_ms:
        r.block(worker, ACCEPT, at, at + 1, waker="interrupt")
        r.block(worker, NAP, at + 1, at + 1 + length)
        requests.append((at + 1, [Part(SLEEP, length * MS, worker)]))
        at += 1 + length
    serve(r, requests, **where)
    return r


def findings(r, tool, *options):
    return r.json(tool, *options)["findings"]


def test_a_wait_has_its_share_of_the_requests_time(sleepprof):
    r = server()
    [worker] = r.start("worker")
    for at in range(0, 2000, 100):
        r.block(worker, NAP, at + 20, at + 80)
    serve(r, [(at, [Part(RUNNING, 20 * MS, worker),
                    Part(SLEEP, 60 * MS, worker)])
              for at in range(0, 2000, 100)])
    result = r.json(sleepprof)
    assert [(part["kind"], part["function"], round(part["share"], 2))
            for part in result["endpoints"][0]["parts"]] == [
                ("timer", "nap", 0.75), ("running", None, 0.25)]
    assert [(each["kind"], round(each["share"], 2))
            for each in result["findings"]] == [("wait", 0.75),
                                                ("running", 0.25)]


@pytest.mark.parametrize("options, count", [([], 0), (["--slow", "2ms"], 1)])
def test_slow_moves_the_line(sleepprof, options, count):
    assert len(findings(napping([4] * 100), sleepprof, *options)) == count


def test_a_queue_says_what_keeps_the_workers(sleepprof):
    r = server()
    requests = []
    for worker in r.start("worker-1", "worker-2"):
        for at in range(0, 2000, 20):
            r.block(worker, QUERY, at, at + 20, object=f"socket to {DATABASE}")
            if at >= 180:
                requests.append((at - 180, [
                    Part(QUEUE, 180 * MS, worker),
                    Part(CALL, 20 * MS, worker, DATABASE)]))
    serve(r, requests)
    [finding] = findings(r, sleepprof)
    assert (finding["kind"], round(finding["share"], 2)) == ("queue", 0.9)
    assert "both workers (worker-*) are busy" in finding["text"]
    assert f"{DATABASE} at query()" in finding["text"]
    assert "keeps a worker for 20" in finding["text"]


def test_calls_in_series_are_counted(sleepprof):
    r = server()
    [loop] = r.start("loop")
    serve(r, [(at, [Part(CALL, 120 * MS, loop, DATABASE, count=60),
                    Part(CALL, 3 * MS, loop, "127.0.0.1:6379")])
              for at in range(0, 1800, 150)])
    [finding] = findings(r, sleepprof)
    assert "takes 2.00 ms, but a request makes about 60" in finding["text"]
    assert DATABASE in finding["text"] and "6379" not in finding["text"]


def test_the_tail_has_a_finding_of_its_own(sleepprof):
    r = napping(([1] * 150 + [100]) * 4)
    [finding] = findings(r, sleepprof)
    assert finding["spans"] == "slow_requests"
    assert finding["text"].startswith("The slowest 4 of 604 requests")


def stuck_in(stack, count=3, **request):
    r = server()
    for worker in r.start(*["worker"] * count):
        r.block(worker, stack, 0, 2000, flags=UNFINISHED)
        r.request(0, [Part(QUEUE, MS), Part(SLEEP, 1999 * MS, worker)],
                  unfinished=True, **request)
    return r.gauge(2000 * MS, count, oldest=2000 * MS)


def test_a_hang_has_its_stack_and_a_metric(sleepprof):
    r = stuck_in(COMMIT)
    result = r.json(sleepprof)
    [finding] = result["findings"]
    assert finding["kind"] == "hang" and not result["all_clear"]
    assert [frame["name"] for frame in finding["frames"][:3]] == [
        "main", "serve", "commit"]
    assert {stack["verdict"] for stack in result["stacks"]} == {"harmful"}
    assert Metrics(r.run(sleepprof, "--format=prometheus").stdout).sum(
        "stuck_requests") == 3


def test_a_wait_has_no_more_stuck_requests_than_threads(sleepprof):
    """All three were read before the window, so no thread is known."""
    r = server()
    main, *workers = r.start("main", "worker", "worker", "worker")
    r.block(main, ACCEPT, 0, 2000, flags=UNFINISHED)
    waits = [(LOCK, "table"), (LOCK, "table"),
             (QUERY, f"socket to {DATABASE}")]
    for worker, (stack, name) in zip(workers, waits):
        r.block(worker, stack, 0, 2000, flags=UNFINISHED, object=name)
        r.request(0, [Part(UNATTRIBUTED, 2000 * MS, main)], unfinished=True)
    result = r.gauge(2000 * MS, 3, oldest=2000 * MS).json(sleepprof)
    assert sorted(request["steps"][0]["function"]
                  for request in result["requests"]) == ["get", "get", "query"]
    assert result["findings"][0]["text"].startswith("2 requests to")


def test_a_long_poll_is_no_hang_and_gets_no_all_clear(sleepprof):
    result = stuck_in(EPOLL, 1, shared=True).json(sleepprof)
    assert not result["findings"]
    assert "some requests had no answer" in result["all_clear"]


def test_a_background_thread_gives_no_finding(sleepprof):
    r = napping([1] * 500)
    [flusher] = r.start("flusher")
    r.cycle(r.span(flusher, "body flush|__x64_sys_fsync", 0, 90), rounds=20)
    result = r.json(sleepprof)
    assert not result["findings"] and "they are quick" in result["all_clear"]


def test_the_cause_comes_before_its_victim_in_another_process(sleepprof):
    r = server()
    [proxy] = r.start("proxy")
    database = r.thread("database", pid=200)
    napping([90] * 20, r, database, address=DATABASE, name="database", pid=200)
    serve(r, [(at, [Part(CALL, 90 * MS, proxy, DATABASE)])
              for at in range(1, 1820, 91)])
    r.answer(0, [90 * MS] * 20, address=DATABASE, upstream=True)
    [finding] = findings(r, sleepprof)
    assert (finding["address"], finding["subject"]["function"]) == (DATABASE,
                                                                    "nap")
    assert "holds up the requests to 127.0.0.1:80 (shop)" in finding["text"]


def test_the_cause_comes_before_a_client_that_serves_nobody(sleepprof):
    """The client's calls take a little longer than the requests do."""
    r = Served(knows=KNOWS_FILES | KNOWS_REQUESTS, window=2000 * MS,
               launched=True, version=2)
    [client] = r.start("client")
    database = r.thread("database", pid=200)
    napping([90] * 20, r, database, address=DATABASE, name="database", pid=200)
    for at in range(0, 1820, 91):
        r.block(client, QUERY, at, at + 91, waker="interrupt",
                object=(SOCKET_CLIENT, DATABASE))
    r.answer(0, [91 * MS] * 20, address=DATABASE, upstream=True)
    assert [each["subject"]["function"]
            for each in findings(r, sleepprof)] == ["nap", "query"]


def test_evidence_stays_in_its_own_service(sleepprof):
    """Another service runs the same code, and only ticks there."""
    r = napping([90] * 20)
    other = r.thread("worker", pid=300, parent_pid=7, command="other.py")
    r.cycle(r.span(other, NAP, 0, 99), rounds=20)
    assert {stack["pid"]: stack["verdict"]
            for stack in r.json(sleepprof)["stacks"]
            if stack["wait"] == "timer"} == {100: "harmful", 300: "unknown"}


def test_requests_whose_steps_were_not_read_accuse_nobody(sleepprof):
    result = server().answer(0, [90 * MS] * 20).json(sleepprof)
    assert [part["kind"] for part in result["endpoints"][0]["parts"]] == [
        "unattributed"]
    assert not result["findings"] and "no one cause" in result["all_clear"]
