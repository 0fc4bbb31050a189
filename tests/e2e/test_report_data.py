# SPDX-License-Identifier: GPL-2.0
"""The formats that programs read, the filters, and the output file."""

import json
import os
import random
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.recordings import (AGGREGATE, INLINED, MARKER, MS, S, STACK_LOST,
                                UNNAMED, US, problem, report)
from harness.samples import HOSTILE_NAMES, Server, hostile, many_stacks, server

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def simple(**sleep):
    r = Server()
    stack = r.frames(["main", "f"], [], ["k1", "k2"])
    r.thread().sleep(stack, 1500 * US, times=2, **sleep)
    return r


@pytest.mark.parametrize("options, line", [
    ([], "server;main;f;k1;k2"),
    (["-d"], "server;main;f;-;k1;k2"),
    (["-U"], "server;main;f"),
    (["-K", "-d"], "server;k1;k2"),
    (["--wakers"], "server;main;f;k1;k2;--;[unknown]"),
    (["--group-by", "thread"], "server, tid 100;main;f;k1;k2"),
])
def test_folded_line(sleepprof, options, line):
    assert simple().folded(sleepprof, *options) == {line: 3000}


def test_folded_waker_runs_from_leaf_to_name(sleepprof):
    r = Server()
    sleeper, waker = r.thread("b"), r.thread("a")
    stack = r.frames(["wait"])
    sleeper.sleep(stack, 2 * MS, waker=waker,
                  waker_stack=r.frames(["main", "signal"], [], ["wake"]))
    sleeper.sleep(stack, 3 * MS, waker="timer")
    assert r.folded(sleepprof, "--wakers") == {
        "b;wait;--;wake;signal;main;a": 2000, "b;wait;--;[timer]": 3000}
    assert r.folded(sleepprof) == {"b;wait": 5000}

    by_timer, by_task = r.json(sleepprof, "--wakers")["stacks"]
    assert by_timer["waker"]["kind"] == "timer"
    assert by_task["waker"]["tid"] == 101
    assert [frame["name"] for frame in by_task["waker"]["frames"]] == [
        "main", "signal", "wake"]


def test_frames_are_joined_by_their_last_name(sleepprof):
    r = Server()
    thread = r.thread()
    late = r.frame("a.out+0x10", flags=UNNAMED)
    for frame in late, *(r.frame("f", offset=n) for n in (1, 2)):
        thread.sleep([frame], 1 * MS)
    r.rename(late, "f")
    assert r.folded(sleepprof, "--only-frame", "^f$") == {"server;f": 3000}
    assert [stack["count"] for stack in r.json(sleepprof)["stacks"]] == [3]


def test_lines_and_inlined_frames(sleepprof):
    r = Server()
    thread = r.thread()
    for line in 7, 9:
        frame = r.frame("g", source="/src/a.c", line=line, flags=INLINED)
        thread.sleep(r.frames(["f", frame]), line * MS)
    assert r.folded(sleepprof) == {"server;f;g (a.c:7)": 7000,
                                   "server;f;g (a.c:9)": 9000}
    assert r.json(sleepprof)["stacks"][0]["frames"] == [
        {"name": "f", "kernel": False},
        {"name": "g", "kernel": False, "inlined": True, "file": "/src/a.c",
         "line": 9}]
    assert "g (a.c:9)" in r.tree(sleepprof)


def test_json_has_the_contract(sleepprof):
    r = server()
    r.threads[0].change(on_cpu_ns=5 * S, preempted_ns=900 * MS,
                        runqueue_ns=100 * MS, iowait_ns=7)
    r.progress = {"threshold_ns": 1 * MS, "lost_records": 2,
                  "anomalies": 3, "paired": 4, "incomplete": 1}
    r.note("A note.")
    report = r.json(sleepprof)
    assert report.items() >= {
        "schema": 1, "backend": "module", "window_ns": 10 * S,
        "threshold_ns": 1 * MS, "lost_ns": 0, "filtered_ns": 0,
        "lost_records": 2, "anomalies": 3, "paired": 4, "incomplete": True,
        "notes": ["A note."], "whole_stacks_ns": 5 * S}.items()
    assert report["findings"]
    assert report["threads"][0].items() >= {
        "pid": 100, "tid": 100, "comm": "handler", "lifetime_ns": 10 * S,
        "on_cpu_ns": 5 * S, "preempted_ns": 900 * MS, "blocked_ns": 4 * S,
        "unaccounted_ns": 100 * MS, "sleeps": 100, "iowait_ns": 7,
        "runqueue_ns": 100 * MS,
        "states_ns": {"S": 4 * S, "D": 0, "I": 0, "T": 0, "?": 0}}.items()
    assert report["stacks"][1].items() >= {
        "pid": 100, "tid": 101, "comm": "flusher", "kind": "blocked",
        "state": "D", "time_ns": 1 * S, "error_ns": 0, "count": 50,
        "wait": "sync", "object": "/var/wal.log"}.items()
    frames = report["stacks"][1]["frames"]
    assert frames[0] == {"name": "_start", "kernel": False}
    assert frames[-1] == {"name": "__schedule", "kernel": True}


def test_what_is_not_known_is_null(sleepprof):
    r = Server(knows=0)
    r.thread().sleep(r.frames(["f"]), 1 * S, state="?")
    report = r.json(sleepprof, "--state", "D")
    assert report["stacks"][0]["state"] == "?"
    for name in "on_cpu", "preempted", "states", "iowait", "runqueue":
        assert report["threads"][0][f"{name}_ns"] is None


def test_estimates_add_up_in_squares(sleepprof):
    r = Server()
    r.thread().sleep(r.frames(["f"]), 10 * US, times=16, weight=100,
                     error_ns=1 * MS)
    assert r.json(sleepprof)["stacks"][0].items() >= {
        "time_ns": 16 * MS, "error_ns": 4 * MS, "count": 1600,
        "mean_ns": 10 * US, "p99_ns": 10 * US}.items()


def test_percentiles_and_histogram(sleepprof):
    dice = random.Random(1)
    lengths = sorted(int(dice.lognormvariate(12, 2)) + 1 for _ in range(3000))
    r = Server(window=1000 * S)
    thread = r.thread()
    for length in dice.sample(lengths, len(lengths)):
        thread.sleep(r.frames(["f"]), length)
    [stack] = r.json(sleepprof, "--histogram")["stacks"]
    assert stack["mean_ns"] == pytest.approx(sum(lengths) / 3000, abs=1)
    assert stack["p50_ns"] == pytest.approx(lengths[1499], rel=1 / 8)
    assert stack["p99_ns"] == pytest.approx(lengths[2969], rel=1 / 8)
    assert stack["longest_ns"] == lengths[-1]
    assert sum(bucket["count"] for bucket in stack["histogram"]) == 3000
    for bucket in stack["histogram"]:
        assert bucket["count"] == sum(
            bucket["from_ns"] <= length < 2 * bucket["from_ns"]
            for length in lengths)


def test_sums_of_short_sleeps_count_in_the_percentiles(sleepprof):
    r = Server()
    thread, stack = r.thread(), r.frames(["f"])
    thread.sleep(stack, 10 * US, weight=1000, flags=AGGREGATE)
    thread.sleep(stack, 200 * MS)
    assert r.json(sleepprof)["stacks"][0].items() >= {
        "p99_ns": 10 * US, "longest_ns": 200 * MS}.items()


def test_lost_time_stays_in_the_totals(sleepprof):
    r = simple()
    thread = r.threads[0]
    thread.lost_ns = 5 * MS
    thread.sleep([r.frame("[stack lost]", flags=MARKER)], 9 * MS,
                 flags=AGGREGATE | STACK_LOST)
    report = r.json(sleepprof)
    assert (report["lost_ns"], report["blocked_ns"]) == (14 * MS, 12 * MS)
    assert report["stacks"][0]["p50_ns"] is None
    assert r.folded(sleepprof, "-K")["server;[stack lost]"] == 9000
    assert "14.0 ms were lost" in r.run(sleepprof, "-f").stderr
    assert "whole stacks for 25.0%" in " ".join(r.tree(sleepprof).split())


@pytest.mark.parametrize("kept_out, total", [(4 * MS, 7 * MS), (-9 * MS, 0)])
def test_filtered_time_includes_the_captures(sleepprof, kept_out, total):
    r = simple()
    r.threads[0].filtered_ns = kept_out
    assert r.json(sleepprof, "--state", "D")["filtered_ns"] == total


def assorted():
    """Three threads, each with a function of the same name: a, b and k."""
    r = Server()
    a = r.thread("alpha", pid=10, tid=10, command="alpha -v",
                 cgroup="/app/web")
    b = r.thread("beta", pid=20, tid=21, inner_pid=1, inner_tid=2,
                 cgroup="/apple", container="docker:ab12")
    k = r.thread("kworker/0", pid=30, tid=30, parent_pid=2, cgroup="/")
    a.sleep(r.frames(["a"]), 1 * S)
    b.sleep(r.frames(["b"]), 100 * MS, times=20, state="D")
    k.sleep(r.frames(["k"]), 4 * S, at=6 * S)
    k.sleep(r.frames(["i"]), 3 * S, at=0, state="I")
    a.sleep(r.frames(["r"]), 500 * MS, kind="preempted")
    a.sleep(r.frames(["c"]), 700 * MS, kind="on_cpu")
    return r


@pytest.mark.parametrize("options, kept", [
    ("", {"a": 1, "b": 2, "k": 4}),
    ("--state D", {"b": 2}),
    ("--state I,S", {"a": 1, "k": 4, "i": 3}),
    ("--state R", {"r": 0.5}),
    ("--wall", {"a": 1, "b": 2, "k": 4, "r": 0.5, "c": 0.7}),
    ("--min 1s --max 1s", {"a": 1}),
    ("-m 1000001", {"k": 4}),
    ("-M 100000", {"b": 2}),
    ("-u", {"a": 1, "b": 2}),
    ("-k", {"k": 4}),
    ("--only-process 10,30", {"a": 1, "k": 4}),
    ("--only-process 1", {"b": 2}),
    ("--only-thread 21", {"b": 2}),
    ("--only-name *a", {"a": 1, "b": 2}),
    ("--only-cgroup /app", {"a": 1}),
    ("--only-cgroup /", {"a": 1, "b": 2, "k": 4}),
    ("--only-container docker:ab*", {"b": 2}),
    ("--only-frame ^(a|k)$", {"a": 1, "k": 4}),
    ("--from 750ms --until 7s", {"a": 0.25, "b": 1.25, "k": 1}),
])
def test_filter(sleepprof, options, kept):
    report = assorted().json(sleepprof, *options.split())
    assert {stack["frames"][0]["name"]: stack["time_ns"] / S
            for stack in report["stacks"]} == kept
    assert report["blocked_ns"] + report["filtered_ns"] == 10 * S
    assert [thread["blocked_ns"] for thread in report["threads"]] == [
        1 * S, 2 * S, 7 * S]


@pytest.mark.parametrize("grouping, groups", [
    ("name", {"alpha", "beta", "kworker/0"}),
    ("thread", {"alpha, tid 10", "beta, tid 21 [2]", "kworker/0, tid 30"}),
    ("process", {"alpha -v, pid 10", "beta, pid 20 [1]", "kworker/0, pid 30"}),
    ("cgroup", {"/app/web", "/apple", "/"}),
    ("container", {"docker:ab12", "[no container]"}),
])
def test_grouping(sleepprof, grouping, groups):
    folded = assorted().folded(sleepprof, "--group-by", grouping)
    assert {line.split(";")[0] for line in folded} == groups
    tree = assorted().tree(sleepprof, "--group-by", grouping, "--full")
    assert all(f"  {group}" in tree for group in groups)


@pytest.mark.parametrize("options, message", [
    ("--state X", "--state: 'X' is not accepted; give one or more of S, D"),
    ("--state S,", "--state"),
    ("--max 0", "--max"),
    ("-m 1ms", "microseconds"),
    ("--min 2s --max 1s", "--min is above --max"),
    ("--from 2s --until 1s", "--from must be before"),
    ("-u -k", "-u and -k"),
    ("-U -K", "-U and -K"),
    ("--only-thread 1,x", "--only-thread"),
    ("--only-frame (", "regular expression"),
    ("--format svg", "html, pprof, trace, perf or prometheus"),
    ("-o /no/such/folder/x", "cannot write /no/such/folder/x: No such file"),
    ("-o /tmp", "cannot write /tmp: Is a directory"),
    ("-o /dev/full", "No space left"),
])
def test_bad_option(sleepprof, options, message):
    done = simple().run(sleepprof, *options.split(), status=125)
    assert message in done.stderr


@pytest.mark.parametrize("name, start", [
    ("a.json", '{"schema"'), ("a.trace.json", '{"traceEvents"'),
    ("a.HTML", "<!DOCTYPE"), ("a.folded", "server;"), ("a", "./server: "),
])
def test_extension_chooses_the_format(sleepprof, tmp_path, name, start):
    simple().run(sleepprof, "-o", tmp_path / name)
    assert (tmp_path / name).read_text().startswith(start)
    assert os.listdir(tmp_path) == [name]


def test_file_is_replaced_only_when_whole(sleepprof, tmp_path):
    old, link = tmp_path / "old", tmp_path / "link.json"
    old.write_text("precious")
    old.chmod(0o640)
    link.symlink_to(old)
    too_small = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-"]
    done = server().run(sleepprof, "-o", link, prefix=too_small, status=125)
    assert "File too large" in done.stderr
    assert old.read_text() == "precious"

    server().run(sleepprof, "-o", link)
    assert json.loads(old.read_text())["schema"] == 1
    assert link.is_symlink() and old.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["link.json", "old"]


def test_killed_run_leaves_no_file(host, sleepprof, tmp_path):
    host.run([sleepprof, "-o", tmp_path / "out.json", "--", "sh", "-c",
              "kill -KILL $PPID"])
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("command", [
    "{0} --format json -o /dev/stdout -- echo spoken | cat",
    "{0} record -o /dev/stdout -- echo spoken | {0} report --format json -",
])
def test_a_pipe_stays_clean_under_another_name(host, sleepprof, command):
    done = host.run(command.format(sleepprof), check=True)
    assert json.loads(done.stdout)["schema"] == 1
    assert "spoken" in done.stderr


def test_discarded_output_stays_discarded(host, sleepprof):
    done = host.run(f"{sleepprof} -f -o /dev/null -- echo spoken >/dev/null",
                    check=True)
    assert "spoken" not in done.stderr


def trace_events(sleepprof, recording, *options):
    text = recording.run(sleepprof, "--format", "trace", *options).stdout
    return json.loads(text)["traceEvents"]


def test_trace_has_slices_and_arrows(sleepprof):
    events = trace_events(sleepprof, server())
    assert {event["tid"]: event["args"]["name"] for event in events
            if event["name"] == "thread_name"} == {100: "handler",
                                                   101: "flusher"}
    slices = [event for event in events if event.get("cat") == "blocked"]
    assert [(event["ts"], event["dur"]) for event in slices
            if event["name"] == "futex() on cache_lock in lookup"] == [
        (50_000 * n, 40_000) for n in range(100)]
    assert sum(event["dur"] for event in slices) == 5_000_000

    starts, ends = ({event["id"]: (event["tid"], event["ts"])
                     for event in events if event["ph"] == phase}
                    for phase in "sf")
    assert [(starts[id], ends[id]) for id in starts] == [
        ((101, 50_000 * n + 39_000), (100, 50_000 * n + 40_000))
        for n in range(100)]


def test_trace_has_a_track_for_each_listener(host):
    recording = problem("three_tier_all")
    events = json.loads(host.run([host.sleepprof, "report", "--format=trace",
                                  recording], check=True).stdout)
    requests, stack = {}, []
    for event in events["traceEvents"]:
        if event["ph"] == "b":
            assert not stack or event["ts"] >= stack[-1]["ts"]
            stack.append(event | {"steps": []})
        elif event["ph"] == "e":
            done = stack.pop()
            assert (done["name"], done["id2"]) == (event["name"], event["id2"])
            done["us"] = event["ts"] - done["ts"]
            if stack:
                stack[-1]["steps"].append(done)
            else:
                requests[done["args"]["request"]] = done
    request = max(requests.values(), key=lambda each: each["us"])
    assert request["us"] * US == pytest.approx(
        report(host, recording)["requests"][0]["time_ns"], abs=2)
    names = []
    while request:
        names.append(re.search(r"\((.*)\)", request["name"])[1])
        step = max(request["steps"], key=lambda each: each["us"])
        request = requests.get(step["args"]["callee"])
    assert names == ["haproxy", "apache2", "php-fpm8.2", "mariadbd"]
    assert "Item_func_sleep" in step["args"]["awaited"]["text"]


def test_hostile_names_stay_text(sleepprof):
    r, texts = hostile(), list(HOSTILE_NAMES.values())
    report = r.json(sleepprof, "--wakers")
    assert report["notes"] == texts
    for text, stack in zip(texts, report["stacks"], strict=True):
        assert text == stack["comm"] == stack["object"]
        assert text == stack["frames"][2]["name"] == stack["waker"]["comm"]

    folded = r.folded(sleepprof, "--wakers")
    for text, line in zip(sorted(texts), sorted(folded), strict=True):
        assert line.split(";").count(text.replace(";", ":")) == 6
    assert not re.search("[\0-\t\v-\x1f]", r.run(sleepprof, "-f").stderr)

    assert [event["args"]["name"] for event in trace_events(sleepprof, r)
            if event["name"] == "thread_name"] == texts


@pytest.mark.parametrize("make, total", [(server, 5_000_000),
                                         (hostile, 24_000_000)])
def test_flamegraph_pl_agrees(sleepprof, make, total):
    folded = make().run(sleepprof, "-f", "--wakers").stdout
    done = subprocess.run(["perl", FLAMEGRAPH, "--countname=us"], check=True,
                          input=folded.encode(), capture_output=True)
    assert b"Ignored" not in done.stderr
    titles = [title.text for title in ElementTree.fromstring(done.stdout).iter(
        "{http://www.w3.org/2000/svg}title")]
    assert f"all ({total:,} us, 100%)" in titles


@pytest.mark.full
def test_every_one_of_many_stacks_is_kept(sleepprof):
    folded = many_stacks().folded(sleepprof, "-U")
    assert {line.split(";")[-2]: time for line, time in folded.items()} == {
        f"leaf_{n}": n + 1 for n in range(50_000)}


@pytest.mark.parametrize("format", [
    "tree", pytest.param("html", marks=pytest.mark.full)])
def test_memory_does_not_follow_the_length_of_the_run(sleepprof, format):
    def peak_kib(sleeps):
        r = Server(window=sleeps * 20 * US)
        r.thread().sleep(r.frames(["f"]), 10 * US, times=sleeps, gap=10 * US)
        return r.peak_kib(sleepprof, "--format", format)

    assert peak_kib(2_000_000) < 1.2 * peak_kib(200_000)
