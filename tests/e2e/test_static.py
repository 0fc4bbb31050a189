# SPDX-License-Identifier: GPL-2.0
"""The static build alone in a root, and from a container with few rights."""

import json
import shlex

import pytest

from harness.stacks import all_names, notes, whole_through
from harness.timing import (check_accounted, check_thread_times, clock, near,
                            total)
from lib import toolchain

# As docs/containers.md has them.
SMALLEST_SET = ("PERFMON", "BPF", "SYS_PTRACE", "DAC_READ_SEARCH",
                "CHECKPOINT_RESTORE", "SYSLOG")
BACKENDS = {"5.10": ["module", "stock"]}
EMPTY_ROOT = """set -e
    umount -a -t debugfs,tracefs
    root=$(mktemp -d -p /dev/shm)
    cd $root
    mkdir proc sys dev
    mount -t proc proc proc; mount -t sysfs sysfs sys; mount --bind /dev dev
    cp "$@" .
    echo $root"""
# Another user's, in namespaces of its own, from a file that only it may read.
# Its C library is deleted once it runs.
NEIGHBOUR = """set -e
    mount -t tmpfs none /mnt
    install -m500 -o nobody /usr/bin/python3 /mnt/server
    install -o nobody /lib/*/libc.so.6 /mnt
    LD_LIBRARY_PATH=/mnt exec setpriv --reuid=nobody /mnt/server -Sc '
import os, time
os.unlink("/mnt/libc.so.6")
def nap():
    time.sleep(0.05)
def serve():
    print(flush=True)
    while True:
        nap()
serve()'"""


@pytest.fixture
def static(stage):
    def built(machine):
        return stage.publish(toolchain.build_static(machine.arch),
                             f"static-{machine.arch}")
    return built


def in_empty_root(machine, files, script, **options):
    """Run script, in which $root holds those files and nothing else."""
    prepare = shlex.join(["sh", "-c", EMPTY_ROOT, "sh", *map(str, files)])
    return machine.run(["unshare", "--mount", "sh", "-c",
                        f"root=$({prepare}) || exit\n"
                        "trap 'umount $root/*/; rm -r $root' EXIT\n" + script],
                       **options)


def beside_neighbour(machine, static, commands):
    """The output of each command, in which $pid is the neighbour's."""
    done = in_empty_root(machine, [static(machine)], f"""
        mkfifo $root/ready
        unshare --pid --fork --kill-child --mount-proc \\
            sh -c {shlex.quote(NEIGHBOUR)} >$root/ready &
        read line <$root/ready
        pid=$(pgrep -x server)
        {"; printf @@; ".join(commands)}
        kill -9 $!""", check=True)
    return done.stdout.split("@@")


def attach(backend="auto"):
    return (f"chroot $root /sleepprof-static --backend {backend} "
            "--format json -p $pid --duration 1s")


def with_only(capabilities):
    kept = "".join(f",+{name.lower()}" for name in capabilities)
    return f"setpriv --bounding-set=-all,+sys_chroot{kept} "


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["5.10", "6.1", "latest", "arm64"])
def test_two_waits_in_an_empty_root(fresh_guest, kernel, static):
    machine = fresh_guest(kernel, icount=True)
    files = static(machine), machine.build("split.c", "-static")
    for backend in BACKENDS.get(kernel, ["module", "bpf", "stock"]):
        done = in_empty_root(
            machine, files,
            f"chroot $root /sleepprof-static --backend {backend} -o /out.json "
            "/split 5 1 >&2 && cat $root/out.json", check=True)
        report = json.loads(done.stdout)

        assert report["backend"] == backend
        assert [thread["comm"] for thread in report["threads"]] == ["split"]
        check_accounted(report)
        for site in "short_wait", "long_wait":
            stacks = whole_through(report, "main", site)
            assert total(stacks, "count") == 5
            assert total(stacks) == near(clock(done.stderr)[site])
        assert "do_nanosleep" in all_names(report)


@pytest.mark.full
@pytest.mark.kernels("5.10", "6.1", "latest")
def test_python_in_a_neighbouring_container(each_kernel, static):
    backends = BACKENDS.get(each_kernel.name, ["module", "bpf", "stock"])
    for output in beside_neighbour(each_kernel, static, map(attach, backends)):
        whole_through(json.loads(output), "<module>", "serve", "nap")


@pytest.mark.full
def test_smallest_set_of_capabilities(fresh_guest, static):
    machine = fresh_guest(load_module=False)
    sets = [SMALLEST_SET, *(set(SMALLEST_SET) - {name}
                            for name in SMALLEST_SET)]
    with machine.sysctl("kernel.perf_event_paranoid", 2):
        outputs = beside_neighbour(machine, static, [
            with_only(kept) + command for kept in sets
            for command in (attach(), "chroot $root /sleepprof-static check")])
    whole, *smaller = map(json.loads, outputs[::2])

    assert whole["backend"] == "bpf"
    whole_through(whole, "<module>", "serve", "nap")
    assert "do_nanosleep" in all_names(whole)
    assert "--cap-add" not in outputs[1]
    for name, report, check in zip(SMALLEST_SET, smaller, outputs[3::2]):
        assert f"CAP_{name}" not in notes(whole)
        assert f"CAP_{name}" in notes(report)
        assert not any(f"CAP_{held}" in notes(report) for held in {
            "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"} - {name})
        assert [line.split()[-1] for line in check.splitlines()
                if "--cap-add" in line] == [name]
        check_thread_times(report)


@pytest.mark.full
def test_check_asks_for_the_hosts_pid_namespace(guest):
    check = [guest.sleepprof, "check"]
    inside = guest.run(["unshare", "--pid", "--fork", "--mount-proc", *check])

    assert "--pid host" in inside.stdout
    assert "--pid host" not in guest.run(check, check=True).stdout


@pytest.mark.full
def test_every_subcommand_in_an_empty_root(guest, static, build):
    tool = "chroot $root /sleepprof-static"
    done = in_empty_root(
        guest, [static(guest), build("split.c", "-static")], f"""set -e
        {tool} record -o /a.rec /split 2 1 >&2
        {tool} report -o /a.html /a.rec
        grep -q long_wait $root/a.html
        {tool} diff /a.rec /a.rec
        TERM=xterm-256color script -qec "{tool} top /split 30 1" /dev/null
        """, check=True)

    assert "\x1b[?1049h" in done.stdout and "long_wait" in done.stdout


def test_debuginfod_gets_one_note(host, static, build, tmp_path):
    program = build("split.c", "-s")
    done = host.run([static(host), program, "1", "1"], check=True,
                    env={"DEBUGINFOD_URLS": f"file://{tmp_path}"})

    assert done.stderr.count("static build cannot ask debuginfod") == 1
