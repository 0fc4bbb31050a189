# SPDX-License-Identifier: GPL-2.0
"""Debian's PostgreSQL, on a Unix socket in a scratch folder."""

import pwd
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lib.common import Failure, Word, program, run

from .frame import need_root

# The server refuses to run as root.
USER = "nobody"
START_SECONDS = 60


class Postgres:
    """A cluster with pgbench's tables. Nothing runs outside serving()."""

    def __init__(self, scratch: Path, scale: int = 10) -> None:
        need_root()
        account = pwd.getpwnam(USER)
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin"),
                       key=lambda path: int(path.parent.name))
        self.as_user = [program("setpriv"), f"--reuid={account.pw_uid}",
                        f"--regid={account.pw_gid}", "--clear-groups"]
        self.folder = Path(tempfile.mkdtemp(prefix="pg-", dir=scratch))
        self.data = self.folder / "data"
        shutil.chown(self.folder, USER)
        self.call("initdb", "--no-sync", "--auth=trust", "-D", self.data)
        with self.serving():
            self.client("pgbench", "-i", "-q", "-s", str(scale))

    def call(self, name: str, *arguments: Word) -> str:
        return run(*self.as_user, self.bin / name, *arguments, cwd=self.folder)

    def client(self, name: str, *arguments: Word) -> str:
        return self.call(name, "-h", self.folder, *arguments, "postgres")

    def wait_until_ready(self, server: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + START_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            try:
                self.call("pg_isready", "-h", self.folder, "-d", "postgres")
                return
            except Failure:
                time.sleep(0.1)
        raise Failure("PostgreSQL did not start:",
                      (self.folder / "log").read_text())

    @contextmanager
    def serving(self, *profiler: Word) -> Iterator["subprocess.Popen[bytes]"]:
        """Run the server, as the command of profiler if one is given.

        On the way out, stop the server and wait for the profiler.
        """
        argv = [*profiler, *self.as_user, self.bin / "postgres", "-D",
                self.data, "-k", self.folder, "-c", "listen_addresses="]
        with open(self.folder / "log", "w") as log:
            server = subprocess.Popen(argv, cwd=self.folder, stdout=log,
                                      stderr=log, stdin=subprocess.DEVNULL)
        try:
            self.wait_until_ready(server)
            yield server
        finally:
            if (self.data / "postmaster.pid").exists():
                self.call("pg_ctl", "stop", "-D", self.data, "-m", "fast")
            else:
                server.terminate()
            server.wait()
        if server.returncode:
            raise Failure(f"{argv[0]} gave status {server.returncode}:",
                          (self.folder / "log").read_text())

    def pgbench(self, seconds: int, *flags: str) -> float:
        """Run 8 clients, and return the transactions a second."""
        output = self.client("pgbench", "-c", "8", "-T", str(seconds), *flags)
        return float(re.findall(r"^tps = ([\d.]+)", output, re.M)[-1])
