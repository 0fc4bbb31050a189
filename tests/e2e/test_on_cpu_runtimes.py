# SPDX-License-Identifier: GPL-2.0
"""The frames of Python, Java and JavaScript in a thread that is running.

--wall takes the same samples as the default, and more of them.
"""

import re

import pytest

from harness.java import build_classes
from harness.live import needs_root
from harness.on_cpu import on_cpu_samples
from harness.recordings import JAVA, PYTHON
from lib import runtimes
from lib.common import ROOT

SOURCES = ROOT / "tests/workloads/languages"
JAVASCRIPT = 64


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.fixture
def sample(host, tmp_path):
    def record(backend, *command):
        host.run([host.sleepprof, "record", "--backend", backend, "--wall",
                  "-o", tmp_path / "a.rec", "--", *command], check=True)
        return on_cpu_samples(tmp_path / "a.rec")
    return record


def stacks_from(root, samples, flag):
    """The language's frames of each sample that has any of the workload's."""
    stacks = ([frame for frame in each.frames if frame.flags & flag]
              for each in samples)
    return [stack for stack in stacks
            if any(root(frame.name) for frame in stack)]


def wrong_calls(stacks, source):
    lines = source.read_text().splitlines()
    return [stack for stack in stacks if not all(
        callee.name.rpartition(".")[2] in lines[caller.line - 1]
        for caller, callee in zip(stack, stack[1:]))]


@needs_root
@pytest.mark.parametrize("version, seconds, least", [
    (None, 1, 100), full(None, 26, 10_000),
    *(full(each, 26, 10_000)
      for each in ("3.9", "3.10", "3.12", "3.13", "3.14", "3.15"))])
def test_python(sample, version, seconds, least):
    source = SOURCES / "running.py"
    python = (runtimes.install("python", version) / "bin/python3" if version
              else "/usr/bin/python3")
    samples = sample("bpf", python, "-S", source, seconds)
    own = re.findall(r"^def (\w+)", source.read_text(), re.MULTILINE)
    stacks = stacks_from(lambda name: name in own, samples, PYTHON)
    print(f"{len(stacks)} of {len(samples)} samples have frames")

    assert not wrong_calls(stacks, source)
    assert {stack[0].name for stack in stacks} == {"<module>"}
    assert len(stacks) >= least


def test_python_has_a_marker_without_bpf(sample):
    samples = sample("stock", "/usr/bin/python3", "-S", SOURCES / "running.py",
                     0.3)
    evaluating = [each for each in samples
                  if "_PyEval_EvalFrameDefault" in each.names()]

    assert evaluating
    assert all(each.names()[0].startswith("[") for each in evaluating)
    assert not any(each.names(PYTHON) for each in samples)


@pytest.mark.parametrize("version", [None, full("11"), full("21"), full("25")])
@pytest.mark.parametrize("mode, rounds", [
    ("-Xint", 1000), ("-XX:-Inline", 30_000),
    full("-XX:TieredStopAtLevel=1", 30_000)])
def test_java(sample, version, mode, rounds):
    java = (runtimes.install("openjdk", version) / "bin/java" if version
            else "java")
    # C1 would otherwise leave no frame below round().
    samples = sample("stock", java, mode, "-XX:CompileCommand=quiet",
                     "-XX:CompileCommand=dontinline,Running::right1",
                     "-cp", build_classes(), "Running", rounds)
    stacks = [stack for stack in stacks_from(
        lambda name: name.startswith("Running."), samples, JAVA)
        if all(frame.name.startswith("Running.") for frame in stack)]
    whole = [stack for stack in stacks if stack[0].name == "Running.main"]
    print(f"{len(stacks)} of {len(samples)} have frames, {len(whole)} all")

    assert not wrong_calls(stacks, SOURCES / "Running.java")
    assert all(len(stack) == 1 for stack in stacks if stack not in whole)
    assert any(len(stack) > 2 for stack in whole)


def test_node(sample):
    samples = sample("stock", "node", "--no-turbo-inlining",
                     SOURCES / "running.js", 1)
    sides = [{side for frame in stack for side in ("left", "right")
              if frame.name.startswith(side)} for stack in stacks_from(
        lambda name: name.startswith(("left", "right")), samples, JAVASCRIPT)]
    print(f"{len(sides)} of {len(samples)} samples have frames")

    assert {frozenset(each) for each in sides} == {frozenset({"left"}),
                                                   frozenset({"right"})}
