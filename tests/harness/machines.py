# SPDX-License-Identifier: GPL-2.0
"""The host and the guests, behind one interface."""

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


class SharedGuest:
    """Keeps the guest that was last asked for running between tests."""

    def __init__(self, stage):
        self.stage = stage
        self.machine = None

    def get(self, kernel):
        if not (self.machine and self.machine.name == kernel
                and self.machine.guest.alive):
            self.close()
            self.machine = GuestMachine(self.stage, kernel)
        return self.machine

    def close(self):
        if self.machine:
            self.machine.guest.close()
        self.machine = None
