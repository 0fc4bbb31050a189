# SPDX-License-Identifier: GPL-2.0
"""Boot a guest, run commands in it, and watch its kernel's health."""

import os
import re
import select
import shlex
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from . import initramfs, module, qemu
from .common import SYSTEM_PATH, Failure, Word, program, run
from .kernels import Kernel

# The protocol is described in scripts/guest/agent.c.
HEADER = struct.Struct("<II")
RUN, INPUT, KILL, PING, WANT_INPUT, OUTPUT, ERRORS, EXITED = b"rikpwoex"

PING_SECONDS = 30
HANG_SECONDS = 300
# The debug kernel needs a minute of a CPU, which it may have to share.
BOOT_SECONDS = 1200
DISK_BYTES = 1 << 30
TROUBLE = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|UBSAN:|Kernel panic|general protection|"
    r"INFO: (task .* blocked|.*stall|trying to register)|suspected memory")

Sink = Callable[[bytes], object]


class KernelTrouble(Failure):
    """The guest's kernel warned, crashed or hung. The guest is gone."""


class Guest:
    """A running guest. Close it, or use it in a with statement."""

    def __init__(self, kernel: Kernel, hardware: qemu.Hardware,
                 load_module: bool = True) -> None:
        self.kernel = kernel
        self.hardware = hardware
        self.environment = {"PATH": SYSTEM_PATH, "HOME": "/root",
                            "LANG": "C.UTF-8", "SLEEPPROF_DISK": "/.disk",
                            "SLEEPPROF_KERNEL": kernel.name}
        self.cleanup = ExitStack()
        try:
            if load_module:
                self.environment["SLEEPPROF_KO"] = str(module.build(kernel))
            self.boot(load_module)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.cleanup.close()

    @property
    def alive(self) -> bool:
        return self.qemu.poll() is None

    def settings(self, load_module: bool) -> str:
        """Shell commands for init, which stands in the future root."""
        modules = f"lib/modules/{self.kernel.release}"
        commands = [
            ["mkdir", "-p", modules],
            ["mount", "--bind", f".{self.kernel.modules}", modules],
            *(["host", "cache=mmap", f"share{number}", f".{path}"]
              for number, path in enumerate(self.hardware.shares))]
        if load_module:
            commands.append(["insmod", "." + self.environment["SLEEPPROF_KO"]])
        return "".join(shlex.join(words) + "\n" for words in commands)

    def boot(self, load_module: bool) -> None:
        self.folder = Path(self.cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="sleepprof-vm-")))
        initramfs.write(self.kernel, self.settings(load_module),
                        self.folder / "initramfs")
        run("mkfs.ext4", "-q", "-E", "lazy_journal_init=1",
            self.folder / "disk", f"{DISK_BYTES >> 10}k")
        self.port, far_end = socket.socketpair()
        self.cleanup.enter_context(self.port)
        self.port.settimeout(BOOT_SECONDS)
        (self.folder / "console").touch()
        with far_end, open(self.folder / "qemu", "w") as log:
            self.qemu = subprocess.Popen(
                [program("setpriv"), "--pdeathsig", "KILL",
                 *qemu.command(self.kernel, self.hardware, self.folder,
                               far_end.fileno())],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=[far_end.fileno()], process_group=0)
        self.cleanup.callback(self.qemu.wait)
        self.cleanup.callback(self.qemu.kill)
        self.receive()
        self.port.settimeout(HANG_SECONDS)
        self.check_console()

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def fail(self, reason: str) -> NoReturn:
        lines = self.console().splitlines()
        first = next((number for number, line in enumerate(lines)
                      if TROUBLE.search(line)), len(lines))
        shown = lines[max(first - 15, 0):first + 200]
        shown += (self.folder / "qemu").read_text().splitlines()
        self.close()
        raise KernelTrouble(
            "\n".join([f"guest {self.kernel.name} {reason}:", *shown]))

    def check_console(self) -> None:
        if TROUBLE.search(self.console()):
            self.fail("logged a kernel warning")

    def send(self, kind: int, data: bytes = b"") -> None:
        try:
            self.port.sendall(HEADER.pack(kind, len(data)) + data)
        except OSError:
            self.fail("crashed")

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                more = self.port.recv(size - len(data))
            except TimeoutError:
                self.fail(f"hung for {self.port.gettimeout():g} s")
            except ConnectionError:
                more = b""
            if not more:
                self.fail("crashed")
            data += more
        return data

    def receive(self) -> tuple[int, bytes]:
        kind, size = HEADER.unpack(self.read(HEADER.size))
        return kind, self.read(size)

    def execute(self, argv: Sequence[Word], cwd: Path,
                environment: Mapping[str, str], stdin: int | None,
                stdout: Sink, stderr: Sink,
                timeout: float | None = None) -> int:
        """Run argv as root and return its status, as a shell gives it.

        At the timeout, kill its process group and raise TimeoutError.
        """
        self.send(RUN, script(argv, cwd, self.environment | dict(environment)))
        deadline = time.monotonic() + (timeout or float("inf"))
        status = self.relay(stdin, {OUTPUT: stdout, ERRORS: stderr}, deadline)
        if status is None:
            self.send(KILL)
            if self.relay(None, {}, time.monotonic() + HANG_SECONDS) is None:
                self.fail("hung: a command cannot be killed")
        self.check_console()
        if status is None:
            raise TimeoutError
        return status

    def relay(self, stdin: int | None, sinks: Mapping[int, Sink],
              deadline: float) -> int | None:
        """Serve the command until it exits, or return None at the deadline."""
        watched = [self.port.fileno()]
        while (left := deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], min(left, PING_SECONDS))[0]
            if stdin is not None and stdin in ready:
                watched.remove(stdin)
                self.send(INPUT, os.read(stdin, select.PIPE_BUF))
                continue
            if not ready:
                self.check_console()
                self.send(PING)
            kind, data = self.receive()
            if kind == EXITED:
                return data[0]
            if kind in sinks:
                sinks[kind](data)
            elif kind == WANT_INPUT and stdin is None:
                self.send(INPUT)
            elif kind == WANT_INPUT and stdin is not None:
                watched.append(stdin)
        return None


def script(argv: Sequence[Word], cwd: Path,
           environment: Mapping[str, str]) -> bytes:
    """What the agent's shell runs.

    The host's env starts the command: busybox would prefer its own applets.
    """
    variables = (f"{name}={value}" for name, value in environment.items())
    command = shlex.join(["/usr/bin/env", "-i", *variables, *map(str, argv)])
    return os.fsencode(f"cd {shlex.quote(str(cwd))} && exec {command}")
