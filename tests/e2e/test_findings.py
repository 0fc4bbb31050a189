# SPDX-License-Identifier: GPL-2.0
"""The first finding names the planted cause, and healthy programs get none."""

import re
import tempfile
from pathlib import Path

import pytest

WORKLOADS = Path(__file__).parent.parent / "workloads"

# Guests are slow, so the everyday suite runs only the short tests in one.
module_if_full = pytest.mark.parametrize(
    "backend", ["stock", pytest.param("module", marks=pytest.mark.full)],
    indirect=True)


@pytest.fixture
def disk(backend):
    """A folder whose files are on a disk, which /tmp may not be."""
    if backend.backend == "module":
        yield backend.disk
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        yield name


def milliseconds(machine):
    """Long enough that starting up is a small part of the run."""
    return "600" if machine.backend == "stock" else "1500"


def plant(machine, scenario, folder="/", options=(), source="planted.c"):
    return machine.profile(*options, "--", machine.build(source), scenario,
                           milliseconds(machine), str(folder))


def first_finding(done):
    assert done.report["findings"], done.report["critical_path"]
    return done.report["findings"][0]


def steps(chain):
    return [(step["name"], step["wait"]) for step in chain["steps"]]


PLANTED = {
    "hot_mutex": r"threads \(handler\) .* mutex cache_lock at .* by handler",
    "lock_over_fsync": r"mutex cache_lock .* by flusher \(\d+\), "
                       r"which was .*in fsync on /\S+/wal\.log",
    "pipe_stage": r"^source .* full pipe .* drained by compress .* running",
    "queue_stage": r"^compress \(\d+\) sets the pace",
    "socket_peer": r"^client .* socket to 127\.0\.0\.1:{port} .* "
                   r"sent by backend .* on a timer",
    "polled_peer": r"^client .* socket to 127\.0\.0\.1:{port} ",
    "file_lock": r"file lock on /\S+/state\.lock .* by updater .* on a timer",
    "page_faults": r"^scanner .* major page faults at scanner\(\)",
    "slow_child": r"one child process, render ",
    "child_per_job": r"waiting for a child .* resolver .* on a timer",
    "few_cpus": r"^Too few CPUs: [56] threads \(solver\)",
    "deadlock": r"^Deadlock.* credit \(\d+\) is waiting for mutex right_lock "
                r"at take_both\(\), held by debit",
    "timer_loop": r"^loader .* sleeping on a timer .* open_config\(\)",
}


@module_if_full
@pytest.mark.parametrize("scenario", PLANTED)
def test_planted_cause_comes_first(backend, disk, scenario):
    done = plant(backend, scenario, disk)
    printed = dict(line.split() for line in done.stdout.splitlines())
    text = first_finding(done)["text"]
    assert re.search(PLANTED[scenario].format(**printed), text), text
    idle = [stack for stack in done.report["stacks"]
            if stack["comm"] in ("pool", "events", "control")
            and stack["time_ns"] > int(milliseconds(backend)) * 500_000]
    assert {stack["verdict"] for stack in idle} == {"idle"}


@module_if_full
def test_threads_that_fight_for_the_gil(backend):
    seconds = "1" if backend.backend == "stock" else "4"
    done = backend.profile("--", "/usr/bin/python3", "-I", "-S", "-", seconds,
                           input=(WORKLOADS / "gil.py").read_text())
    finding = first_finding(done)
    assert finding["subject"]["wait"] == "gil"
    assert finding["threads"] >= 3


@module_if_full
@pytest.mark.parametrize("scenario", [
    "idle", "paced_pool", "compute_and_log", "joined_ticker",
    "watched_worker", "even_children"])
def test_healthy_program_has_no_finding(backend, scenario):
    done = plant(backend, scenario, source="planted_healthy.c")
    assert [finding["text"] for finding in done.report["findings"]] == []


def test_one_stall_comes_before_fifty_idle_workers(backend):
    text = backend.run([
        backend.sleepprof, "--backend", backend.backend, "--",
        backend.build("planted.c"), "one_stall", milliseconds(backend), "/",
        "50"], check=True).stdout
    assert re.search(r"1\. pool \(\d+\) spent .* mutex\s+cache_lock", text,
                     re.DOTALL)
    tree = text[text.index("WHERE"):]
    assert tree.index("cache_lock") < tree.index("Idle")
    assert "pthread_cond_wait" not in tree


def test_of_two_mutexes_on_one_path_the_contended_is_named(backend):
    finding = first_finding(plant(backend, "hot_mutex"))
    assert finding["subject"]["object"] == "cache_lock"
    assert "quiet_lock" not in finding["text"]


def test_chain_through_three_threads(backend):
    report = plant(backend, "chain").report
    chain = [("alpha", "condition"), ("beta", "condition"), ("gamma", "timer")]
    assert chain in [steps(each) for each in report["chains"]]
    assert steps(report["critical_path"])[0] == ("gamma", "timer")


def test_waker_has_its_tid_and_stack(backend):
    done = plant(backend, "chain", options=["--wakers"])
    waker = max((stack for stack in done.report["stacks"]
                 if stack["comm"] == "beta"),
                key=lambda stack: stack["time_ns"])["waker"]
    assert f"tid {waker['tid']}\n" == done.stdout
    names = [frame["name"] for frame in waker["frames"]]
    assert names.index("last_in_line") < names.index("queue_put")


def test_deadlock_in_a_running_process(backend):
    done = backend.run(f"""
        {backend.build("planted.c")} deadlock 600000 >/dev/null & pid=$!
        until [ $(grep -lE 'credit|debit' /proc/$pid/task/*/comm | wc -l) = 2 ]
        do sleep 0.1; done
        {backend.sleepprof} --backend {backend.backend} -p $pid --duration 1s
        kill $pid""", check=True)
    text = " ".join(done.stdout.split())
    assert re.search(r"1\. Deadlock.* debit \((\d+)\) is waiting for mutex "
                     r"left_lock at \S+ held by credit", text)
    assert "Blocked the whole time" in text


def test_objects_are_named(backend):
    done = plant(backend, "each_kind", source="planted_objects.c")
    stacks = sorted(done.report["stacks"], key=lambda stack: stack["time_ns"])
    named = {stack["comm"]: (stack["wait"], stack["object"])
             for stack in stacks}
    pid = min(thread["pid"] for thread in done.report["threads"]
              if thread["comm"] == "client")
    assert named["condition"] == ("condition", "state_changed")
    assert named["rwlock"] == ("rwlock", "table_lock")
    assert named["semaphore"] == ("semaphore", "free_slots")
    assert named["nothing"][0] == "timer"
    assert named["server"] == ("socket_read", f"socket at @planted-{pid}")
    assert named["client"] == ("socket_read", f"socket to @planted-{pid}")
    pipe, = [each for each in done.report["stuck"] if each["name"] == "pipe"]
    assert re.fullmatch(r"pipe \d+", pipe["object"])
    assert f"writer {pipe['owner_tid']}\n" == done.stdout


@module_if_full
def test_reused_descriptor_is_not_misnamed(backend):
    """No run may give a wrong name. The second file gets its right one only if
    a look falls inside a sampled sleep, which is likely but not certain."""
    right = {("from_first", "first.fifo"), ("from_second", "second.fifo")}
    for _ in range(4):
        done = backend.profile("--", backend.build("planted_objects.c"),
                               "reuse", "4500", backend.stage.scratch())
        seen = {(frame["name"], Path(stack["object"]).name)
                for stack in done.report["stacks"]
                if stack["wait"] == "pipe_read" and stack["object"]
                for frame in stack["frames"]
                if frame["name"].startswith("from_")}
        assert seen <= right
        if seen == right:
            break
    assert seen == right
