# SPDX-License-Identifier: GPL-2.0
"""Reports of given asyncio tasks. The verdicts are model-labelled."""

import pytest

from harness.recordings import MARKER, MS, PYTHON, S, entry, signed
from harness.served import KNOWS_REQUESTS, QUEUE, Part, Served

TASKS, TIMEOUT, POOL = 24, 7, 8
PACKAGES = "/usr/lib/python3/dist-packages/"
HANDLER = f"{PACKAGES}aiohttp/web_protocol.py:RequestHandler._handle_request"
CLIENT = f"{PACKAGES}aiohttp/client.py:ClientSession._request"
POLL = ("/app.py:<module> asyncio/base_events.py:BaseEventLoop.run_forever "
        "selectors.py:EpollSelector.select|__x64_sys_epoll_wait")
PAY, WORK = f"{HANDLER} /app.py:pay", "/app.py:work"


class Loop(Served):
    """One process, whose loop wakes for a timer every 100 ms, for 2 s."""

    def __init__(self, launched=False):
        super().__init__(launched, KNOWS_REQUESTS, 2 * S, version=2)
        self.main, = self.start("python3")
        for start in range(0, 2000, 100):
            self.block(self.main, POLL, start, start + 100, waker="timer")

    def suspend(self, frames, *remarks, tasks=1):
        stack = self.stack(self.frames(frames) + [
            self.frame(f"[{text}]", flags=MARKER | PYTHON)
            for text in remarks])
        self.entries.append(entry(TASKS, {
            1: self.main.tid, 2: stack, 6: signed(self.start_ns + 2 * S),
            7: 2 * S, 9: 0 if tasks == 1 else tasks * 2 * S}))
        return self

    def serve(self, kind=TIMEOUT, length=400 * MS):
        """20 requests, for whose time the log has only the loop's sleep."""
        for number in range(20):
            self.request(number * 50 * MS, [Part(kind, length, self.main)])
        return self.answer(0, [length] * 20)

    def texts(self, tool):
        return [finding["text"] for finding in self.json(tool)["findings"]]


@pytest.mark.parametrize("wait, verdict, frames, reason", [
    ("lock", "harmful", WORK, "Lock.acquire"),
    ("semaphore", "harmful", WORK, "Semaphore.acquire"),
    ("queue_put", "harmful", WORK, "Queue.put"),
    ("semaphore", "harmful",
     f"{WORK} {CLIENT} {PACKAGES}aiohttp/connector.py:connect", "future"),
    ("semaphore", "harmful",
     f"{WORK} {PACKAGES}asyncpg/pool.py:Pool._acquire", "Queue.get"),
    ("timer", "harmful", PAY, "sleep"),
    ("socket_read", "harmful", f"{PAY} {CLIENT}", "future"),
    ("socket_read", "unknown", f"{WORK} {CLIENT}", "future"),
    ("socket_read", "unknown", WORK, "StreamReader._wait_for_data"),
    ("timer", "unknown", WORK, "sleep"),
    ("condition", "unknown", PAY, "Event.wait"),
    ("cpu", "unknown", f"{WORK} asyncio/locks.py:Lock.acquire", "runnable"),
    ("queue_get", "idle", WORK, "Queue.get"),
    ("accept", "idle", f"{PACKAGES}uvicorn/server.py:Server.main_loop",
     "sleep"),
])
def test_verdict(sleepprof, wait, verdict, frames, reason):
    report = Loop().suspend(frames, reason).json(sleepprof)
    site, = report["tasks"]
    assert (site["wait"], site["verdict"], site["reason"]) == (wait, verdict,
                                                               reason)
    assert len(report["findings"]) == (verdict == "harmful")


@pytest.mark.parametrize("kind", [TIMEOUT, POOL])
def test_handlers_explain_the_requests(sleepprof, kind):
    report = (Loop().serve(kind).suspend(PAY, "Lock.acquire", tasks=3)
              .suspend(PAY, "sleep").suspend(WORK, "sleep", tasks=5)
              ).json(sleepprof)
    assert [(part["kind"], part["function"], round(part["share"], 2))
            for part in report["endpoints"][0]["parts"] if part["share"]] == [
        ("lock", "pay", .75), ("timer", "pay", .25)]
    finding, = report["findings"]
    assert "waiting for a lock at pay()" in finding["text"]


def test_a_helper_that_tasks_share_is_named_with_its_caller(sleepprof):
    text, = (Loop().serve()
             .suspend(f"{PAY} /app.py:guarded", "Lock.acquire", tasks=4)
             .suspend(f"{WORK} /app.py:guarded", "sleep", tasks=5)
             .texts(sleepprof))
    assert "waiting for a lock at guarded() in pay()" in text


def test_a_queue_of_connections_stays_a_pool(sleepprof):
    text, = Loop().serve(POOL).suspend(PAY, "Queue.get", tasks=4).texts(
        sleepprof)
    assert "queued inside the server" in text


def test_handlers_outweigh_an_estimated_queue_but_not_a_measured_one(
        sleepprof):
    """100 ms pass before the read. The thread that answers writes another
    reply 200 ms later, as a pool's worker would before it was free.
    """
    loop = Loop()
    for number in range(20):
        loop.request(number * 50 * MS, shared=True, parts=[
            Part(QUEUE, 100 * MS, loop.main), Part(QUEUE, 200 * MS, loop.main),
            Part(TIMEOUT, 100 * MS, loop.main)])
    loop.answer(0, [400 * MS] * 20, queued=100 * MS)
    listener, = loop.suspend(PAY, "sleep", tasks=3).json(
        sleepprof)["endpoints"]
    assert [(part["kind"], round(part["share"], 2))
            for part in listener["parts"] if part["share"]] == [
        ("timer", .75), ("queue", .25)]


def test_handlers_that_await_other_tasks(sleepprof):
    text, = (Loop().serve().suspend(PAY, "gather", tasks=4)
             .suspend(WORK, "Lock.acquire", tasks=7).texts(sleepprof))
    assert "waiting for other tasks at pay()" in text
    assert "in other tasks, 14.0 s went on waiting for a lock at work" in text


@pytest.mark.parametrize("frames, reason, findings", [
    (PAY, "Lock.acquire", 1), (PAY, "Event.wait", 0), (PAY, "sleep", 0),
    (WORK, "Lock.acquire", 0),
], ids=["hung", "long-poll", "stream", "background"])
def test_beside_quick_requests(sleepprof, frames, reason, findings):
    loop = Loop().serve(length=MS).suspend(frames, reason, tasks=3)
    assert len(loop.texts(sleepprof)) == findings


def test_a_clients_heartbeat_is_no_handler(sleepprof):
    assert not Loop().suspend(WORK, "sleep", "connection").texts(sleepprof)


def test_a_command_waits_for_its_sleep(sleepprof):
    text, = Loop(launched=True).suspend(WORK, "sleep").texts(sleepprof)
    assert "sleeping on a timer at work()" in text


@pytest.mark.parametrize("main, ticker", [
    ("Event.wait", ["sleep"]), ("gather", ["sleep", "detached"])])
def test_neither_a_ticker_nor_the_poller_is_blamed(sleepprof, main, ticker):
    assert not (Loop(launched=True).suspend("/app.py:main", main)
                .suspend(WORK, *ticker).texts(sleepprof))
