# SPDX-License-Identifier: GPL-2.0
"""asyncio's suspended tasks, sampled from outside."""

import json
import re

import pytest

from harness.attach import attach
from harness.live import Recorder
from harness.runners import Profile
from harness.stacks import names, notes
from harness.stage import WORKLOADS
from harness.timing import near, total
from lib import runtimes

TASKS = WORKLOADS / "languages/tasks.py"
SYSTEM = "/usr/bin/python3"
UVLOOP = "env", "UVLOOP=1", SYSTEM
VERSIONS = "3.9", "3.10", "3.12", "3.13", "3.14", "3.15"
# The coroutine that waits, and what the first finding says of it.
MODES = {
    "lock": ("update_cache", "waiting for a lock"),
    "semaphore": ("update_cache", "waiting on a semaphore"),
    "full_queue": ("place_order", "waiting on a full queue"),
}


def full(*values):
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


@pytest.fixture(params=["system", *full("uvloop", *VERSIONS, "3.14t")])
def python(request):
    """The words that start the workload."""
    version = request.param
    if version in ("system", "uvloop"):
        return [*(UVLOOP if version == "uvloop" else [SYSTEM]), "-B", TASKS]
    package = "python-freethreading" if version.endswith("t") else "python"
    return [runtimes.install(package, version.rstrip("t")) / "bin/python3",
            "-B", TASKS]


def printed(done, word):
    return json.loads(re.search(f"^{word} (.*)", done.stdout, re.M)[1])


def under(report, function):
    return [site for site in report["tasks"] if function in names(site)]


def sample(sleepprof, command, function):
    """Launch it, and end the run once a task has been seen in function."""
    with Recorder(sleepprof, "--backend=stock", "--", *command, 0) as recorder:
        recorder.until(lambda report: under(report, function))
        return Profile(recorder.finish(b"\n"), recorder.stderr, "")


def test_stacks_are_the_await_chains(sleepprof, python):
    done = sample(sleepprof, [*python, "await_chain"], "wait_for_end")
    expected = {tuple(map(tuple, chain)) for chain in printed(done, "chains")}
    assert len(expected) == 13
    sites = [site for site in done.report["tasks"]
             if site["reason"] not in ("runnable", "waiting")
             and "main" not in names(site)]
    assert expected == {
        tuple((frame["name"], frame.get("file"), frame.get("line"))
              for frame in site["frames"]) for site in sites}
    assert {site["language"] for site in done.report["tasks"]} == {"python"}
    assert not done.report["goroutines"]
    assert {site["wait"] for site in sites} == {
        "lock", "semaphore", "queue_put", "queue_get", "timer", "condition",
        "future", "join"}


@pytest.mark.full
def test_loop_on_another_thread(sleepprof, python):
    report = sample(sleepprof, [*python, "other_thread"], "sleep").report
    assert "timer" in {site["wait"] for site in under(report, "think")}


def test_forked_child_has_no_tasks(sleepprof, python):
    """Its rounds are as due as those that find the parent's tasks."""
    with Recorder(sleepprof, "--backend=stock", "--", *python, "forked",
                  0) as recorder:
        recorder.until(lambda report: total(
            under(report, "wait_for_end")) > .5e9)
        report = recorder.finish(b"\n")
    assert len({each["pid"] for each in report["threads"]}) == 3
    assert len({site["pid"] for site in report["tasks"]}) == 1


@pytest.mark.full
def test_no_torn_stack(sleepprof, python):
    """Few of these chains last long enough to be read, so it runs for more."""
    with Recorder(sleepprof, "--backend=stock", "--", *python, "churn",
                  0) as recorder:
        recorder.until(lambda report: report["window_ns"] > 3e9
                       and under(report, "left") and under(report, "right"))
        report = recorder.finish(b"\n")
    for site in report["tasks"]:
        sides = [name for name in names(site) if re.search("left|right", name)]
        assert sides in ([], ["via_left", "left"], ["via_right", "right"])
        if sides:
            line = site["frames"][1]["line"]
            assert sides[1] in TASKS.read_text().splitlines()[line - 1]


def findings(report):
    """Each import opens a file over 9p, and a busy host makes that slow."""
    return [finding for finding in report["findings"]
            if finding["subject"]["wait"] != "disk"]


@pytest.fixture
def profile_tasks(icount_guest):
    """Python's first start in a guest waits for the host's files."""
    command = SYSTEM, "-B", "-S", TASKS
    if TASKS not in icount_guest.cached:
        icount_guest.run([*command, "idle", "0.1"], check=True)
        icount_guest.cached.add(TASKS)
    return lambda *arguments: icount_guest.profile("--", *command, *arguments)


@pytest.mark.full
@pytest.mark.parametrize("mode", MODES)
def test_first_finding_and_its_time(profile_tasks, mode):
    done = profile_tasks(mode, "3")
    function, doing = MODES[mode]
    finding, = findings(done.report)
    assert finding["text"].startswith("Tasks of python3 spent")
    assert f"{doing} at {function}" in finding["text"]
    assert total(under(done.report, function), verdict="harmful") == near(
        printed(done, "spent")["waiting"], .1)
    assert done.report["blocked_ns"] == total(done.report["stacks"])


@pytest.mark.full
def test_command_that_sleeps(profile_tasks):
    report = profile_tasks("retry", "20").report
    finding, = findings(report)
    assert "sleeping on a timer at retry_upload" in finding["text"]


@pytest.mark.full
def test_background_tasks_get_no_finding(profile_tasks):
    report = profile_tasks("idle", "15").report
    assert not findings(report)
    assert total(under(report, "serve_orders"), verdict="idle") == near(
        4 * 15e9, .05)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["shares", "busy"])
def test_shares_are_the_programs_own(host, python, mode):
    """The program's clock runs on while a task waits for its turn.

    Rounds are paced by their cost. The sanitized build takes so few that its
    standard error nears half the tolerance.
    """
    done = host.plain().profile("--", *python, mode, "10")
    spent = printed(done, "spent")
    sampled = {name: total(under(done.report, name)) for name in spent}
    print(mode, *(f"{name}: {sampled[name] / 1e9:.1f} s, true {ns / 1e9:.1f};"
                  for name, ns in spent.items()))
    assert set(spent) == {"brief", "lengthy"}
    assert sampled == pytest.approx(spent, abs=.1 * sum(spent.values()))


@pytest.mark.full
def test_few_among_many(host, python):
    done = host.profile("--", *python, "lock", "15", "10000")
    assert done.report["findings"][0]["subject"]["function"] == "update_cache"
    assert total(under(done.report, "serve_orders")) == near(10000 * 15e9, .1)
    site, = (each for each in done.report["tasks"] if each["wait"] == "lock")
    assert site["time_ns"] == pytest.approx(
        printed(done, "spent")["waiting"],
        abs=max(4 * site["error_ns"], .1 * 4 * 15e9))


@pytest.mark.full
def test_tasks_are_not_counted_before_all_are_listed(host):
    """From 3.14 they are on a linked list, which takes several rounds."""
    python = runtimes.install("python", "3.14") / "bin/python3"
    report = attach(host, [python, "-B", TASKS, "lock", 600, 50_000],
                    "-p $pid --duration 25s", during="").report
    assert total(under(report, "serve_orders")) == near(
        50_000 * report["window_ns"], .02)
    assert "are missing" not in notes(report)


@pytest.mark.full
def test_a_run_that_ends_before_all_are_listed_says_so(host):
    python = runtimes.install("python", "3.14") / "bin/python3"
    report = attach(host, [python, "-B", TASKS, "lock", 600, 100_000],
                    "-p $pid --duration 4s", during="").report
    assert not report["tasks"]
    assert "The tasks of python3" in notes(report)
    assert "the first count of them had not ended" in notes(report)
