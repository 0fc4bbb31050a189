# SPDX-License-Identifier: GPL-2.0
"""report on recordings whose content is known: merging, and bad files."""

import json
import struct

import pytest

from harness import recordings as rec
from harness.recordings import Recording, report, time_under
from harness.timing import MS
from lib.common import ROOT

FIXTURES = ROOT / "tests/fixtures"


def sample(**options):
    return (Recording(**options).sleep(["main", "read"], 10 * MS)
            .sleep(["main", "fsync"], 30 * MS, state="D"))


@pytest.mark.parametrize("version", [1, 2])
def test_a_recording_of_each_version_still_reads(host, version):
    """Expected is a part of the live report of the run that was recorded."""
    live = json.loads((FIXTURES / f"version-{version}.json").read_text())
    now = report(host, "--wakers", FIXTURES / f"version-{version}.rec")

    def kept(then, current):
        if isinstance(then, dict):
            return {key: kept(then[key], current[key]) for key in then}
        if isinstance(then, list):
            return [kept(*pair) for pair in zip(then, current)]
        return current

    now["stacks"].sort(key=lambda stack: -stack["time_ns"])
    assert live["stacks"] and kept(live, now) == live


def test_additions_of_a_later_release_are_skipped(host, tmp_path):
    later = sample()
    later.entries.insert(1, rec.entry(99, {1: "an unknown entry"}))
    later.entries.append(rec.entry(rec.NOTE, {1: "kept", 50: 7, 51: "more"}))
    result = report(host, later.write(tmp_path / "later"))
    assert result["notes"] == ["kept"]
    assert time_under(result, "main") == 40 * MS


def test_reading_needs_no_privilege_and_takes_a_pipe(host, tmp_path):
    content = sample().write(tmp_path / "a").read_bytes()
    result = report(host, "-", input=content, user="nobody")
    assert time_under(result, "fsync") == 30 * MS


def test_what_a_recording_lacks_is_said(host, tmp_path):
    path = Recording(states="S").sleep(["main"], MS).write(tmp_path / "a")
    assert not report(host, path)["notes"]
    for flag in "--wall", "--wakers", "--state=D":
        assert flag.split("=")[0] in " ".join(
            report(host, flag, path)["notes"])


def test_the_recorded_states_are_the_default(host, tmp_path):
    path = (Recording(states="T").sleep(["main"], MS, state="T")
            .write(tmp_path / "a"))
    assert time_under(report(host, path), "main") == MS


def test_other_runs_keep_their_threads_apart(host, tmp_path):
    first = sample().write(tmp_path / "a")
    second = sample(start_ns=5 * MS).write(tmp_path / "b")
    result = report(host, second, first)
    assert result["window_ns"] == 80 * MS
    assert time_under(result, "read") == 20 * MS
    assert [t["blocked_ns"] for t in result["threads"]] == [40 * MS] * 2


def test_parts_of_one_run_share_their_threads(host, tmp_path):
    parts = [sample(start_ns=start, realtime_ns=2**60 + start)
             .write(tmp_path / str(start))
             for start in (MS, 41 * MS, 900 * MS)]
    result = report(host, *reversed(parts))
    assert result["window_ns"] == 120 * MS
    assert [t["lifetime_ns"] for t in result["threads"]] == [120 * MS]


def test_no_time_is_merged_twice(host, sleepprof, tmp_path):
    path = sample().write(tmp_path / "a")
    done = host.run([sleepprof, "report", path, path])
    assert (done.returncode, done.stdout) == (125, "")
    assert "count twice" in done.stderr


def test_more_files_than_descriptors(host, sleepprof, tmp_path):
    for n in range(1, 41):
        sample(start_ns=n * MS).write(tmp_path / f"{n}.rec")
    done = host.run(f"ulimit -n 16; {sleepprof} report --format json *.rec",
                    cwd=tmp_path, check=True)
    assert time_under(json.loads(done.stdout), "read") == 400 * MS


def two_blocks():
    recording = sample()
    first = b"".join(recording.entries)
    return (rec.header() + rec.block(first),
            rec.block(recording.content()[len(first):]))


def test_a_truncated_file_is_read_and_marked(host, sleepprof, tmp_path):
    first, second = two_blocks()
    done = host.run([sleepprof, "report", "--format=json", "-"],
                    input=first + second[:-1], check=True)
    result = json.loads(done.stdout)
    assert "truncated" in done.stderr and result["incomplete"]
    assert time_under(result, "main") == result["window_ns"] == 40 * MS


def with_entries(*entries):
    return rec.header() + rec.block(b"".join([*sample().entries, *entries]))


def flipped():
    first, second = two_blocks()
    return first + second[:-1] + bytes([second[-1] ^ 1])


def bomb():
    padding = rec.block(rec.entry(99, {1: bytes(15 << 20)}))
    return with_entries() + padding * 100


BAD_FILES = {
    "is empty": lambda: b"",
    "truncated in its header": lambda: b"SLEEP",
    "ends before the run begins": rec.header,
    "not a recording": lambda: b"\x7fELF" + bytes(100),
    "big-endian": lambda: b"2ELIFREP" + bytes(100),
    "version 3, and this sleepprof reads up to version 2":
        lambda: rec.header(3) + rec.block(sample().content()),
    "fails its checksum; 'head -c": flipped,
    "size is damaged": lambda: with_entries() + struct.pack("<II", 9, 9),
    "more data follows its end": lambda: b"".join(two_blocks()) * 2,
    "out of place": lambda: with_entries(sample().entries[0]),
    "refers to nothing":
        lambda: with_entries(rec.entry(rec.SLEEP, {1: 100, 2: 77})),
    "impossible value":
        lambda: with_entries(rec.entry(rec.SLEEP, {1: 100, 2: 1, 4: 9})),
    "ends before it starts":
        lambda: with_entries(
            rec.entry(rec.THREAD_TIMES, {1: 100, 2: 9, 3: 8})),
    "limit of 2 MiB":
        lambda: with_entries(rec.entry(rec.NOTE, {1: b"x" * (3 << 20)})),
    "limit of 65536 frames":
        lambda: with_entries(rec.entry(rec.STACK, {1: b"\1" * 65537})),
    "limit of 16 MiB": lambda: with_entries() + rec.block(bytes(17 << 20)),
    "limit of 1000 times": bomb,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(host, sleepprof, tmp_path,
                                              cause):
    path, output = tmp_path / "bad", tmp_path / "report"
    path.write_bytes(BAD_FILES[cause]())
    output.write_text("earlier")
    done = host.run([sleepprof, "report", "-o", output, path])
    assert done.returncode == 125
    assert done.stderr.count("\n") == 1
    assert str(path) in done.stderr and cause in done.stderr
    assert output.read_text() == "earlier"
