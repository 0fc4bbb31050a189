# SPDX-License-Identifier: GPL-2.0
"""Kinds of wait, chains, verdicts, paths and findings with known answers."""

import pytest

from harness.program import Program
from harness.recordings import (HAS_RUNQUEUE, KNOWS_WAKER_STACKS, MS,
                                OWNER_IS_THREAD, UNFINISHED, US, Sleep)

LOCK = "body get pthread_mutex_lock|__x64_sys_futex"
COND = "body take pthread_cond_wait|__x64_sys_futex"
JOIN = "main pthread_join|__x64_sys_futex"
PARK = "body Unsafe_Park pthread_cond_wait|__x64_sys_futex"
SYNC = "body flush|__x64_sys_fsync"
TIMER = "body tick|__x64_sys_nanosleep"
WAIT = "main|__x64_sys_wait4"
RECV = "body ask|__x64_sys_recvfrom"
FUTEX = "|do_syscall_64 __x64_sys_futex do_futex futex_wait schedule"
READ = "|do_syscall_64 ksys_read vfs_read "


def verdicts(report):
    return {(stack["comm"], stack["frames"][1]["name"]): stack["verdict"]
            for stack in report["stacks"]}


@pytest.mark.parametrize("stack, kind, syscall, function", [
    ("main get ___pthread_mutex_lock __GI___lll_lock_wait" + FUTEX,
     "mutex", "futex", "get"),
    ("main get pthread_cond_wait@@GLIBC_2.3.2 ?" + FUTEX,
     "condition", "futex", "get"),
    ("main get pthread_rwlock_wrlock" + FUTEX, "rwlock", "futex", "get"),
    ("main run PyEval_RestoreThread ? pthread_cond_timedwait" + FUTEX,
     "gil", "futex", "PyEval_RestoreThread"),
    ("main _PyEval_EvalFrameDefault ? pthread_cond_timedwait" + FUTEX,
     "gil", "futex", "_PyEval_EvalFrameDefault"),
    ("main _PyEval_EvalFrameDefault pool_wait pthread_cond_wait" + FUTEX,
     "condition", "futex", "pool_wait"),
    ("body Unsafe_Park Parker::park pthread_cond_wait" + FUTEX,
     "park", "futex", "body"),
    ("main app::get std::sys::sync::mutex::futex::Mutex::lock_contended"
     + FUTEX, "mutex", "futex", "app::get"),
    ("main heap_update XactLockTableWait LockAcquire ProcSleep WaitLatch"
     "|__x64_sys_epoll_wait ep_poll", "row_lock", "epoll_wait", "heap_update"),
    ("main" + READ + "anon_pipe_read", "pipe_read", "read", "main"),
    ("main" + READ + "sock_read_iter tcp_recvmsg",
     "socket_read", "read", "main"),
    ("main" + READ + "filemap_read io_schedule", "disk_read", "read", "main"),
    ("main" + READ + "pipe_read asm_exc_page_fault handle_mm_fault "
     "io_schedule", "page_fault", "read", "main"),
    ("main" + READ + "pipe_read __mutex_lock.constprop.0",
     "kernel_lock", "read", "main"),
    ("main|__arm64_sys_fdatasync do_fsync jbd2_log_wait_commit",
     "sync", "fdatasync", "main"),
    ("main|__x64_sys_fcntl fcntl_setlk", "file_lock", "fcntl", "main"),
    ("main|__do_sys_wait4 do_wait", "child", "wait4", "main"),
    ("main poll_once|__x64_sys_clock_nanosleep",
     "timer", "clock_nanosleep", "poll_once"),
    ("main|__x64_sys_ioctl some_driver", "other", "ioctl", "main"),
    # The kernel's symbols are hidden.
    ("main get pthread_mutex_lock|? ?", "mutex", "futex", "get"),
    ("?", "other", None, None),
])
def test_stacks_get_their_kind(sleepprof, stack, kind, syscall, function):
    r = Program()
    r.block(*r.start("worker"), stack, 0, 1000, flags=UNFINISHED)
    report = r.json(sleepprof)
    assert [each["wait"] for each in report["stacks"]] == [kind]
    assert [(step["wait"], step["syscall"], step["function"])
            for step in report["stuck"]] == [(kind, syscall, function)]


def test_a_late_name_changes_the_verdict(sleepprof):
    r = Program()
    r.block(*r.start("worker"), "main ?" + FUTEX, 0, 900)
    assert verdicts(r.json(sleepprof)) == {("worker", "?"): "unknown"}
    r.rename(*r.frames("?"), "pthread_mutex_lock")
    assert verdicts(r.json(sleepprof)) == {
        ("worker", "pthread_mutex_lock"): "harmful"}


def flushing(rounds, **options):
    """Of each 10 ms the flusher sleeps 5, then holds a lock over fsync 4."""
    r = Program(window=rounds * 10 * MS, **options)
    flusher, handler = r.start("flusher", "handler")
    r.add(r.span(flusher, TIMER, 0, 5),
          r.span(flusher, SYNC, 5, 9, object="wal.log"),
          r.span(handler, LOCK, 6, 10, waker=flusher, object="cache_lock"),
          times=rounds, period=10 * MS)
    return r


def test_a_wait_is_charged_to_what_its_waker_did_meanwhile(sleepprof):
    report = flushing(100).json(sleepprof)
    assert [finding["text"] for finding in report["findings"]] == [
        "handler (101) spent 40% of its time (400 ms) waiting for mutex "
        "cache_lock at get(), released by flusher (100), which was in fsync "
        "on wal.log at flush() for 75% of that time. For another 25%, "
        "flusher was running."]
    syncing, running = report["chains"]
    assert (syncing["time_ns"], syncing["partial"]) == (300 * MS, False)
    assert running["steps"][1]["wait"] == "running"
    assert verdicts(report)["flusher", "tick"] != "harmful"


def chain_lines(r, sleepprof):
    text = r.tree(sleepprof, "--full").partition("Who waited for whom\n")[2]
    return [" ".join(line.split())
            for line in text.partition("\n\n")[0].splitlines()]


@pytest.mark.parametrize("comms, functions, line", [
    ("http gc", "get expire", "http, gc, waiting for mutex m"),
    ("http gc", "get get", "http, gc, waiting for mutex m at get()"),
    ("w-1 w-2", "get put", "w-*, waiting for mutex m")])
def test_a_chain_names_all_that_it_sums(sleepprof, comms, functions, line):
    r = Program()
    holder, *waiters = r.start("holder", *comms.split())
    r.cycle(r.span(holder, SYNC, 0, 40), *(
        r.span(waiter, LOCK.replace("get", function), 0, 40, waker=holder,
               object="m")
        for waiter, function in zip(waiters, functions.split())))
    assert chain_lines(r, sleepprof) == [
        f"800 ms {line}", "-> holder, in fsync at flush()"]
    first = r.json(sleepprof)["chains"][0]["steps"][0]
    assert (first["tid"], first["function"]) == (
        None, "get" if "get()" in line else None)


def test_a_chain_names_one_file_only_if_it_had_all_the_time(sleepprof):
    r = Program()
    holder, waiter = r.start("holder", "waiter")
    r.cycle(r.span(holder, SYNC, 0, 25, object="a.log"),
            r.span(holder, SYNC, 25, 40, object="b.log"),
            r.span(waiter, LOCK, 0, 40, waker=holder, object="m"))
    assert chain_lines(r, sleepprof) == [
        "400 ms waiter, waiting for mutex m at get()",
        "-> holder, in fsync on a.log and others at flush()"]


def test_a_finding_on_one_thread_names_its_own_function(sleepprof):
    """The pool waits longer in sum, but too little to weigh on any thread."""
    r = Program()
    holder, writer, *pool = r.start("holder", "writer", *["reader"] * 50)
    r.cycle(r.span(writer, LOCK.replace("get", "put"), 0, 40, waker=holder,
                   object="m"),
            *(r.span(reader, LOCK, 50, 51, waker=holder, object="m")
              for reader in pool))
    subject = r.json(sleepprof)["findings"][0]["subject"]
    assert (subject["name"], subject["function"]) == ("writer", "put")


def test_memory_does_not_grow_with_the_run(sleepprof):
    """Under four bytes a round, and no allocation is as small."""
    early, late = (
        flushing(rounds, launched=True).peak_kib(sleepprof, "--format=json")
        for rounds in (10_000, 210_000))
    assert (late - early) * 1024 < 4 * 200_000


def test_a_queue_for_a_lock_is_charged_to_the_holder(sleepprof):
    r = Program()
    holder, first, second = r.start("holder", "first", "second")
    r.block(first, TIMER, 0, 700)
    r.block(holder, SYNC, 0, 800)
    r.block(first, LOCK, 700, 800, waker=holder, object="m")
    r.block(second, LOCK, 0, 810, waker=first, object="m")
    chain = r.json(sleepprof)["findings"][0]["chain"]
    assert [step["name"] for step in chain["steps"][1:]] == ["holder"]
    assert chain["time_ns"] == 900 * MS


def test_time_after_the_wake_up_is_not_the_wakers(sleepprof):
    r = Program()
    holder, waiter = r.start("holder", "waiter")
    r.block(holder, SYNC, 200, 800)
    r.block(waiter, LOCK, 0, 900, flags=HAS_RUNQUEUE, runqueue_ns=700 * MS,
            waker=holder)
    assert [(chain["steps"][1]["wait"], chain["time_ns"])
            for chain in r.json(sleepprof)["chains"]] == [
        ("cpu", 700 * MS), ("running", 200 * MS)]


@pytest.mark.parametrize("links", [False, True])
def test_a_sampled_chain_is_estimated_and_labelled(sleepprof, links):
    """One in ten sleeps has a stack."""
    r = Program(knows=KNOWS_WAKER_STACKS if links else 0)
    flusher, handler = r.start("flusher", "handler")

    def sync(stack, at):
        r.add(Sleep(flusher, stack, at * MS, 750 * US, weight=10))

    def lock(stack, at):
        r.add(Sleep(handler, stack, at * MS, MS, weight=10, waker=flusher))

    for at in range(1000):
        if links:
            sync(None, at)
            lock(None, at)
        if at % 10 == 0:
            sync(r.frames(SYNC), at)
        if at % 10 == at // 100:
            lock(r.frames(LOCK), at)
    chain = r.json(sleepprof)["findings"][0]["chain"]
    assert chain["steps"][1]["wait"] == "sync"
    assert abs(chain["time_ns"] - 750 * MS) < MS
    assert chain["partial"]


def test_the_three_verdicts(sleepprof):
    r = Program()
    _, *pool, java, lone, client, server = r.start(
        "main", "pool-1", "pool-2", "java", "lone", "client", "server")
    r.add(*(r.span(thread, PARK if thread is java else COND, 0, 90,
                   waker=client) for thread in (*pool, java, lone)),
          r.span(client, RECV, 0, 90, waker="interrupt",
                 object="socket to 10.0.0.1:80"),
          r.span(server, RECV, 0, 90, waker="interrupt",
                 object="socket at 10.0.0.2:80"),
          times=10, period=100 * MS)
    report = r.json(sleepprof)
    assert "socket to 10.0.0.1:80" in report["findings"][0]["text"]
    assert verdicts(report) == {
        ("pool-1", "take"): "idle", ("pool-2", "take"): "idle",
        ("java", "Unsafe_Park"): "unknown", ("lone", "take"): "unknown",
        ("client", "ask"): "harmful", ("server", "ask"): "idle"}


def ring(sleepprof, last_owner):
    """Three threads wait each for the next, and a fourth behind them."""
    r = Program()
    for name, owner in ("a", 101), ("b", 102), ("c", last_owner), ("a", 101):
        r.block(*r.start("worker"), LOCK, 0, 1000, flags=UNFINISHED,
                object=name, owner=owner)
    r.start("spinner")
    report = r.json(sleepprof)
    assert len(report["stuck"]) == 4
    return report["findings"][0]


def test_only_a_cycle_is_a_deadlock(sleepprof):
    closed, open_ended = ring(sleepprof, 100), ring(sleepprof, 104)
    assert (closed["kind"], closed["threads"]) == ("deadlock", 3)
    assert open_ended["kind"] == "wait"
    assert "in the end for spinner (104) running" in open_ended["text"]


@pytest.mark.parametrize("others, forker, flags, expected", [
    (0, None, 0, ["head", "main"]),
    (1, "worker", 0, ["head", "worker"]),
    (1, None, 0, []),
    (1, None, OWNER_IS_THREAD, ["head", "main"])])
def test_a_pipes_holder_is_a_process_and_not_its_main_thread(
        sleepprof, others, forker, flags, expected):
    r = Program()
    main, *workers = r.start("main", *["worker"] * others)
    head = r.thread("head", pid=200, tid=200,
                    creator=workers[0] if forker else None)
    r.block(main, TIMER, 0, 1000, flags=UNFINISHED)
    for worker in workers:
        r.block(worker, WAIT, 0, 1000, flags=UNFINISHED)
    r.block(head, "main put|__x64_sys_write pipe_write", 0, 1000,
            flags=UNFINISHED | flags, object="pipe 7", owner=main.pid)
    report = r.json(sleepprof)
    [finding] = [each for each in report["findings"]
                 if each["subject"]["name"] == "head"]
    steps = finding["chain"]["steps"] if finding["chain"] else []
    assert [step["name"] for step in steps] == expected
    assert [each["owner_tid"] for each in report["stuck"]
            if each["name"] == "head"] == [101 if forker else 100]


def path(report):
    return [(step["name"], step["time_ns"] / MS)
            for step in report["critical_path"]["steps"]]


@pytest.mark.parametrize("command, name", [
    ("/usr/lib/gcc/cc1plus slow.cc slow.cc /tmp/ccUSSJF4.s",
     "cc1plus slow.cc"),
    ("as /tmp/ccUSSJF4.s", "as /tmp/ccUSSJF4.s"),
    ("cp a/x.txt b/x.txt", "cp a/x.txt b/x.txt"),
])
def test_a_compiler_names_its_source_once(sleepprof, command, name):
    r = Program(launched=True)
    [make] = r.start("make")
    r.fork(make, command, 100).exit(950 * MS)
    r.block(make, WAIT, 100, 950)
    assert path(r.json(sleepprof))[0] == (name, 850)


def test_the_path_goes_through_the_child_that_ended_last(sleepprof):
    """The waits end with the quick compilers; the slow one ran all along."""
    r = Program(launched=True)
    [make] = r.start("make")
    slow = r.fork(make, "/usr/lib/gcc/cc1plus -quiet -MD slow.d -D_GNU_SOURCE "
                  "src/slow.cc -o /tmp/x.s", 100)
    for at in range(100, 700, 100):
        r.fork(make, "cc1plus quick.cc", at).exit((at + 100) * MS)
        r.block(make, WAIT, at, at + 100)
    slow.exit(950 * MS)
    r.block(make, WAIT, 700, 950)
    report = r.json(sleepprof)
    assert path(report) == [("cc1plus slow.cc", 850), ("make", 150)]
    assert report["findings"][0]["kind"] == "child"
    assert len(report["processes"]) == 8
    assert report["processes"][0]["tree_on_cpu_ns"] == (150 + 850 + 600) * MS


def test_a_child_is_not_running_after_its_exit(sleepprof):
    """It closes its files then, and tells its parent only after that."""
    r = Program(launched=True)
    [shell] = r.start("sh")
    child = r.fork(shell, "writer", 100)
    child.exit(200 * MS)
    r.block(shell, WAIT, 100, 900, waker=child)
    assert sum(step["time_ns"] for step in r.json(sleepprof)["critical_path"]
               ["steps"] if step["wait"] == "running") == 300 * MS


def test_a_child_heard_of_early_does_not_cut_the_path(sleepprof):
    """The linker sleeps before its creator, the driver, has been heard of."""
    r = Program(launched=True)
    [make] = r.start("make")
    driver = r.fork(make, "cc", 700)
    linker = r.fork(driver, "ld", 800)
    r.block(linker, SYNC, 800, 1000)
    linker.exit(1000 * MS)
    r.block(driver, WAIT, 800, 1000)
    driver.exit(1000 * MS)
    r.block(make, WAIT, 700, 1000)
    assert path(r.json(sleepprof)) == [("make", 700), ("ld", 200), ("cc", 100)]


def test_a_ticker_that_is_joined_is_not_the_path(sleepprof):
    r = Program(launched=True)
    main, ticker = r.start("main", "ticker")
    ticker.sleep(r.frames(TIMER), 50 * MS, times=20)
    ticker.exit(1000 * MS)
    r.block(main, JOIN, 960, 1000)
    report = r.json(sleepprof)
    assert report["findings"] == []
    assert path(report) == [("main", 960), ("ticker", 40)]


@pytest.mark.parametrize("sleeps, words", [(1, "(100 ms in 1 sleep)"),
                                           (7, "(700 ms in 7 sleeps)")])
def test_a_finding_counts_all_its_sleeps(sleepprof, sleeps, words):
    """The time is that of both stacks, and so must the count be."""
    r = Program(launched=True, window=sleeps * 100 * MS)
    [client] = r.start("client")
    for n in range(sleeps):
        caller = "put" if n % 2 else "get"
        client.sleep(r.frames(f"main {caller} body retry|__x64_sys_nanosleep"),
                     100 * MS)
    assert words in r.json(sleepprof)["findings"][0]["text"]


def test_cycles_in_a_corrupt_stream_do_no_harm(sleepprof):
    r = Program(launched=True)
    [one] = r.start("one", born=2 * MS)
    other = r.fork(one, "other", 1)
    one.change(creator=other, parent_pid=other.pid)
    r.block(one, LOCK, 0, 900, waker=other)
    r.block(other, LOCK, 0, 900, waker=one)
    r.block(one, LOCK, 1, 950, waker=other)
    assert len(r.json(sleepprof)["processes"]) == 2
