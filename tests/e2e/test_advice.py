# SPDX-License-Identifier: GPL-2.0
"""A message names the true cause, and a remedy that this user lacks."""

import bz2
import gzip
import json
import lzma
import platform
import shutil

import pytest

from harness.live import Recorder, needs_root
from harness.recordings import Recording, block, header
from harness.stacks import all_names, names, notes


def test_low_descriptor_limit_is_called_that(host):
    messages = {host.run(f"ulimit -n {limit}; {host.sleepprof} -- true").stderr
                for limit in (8, 12, 16, 20)}

    assert any("ulimit -n" in message for message in messages)
    for message in messages - {""}:
        assert "open files" in message and "policy" not in message


@pytest.mark.parametrize("content, cause", [
    (gzip.compress(b"PERFILE2"), "gzip -dc"),
    (lzma.compress(b"SLEEPPRF"), "xz -dc"),
    (bz2.compress(b"PERFILE2"), "bzip2 -dc"),
    (b"\x28\xb5\x2f\xfd" + bytes(8), "zstd -dc"),
    (b"PERFFILE" + bytes(96), "version 1")],
    ids=["gzip", "xz", "bzip2", "zstd", "v1"])
@pytest.mark.parametrize("command", ["report", "inject"])
def test_unreadable_input_is_named(host, tmp_path, command, content, cause):
    (tmp_path / "input").write_bytes(content)
    done = host.run([host.sleepprof, command, "-i", tmp_path / "input"])

    assert done.returncode == 125 and cause in done.stderr


def test_recording_cut_short_does_not_blame_the_filters(host, tmp_path):
    path = tmp_path / "killed.rec"
    path.write_bytes(header() + block(Recording().entries[0]))
    done = host.run([host.sleepprof, "report", path], check=True)

    assert "stops before any sleep" in done.stdout
    assert "matches the filters" not in done.stdout


def test_stopped_time_is_called_stopped(timed):
    report = timed.profile("--", "sh", "-c",
                           "(sleep 0.3; kill -CONT $$) & kill -STOP $$").report

    assert "stopped" in [step["wait"]
                         for step in report["critical_path"]["steps"]]


def test_stack_that_ends_early_gives_root_no_advice_for_others(host, build):
    report = host.profile("--", build("fiber.c")).report

    assert "in_fiber" in all_names(report)
    assert "/proc" not in notes(report) and "root" not in notes(report)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="32-bit x86")
def test_32_bit_program_is_not_called_damaged(sleepprof, build):
    program = build("read_32.c", "-m32", "-nostdlib", "-static", "-fno-pie")
    with Recorder(sleepprof, "--", program) as recorder:
        recorder.until(lambda report: report["stacks"])
        report = recorder.finish()

    assert "damaged" not in notes(report)
    assert names(report["stacks"][0]) == ["[32-bit code]"]


@needs_root
def test_setgid_exec_is_mentioned_to_root(sleepprof, tmp_path):
    program = tmp_path / shutil.copy("/bin/cat", tmp_path)
    shutil.chown(program, group="nogroup")
    program.chmod(0o2755)
    with Recorder(sleepprof, "--backend=stock", "--", "sh", "-c",
                  f"{program}; :") as recorder:
        report = recorder.until(lambda report: "setgid" in notes(report))
        recorder.finish()

    assert "sudo" not in notes(report)


def test_root_without_capabilities_is_not_told_to_sudo(guest):
    with guest.sysctl("kernel.perf_event_paranoid", 2):
        done = guest.run(["setpriv", "--bounding-set=-all", guest.sleepprof,
                          "--format=json", "--", "true"], check=True)

    text = notes(json.loads(done.stdout))
    assert "CAP_PERFMON" in text and "under sudo" not in text


@pytest.mark.parametrize("path", ["/tmp/v1/only-here", "/only-here"])
def test_cgroup_v1_is_named_as_the_cause(guest, path):
    done = guest.run([
        "unshare", "--mount", "sh", "-c",
        "mkdir -p /tmp/v1 && mount -t cgroup -o none,name=test none /tmp/v1 "
        '&& mkdir -p /tmp/v1/only-here && exec "$@"', "sh", guest.sleepprof,
        "--cgroup", path, "--duration", "10ms"])

    assert done.returncode == 125 and "cgroup v1" in done.stderr
