# SPDX-License-Identifier: GPL-2.0
"""diff: what it matches, what it prints, and its exit status."""

import json
import re

import pytest

from harness.recordings import HOSTILE, KERNEL, UNNAMED, Recording, problem
from harness.served import CALL, QUEUE, Part, Served
from harness.timing import MS


def waits(**times_ms):
    recording = Recording()
    for name, ms in times_ms.items():
        recording.sleep(["_start", "main", name], ms * MS)
    return recording


@pytest.fixture
def diff(host, sleepprof, tmp_path):
    def run(before, after, *options):
        return host.run([sleepprof, "diff", *options,
                         before.write(tmp_path / "before"),
                         after.write(tmp_path / "after")])
    return run


def sections(text):
    """The rows under Grew and under Shrank, with single spaces."""
    return [[" ".join(row.split()) for row in part.splitlines()[1:]]
            for part in text.split("\n\n")[2:4]]


def test_growth_and_fall_come_biggest_first(diff):
    done = diff(waits(read=100, poll=400, fsync=50, same=7, old=20),
                waits(read=150, poll=100, fsync=250, same=7, new=10))
    assert done.returncode == 0
    assert sections(done.stdout) == [[
        "+200 ms +400.0% 50.0 ms 250 ms 1 -> 1 app: main > fsync (S)",
        "+50.0 ms +50.0% 100 ms 150 ms 1 -> 1 app: main > read (S)",
        "+10.0 ms new 0 ns 10.0 ms 0 -> 1 app: main > new (S)",
    ], [
        "-300 ms -75.0% 400 ms 100 ms 1 -> 1 app: main > poll (S)",
        "-20.0 ms gone 20.0 ms 0 ns 1 -> 0 app: main > old (S)",
    ]]


@pytest.mark.parametrize("after, threshold, status", [
    (dict(read=120, poll=900), "19ms", 1),
    (dict(read=120, poll=900), "20ms", 0),
    (dict(read=120, poll=900), "1.5%", 1),
    (dict(read=120, poll=900), "2.5%", 0),
    # One wait's fall does not excuse another's growth.
    (dict(read=200, poll=100), "5%", 1),
    # Nor does it help to grow a little everywhere.
    (dict(read=130, poll=930), "5%", 1),
    (dict(read=1, poll=1), "0%", 0),
])
def test_threshold(diff, after, threshold, status):
    done = diff(waits(read=100, poll=900), waits(**after),
                "--threshold", threshold)
    assert done.returncode == status
    assert ("past the threshold" in done.stderr) == bool(status)
    assert "Grew" in done.stdout


def test_sampling_error_does_not_fail_a_build(diff):
    def status(error_ms):
        after = Recording().sleep(["_start", "main", "read"], 130 * MS,
                                  error_ns=error_ms * MS)
        return diff(waits(read=100), after, "--threshold=10ms").returncode

    assert (status(5), status(15)) == (1, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_only_what_both_recordings_hold_is_compared(diff, order):
    def run(states):
        recording = Recording(states=states)
        for state in states:
            recording.sleep(["main", f"in_{state}"], 100 * MS, state=state)
        return recording

    done = diff(*[run("D"), run("SD")][::order], "--threshold=1ms")
    assert done.returncode == 0
    assert sections(done.stdout) == [["nothing"], ["nothing"]]
    assert "comparing what both hold: state D" in done.stderr

    done = diff(*[run("D"), run("S")][::order])
    assert done.returncode == 125 and "no sleep in common" in done.stderr


def test_runs_of_different_lengths(diff):
    runs = waits(read=100, poll=300), waits(read=200, poll=600)
    assert diff(*runs, "--threshold=1%").returncode == 1
    assert diff(*runs, "--threshold=1%", "--normalize").returncode == 0


def test_another_build_under_another_name_and_kernel(diff):
    def run(name, build_id, offset, kernel_path):
        r = Recording()
        return r.sleep([
            r.frame("main", f"/{name}", build_id, offset, line=offset),
            r.frame(f"{name}+{offset:#x}", f"/{name}", build_id, offset + 1,
                    flags=UNNAMED),
            "read", r.frame(kernel_path, flags=KERNEL)], 50 * MS, comm=name)

    done = diff(run("old", "aa", 16, "pipe_read"),
                run("new", "bb", 32, "anon_pipe_read"), "--threshold=0%")
    assert done.returncode == 0
    assert sections(done.stdout) == [["nothing"], ["nothing"]]


def test_numbers_that_change_with_each_run(diff):
    def run(workers, number):
        r = Recording().sleep(["main"], MS)
        for tid, worker in enumerate(workers, 101):
            r.sleep([f"Shop$$Lambda${number}/0x7f0{number}.run", "read"],
                    50 * MS, comm=f"worker-{worker}", tid=tid)
        return r

    assert sections(diff(run([1, 2], 14), run([2, 2, 31], 15)).stdout) == [[
        "+50.0 ms +50.0% 100 ms 150 ms 2 -> 3 "
        "worker-*: Shop$$Lambda.run > read (S)"], ["nothing"]]


def test_one_stripped_file_keeps_its_call_sites_apart(diff):
    def run(*times_ms):
        r = Recording()
        for offset, ms in enumerate(times_ms, 1):
            r.sleep([r.frame(f"app+{offset:#x}", "/app", "aa", offset,
                             flags=UNNAMED), "read"], ms * MS)
        return r

    grew, shrank = sections(diff(run(10, 40), run(40, 10)).stdout)
    assert "app+0x1 > read" in grew[0] and "app+0x2 > read" in shrank[0]


def test_a_program_that_was_really_rebuilt(host, sleepprof, build, tmp_path):
    def sleeps(name, rounds, *flags):
        """By the workload's own count: a round need not sleep."""
        done = host.run([sleepprof, "record", "-o", tmp_path / name, "--",
                         build("split.c", *flags, name=f"split-{name}"),
                         rounds, 0], check=True)
        return dict(re.findall(r"slept (\w+) (\d+) times", done.stdout))

    before, after = sleeps("a", 2, "-O0"), sleeps("b", 8, "-O2", "-no-pie")
    done = host.run([sleepprof, "diff", "--full", tmp_path / "a",
                     tmp_path / "b"], check=True)
    # On a busy machine two sleeps can take longer than eight.
    grew, shrank = sections(done.stdout)
    for site, call in ("long_wait", "select"), ("short_wait", "nanosleep"):
        assert re.search(f" {before[site]} -> {after[site]} .*{site}.*{call}",
                         "\n".join(grew + shrank)), done.stdout


def shop(query_ms, port):
    """Each request queues for 5 ms, and then calls a cache and a database."""
    recording = Served(window=1000 * MS)
    recording.sleep(["main", "accept"], 100 * MS)
    parts = [Part(QUEUE, 5 * MS), Part(CALL, 10 * MS, upstream="10.0.0.1:11"),
             Part(CALL, query_ms * MS, upstream=f"127.0.0.1:{port}")]
    recording.answer(0, [query_ms * MS] * 10, address=f"127.0.0.1:{port}",
                     upstream=True, peer="postgres")
    recording.answer(0, [(15 + query_ms) * MS] * 10, queued=5 * MS)
    return recording.request(0, parts)


def test_the_part_of_the_latency_that_grew(diff):
    runs = shop(20, 5432), shop(70, 5433)
    lines = [" ".join(row.split()) for row in diff(*runs).stdout.splitlines()]
    assert "mean 35.0 ms 85.0 ms +50.0 ms (+143%)" in lines
    assert [line for line in lines if re.search("waiting|until", line)] == [
        "20.0 ms 70.0 ms +50.0 ms waiting for a call to 127.0.0.1:5433"]

    [listener] = json.loads(diff(*runs, "--format=json").stdout)["endpoints"]
    assert [listener[side]["mean_ns"] for side in ("before", "after")] == [
        35 * MS, 85 * MS]
    assert [(part["object"], part["before_ns"] / MS, part["after_ns"] / MS)
            for part in listener["parts"]] == [
        ("127.0.0.1:5433", 20, 70), (None, 5, 5), ("10.0.0.1:11", 10, 10)]


def test_json_has_every_wait(diff):
    done = diff(waits(read=5, gone=2), waits(read=9), "--format=json")
    result = json.loads(done.stdout)
    assert [(wait["frames"][-1]["name"], wait["before_ns"], wait["after_ns"])
            for wait in result["waits"]] == [("read", 5 * MS, 9 * MS),
                                             ("gone", 2 * MS, 0)]
    assert result["total"]["after_ns"] == 9 * MS


def test_java_rows_name_the_programs_functions(host, sleepprof):
    text = host.run([sleepprof, "diff", problem("java_healthy"),
                     problem("java_lock")], check=True).stdout
    assert re.search(r"\d ms +\+\d+ ms waiting for a lock at Store.pay", text)
    assert re.search(r" new .* > Store.pay > \.\.\. > pthread_cond_wait", text)


@pytest.mark.parametrize("options", [[], ["--format=html"]])
def test_hostile_names_stay_text(diff, options):
    def run(ms):
        return Recording(title=HOSTILE).sleep([HOSTILE], ms * MS, comm=HOSTILE)

    plain = diff(waits(read=1), waits(read=2), *options).stdout
    done = diff(run(1), run(2), "--threshold=0%", *options)
    assert done.returncode == 1 and "[31m" in done.stdout
    assert not re.search("[\x1b\ufffd]", done.stdout + done.stderr)
    assert done.stdout.count("\n") == plain.count("\n")
    if options:
        assert done.stdout.count("</script>") == plain.count("</script>")


@pytest.mark.parametrize("options, message", [
    (["--threshold=10"], "such as 10%"),
    (["--threshold=-1%"], "such as 10%"),
    (["--format=pprof"], "tree, html or json"),
    (["-o", "x.folded"], "tree, html or json"),
    (["third"], "two recordings"),
])
def test_bad_options(diff, options, message):
    done = diff(waits(read=1), waits(read=1), *options)
    assert done.returncode == 125 and message in done.stderr
