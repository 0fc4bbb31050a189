# SPDX-License-Identifier: GPL-2.0
"""Paths, messages, child processes and the cache of built things."""

import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
             "sleepprof")
JOBS = len(os.sched_getaffinity(0))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

Word = str | Path


class Failure(Exception):
    """Something the user can act on: shown without a traceback."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__("\n".join([message, *output.splitlines()[-300:]]))
        self.output = output


def say(message: str) -> None:
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr, flush=True)


def run_main(main: Callable[[], int], failure_status: int = 1) -> NoReturn:
    """Exit with main's status, cleaning up after SIGINT and SIGTERM too."""
    # A background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except Failure as failure:
        say(str(failure))
        sys.exit(failure_status)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)


def program(name: Word) -> str:
    """Find a program, also where only root's PATH would look."""
    found = shutil.which(name) or shutil.which(name, path=SYSTEM_PATH)
    if not found:
        raise Failure(f"{name} is not installed: scripts/packages/ lists "
                      "what is needed, and scripts/test installs it")
    return str(found)


def run(*argv: Word, cwd: Path | None = None, merge: bool = False) -> str:
    """Return a command's output, with its standard error if merge is set."""
    words = [program(argv[0]), *map(str, argv[1:])]
    done = subprocess.run(
        words, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge else subprocess.PIPE,
        text=True, errors="replace")
    if done.returncode:
        raise Failure(f"{shlex.join(words)} failed:",
                      done.stdout + (done.stderr or ""))
    return done.stdout


def digest(parts: Iterable[Word]) -> str:
    """Hash strings as they are, and files by name and content."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            state.update(part.name.encode() + part.read_bytes())
        else:
            state.update(part.encode())
        state.update(b"\0")
    return state.hexdigest()[:16]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep every other process that asks away from path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(folder: Path, inputs: Iterable[Word],
           fill: Callable[[Path], object]) -> Path:
    """Return a folder that fill() has filled from these inputs.

    A finished folder never changes, and other inputs get another folder, so
    checkouts of different ages share the cache and readers need no lock.
    """
    folder = folder.with_name(f"{folder.name}-{digest(inputs)}")
    finished = folder / ".finished"
    if not finished.exists():
        with locked(folder):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                finished.touch()
    return folder


def read_list(path: Path) -> list[str]:
    """The lines of a file, less comments and blank ones."""
    lines = (line.partition("#")[0].strip()
             for line in path.read_text().splitlines())
    return [line for line in lines if line]
