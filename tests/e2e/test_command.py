# SPDX-License-Identifier: GPL-2.0
"""A command behaves as it would without us, and bad options never start it."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from harness.timing import MS, near, total


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137)])
def test_exit_status(host, script, status):
    assert host.profile("--", "sh", "-c", script, status=status).report


def test_command_that_cannot_run(host, sleepprof, tmp_path):
    kept = tmp_path / "kept.json"
    kept.write_text("earlier")
    for command, status in ("no-such-program", 127), (kept, 126):
        done = host.run([sleepprof, "-o", kept, "--", command])
        assert (done.returncode, done.stdout) == (status, "")
        assert f"cannot run {command}" in done.stderr
    assert kept.read_text() == "earlier"


def test_inherits_what_we_did(host, sleepprof):
    probe = ["sh", "-c", "cat; ls /proc/$$/fd; nice; ulimit -Sn; "
             "cat /proc/$$/timerslack_ns"]
    signals = ["grep", "^Sig[BI]", "/proc/self/status"]
    odd = ["prlimit", "--nofile=500:", "env", "--ignore-signal=CHLD,INT",
           "--block-signal=USR1"]

    for command in probe, signals:
        bare, profiled = (
            host.run([*odd, *tool, *command], input="in\n", check=True).stdout
            for tool in ([], [sleepprof, "-o", "/dev/null", "--"]))
        assert bare and profiled == bare


def test_pipe_stays_clean(host, sleepprof):
    done = host.run([sleepprof, "--format", "json", "--", "echo", "noise"],
                    check=True)

    assert json.loads(done.stdout)["schema"] == 1
    assert done.stderr.startswith("noise\n")


def test_options_end_at_the_command(host):
    assert host.profile("echo", "--state", "-p").stdout == "--state -p\n"


COUNT_INTERRUPTS = """
import signal, sys, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("ready", sys.stdin.isatty(), flush=True)
while not seen:
    time.sleep(0.05)
# A second one, passed on by the tool, would come in this time.
time.sleep(0.3)
print("interrupts", len(seen))
"""


def read_terminal(master, until=None):
    text = ""
    try:
        while not (until and until in text):
            text += os.read(master, 4096).decode(errors="replace")
    except OSError:
        pass
    return text


def on_terminal(argv, until):
    """Press Ctrl-C when the text shows: the status, and all the output."""
    pid, master = pty.fork()
    if not pid:
        os.execve(argv[0], argv, os.environ | {"TERM": "xterm"})
    with open(master, "wb", buffering=0) as keyboard:
        text = read_terminal(master, until)
        keyboard.write(b"\x03")
        text += read_terminal(master)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), text


def test_ctrl_c_reaches_the_command_once_and_gives_the_report(sleepprof):
    status, text = on_terminal(
        [sleepprof, "--", sys.executable, "-c", COUNT_INTERRUPTS], "True")

    assert status == 0
    assert "interrupts 1" in text and "nanosleep" in text


def test_status_line_of_an_attach(sleepprof):
    with subprocess.Popen(["sleep", "60"]) as sleeper:
        status, text = on_terminal([sleepprof, "-p", str(sleeper.pid)],
                                   "records lost")
        assert sleeper.poll() is None
        sleeper.kill()

    assert status == 0
    assert "sleeps/s" in text and "nanosleep" in text


def test_sigterm_is_passed_on(sleepprof, tmp_path):
    with subprocess.Popen(
            [sleepprof, "-o", tmp_path / "r.json", "--", "sh", "-c",
             "sleep 0.1; echo; exec sleep 60"],
            stdout=subprocess.PIPE) as tool:
        tool.stdout.readline()
        tool.terminate()

    assert tool.returncode == 128 + signal.SIGTERM
    report = json.loads((tmp_path / "r.json").read_text())
    assert total(report["stacks"]) and not report["incomplete"]


@pytest.mark.full
def test_duration_leaves_the_command_to_finish(timed):
    done = timed.profile("--duration", "20s", "--", "sh", "-c",
                         "sleep 30; echo finished; exit 3", status=3)

    assert done.stdout == "finished\n"
    assert done.report["window_ns"] == near(20000 * MS)


@pytest.mark.parametrize("options, words", [
    ("--state X", ["--state", "S", "D"]),
    ("--min 5", ["--min", "ms"]),
    ("--min -1ms", ["--min", "ms"]),
    ("--max 1e99h", ["--max"]),
    ("--min 2s --max 1s", ["--min", "--max"]),
    ("--backend ebpf", ["--backend", "auto, module, bpf or stock"]),
    ("--format svg", ["--format", "folded"]),
    ("--duration 0", ["--duration", "above 0"]),
    ("--stack-size 1M", ["--stack-size", "64k"]),
    ("--exact=yes", ["--exact", "no value"]),
    ("--dur 1s", ["--dur", "--help"]),
    ("-Z", ["-Z", "--help"]),
    ("-p 1,x", ["--pid", "12,34"]),
    ("-p 1", ["only one of"]),
    ("-o /no/such/folder/r.json", ["/no/such/folder"])])
def test_bad_option(host, sleepprof, options, words):
    done = host.run([sleepprof, *options.split(), "echo", "started"])

    assert (done.returncode, done.stdout) == (125, "")
    assert len(done.stderr.splitlines()) == 1
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("options, words", [
    ("", "nothing to profile"), ("--min", "--min needs a value"),
    ("-p 2147483647", "no process"), ("-t 2147483647", "no thread"),
    ("--cgroup /no/such", "no cgroup")])
def test_bad_target(host, sleepprof, options, words):
    done = host.run([sleepprof, *options.split()])

    assert done.returncode == 125 and words in done.stderr


def test_zombie_is_refused(host, sleepprof):
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        done = host.run([sleepprof, "-p", zombie.pid])

    assert done.returncode == 125 and "has exited" in done.stderr


def test_module_is_missing_or_of_another_layout(guest, sleepprof):
    for disguise, fix in (("", "modprobe sleepprof"),
                          ("echo 99 >layout_version", "rmmod sleepprof")):
        def run(*options):
            return guest.run(
                ["unshare", "-m", "sh", "-c",
                 "mount -t tmpfs none /sys/kernel/sleepprof; "
                 f'(cd /sys/kernel/sleepprof; {disguise}\n); exec "$@"', "sh",
                 sleepprof, *options, "--", "echo", "started"])

        done = run("--backend", "module")
        assert (done.returncode, done.stdout) == (125, "")
        assert len(done.stderr.splitlines()) == 1 and fix in done.stderr
        assert json.loads(run("--format", "json").stdout)["backend"] == "bpf"
