# SPDX-License-Identifier: GPL-2.0
"""When the BPF back end runs, why it does not, and what it leaves behind."""

import json
import re
from contextlib import contextmanager

import pytest

from harness.attach import attach
from harness.module import DEBUGFS
from harness.stacks import all_names, names
from harness.timing import check_thread_times, thread, total
from lib.common import ROOT

NO_MODULE = "mount -t tmpfs none /sys/kernel/sleepprof"
OBSTACLES = {
    "no BTF": ("mount -t tmpfs none /sys/kernel/btf", []),
    "CAP_BPF": ("true", ["setpriv", "--bounding-set=-bpf,-sys_admin"]),
    "lockdown": ("mount -t tmpfs none /sys/kernel/security; echo none "
                 "[confidentiality] >/sys/kernel/security/lockdown", []),
    "the kernel refuses": (
        "mount --bind /etc/passwd /sys/kernel/btf/vmlinux", []),
}


def disguised(guest, mounts, *argv):
    return guest.run(["unshare", "-m", "sh", "-ec",
                      f'{NO_MODULE}; {mounts}; exec "$@"', "sh", *argv])


def test_auto_takes_the_module_and_else_bpf(guest, sleepprof):
    assert guest.run([sleepprof, "check"]).stdout.endswith("takes module.\n")
    assert disguised(guest, "true", sleepprof,
                     "check").stdout.endswith("takes bpf.\n")
    done = disguised(guest, "true", sleepprof, "--format=json", "true")
    assert json.loads(done.stdout)["backend"] == "bpf"


@pytest.mark.parametrize("reason", OBSTACLES)
def test_each_obstacle_is_named(guest, sleepprof, reason):
    mounts, prefix = OBSTACLES[reason]
    with guest.sysctl("kernel.perf_event_paranoid", 2):
        check, forced = (
            disguised(guest, mounts, *prefix, sleepprof, *arguments)
            for arguments in (["check"], ["--backend=bpf", "echo", "started"]))

    assert reason in check.stdout and check.stdout.endswith("takes stock.\n")
    assert (forced.returncode, forced.stdout) == (125, "")
    assert reason in forced.stderr and forced.stderr.count("\n") == 1


def check_refused(done, reason):
    assert (done.returncode, done.stdout) == (125, "")
    assert reason in done.stderr


def test_an_iterator_that_ignores_its_task_is_refused(guest, build):
    library = build("old_iterator.c", "-shared", "-fPIC")
    check_refused(guest.run(
        [guest.sleepprof, "--backend=bpf", "echo", "started"],
        env={"LD_PRELOAD": str(library)}), "an iterator over one task")


@contextmanager
def disarmed_kprobes(guest):
    """Gives the command that disarms them."""
    switch = f"{DEBUGFS}/kprobes/enabled"
    try:
        yield f"echo 0 >{switch}"
    finally:
        guest.run(f"echo 1 >{switch}", check=True)


@pytest.fixture
def no_interrupt(build):
    return {"LD_PRELOAD": str(build("no_interrupt.c", "-shared", "-fPIC"))}


def test_a_hook_that_never_fires_is_refused(guest, no_interrupt):
    with disarmed_kprobes(guest) as disarm:
        done = guest.run(
            f"{disarm}; {guest.sleepprof} --backend=bpf echo started",
            env=no_interrupt)

    check_refused(done, "the hook at the end of a switch")


def test_stacks_need_no_kprobe_and_show_no_interrupt(guest, build):
    with disarmed_kprobes(guest) as disarm:
        report = guest.using("bpf").profile(
            "--", "sh", "-c", f"{disarm}; {build('split.c')} 5 0").report

    stacks = [stack for stack in report["stacks"] if stack["comm"] == "split"]
    assert "long_wait" in all_names(report) and not report["lost_ns"]
    assert {names(stack, kernel=True)[-1] for stack in stacks} == {
        "__schedule"}


def test_the_barriers_are_instructions_on_arm64(host):
    """No guest reorders memory. The JIT orders only atomics that fetch."""
    multiarch = host.run("cc -print-multiarch", check=True).stdout.strip()
    code = host.run(
        ["clang", "-target", "bpf", "-mcpu=v3", "-O2", "-S", "-o", "-",
         "-D__TARGET_ARCH_arm64", f"-I{ROOT}/include", "-idirafter",
         f"/usr/include/{multiarch}", "-g",
         ROOT / "tests/workloads/barriers.bpf.c"], check=True).stdout

    for name in "sequence_write", "sequence_read", "release", "acquire":
        body = re.search(rf"^{name}:.*?\texit$", code, re.M | re.S)[0]
        assert re.search(r"= (xchg|atomic_fetch_)", body), body


def test_two_capabilities_are_enough(guest, build):
    with guest.sysctl("kernel.perf_event_paranoid", 2):
        done = guest.run(
            ["setpriv", "--bounding-set=-all,+bpf,+perfmon,+ipc_lock",
             guest.sleepprof, "--backend=bpf", "--format=json", "--",
             build("split.c"), 2, 0], check=True)

    assert "long_wait" in all_names(json.loads(done.stdout))


def test_a_skipped_hook_is_stated_as_time(guest, build, no_interrupt):
    """Disarmed kprobes stand in for a probe that nests in other BPF code."""
    with disarmed_kprobes(guest) as disarm:
        report = guest.using("bpf").profile(
            "--", "sh", "-c", f"{disarm}; {build('split.c')} 5 0",
            env=no_interrupt).report

    stacks = [stack for stack in report["stacks"]
              if (stack["comm"], stack["state"]) == ("split", "S")]
    assert ["[stack lost]"] in map(names, stacks) and report["lost_ns"]
    assert total(stacks) == thread(report, "split")["states_ns"]["S"]


@pytest.mark.parametrize("backend", ["bpf-host"], indirect=True)
def test_no_sleep_is_missed_among_the_hosts_other_tasks(backend):
    """A sandbox's kernel may keep some switches from BPF. No guest's does."""
    report = backend.profile("--", "/usr/bin/python3", "-Sc", "import time\n"
                             "for _ in range(2000): time.sleep(0.0005)").report
    assert [each["unaccounted_ns"] for each in report["threads"]] == [0]


@pytest.mark.parametrize("backend", ["bpf-host"], indirect=True)
def test_nor_one_that_began_before_the_attach(backend, build):
    """The first are woken before the tool's first snapshot of them."""
    report = attach(backend, [build("woken_once.c"), "2000"],
                    during="echo >&3").report

    assert len(report["threads"]) == 2001
    assert not [each for each in report["threads"]
                if not each["states_ns"]["S"] or each["states_ns"]["?"]]
    check_thread_times(report)


DUMP_PROGRAMS = """
    for id in $(bpftool prog show | sed -n 's/^\\([0-9]*\\):.*/\\1/p'); do
        bpftool prog dump xlated id $id linum
    done | grep -o 'file:[^ ]* line_num:[0-9]*' | sort -u"""


@pytest.mark.full
def test_the_oldest_verifier_removes_no_live_code(fresh_guest):
    """It removes a branch if it wrongly prunes every path that takes it."""
    old, new = (set(fresh_guest(kernel, load_module=False, cpus=1).using("bpf")
                    .profile("--wakers", "--", "sh", "-c", DUMP_PROGRAMS)
                    .stdout.splitlines()) for kernel in ("6.1", "6.12"))
    assert len(new) > 1000
    # The two kernels have different hooks on sockets.
    assert not {line for line in new - old if "bpf/sockets.h" not in line}
