# SPDX-License-Identifier: GPL-2.0
"""Which function and which object a finding names, on written recordings."""

import pytest

from harness.program import Program
from harness.recordings import MS, UNFINISHED

UPSTREAM = "socket to 10.0.0.1:80"
READ = "|__x64_sys_recvfrom"
NAP = "|__x64_sys_nanosleep"
FUTEX = "|__x64_sys_futex"
LIBC = "=/usr/lib/libc.so.6"
SITE = "/opt/venv/lib/python3.11/site-packages"
PYTHON_LOCK = " PyThread_acquire_lock_timed=/usr/bin/python3" + FUTEX


def first(r, tool):
    return r.json(tool)["findings"][0]


def calling(*stacks_and_ms):
    r = Program()
    [worker] = r.start("worker")
    spans, at = [], 0
    for stack, ms in stacks_and_ms:
        spans.append(r.span(worker, stack + READ, at, at + ms,
                            object=UPSTREAM))
        at += ms
    r.cycle(*spans)
    return r


@pytest.mark.parametrize("others, words", [
    ([], " at ask()."),
    (["main user ask"], " at ask() in report()."),
    (["main user ask", "main cart ask", "main help ask"], " at report().")])
def test_a_shared_helper_is_told_apart_by_its_caller(sleepprof, others, words):
    r = calling(("main report ask", 90), *((each, 1) for each in others))
    assert first(r, sleepprof)["text"].endswith(words)


def test_a_function_that_several_callers_need_is_named_alone(sleepprof):
    r = calling(("main report ask", 50), ("main user ask", 40))
    assert first(r, sleepprof)["text"].endswith(" at ask().")


@pytest.mark.parametrize("stack, place", [
    ("/srv/shop.py:bill", "bill() (shop.py:1)"),
    (f"/opt/venv/bin/shop.py:<module> {SITE}/shop/cli.py:main "
     f"{SITE}/shop/pay.py:bill {SITE}/stripe/api.py:post",
     "bill() (pay.py:1)"),
    (f"{SITE}/gunicorn/app.py:run {SITE}/flask/app.py:dispatch "
     f"{SITE}/shop.py:bill {SITE}/shopify/api.py:get", "bill() (shop.py:1)"),
    ("frozen:shop.py:bill frozen:requests/api.py:get frozen:socket.py:read",
     "bill() (shop.py:1)")])
def test_the_programs_own_python_code(sleepprof, stack, place):
    assert first(calling((stack, 90)), sleepprof)["text"].endswith(
        f" at {place}.")


def taking_turns(waiting, holding, comm="worker", **members):
    """Three threads each hold for 30 ms, and wait for 60."""
    r = Program(window=900 * MS)
    threads = r.start(comm, comm, comm)
    for turn in range(30):
        at, own = 30 * turn, threads[turn % 3]
        if turn > 1:
            r.block(own, waiting, at - 60, at, waker=threads[(turn - 1) % 3],
                    **{name: value % own.tid
                       for name, value in members.items()})
        r.block(own, holding, at, at + 29)
    return r


@pytest.mark.parametrize("waiting, words", [
    ("/a.py:work logging/__init__.py:Logger.info "
     "logging/__init__.py:Handler.acquire" + PYTHON_LOCK,
     ["a lock in Logger.info() at work()",
      "library's own, in Handler.acquire() (logging/__init__.py:1)"]),
    (f"/a.py:work {SITE}/requests/sessions.py:Session.get "
     f"{SITE}/urllib3/connectionpool.py:Pool._get_conn queue.py:Queue.get "
     "threading.py:Condition.wait" + PYTHON_LOCK,
     ["in Session.get() at work()", "own, in Pool._get_conn()"]),
    (f"work malloc{LIBC} __lll_lock_wait_private{LIBC}" + FUTEX,
     ["a mutex in malloc() at work()"]),
    (f"work std::mutex::lock pthread_mutex_lock{LIBC}" + FUTEX,
     ["a mutex at work()"])])
def test_a_librarys_lock_is_named_by_what_took_it(sleepprof, waiting, words):
    finding = first(taking_turns(waiting, "work" + NAP), sleepprof)
    assert all(each in finding["text"] for each in words), finding["text"]
    assert finding["threads"] == 3


def test_waiters_that_each_have_a_word_share_one_lock(sleepprof):
    r = taking_turns("/a.py:refresh _PyParkingLot_Park=/usr/bin/python3"
                     + FUTEX, "/a.py:refresh /a.py:reload" + NAP,
                     object="[anon] 0x%x")
    [finding] = r.json(sleepprof)["findings"]
    assert finding["threads"] == 3 and "0x" not in finding["text"]
    assert finding["chain"]["steps"][-1]["function"] == "reload"


def test_a_lock_is_one_though_some_frames_were_not_read(sleepprof):
    r = Program()
    for frames in "/a.py:get", "[unread]":
        r.block(*r.start("worker"), frames + PYTHON_LOCK, 0, 1000,
                object="[heap] 0x5000", flags=UNFINISHED)
    stuck = r.json(sleepprof)["stuck"]
    assert [each["wait"] for each in stuck] == ["lock"] * 2


@pytest.mark.parametrize("kernel, words", [
    ("vm_mmap_pgoff down_write_killable rwsem_down_write_slowpath",
     "the kernel's lock on the address space"),
    ("do_user_addr_fault lock_mm_and_find_vma down_read_killable",
     "the kernel's lock on the address space"),
    ("path_openat down_write rwsem_down_write_slowpath",
     "the kernel's lock on a directory"),
    ("rtnl_lock __mutex_lock.constprop.0 schedule",
     "a lock in the kernel's rtnl_lock()")])
def test_a_kernel_lock_has_its_name(sleepprof, kernel, words):
    r = Program()
    r.cycle(r.span(*r.start("worker"), f"main work|{kernel}", 0, 90))
    assert f"waiting for {words} at work()" in first(r, sleepprof)["text"]


@pytest.mark.parametrize("stack, kind", [
    (f"main getaddrinfo{LIBC} poll{LIBC}|__x64_sys_poll", "name_lookup"),
    ("main|__x64_sys_openat fifo_open", "pipe_open"),
    ("main ?=/usr/lib/libgomp.so.1" + FUTEX, "barrier")])
def test_kinds_of_wait(sleepprof, stack, kind):
    r = Program()
    r.block(*r.start("worker"), stack, 0, 900)
    assert [each["wait"] for each in r.json(sleepprof)["stacks"]] == [kind]


def test_polls_for_a_helper_thread_lead_to_what_it_did(sleepprof):
    r = Program(launched=True)
    [main] = r.start("fetch")
    poll = "main fetch|__x64_sys_poll"
    for at in range(0, 1000, 100):
        helper = r.thread("resolver", creator=main, born=(at + 1) * MS)
        for start in range(at + 1, at + 91, 10):
            r.block(main, poll, start, start + 10, waker="timer")
        r.block(helper, f"resolve getaddrinfo{LIBC}|__x64_sys_poll", at + 1,
                at + 98)
        r.block(main, poll, at + 91, at + 99, waker=helper)
        helper.exit((at + 99) * MS)
    assert "resolving a host name" in first(r, sleepprof)["text"]
    assert r.json(sleepprof)["critical_path"]["steps"][0]["wait"] == (
        "name_lookup")


@pytest.mark.parametrize("stalled_ms, lead", [
    (60, "waiting for garbage collection at Store.read()"),
    (10, "waiting for a JVM safepoint to end")])
def test_a_merged_finding_is_named_by_its_largest_part(sleepprof, stalled_ms,
                                                       lead):
    r = Program()
    [worker] = r.start("worker")
    r.cycle(r.span(worker, "java:Store.read ZPageAllocator::alloc_page_stall"
                   + FUTEX, 0, stalled_ms),
            r.span(worker, "java:Store.parse SafepointSynchronize::block"
                   + FUTEX, 60, 90))
    assert f") {lead}" in first(r, sleepprof)["text"]


def test_a_pool_may_have_its_number_in_the_middle(sleepprof):
    r = Program()
    threads = r.start("Thread-9 (save)", "Thread-10 (save", "Thread-11 (save")
    r.cycle(*(r.span(each, "body save|__x64_sys_fsync", 0, 90)
              for each in threads))
    assert first(r, sleepprof)["text"].startswith("3 threads (Thread-* (save")


@pytest.mark.parametrize("frame, words", [
    ("events.py:Handle._run", "blocks an event loop"),
    ("java:io.netty.channel.nio.NioEventLoop.processSelectedKeys",
     "blocks an event loop"),
    ("tokio::runtime::scheduler::multi_thread::worker::Context::run_task",
     "blocks a worker of the async runtime"),
    ("java:java.lang.VirtualThread.run", "is pinned to its carrier")])
def test_a_blocking_call_in_async_code(sleepprof, frame, words):
    r = Program()
    r.cycle(r.span(*r.start("loop"), f"main {frame} handle" + NAP, 0, 90))
    assert words in first(r, sleepprof)["text"]


def compute(r, thread, stack, from_ms, to_ms):
    for at in range(from_ms, to_ms, 10):
        r.block(thread, stack, at, at + 10, kind="on_cpu")


def test_a_holder_has_what_it_ran_while_it_held(sleepprof):
    r = Program()
    holder, waiter = r.start("holder", "waiter")
    for at in range(0, 1000, 100):
        compute(r, holder, "main rebuild sort", at, at + 20)
        compute(r, holder, "main rebuild hash", at + 20, at + 30)
        r.block(waiter, "body get pthread_mutex_lock" + FUTEX, at, at + 41,
                waker=holder, object="index")
        compute(r, holder, "main render", at + 41, at + 91)
    assert "which was running at sort()" in first(r, sleepprof)["text"]


def test_a_cpu_bound_command(sleepprof):
    r = Program(launched=True)
    [main] = r.start("dedupe")
    compute(r, main, f"main find strcmp{LIBC}", 0, 800)
    compute(r, main, "main load", 800, 1000)
    finding = first(r, sleepprof)
    assert (finding["kind"], finding["share"]) == ("running", 1)
    assert finding["text"].endswith("running in strcmp() at find().")


def test_workers_that_queue_only_to_sleep_hide_no_cpu_bound(sleepprof):
    r = Program(launched=True)
    [main] = r.start("dedupe")
    for worker in r.start(*["worker"] * 50, on_cpu_ns=MS // 10,
                          preempted_ns=40 * MS):
        r.block(worker, "body take pthread_cond_wait" + FUTEX, 41, 1000)
    compute(r, main, "main find", 0, 1000)
    assert first(r, sleepprof)["kind"] == "running"


def test_a_command_that_keeps_several_cpus_busy_has_no_finding(sleepprof):
    r = Program(launched=True)
    for thread in r.start("render", "render"):
        compute(r, thread, "main shade", 0, 1000)
    result = r.json(sleepprof)
    assert not result["findings"]
    assert result["all_clear"].endswith("CPUs busy, running at shade().")


def test_unread_python_frames_name_no_function(sleepprof):
    r = Program(launched=True)
    compute(r, *r.start("python3"), "[unread] main run eval", 0, 1000)
    assert first(r, sleepprof)["subject"]["function"] is None


def test_what_does_not_fit_goes_on_the_next_line(sleepprof):
    r = taking_turns(
        "/a.py:work logging/__init__.py:Logger.info "
        "logging/__init__.py:Handler.acquire" + PYTHON_LOCK,
        "work pause" + NAP, "a b c d e f g h")
    finding = first(r, sleepprof)
    assert len(finding["text"].split()) <= 60
    assert finding["detail"].startswith("The wait is the library's own")
    assert "\n     The wait is the library's own" in r.tree(sleepprof)


def test_a_row_that_is_cut_keeps_the_programs_function(sleepprof):
    libraries = " ".join(f"{SITE}/requests/a.py:step_of_a_library_{n}"
                         for n in range(30))
    tree = calling((f"/a.py:main /a.py:bill {libraries}", 90)).tree(
        sleepprof, COLUMNS="80")
    assert any("bill" in line and "100%" in line
               for line in tree.split("── ", 1)[1].splitlines()), tree
