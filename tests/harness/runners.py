# SPDX-License-Identifier: GPL-2.0
"""The host and the guests, behind one interface."""

import copy
import json
import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from lib import toolchain
from lib.common import ROOT
from lib.guest import Guest
from lib.kernels import KERNELS
from lib.qemu import Hardware

# Every test that takes `backend` or `timed` runs on each of these.
BACKENDS = "stock", "module", "bpf"
DEFAULT_KERNEL = "6.1"
ICOUNT = "icount"


@dataclass
class Profile:
    report: dict
    stdout: str
    stderr: str


def describe(done):
    return (f"{done.args} gave status {done.returncode}\n"
            f"stdout: {done.stdout[-4000:]}\nstderr: {done.stderr[-4000:]}")


class Machine:
    """Subclasses give name, arch, backend and execute()."""

    def __init__(self, stage):
        self.stage = stage

    @property
    def sleepprof(self):
        return self.stage.tool(self.arch)

    def using(self, backend):
        """The same machine, with another back end for profile()."""
        view = copy.copy(self)
        view.backend = backend
        return view

    def build(self, source, *flags, **options):
        return self.stage.build(self.arch, source, *flags, **options)

    def run(self, command, *, user=None, timeout=300, input=b"", env=None,
            cwd=None, check=False, text=True):
        """Run a list of words or a shell string: a CompletedProcess.

        A death by signal N gives status 128 + N.
        """
        argv = (["/bin/sh", "-c", command] if isinstance(command, str)
                else [str(word) for word in command])
        if user:
            account = pwd.getpwnam(user)
            argv = ["setpriv", f"--reuid={account.pw_uid}",
                    f"--regid={account.pw_gid}", "--clear-groups", *argv]
        env = {name: str(value) for name, value in (env or {}).items()}
        cwd = cwd or (self.stage.folder if user else ROOT)
        with (tempfile.TemporaryFile() as stdin,
              tempfile.TemporaryFile() as stdout,
              tempfile.TemporaryFile() as stderr):
            stdin.write(input.encode() if isinstance(input, str) else input)
            stdin.seek(0)
            try:
                status = self.execute(argv, cwd, env, stdin, stdout, stderr,
                                      timeout)
            except TimeoutError:
                status = None
            done = subprocess.CompletedProcess(
                command, status, content(stdout, text), content(stderr, text))
        if status is None:
            raise TimeoutError(f"after {timeout} s, {describe(done)}")
        assert not check or status == 0, describe(done)
        return done

    def profile(self, *args, status=0, **options):
        """Run sleepprof with args on this machine's back end, as JSON."""
        output = self.stage.scratch() / "profile.json"
        done = self.run([self.sleepprof, "--backend", self.backend,
                         "-o", output, *args], **options)
        assert done.returncode == status, describe(done)
        return Profile(json.loads(output.read_text()), done.stdout,
                       done.stderr)


def content(file, text):
    file.seek(0)
    return file.read().decode(errors="replace") if text else file.read()


class Host(Machine):
    name = "host"
    arch = toolchain.HOST
    backend = "stock"
    sanitized = True

    @property
    def sleepprof(self):
        return self.stage.tool(self.arch, sanitized=self.sanitized)

    def plain(self):
        """The same machine, with the build that users run."""
        view = copy.copy(self)
        view.sanitized = False
        return view

    def run(self, command, **options):
        if options.get("user") and os.geteuid():
            pytest.skip("only root can run a command as another user")
        return super().run(command, **options)

    def execute(self, argv, cwd, env, stdin, stdout, stderr, timeout):
        child = subprocess.Popen(argv, cwd=cwd, env=os.environ | env,
                                 stdin=stdin, stdout=stdout, stderr=stderr,
                                 start_new_session=True)
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        return status if status >= 0 else 128 - status


class GuestMachine(Machine):
    def __init__(self, stage, kernel, load_module=True, **hardware):
        super().__init__(stage)
        self.name = kernel
        self.arch = KERNELS[kernel].arch
        self.backend = "module" if load_module else "stock"
        self.guest = Guest(KERNELS[kernel],
                           Hardware(shares=[stage.shared], **hardware),
                           load_module)
        self.disk = self.guest.environment["SLEEPPROF_DISK"]
        self.module = self.guest.environment.get("SLEEPPROF_KO")

    def execute(self, argv, cwd, env, stdin, stdout, stderr, timeout):
        return self.guest.execute(argv, cwd, env, stdin.fileno(),
                                  stdout.write, stderr.write, timeout)

    @contextmanager
    def sysctl(self, name, value):
        """Set a sysctl, such as kernel.perf_event_paranoid, for a while."""
        path = "/proc/sys/" + name.replace(".", "/")
        old = self.run(f"cat {path} && echo {value} >{path}", check=True)
        try:
            yield
        finally:
            if self.guest.alive:
                self.run(["tee", path], input=old.stdout, check=True)

    def check_health(self):
        if self.guest.alive:
            self.guest.check_console()


class IcountMachine(GuestMachine):
    """A guest whose clock counts instructions, and skips idle time.

    A wait for the host is idle time too, of any length. So the files that a
    run reads are cached before it, and the disk is simulated in the guest.
    It has no tracefs mounted, where every other guest has.
    """

    # Even a cached file of the host's costs a request to open and to close.
    INTO_MEMORY = """set -e
        for file in $(realpath "$@"); do
            copy=$(mktemp -p /dev/shm)
            cp -p $file $copy
            mount --bind $copy $file
        done"""
    SET_UP = """set -e
        umount -a -t debugfs,tracefs
        echo 0 >/proc/sys/kernel/hung_task_timeout_secs
        modprobe null_blk gb=1 memory_backed=1 irqmode=2 \\
            completion_nsec=2000000 hw_queue_depth=1
        mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 /dev/nullb0 16M
        mount -o noinit_itable /dev/nullb0 $SLEEPPROF_DISK
        # The kernel would load it at the tool's first question about a socket.
        modprobe unix_diag
        # On Linux 6.1 a runnable ksoftirqd takes over all softirqs, and
        # loopback packets would wait with it for the CPU, for milliseconds.
        chrt --fifo --pid 2 $(pgrep ksoftirqd)
        # The host's links are read anew each time. This copies them up.
        touch -h /bin /bin/sh /lib /lib64 /lib64/*
        # Generating it is half the cost of a short run.
        cat /proc/kallsyms >/dev/shm/kallsyms
        mount --bind /dev/shm/kallsyms /proc/kallsyms
        cd /usr/bin
        cat $0 $(ldd $0 | grep -o '/[^ ]*') head sed wc rm >/dev/null
        sh -c "$1" sh /etc/ld.so.cache $(ldd cat | grep -o '/[^ ]*') \\
            sh cat sleep
        $0 --backend stock -o /dev/null -- \\
            sh -c 'sleep 1 | cat | head | sed q'"""

    def __init__(self, stage, kernel=DEFAULT_KERNEL, **options):
        super().__init__(stage, kernel, icount=True, **options)
        self.cached = set()
        # Any other locale is a dozen files of the host's.
        self.guest.environment["LANG"] = "C"
        try:
            self.run(["sh", "-c", self.SET_UP, self.sleepprof,
                      self.INTO_MEMORY], check=True)
        except BaseException:
            self.guest.close()
            raise

    def run(self, command, *, cwd=None, **options):
        """In memory, as the tool looks there for each of a command's words."""
        return super().run(command, cwd=cwd or "/dev/shm", **options)

    def build(self, source, *flags, **options):
        program = super().build(source, *flags, **options)
        if program not in self.cached:
            self.run(["sh", "-c", self.INTO_MEMORY, "sh", program], check=True)
            self.cached.add(program)
        return program


class SharedGuest:
    """Keeps one guest running between tests: of a kernel, or ICOUNT."""

    def __init__(self, stage, icount_kernel):
        self.stage, self.icount_kernel = stage, icount_kernel
        self.place = self.machine = None

    def get(self, place):
        self.close_unless(place)
        if not self.machine:
            self.machine = (IcountMachine(self.stage, self.icount_kernel)
                            if place == ICOUNT
                            else GuestMachine(self.stage, place))
            self.place = place
        return self.machine

    def close_unless(self, place):
        if self.machine and not (self.place == place
                                 and self.machine.guest.alive):
            self.close()

    def close(self):
        if self.machine:
            self.machine.guest.close()
        self.place = self.machine = None
