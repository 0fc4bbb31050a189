# SPDX-License-Identifier: GPL-2.0
"""The default report."""

import fcntl
import json
import os
import pty
import re
import struct
import termios
import unicodedata
from contextlib import suppress

import pytest

from harness import ROOT
from harness.recordings import MS, S, UNNAMED, US
from harness.samples import (HOSTILE_NAMES, Server, add_idle_pool, hostile,
                             many_stacks, server)


def prose(tree):
    return " ".join(tree.split())


def table(tree):
    """The lines from the columns' titles to the next empty one."""
    return re.search(r"^ +TIME .*?(?=\n\n)", tree, re.M | re.S)[0].split("\n")


def row(tree, text):
    [line] = [line for line in table(tree) if text in line]
    return prose(line)


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


def on_terminal(sleepprof, recording, columns, rows, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns,
                                                        0, 0))
    recording.run(sleepprof, stdout=theirs, env={"TERM": "xterm"} | env)
    os.close(theirs)
    output = b""
    with suppress(OSError):
        while more := os.read(ours, 65536):
            output += more
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def test_layout(sleepprof):
    tree = add_idle_pool(server()).tree(sleepprof, COLUMNS="80")
    assert tree.startswith("./server: 10.0 s, 52 threads\n"
                           "In sum: blocked 505 s (97.1%), on CPU 15.0 s")
    assert tree.index("Findings") < tree.index("TIME")
    assert [line.rstrip("─ ") for line in table(tree)] == """\
     TIME SHARE  SLEEPS STATE  WHERE
── Waits that hold work up: 5.00 s
   4.00 s 80.0%     100     S  handler (pid 100)
   4.00 s 80.0%     100     S  └ main … lookup … futex() on cache_lock
                                 └ kernel: do_futex → futex_wait
   1.00 s 20.0%      50     D  flusher (tid 101)
   1.00 s 20.0%      50     D  └ main → flush → fsync() on /var/wal.log
                                 └ kernel: ext4_sync_file
── Idle: 500 s in pool (50 threads); --idle opens it""".splitlines()


def test_idle_time_opens_by_a_flag_or_when_it_is_all(sleepprof):
    opened = add_idle_pool(server()).tree(sleepprof, "--idle")
    assert row(opened, "accept4()").startswith("500 s 99.0%")
    assert opened.index("futex()") < opened.index("accept4()")
    all_idle = add_idle_pool(Server()).tree(sleepprof)
    assert row(all_idle, "accept4()").startswith("500 s 100%")


def test_full_has_every_figure_and_thread(sleepprof):
    r = server()
    r.threads[0].change(on_cpu_ns=5 * S, runqueue_ns=100 * MS)
    tree = r.tree(sleepprof, "--full", COLUMNS="200")
    assert row(tree, "futex()").endswith(
        "100 40.0 ms 40.0 ms 40.0 ms 40.0 ms S mutex └ main → serve → lookup"
        " → pthread_mutex_lock → futex() on cache_lock")
    assert ("10.0 s 5.00 s 0 4.00 s 1.00 s 4.00 s 0 0 100 ms 100 handler, pid"
            " 100") in prose(tree)


def test_what_is_not_known_says_so(sleepprof):
    r = Server(knows=0)
    r.thread().sleep(r.frames(["f"]), 1 * S, state="?")
    text = prose(r.tree(sleepprof, "--full"))
    assert "on-CPU and preempted time unknown" in text
    assert "I/O wait unknown; run-queue wait unknown" in text
    assert "10.0 s unknown unknown 1.00 s" in text


def test_wakers(sleepprof):
    tree = server().tree(sleepprof, "--wakers", COLUMNS="140")
    assert row(tree, "woken by flusher").endswith(
        "woken by flusher (tid 101) → main → flush")
    assert row(tree, "woken by [interrupt]")


def test_kernel_thread_shows_its_own_frames(sleepprof):
    r = Server()
    stack = r.frames(kernel=["ret_from_fork", "kthread", "kjournald2",
                             "schedule"])
    r.thread("jbd2", parent_pid=2).sleep(stack, 1 * S, state="D")
    assert "└ kthread → kjournald2 → [" in row(r.tree(sleepprof), "kjournald2")


def test_wall_splits_a_function(sleepprof):
    r = Server(window=1 * S)
    thread = r.thread()
    thread.sleep(r.frames(["main", "work"]), 1 * MS, times=700,
                 kind="on_cpu")
    thread.sleep(r.call(["main", "work"], "nanosleep"), 300 * MS)
    tree = r.tree(sleepprof, "--wall")
    assert row(tree, "main → work").startswith("1.00 s 100%")
    assert row(tree, "[on CPU]").startswith("700 ms 70.0%")
    assert row(tree, "nanosleep()").startswith("300 ms 30.0%")


def test_estimates_are_marked(sleepprof):
    r = server()
    r.progress = {"threshold_ns": 10 * MS}
    r.threads[0].sleep(r.call(["log"], "fdatasync"), 10 * US, times=100,
                       weight=1000, error_ns=10 * MS)
    tree = r.tree(sleepprof)
    assert re.match(r"~1.00 s ±10% 16.7% \S+ ~100k", row(tree, "fdatasync()"))
    assert row(tree, "futex()").startswith("4.00 s 66.7%")
    assert "sleeps under 10.0 ms were sampled" in prose(tree)
    assert "; exact;" in prose(server().tree(sleepprof))


def test_histogram(sleepprof):
    tree = server().tree(sleepprof, "--histogram")
    assert row(tree, "from 33.6 ms").endswith("100 " + "█" * 24)


def test_nameless_frames_do_not_split_the_tree(sleepprof):
    r = Server()
    thread = r.thread()
    for name in "a.out+0x10", "a.out+0x20":
        frame = r.frame(name, flags=UNNAMED)
        thread.sleep(r.call(["main", frame, "f"], "fsync"), 1 * S)
    assert row(r.tree(sleepprof), "main … f → fsync()").startswith("2.00 s")
    assert row(r.tree(sleepprof, "--full"), "a.out+0x20").startswith("1.00 s")


@pytest.mark.parametrize("columns, rows", [(80, 30), (132, 50), (60, 40)])
def test_fits_the_terminal(sleepprof, columns, rows):
    r = many_stacks(500, threads=5, depth=9)
    lines = on_terminal(sleepprof, r, columns, rows, NO_COLOR="1").splitlines()
    assert rows // 2 < len(lines) < rows
    assert max(map(width, lines)) <= columns
    assert any(line.endswith("[sync]") for line in lines)
    assert len(re.findall(r"leaf_\d+", r.tree(sleepprof, "--full"))) >= 500


def recorded(host, name, *options):
    return host.run([host.sleepprof, "report", *options,
                     ROOT / f"tests/fixtures/diagnosis/{name}.rec"],
                    env={"LC_ALL": "C.UTF-8"}, check=True).stdout


def test_a_recurring_stall_is_listed_once(host):
    words = "at pg_sleep() in standard_ExecutorRun() for all of that time"
    short = prose(recorded(host, "stall_postgres-bpf"))
    assert short.count(words) == short.count("It recurs every") == 1
    assert "Stalls (2 of 4; --full lists all)" in short
    full = prose(recorded(host, "stall_postgres-bpf", "--full"))
    assert full.count("--until") == 4 and full.count(words) == 2


def test_only_full_lists_idle_threads_as_blocked(host):
    assert "Blocked the whole" not in recorded(host, "gunicorn_upstream-bpf")
    assert "at write_audit() (idle)" in recorded(
        host, "gunicorn_upstream-bpf", "--full")


def test_a_hangs_stack_starts_at_the_programs_function(host):
    assert "Stack: ... < Ledger.transfer (Ledger.java:32) < " in recorded(
        host, "unseen_jetty_deadlock-bpf")
    assert re.search(
        r"Stack: __futex_abstimed_wait_common < [^:]*::.* < java.lang."
        r"Thread.run .* < start_thread[^.]* 2\. 6 requests",
        prose(recorded(host, "unseen_jetty_deadlock-bpf", "--full")))


def test_a_short_report_keeps_every_warning(host):
    name = "tomcat_log_lock-user"
    notes = json.loads(recorded(host, name, "--format=json"))["notes"]
    short = prose(recorded(host, name))
    assert len(notes) == 4 and all(note in short for note in notes)
    assert "sleeps under 20.0 ms were sampled" in short


def test_a_long_java_name_loses_its_package_first(sleepprof):
    r = Server()
    name = "org.example.warehouse.inventory.reservations.Stock.reserve"
    r.thread().sleep(r.call([name], "fsync"), S)
    assert row(r.tree(sleepprof, COLUMNS="80"), "fsync()").endswith(
        " Stock.reserve → fsync()")
    assert name in row(r.tree(sleepprof, COLUMNS="160"), "fsync()")


def test_a_frame_loses_its_line_before_an_address_is_cut(host):
    assert row(recorded(host, "gunicorn_upstream-bpf"), "poll()").endswith(
        "fetch_price … poll() on socket to 127.0.0.1:44163")


def test_no_address_is_cut_without_a_mark(host):
    tree = recorded(host, "postgres_open_transaction-bpf")
    assert row(tree, "pq_getbyte").endswith("epoll_wait()")


def test_equal_groups_share_the_rows(sleepprof):
    r = Server()
    for n in range(100):
        r.thread(f"job{n}-0").sleep(r.call(["f"], "fsync"), S)
    tree = r.tree(sleepprof)
    shown = len(re.findall(r"1.0% .* job\d+", tree))
    assert 10 <= shown <= 16
    assert row(tree, "other call sites").startswith(f"{100 - shown}.0 s")


def test_colour_only_on_a_terminal(sleepprof):
    assert "\x1b[31mfutex()\x1b[0m" in on_terminal(sleepprof, server(), 80, 24)
    assert "\x1b" not in on_terminal(sleepprof, server(), 80, 24, NO_COLOR="1")
    assert "\x1b" not in on_terminal(sleepprof, server(), 80, 24, TERM="dumb")
    assert "\x1b" not in server().tree(sleepprof, TERM="xterm")


def test_plain_ascii_outside_utf8(sleepprof):
    assert server().tree(sleepprof, "--histogram", LANG="C").isascii()


def test_filters_are_stated(sleepprof):
    tree = server().tree(sleepprof, "--state", "D", "--min", "1ms",
                         "--only-name", "fl*")
    assert ("Filters: state D, at least 1.00 ms, name fl*; they left out"
            " 4.00 s") in prose(tree)


def never_sleeps():
    r = Server()
    r.thread()
    return r


def stopped():
    r = Server()
    r.thread().sleep(r.frames(["f"]), 1 * S, state="T")
    return r


@pytest.mark.parametrize("make, options, reason", [
    (Server, [], "no thread of the target was seen"),
    (never_sleeps, [], "the target never slept. --wall"),
    (stopped, [], "(state S,D). Try --state T."),
    (server, ["--min", "1s"], "blocked for 5.00 s, but no sleep matches the"
     " filters (state S,D, at least 1.00 s)"),
    (server, ["--only-name", "x"], "no thread matches the filters"),
])
def test_says_why_it_is_empty(sleepprof, make, options, reason):
    assert reason in prose(make().tree(sleepprof, *options))
    for format in "folded", "json", "html", "trace":
        done = make().run(sleepprof, "--format", format, *options)
        assert reason in done.stderr


def test_real_run_with_no_matching_sleep(host, sleepprof):
    done = host.run([sleepprof, "--min", "1h", "--", "sleep", "0.05"],
                    check=True)
    assert "no sleep matches the filters" in prose(done.stdout)


def test_hostile_names_stay_text(sleepprof):
    full = hostile().tree(sleepprof, "--full", "--wakers", COLUMNS="400")
    assert all(f"on {text}" in full for text in HOSTILE_NAMES.values())
    narrow = hostile().tree(sleepprof, "--wakers", COLUMNS="60")
    assert max(map(width, narrow.splitlines())) <= 60
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e]", full + narrow)
