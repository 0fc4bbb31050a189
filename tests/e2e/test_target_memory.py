# SPDX-License-Identifier: GPL-2.0
"""No read of a target's memory hangs, or makes a fault that it would see."""

import json
import sys

import pytest

from harness import ROOT
from harness.live import needs_root
from harness.stacks import names, notes, through, whole_through


def attach(machine, workload, mode, tmp_path, file="", prefix=()):
    output = tmp_path / "out.json"
    done = machine.run(
        [*prefix, workload, mode, file, machine.sleepprof, "--backend",
         machine.backend, "--duration=50ms", "-o", output, "-p"],
        check=True, timeout=60)
    assert "a fault that we never made" not in done.stderr
    return json.loads(output.read_text())


def attach_on_hung_mount(host, build, mode, tmp_path):
    mount, content = tmp_path / "mount", tmp_path / "content"
    mount.mkdir()
    content.write_bytes(bytes(1 << 20))
    return attach(host.using("bpf"), build("lazy_memory.c"), mode, tmp_path,
                  mount / "program",
                  ["unshare", "--mount", sys.executable,
                   ROOT / "tests/workloads/hung_fuse.py", mount, content,
                   "read"])


@needs_root
def test_userfaultfd_above_a_stack(backend, build, tmp_path):
    report = attach(backend, build("lazy_memory.c"), "neighbour", tmp_path)

    whole_through(report, "sleeper", "rest")


@needs_root
def test_userfaultfd_within_a_stack(backend, build, tmp_path):
    report = attach(backend, build("lazy_memory.c"), "hole", tmp_path)

    assert not any(stack["whole"] for stack in through(report, "rest"))


@needs_root
def test_stack_on_a_hung_mount(host, build, tmp_path):
    report = attach_on_hung_mount(host, build, "file", tmp_path)

    assert "the file system behind its memory did not answer" in notes(report)


@needs_root
@pytest.mark.full
def test_mmap_lock_that_is_never_released(host, build, tmp_path):
    """At exit LeakSanitizer would wait to stop the thread that is stuck."""
    report = attach_on_hung_mount(host.plain(), build, "lock", tmp_path)

    assert "its mmap lock was held" in notes(report)
    assert any("mmap" in name for stack in report["stacks"]
               for name in names(stack, kernel=True))
