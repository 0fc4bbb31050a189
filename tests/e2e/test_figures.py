# SPDX-License-Identifier: GPL-2.0
"""Time that could vanish, or go under the wrong name, on real kernels."""

import re

import pytest

from harness.attach import attach
from harness.stacks import notes, through
from harness.timing import MS, near, thread, total, under

SYSFS = "/sys/kernel/sleepprof"


def test_a_lock_gets_its_own_name_even_after_a_stop(backend, build):
    report = backend.profile("--state", "S", "--",
                             build("named_waits.c")).report

    def waits(function):
        return {(stack["wait"], stack["object"])
                for stack in through(report, function)}

    assert waits("as_writer") == waits("as_reader") == {
        ("rwlock", "table_lock")}
    assert waits("on_condition") == {("condition", "work_ready")}
    assert total(under(report, "on_condition"), "count") >= 2


def test_sockets_of_two_families_and_no_leader(timed, build):
    done = timed.profile("--", build("named_waits.c"), "sockets")
    asked = under(done.report, "ask")

    named = total(asked, object=f"socket to 127.0.0.1:{done.stdout.strip()}")
    # Stock names the socket of those sleeps that a look fell into.
    unnamed = total(asked, object=None) if timed.backend == "stock" else 0

    assert named > unnamed and named + unnamed == near(1000 * MS)
    assert "answerer" in done.report["findings"][0]["text"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["module", "bpf"])
def test_a_cpu_that_goes_and_comes_back(guest, build, name):
    online = "/sys/devices/system/cpu/cpu1/online"
    report = attach(guest.using(name), [
        "sh", "-c", "echo ready; read go; taskset -c 1 $0 30 0; read go",
        build("split.c")], during=f"""
        echo 0 >{online}; sleep 0.5; echo 1 >{online}
        echo >&3; await slept; kill -INT $tool""").report

    assert through(report, "long_wait")
    assert (total(report["stacks"], comm="split")
            >= thread(report, "split")["states_ns"]["S"])


@pytest.mark.full
@pytest.mark.parametrize("name, event", [("module", "finish_id"),
                                         ("stock", "sched_switch_id")])
@pytest.mark.parametrize("result", [0, 1], ids=["drops", "passes"])
def test_another_bpf_program(guest, build, sleepprof, name, event, result):
    beside = (f"{build('dropper.c')} $(cat {SYSFS}/{event}) {result} "
              f"{sleepprof}")
    text = guest.run(f"{beside} check; {beside} --backend {name} -- "
                     f"{build('split.c')} 3 0", check=True).stdout
    text = " ".join(text.split())

    assert ("no samples of sched:sched_switch" in text) == (not result)
    assert bool(re.search(r"BPF program \d+, .* --backend bpf", text)) == (
        not result)


def test_a_quiet_run_misses_nothing(backend, build):
    if (backend.name, backend.backend) == ("5.10", "stock"):
        pytest.skip("sched_switch reads the state late, as kernels.md says")
    report = backend.profile("--", build("split.c"), 3, 0).report
    assert report["blocked_ns"] and "missing" not in notes(report)
