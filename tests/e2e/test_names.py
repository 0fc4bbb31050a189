# SPDX-License-Identifier: GPL-2.0
"""Frames get the right name from wherever it is kept, or none."""

import functools
import http.server
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness.stacks import all_names, names, notes, through, whole_through
from lib.common import ROOT

SOURCE = ROOT / "tests/workloads/frames.c"
CHAIN = "main", "g", "f"


def line_of(function):
    return next(number for number, text
                in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"line of {function} " in text)


def assert_lines(report):
    frames = whole_through(report, *CHAIN)[0]["frames"]
    assert {frame["name"]: (Path(frame["file"]).name, frame["line"])
            for frame in frames if frame["name"] in CHAIN} == {
                name: (SOURCE.name, line_of(name)) for name in CHAIN}


def split(host, built, folder):
    """Makes a stripped "frames", and "frames.debug"."""
    shutil.copy(built, folder / "frames")
    host.run("objcopy --only-keep-debug frames frames.debug && strip frames",
             cwd=folder, check=True)
    return folder / "frames"


def build_id(host, path):
    return re.search(r"Build ID: (\w+)",
                     host.run(["readelf", "-n", path]).stdout)[1]


@pytest.fixture
def stripped(host, build, tmp_path):
    return split(host, build("frames.c"), tmp_path)


@pytest.mark.parametrize("cc, flags", [
    ("gcc", []), ("gcc", ["-flto"]), ("gcc", ["-gz"]), ("gcc", ["-gdwarf-4"]),
    ("clang", []),
], ids=lambda value: "".join(value))
def test_inlined_frames_and_lines(host, build, cc, flags):
    program = build("frames.c", *flags, cc=cc)
    plain = host.profile("--", program).report
    stack = through(plain, "f", "nap", "nanosleep", inlined=True)[0]
    assert "nap" not in names(stack)
    assert not any("line" in frame for frame in stack["frames"])
    assert_lines(host.profile("--lines", "--", program).report)


def assert_inlining_and_lines(host, program):
    report = host.profile("--lines", "--", program).report
    through(report, "f", "nap", "nanosleep", inlined=True)
    assert_lines(report)


def test_zstd(host, build, tmp_path):
    host.run(["objcopy", "--compress-debug-sections=zstd", build("frames.c"),
              tmp_path / "frames"], check=True)
    assert_inlining_and_lines(host, tmp_path / "frames")


@pytest.mark.parametrize("compiler, then", [
    ("gcc", ":"),
    ("gcc -gdwarf-4 -fno-reorder-functions", ":"),
    ("gcc -fno-reorder-functions",
     "objcopy --compress-debug-sections=zstd frames.dwo"),
    ("clang", "mkdir moved && mv frames *.dwo moved && ln -s moved/frames"),
    ("gcc -gdwarf-4", "dwp -e frames && rm *.dwo"),
    ("clang", "llvm-dwp -e frames -o frames.dwp && rm *.dwo"),
], ids=["gcc", "dwarf-4", "zstd", "moved", "gnu-package", "package"])
def test_split_dwarf(host, tmp_path, compiler, then):
    """Another unit comes first, so that nothing of ours is at offset 0."""
    host.run(f"{compiler} -O2 -g -gsplit-dwarf -D_GNU_SOURCE -c {SOURCE} "
             f"{SOURCE.with_name('plugin.c')} && "
             f"gcc plugin.o frames.o -o frames && {then}",
             cwd=tmp_path, check=True)
    assert_inlining_and_lines(host, tmp_path / "frames")


def test_split_dwarf_of_another_build(host, tmp_path):
    compile = f"gcc -O2 -g -gsplit-dwarf -D_GNU_SOURCE -c {SOURCE}"
    host.run(f"{compile} && gcc frames.o -o frames && {compile} -Dnap=wrong",
             cwd=tmp_path, check=True)
    report = host.profile("--", tmp_path / "frames").report
    whole_through(report, *CHAIN, "nanosleep", inlined=True)


@pytest.mark.parametrize("flags, folder", [
    ([], "."), ([], ".debug"), (["-Wl,--build-id=none"], "."),
], ids=["beside", "below", "checksum"])
def test_debuglink(host, build, tmp_path, flags, folder):
    program = split(host, build("frames.c", *flags), tmp_path)
    host.run("objcopy --add-gnu-debuglink=frames.debug frames && mkdir .debug",
             cwd=tmp_path, check=True)
    (tmp_path / "frames.debug").rename(tmp_path / folder / "frames.debug")
    assert_lines(host.profile("--lines", "--", program).report)


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids="".join)
def test_debug_file_of_another_build(host, build, tmp_path, flags):
    program = split(host, build("frames.c", *flags), tmp_path)
    host.run("objcopy --add-gnu-debuglink=frames.debug frames", cwd=tmp_path,
             check=True)
    shutil.copy(build("frames.c", "-Dg=wrong", "-O1", *flags),
                tmp_path / "frames.debug")
    assert not {"g", "wrong"} & all_names(host.profile("--", program).report)


@pytest.mark.full
def test_build_id_folder_with_dwz(host, guest, stripped, tmp_path):
    shared = "/usr/lib/debug/.dwz/frames-common.debug"
    host.run("cp frames.debug twin.debug && "
             f"dwz -m common.debug -M {shared} frames.debug twin.debug",
             cwd=tmp_path, check=True)
    digits = build_id(host, stripped)
    path = f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
    guest.run(f"install -D frames.debug {path} && "
              f"install -D common.debug {shared}", cwd=tmp_path, check=True)
    try:
        report = guest.profile("--lines", "--", stripped).report
    finally:
        guest.run(["rm", path, shared])
    assert_lines(report)
    through(report, "f", "nap", inlined=True)


def test_minidebuginfo(host, stripped, tmp_path):
    host.run("objcopy -g frames.debug mini && xz mini && "
             "objcopy --add-section .gnu_debugdata=mini.xz frames",
             cwd=tmp_path, check=True)
    whole_through(host.profile("--", stripped).report, *CHAIN)


def test_unnamed_function_is_not_its_neighbour(host, build, tmp_path):
    built = build("plugin.c", "-shared", "-fPIC", "-fno-toplevel-reorder",
                  name="plugin.so")
    start = re.search(r"0*(\w+) t inside", host.run(["nm", built]).stdout)[1]
    host.run(["strip", built, "-o", tmp_path / "plugin.so"], check=True)
    report = host.profile("--", build("frames.c"), "plugins",
                          tmp_path / "plugin.so").report
    # Both of its calls come under the function's start.
    stacks = whole_through(report, "enter", f"plugin.so+0x{start}", "g")
    assert sum(stack["count"] for stack in stacks) == 2
    assert re.search("plugin.so.*debug symbols", notes(report))


@pytest.fixture
def server(tmp_path):
    """A debuginfod on loopback that serves tmp_path/served."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            listener.after_the_end.append((tmp_path / "ended").exists())

    listener = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(
        Handler, directory=tmp_path / "served"))
    listener.after_the_end = []
    thread = threading.Thread(target=listener.serve_forever, args=(0.02,))
    thread.start()
    yield listener
    listener.shutdown()
    thread.join()
    listener.server_close()


def test_debuginfod_after_the_recording(host, stripped, tmp_path, server):
    folder = tmp_path / "served/buildid" / build_id(host, stripped)
    folder.mkdir(parents=True)
    (tmp_path / "frames.debug").rename(folder / "debuginfo")
    done = host.profile(
        "--lines", "--", "sh", "-c", "./frames && sleep 0.2 && : >ended",
        cwd=tmp_path,
        env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
             "DEBUGINFOD_CACHE_PATH": tmp_path / "cache", "no_proxy": "*"})
    assert_lines(done.report)
    assert server.after_the_end and all(server.after_the_end)
    assert "symbols of frames" in done.stderr


@pytest.mark.parametrize("fate", ["rm frames", "cp other frames",
                                  "mv other frames"])
def test_binary_changes_after_its_run(icount_guest, build, fate):
    folder = icount_guest.run(
        f"cd $(mktemp -d -p /dev/shm) && cp {build('frames.c')} frames && "
        f"cp {build('frames.c', '-Dg=renamed', '-O0')} other && pwd",
        check=True).stdout.strip()
    report = icount_guest.profile(
        "--", "sh", "-c", f"./frames; sleep 0.2; {fate}; ./frames; sleep 0.2",
        cwd=folder).report
    whole_through(report, *CHAIN)
    if "other" in fate:
        whole_through(report, "main", "renamed", "f")


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_binary_overwritten_before_it_is_read(host, build, tmp_path, copy):
    program = shutil.copy(build("frames.c", "-no-pie"), tmp_path)
    other = build("frames.c", "-no-pie", "-Dg=renamed")
    report = host.profile(
        "--", "sh", "-c",
        f"kill -STOP $PPID; {program}; {copy} {other} {program}; "
        "kill -CONT $PPID").report
    assert any(name.startswith("frames+0x") for name in all_names(report))
    assert "renamed" not in all_names(report)


def test_binary_deleted_before_attaching(guest, build):
    script = (f"cp {build('frames.c')} /dev/shm/gone; mkfifo /dev/shm/ready; "
              "/dev/shm/gone stuck >/dev/shm/ready 2>&1 & "
              "read line </dev/shm/ready; rm /dev/shm/gone /dev/shm/ready; "
              "echo $!")
    pid = guest.run(script, check=True).stdout.strip()
    try:
        report = guest.profile("-p", pid, "--duration", "200ms").report
    finally:
        guest.run(f"kill {pid}")
    whole_through(report, "main", "stuck")


@pytest.mark.full
def test_module_loaded_during_the_run(guest):
    script = ("modprobe loop && truncate -s 1M /dev/shm/disk && "
              "losetup /dev/loop7 /dev/shm/disk && losetup -d /dev/loop7 && "
              "sleep 0.5")
    assert "loop" not in guest.run("cat /proc/modules").stdout.split()
    try:
        report = guest.profile("--", "sh", "-c", script).report
    finally:
        guest.run("rm -f /dev/shm/disk; rmmod loop")
    through(report, "lo_ioctl", kernel=True)


def test_hidden_kernel_addresses(guest, build):
    with guest.sysctl("kernel.kptr_restrict", 2):
        report = guest.profile("--", build("frames.c")).report
    for stack in whole_through(report, *CHAIN):
        assert names(stack, kernel=True) == ["[kernel symbols hidden]"]
    assert "hides the kernel's addresses" in notes(report)
