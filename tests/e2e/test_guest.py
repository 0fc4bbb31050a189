# SPDX-License-Identifier: GPL-2.0
"""The guests keep the promises that every other test relies on."""

import os
import subprocess

import pytest

from harness import ROOT, KernelTrouble

VM = ROOT / "scripts/vm"


def test_streams_and_status_are_the_commands_alone(backend):
    data = os.urandom(100_000)
    done = backend.run("cat; echo oops >/dev/stderr; exit 3", input=data,
                       text=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, data, b"oops\n")


def test_timeout_leaves_the_machine_usable(backend):
    with pytest.raises(TimeoutError):
        backend.run("sleep 1000", timeout=0.2)
    assert backend.run("kill -9 $$").returncode == 137


def test_only_the_shared_folder_changes_on_the_host(guest, tmp_path):
    for text in "first", "second and longer", "third":
        (tmp_path / "in").write_text(text)
        guest.run(["cp", tmp_path / "in", tmp_path / "out"], user="nobody",
                  check=True)
        assert (tmp_path / "out").read_text() == text
    guest.run("touch made-in-a-guest && test -e made-in-a-guest", check=True)
    assert not (ROOT / "made-in-a-guest").exists()


def test_the_hosts_files_are_older_than_the_boot(icount_guest, tmp_path):
    (tmp_path / "new").touch()
    boot = icount_guest.run(["grep", "btime", "/proc/stat"], check=True).stdout
    assert (tmp_path / "new").stat().st_ctime < int(boot.split()[1])


@pytest.mark.full
def test_script_passes_streams_and_status():
    done = subprocess.run(
        [VM, "--cpus", "16", "--", "sh", "-c", "cat; nproc; pwd >&2; exit 7"],
        input="in\n", capture_output=True, text=True, cwd="/usr")
    assert (done.returncode, done.stdout) == (7, "in\n16\n")
    assert done.stderr == "/usr\n"


@pytest.mark.full
@pytest.mark.parametrize("command", [
    "echo c >/proc/sysrq-trigger",
    "echo '<3>BUG: only a test' >/dev/kmsg",
])
def test_kernel_trouble_is_a_failure(fresh_guest, command):
    with pytest.raises(KernelTrouble):
        fresh_guest(load_module=False).run(command)


def test_a_timed_run_asks_nothing_of_the_host(icount_guest, build):
    script = """
        mount -t tracefs tracefs /sys/kernel/tracing
        cd /sys/kernel/tracing
        $0 --backend stock -o /dev/null -- sh -c '
            echo 1 >events/9p/9p_client_req/enable
            $0 sockets; sleep 1 | cat
            echo control >trace_marker; : </etc/passwd
            echo 0 >events/9p/9p_client_req/enable' $1
        cat trace
        echo >trace"""
    trace = icount_guest.run(
        ["unshare", "--mount", "sh", "-ec", script, icount_guest.sleepprof,
         build("named_waits.c")], check=True).stdout
    run, control = trace.split("tracing_mark_write: control")

    assert "9p_client_req" in control and "9p_client_req" not in run
