# SPDX-License-Identifier: GPL-2.0
"""Stacks are whole however a program was built, or say why they are not."""

import re
import subprocess

import pytest

from harness.attach import attach, outlive
from harness.stacks import (check_sleeps_are_whole, has_run, is_whole, names,
                            notes, through, whole_through)

NO_POINTER = "-fomit-frame-pointer"
NO_CFI = "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
EACH_ARCHITECTURE = pytest.mark.kernels("6.1", "arm64")


@pytest.fixture
def frames(build):
    return build("frames.c", NO_POINTER)


def test_without_frame_pointers(backend, frames):
    report = backend.profile("--", frames).report
    for stack in whole_through(report, "main", "g", "f"):
        assert names(stack)[0] == "_start"


def test_four_ways_to_block(backend, frames):
    report = backend.profile("--state", "S", "--", frames, "four").report
    stacks = whole_through(report, "main", "four_ways")
    calls = [re.search(r"sys_(?:clock_)?([a-z]+)",
                       " ".join(names(stack, kernel=True)))[1]
             for stack in stacks]
    assert sorted(calls) == ["futex", "nanosleep", "poll", "read"]


def test_own_kernel_frames_are_stripped(each_kernel, frames):
    for options in [], ["--backend", "stock"]:
        report = each_kernel.profile("--state", "S", *options, "--",
                                     frames).report
        for stack in whole_through(report, "main", "g", "f"):
            path = names(stack, kernel=True)
            assert path[-3:] == ["do_nanosleep", "schedule", "__schedule"]
            assert not [name for name in path if "." in name]


def test_path_of_a_waker_ends_at_the_wake_up(timed):
    report = timed.profile("--wakers", "--", "sh", "-c",
                           "(sleep 0.5; echo) | (read line)").report
    wakers = [stack["waker"]
              for stack in through(report, "pipe_read", kernel=True)]
    assert ["try_to_wake_up"] in [names(waker, kernel=True)[-1:]
                                  for waker in wakers if waker], (
        wakers, report["threshold_ns"], report["notes"])


@pytest.mark.parametrize("cc, flags", [
    ("gcc", ["-no-pie"]),
    ("gcc", ["-static"]),
    ("gcc", ["-static-pie"]),
    ("gcc", ["-O0"]),
    ("gcc", ["-flto"]),
    ("gcc", ["-fno-asynchronous-unwind-tables"]),  # only .debug_frame
    ("gcc", [*NO_CFI, "-fno-omit-frame-pointer"]),
    ("gcc", [*NO_CFI, NO_POINTER]),
    ("clang", [*NO_CFI, NO_POINTER]),
    ("clang", []),
    ("clang", ["-fuse-ld=lld"]),
    ("clang", ["-fuse-ld=lld", "-flto", "-no-pie"]),
], ids=lambda value: "".join(value))
def test_builds(host, build, cc, flags):
    report = host.profile("--", build("frames.c", *flags, cc=cc)).report
    whole_through(report, "main", "g", "f")


@pytest.mark.parametrize("flags", [
    [], ["-static"], ["-static", "-Os", *NO_CFI],
], ids=["shared", "static", "no-cfi-at-all"])
def test_musl(host, build, flags):
    program = build("libc_waits.c", *flags, cc="musl-gcc")
    report = host.profile("--state", "S", "--", program).report
    check_sleeps_are_whole(report)
    through(report, "main")
    for caller in "locks", "condition", "polls", "stdio":
        through(report, "worker", f"in_{caller}")
    for callee in "in_callback", "in_handler":
        assert all("worker" in names(stack)
                   for stack in through(report, callee))


@EACH_ARCHITECTURE
def test_signal_frame(each_kernel, frames):
    report = each_kernel.profile("--", frames, "signal").report
    for stack in whole_through(report, "[signal handler]", "handler", "g"):
        assert has_run(names(stack), ["main", "interrupted", "raise"])


def test_alternate_signal_stack_is_marked(host, frames):
    report = host.profile("--", frames, "signal", "elsewhere").report
    for stack in through(report, "[signal handler]", "handler", "g"):
        assert names(stack)[0] == "[callers on another stack]"


def test_thread_that_outlives_the_first(backend, frames):
    whole_through(backend.profile("--", frames, "thread").report,
                  "worker", "g", "f")


@EACH_ARCHITECTURE
def test_parent_inside_clone(each_kernel, frames):
    report = each_kernel.profile("--", frames, "spawn").report
    whole_through(report, "main", "spawn", "clone")
    whole_through(report, "child", "g")


def test_vdso(host, frames):
    report = host.profile("--wall", "--", frames, "clock").report
    for stack in through(report, "clock_gettime"):
        assert is_whole(stack) and "main" in names(stack)
    # The C library's function calls the vDSO's, which may have no name.
    assert any(names(stack)[-2] == "clock_gettime"
               for stack in report["stacks"] if len(names(stack)) > 1)


def test_library_replaced_at_the_same_address(host, build, frames):
    libraries = [build("plugin.c", "-shared", "-fPIC", f"-DINSIDE={name}",
                       name=f"{name}.so") for name in ("first", "other")]
    done = host.profile("--", frames, "plugins", *libraries)
    assert len(set(done.stdout.split())) == 1
    for name in "first", "other":
        stacks = whole_through(done.report, "plugins", "enter", name, "g")
        assert sum(stack["count"] for stack in stacks) == 2


def test_exec_over_the_same_addresses(host, build):
    before = build("frames.c", "-no-pie")
    after = build("frames.c", "-no-pie", "-Dg=renamed", "-O0")
    report = host.profile("--", before, "exec", after).report
    whole_through(report, "main", "f")
    whole_through(report, "main", "renamed", "f")


@pytest.mark.parametrize("how, flags", [
    ("anonymous", []), ("anonymous", ["-static"]),
    ("anonymous", ["-fuse-ld=lld"]), ("anonymous", ["-Wl,-z,noseparate-code"]),
    ("memfd", []), ("library", []), ("elsewhere", []),
], ids=lambda value: "".join(value))
def test_program_that_copies_its_text(host, build, how, flags):
    program = build("own_text.c", *flags)
    launched = outlive(host, [program, how], "done")
    attached = attach(host, [program, how, "wait"],
                      during="echo >&3; await done; kill -INT $tool")
    for done in launched, attached:
        whole_through(done.report, "main", "outer", "inner", "leaf",
                      "nanosleep")


def test_other_code_of_the_same_size(host, build):
    report = outlive(host, [build("own_text.c"), "other-code"], "done").report
    through(report, "[generated code]", "leaf")


def test_deep_stack(backend, frames):
    report = backend.profile("--", frames, "deep", "48").report
    whole_through(report, "main", *["deep"] * 48, "g")


@pytest.mark.parametrize("kib, options, advice", [
    ("48", ["--stack-size", "8192"], "--stack-size"),
    ("100", [], "64 KiB"),
])
def test_copy_too_small(host, frames, kib, options, advice):
    report = host.profile(*options, "--", frames, "deep", kib).report
    for stack in through(report, "[stack copy too small]", "deep"):
        assert names(stack)[0] == "[stack copy too small]"
        assert not is_whole(stack)
    assert advice in notes(report)


@pytest.mark.parametrize("rounds, milliseconds", [("300", "2"), ("1", "600")])
def test_buffer_that_was_never_written(timed, frames, rounds, milliseconds):
    report = timed.profile("--", frames, "hollow", rounds, milliseconds).report
    assert "hollow_thread" in names(max(through(report, "hollow"),
                                        key=lambda stack: stack["time_ns"]))


def test_frame_larger_than_any_copy(timed, frames):
    """Both callers put it at one address. They sleep 60 and 30 times."""
    report = timed.profile("--", frames, "vast").report
    for caller, count in ("early", 60), ("late", 30):
        stacks = whole_through(report, "main", caller, "vast")
        assert count / 2 < sum(stack["count"] for stack in stacks) <= count


@EACH_ARCHITECTURE
def test_assembly_is_followed_only_by_its_own_code(each_kernel, build):
    program = build("frames.c", "-fno-omit-frame-pointer")
    report = each_kernel.profile("--", program, "assembly").report
    whole_through(report, "main", "with_pointer", "g")
    whole_through(report, "main", "without_pointer", "g")
    for stack in through(report, "obscure", "g"):
        assert names(stack)[:2] == ["[no unwind information]", "obscure"]
    assert "-fasynchronous-unwind-tables" in notes(report)


@pytest.mark.parametrize("flags", [["-O0"], ["-fno-omit-frame-pointer"], []],
                         ids="".join)
@pytest.mark.parametrize("site, call", [("stuck", "pause"),
                                        ("stuck_in_futex", "syscall")])
def test_thread_already_asleep(host, build, flags, site, call):
    with subprocess.Popen([build("frames.c", *flags), site],
                          stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            report = host.profile("-p", target.pid, "--duration",
                                  "200ms").report
        finally:
            target.kill()
    for stack in whole_through(report, "main", site, call):
        assert names(stack, kernel=True)[-1] == "__schedule"


def test_kernel_threads_are_whole(guest):
    report = guest.profile("-a", "--state", "S,D,I", "--duration", "1s").report
    stacks = through(report, "kthread", kernel=True)
    assert all(is_whole(stack) and not names(stack) for stack in stacks)
