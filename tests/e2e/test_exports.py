# SPDX-License-Identifier: GPL-2.0
"""Independent readers accept --format pprof and perf, and agree with us."""

import re
import shlex

import pytest

from harness.perfs import perf_command, perf_times
from harness.recordings import HOSTILE, Recording, report, time_under
from harness.timing import MS, total

SITES = "long_wait", "short_wait", "do_select", "do_nanosleep"


@pytest.fixture(scope="module")
def split(host, stage):
    path = stage.scratch() / "split.rec"
    host.run([host.sleepprof, "record", "--wall", "-o", path, "--", "sh", "-c",
              f"{host.build('split.c')} 4 10; true"], check=True)
    return path


def export(host, recording, path, *options):
    host.run([host.sleepprof, "report", *options, "-o", path, recording],
             check=True)
    return path


def pprof(host, path, *options):
    return host.run(["go", "tool", "pprof", *options, path], check=True).stdout


@pytest.mark.parametrize("options", [[], ["--wall"], ["--only-frame=select"]])
def test_pprof_agrees(host, split, tmp_path, options):
    ours = report(host, *options, split)
    path = export(host, split, tmp_path / "out.pb.gz", *options)
    top = pprof(host, path, "-top", "-unit=ns", "-nodefraction=0")
    assert f" of {total(ours['stacks'])}ns total" in top
    for site in SITES:
        row = re.search(rf"(\d+)ns +[\d.]+% +{site}$", top, re.M)
        assert (int(row[1]) if row else 0) == time_under(ours, site)
    assert f" of {total(ours['stacks'], 'count')} total" in pprof(
        host, path, "-top", "-sample_index=sleeps")


def test_pprof_has_labels_and_stacks_leaf_first(host, tmp_path):
    recording = (Recording()
                 .sleep(["main", "read"], MS, comm="web", container="c1")
                 .sleep(["main", "fsync"], 2 * MS, "D", comm="db", tid=101))
    path = export(host, recording.write(tmp_path / "a"), tmp_path / "a.pprof")

    def traces(label):
        text = pprof(host, path, "-traces", f"-tagfocus={label}")
        return re.findall(r"(\d+)ms +(\w+)\n +main", text)

    assert traces("thread=web") == traces("container=c1") == [("1", "read")]
    assert traces("state=D") == traces("tid=^101$") == [("2", "fsync")]


@pytest.mark.parametrize("release", ["6.1", "current"])
@pytest.mark.parametrize("piped, options", [
    (False, []), (True, []), (False, ["--wall"]), (False, ["--min=30ms"])])
def test_perf_agrees(host, sleepprof, split, tmp_path, release, piped,
                     options):
    ours, path = report(host, *options, split), tmp_path / "perf.data"
    if piped:
        host.run(f"{sleepprof} report --format perf {split} | cat >{path}",
                 check=True)
    else:
        export(host, split, path, *options)
    times = perf_times(host, shlex.join(perf_command(release)), path, piped)
    assert times[None] == total(ours["stacks"])
    for site in SITES:
        assert times[site] == time_under(ours, site)
    for comm in "sh", "split":
        assert times[comm] == total(ours["stacks"], comm=comm)


@pytest.mark.parametrize("name, reader", [
    ("out.pb.gz", "go tool pprof -raw"), ("perf.data", "perf script -f -i")])
def test_hostile_names_stay_text(host, tmp_path, name, reader):
    def read(text):
        r = Recording(title=text)
        r.sleep([r.frame(text, b"/" + text), text + b"2"], MS, comm=text,
                container=text)
        path = export(host, r.write(tmp_path / "rec"), tmp_path / name)
        return host.run(f"{reader} {path}", check=True, text=False).stdout

    shown = read(HOSTILE).decode()
    assert "</script>\"';??[31m?" in shown and "\x1b" not in shown
    assert shown.count("\n") == read(b"plain").count(b"\n")


def test_an_empty_profile_is_still_valid(host, split, tmp_path):
    path = export(host, split, tmp_path / "a.pb.gz", "--min=1h")
    assert "off_cpu/nanoseconds" in pprof(host, path, "-raw")
    path = export(host, split, tmp_path / "perf.data", "--min=1h")
    host.run(["perf", "script", "-f", "-i", path], check=True)
