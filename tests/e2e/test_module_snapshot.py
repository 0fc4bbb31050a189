# SPDX-License-Identifier: GPL-2.0
"""The module's snapshot, and who may take one."""

import pytest

from harness.module import play, undone

SCENES = "module_snapshot.c"
RUNNING, S, STOPPED = 0x0, 0x1, 0x4
NO_SWITCH_OUT, ON_CPU, REGS = 0x1, 0x4, 0x8


def errors(lines):
    return {name: line.error for name, [line] in lines.items()}


def test_snapshot_agrees_with_proc(each_kernel):
    lines = play(each_kernel, SCENES, "views")
    [arming], [old], [young], [caller], [stopped] = lines.values()
    assert (old.state, old.flags) == (S, NO_SWITCH_OUT | REGS)
    assert (young.state, young.flags) == (S, REGS)
    assert (caller.state, caller.flags) == (RUNNING, ON_CPU)
    assert (stopped.state, stopped.flags) == (STOPPED, REGS)
    for view in old, young, caller, stopped:
        assert view.global_tid == view.global_tgid == view.tid
        assert view.began <= view.time_ns <= view.ended
        assert view.since_ns <= view.time_ns
    for view in old, young:
        assert view.regs.split() == view.proc.split()[1:]
    assert arming.began <= old.since_ns <= arming.ended < young.since_ns
    assert old.sum == 0
    assert caller.since_ns - caller.sum == old.since_ns
    assert stopped.since_ns - stopped.sum == young.since_ns - young.sum


def test_snapshot_tells_of_a_taken_mmap_lock(each_kernel):
    [idle], [busy] = play(each_kernel, SCENES, "mapping").values()
    assert idle.locked == 0 < busy.locked


def test_tid_is_in_the_callers_namespace(guest):
    done = guest.run(["unshare", "-pf", "--mount-proc", guest.build(SCENES),
                      "views"], check=True)
    assert '"tid": 1, ' in done.stdout
    assert '"global_tid": 1, ' not in done.stdout


def test_bad_requests(guest):
    assert errors(play(guest, SCENES, "errors")) == {
        "unarmed": "ENODATA", "armed": "", "zero": "ESRCH",
        "negative": "ESRCH", "zombie": "ESRCH", "reaped": "ESRCH",
        "bad address": "EFAULT", "bad command": "ENOTTY", "no size": "EINVAL"}


@pytest.mark.parametrize("paranoid, allowed", [
    (2, set()),
    (1, {"attached", "inherited"}),
    (0, {"attached", "inherited", "CPU-wide"})])
def test_guard_is_as_strict_as_perf(each_kernel, paranoid, allowed):
    folder = "/tmp/sleepprof-setuid"
    with undone(each_kernel,
                f"mkdir {folder} && mount -t tmpfs none {folder} && "
                f"cp {each_kernel.build(SCENES)} {folder}/copy && "
                f"chmod 4755 {folder}/copy",
                f"umount -l {folder} && rmdir {folder}"), \
            each_kernel.sysctl("kernel.perf_event_paranoid", paranoid):
        got = errors(play(each_kernel, SCENES, "guard", f"{folder}/copy"))
    assert len(got) == 12
    assert got == {name: "" if name in allowed else "EPERM" for name in got}
