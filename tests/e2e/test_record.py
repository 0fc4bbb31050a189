# SPDX-License-Identifier: GPL-2.0
"""record and --interval, on real runs."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from harness.live import wait_for
from harness.recordings import report, time_under
from harness.timing import MS, clock, near, slept, total, under


def record(machine, *arguments, **options):
    return machine.run([machine.sleepprof, "record", "--backend",
                        machine.backend, *arguments], **options)


@pytest.mark.parametrize("extension, options", [
    ("json", ["--wakers"]),
    pytest.param("txt", [], marks=pytest.mark.full),
    pytest.param("html", ["--wall"], marks=pytest.mark.full)])
def test_the_report_equals_the_live_one(backend, host, build, tmp_path,
                                        extension, options):
    live, later = (tmp_path / f"{name}.{extension}" for name in "ab")
    program = shutil.copy(build("split.c"), tmp_path)
    record(backend, *options, "-o", tmp_path / "rec", "--report", live, "--",
           "sh", "-c", f"{program} 3 5 | cat; sleep 0.05", check=True)
    os.unlink(program)
    host.run([host.sleepprof, "report", *options, "-o", later,
              tmp_path / "rec"], check=True)
    # The tree has only what fits a screen, which the host's load decides.
    assert time_under(report(host, tmp_path / "rec"), "long_wait")
    assert later.read_text() == live.read_text()


@pytest.mark.parametrize("first, second", [("a", "a"), ("-", "/dev/stdout")])
def test_recording_and_report_need_two_files(host, tmp_path, first, second):
    done = record(host, "-o", first, "--report", second, "--", "echo", "ran",
                  cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert "same file" in done.stderr


def record_in_memory(timed, tmp_path, *arguments):
    """Writing to the host's files would take any time."""
    return timed.run(
        ["sh", "-c", f'cd $(mktemp -d -p /dev/shm); "$@" && cp * {tmp_path}',
         "sh", timed.sleepprof, "record", "--backend", timed.backend,
         *arguments], check=True)


def test_filters_can_be_chosen_later(timed, host, build, tmp_path):
    done = record_in_memory(timed, tmp_path, "--", build("split.c"), 5, 0)

    def blocked(*options):
        return time_under(report(host, *options, cwd=tmp_path), "main")

    long_ns = clock(done.stdout)["long_wait"]
    assert blocked() == near(long_ns + clock(done.stdout)["short_wait"])
    assert blocked("--only-frame=select") == near(long_ns)
    assert blocked("--min=30ms") == near(long_ns)
    assert blocked("--min=1h") == blocked("--state=T") == 0
    assert blocked("--until=100ms") + blocked("--from=100ms") == blocked()


@pytest.mark.full
def test_every_blocked_state_is_kept(timed, host, tmp_path):
    record_in_memory(timed, tmp_path, "--", "sh", "-c",
                     "(sleep 50; kill -CONT $$) & kill -STOP $$")
    assert total(report(host, "--state=T", cwd=tmp_path)["stacks"]) == near(
        50000 * MS)


def test_through_a_pipe(host, sleepprof, build):
    done = host.run(f"{sleepprof} record --exact -o - -- "
                    f"{build('split.c')} 8 0 |"
                    f"{sleepprof} report --format json -", check=True)
    assert (total(under(json.loads(done.stdout), "long_wait"), "count",
                  state="S") == slept(done.stderr)["long_wait"])


def test_the_status_is_the_commands(host, tmp_path):
    (tmp_path / "rec").write_text("earlier")
    (tmp_path / "rec").chmod(0o640)
    done = record(host, "-o", tmp_path / "rec", "--", "sh", "-c", "exit 3")
    assert done.returncode == 3
    assert not report(host, tmp_path / "rec")["incomplete"]
    assert os.listdir(tmp_path) == ["rec"]
    assert (tmp_path / "rec").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("interval", [[], ["--interval=1s"]])
def test_an_unwritable_path_is_refused_first(host, tmp_path, interval):
    done = record(host, *interval, "-o", tmp_path / "missing/rec", "--",
                  "touch", tmp_path / "ran")
    assert done.returncode == 125 and "missing/rec" in done.stderr
    assert not os.listdir(tmp_path)


def test_a_failed_start_leaves_everything_as_it_was(host, tmp_path):
    (tmp_path / "old").write_text("earlier")
    for name in "old", "new":
        assert record(host, "-o", tmp_path / name, "--",
                      "/no/such/command").returncode == 127
    assert os.listdir(tmp_path) == ["old"]
    assert (tmp_path / "old").read_text() == "earlier"


@contextmanager
def running(*argv):
    with subprocess.Popen([str(word) for word in argv]) as child:
        try:
            yield child
        finally:
            child.kill()


@pytest.mark.parametrize("existing", [False, True])
def test_a_killed_recording_is_readable(host, sleepprof, build, tmp_path,
                                        existing):
    path = written = tmp_path / "rec"
    if existing:
        path.write_text("earlier")
        written = tmp_path / "rec.partial"
    with (running(build("split.c"), 10000, 0) as target,
          running(sleepprof, "record", "-o", path, "-p", target.pid)):
        wait_for(lambda: written.exists() and sum(
            t["blocked_ns"] for t in report(host, written)["threads"]))
    result = report(host, written)
    assert result["incomplete"]
    assert time_under(result, "main")
    assert not existing or path.read_text() == "earlier"


def test_a_full_disk(host, sleepprof, build, tmp_path):
    done = host.run(["unshare", "-m", "sh", "-c", f"""
        mount -t tmpfs -o size=8k none /mnt && cd /mnt && echo earlier >rec
        {sleepprof} record --exact -o rec -- sh -c '
            {build("split.c")} 12 0; {build("pingpong.c")} 5000; echo ended'
        echo status $?; cat rec; cp rec.partial {tmp_path}"""])
    assert "ended\nstatus 125\nearlier\n" in done.stdout
    assert "No space left" in done.stderr and "rec.partial" in done.stderr
    result = report(host, tmp_path / "rec.partial")
    assert result["incomplete"] and result["window_ns"]


def test_recordings_of_intervals_lose_no_time(timed, host, build, tmp_path):
    """Most cuts fall inside a sleep, and one sleep spans several."""
    done = record_in_memory(
        timed, tmp_path, "--interval=200ms", "-o", "part.rec", "--report",
        "live.json", "--", "sh", "-c", f"{build('split.c')} 16 0; sleep 0.7")
    parts = sorted(tmp_path.glob("part-*.rec"))
    assert len(parts) >= 8
    assert re.fullmatch(r"part-\d{8}T\d{6}\.\d{3}Z\.rec", parts[0].name)
    live = json.loads((tmp_path / "live.json").read_text())
    merged = report(host, *parts)
    for key in "window_ns", "threads", "stacks":
        assert merged[key] == live[key]
    assert time_under(merged, "long_wait") == near(
        clock(done.stdout)["long_wait"])


def test_reports_of_intervals_follow_each_other(timed, tmp_path):
    timed.run(f"""cd $(mktemp -d -p /dev/shm); sleep 1000 & trap 'kill $!' EXIT
        {timed.sleepprof} --backend {timed.backend} --interval=200ms \\
            --duration=900ms -p $! -o waits.json && cp * {tmp_path}""",
              check=True)
    parts = [json.loads(path.read_text())
             for path in sorted(tmp_path.iterdir())]
    assert len(parts) == 5
    for part, following in zip(parts, parts[1:]):
        assert (part["start_realtime_ns"] + part["window_ns"]
                == following["start_realtime_ns"])
    for part in parts[1:]:
        assert part["blocked_ns"] == near(part["window_ns"])


@pytest.mark.parametrize("options, message", [
    (["--interval=1s"], "needs -o FILE"),
    (["--interval=0s", "-o", "x"], "100ms or more"),
])
def test_bad_intervals(host, sleepprof, options, message):
    done = host.run([sleepprof, *options, "--", "true"])
    assert done.returncode == 125 and message in done.stderr


def test_a_removed_recording_is_written_again(host, tmp_path):
    done = record(host, "-o", "a.rec", "--arguments", "--", "sh", "-c",
                  "until rm a.rec; do sleep 0.05; done", cwd=tmp_path)
    assert done.returncode == 0 and "recorded" in done.stderr
    assert os.listdir(tmp_path) == ["a.rec"]
    assert (tmp_path / "a.rec").stat().st_mode & 0o077 == 0
    assert not report(host, tmp_path / "a.rec")["incomplete"]


@pytest.mark.parametrize("written", ["a.rec", "a.rec.partial"])
@pytest.mark.parametrize("change, status, message", [
    ("rm -r d", 125, "the recording is lost"),
    ("mv d e", 0, "was moved")])
def test_a_recording_that_is_gone_is_not_announced(host, tmp_path, written,
                                                   change, status, message):
    (tmp_path / "d").mkdir()
    if written != "a.rec":
        (tmp_path / "d/a.rec").write_text("earlier")
    done = record(host, "-o", "d/a.rec", "--report=a.json", "--", "sh", "-c",
                  f"until [ -e d/{written} ]; do sleep 0.05; done; {change}",
                  cwd=tmp_path)
    assert done.returncode == status and message in done.stderr
    assert "recorded" not in done.stderr
    assert json.loads((tmp_path / "a.json").read_text())["window_ns"]
    assert status or not report(host, tmp_path / "e" / written)["incomplete"]


def test_two_runs_with_one_name_are_both_kept(host, sleepprof, tmp_path):
    with subprocess.Popen([sleepprof, "record", "--", "cat"], cwd=tmp_path,
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as first:
        wait_for((tmp_path / "sleepprof.rec").exists)
        record(host, "--", "sleep", "0.01", cwd=tmp_path, check=True)
        _, errors = first.communicate()
    assert first.returncode == 125 and "in sleepprof.rec.partial" in errors
    for name, program in (".rec", "sleep"), (".rec.partial", "cat"):
        result = report(host, tmp_path / f"sleepprof{name}")
        assert not result["incomplete"]
        assert [thread["comm"] for thread in result["threads"]] == [program]
