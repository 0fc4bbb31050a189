# SPDX-License-Identifier: GPL-2.0
"""Servers under a load that never ends, with their clients' logs as clocks."""

from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lib.common import Failure, Word, program, run

from .diagnosis_stage import Stage
from .frame import Options
from .postgres import Postgres

A_DAY = "86400"
# As in closed_loop.c.
ANSWERS_A_LINE = 64


@dataclass
class Load:
    # The server's first process, and then those that serve the clients.
    pids: list[int]
    # Gives the real time, in microseconds, of every so many answers so far.
    read_times: Callable[[], list[int]]
    answers_a_time: int = 1


def rate(times: list[int], start_us: int, end_us: int) -> float:
    """Of the times in that interval, for each second."""
    first, last = bisect(times, start_us), bisect(times, end_us) - 1
    if last <= first:
        raise Failure("the server has stopped answering")
    return 1e6 * (last - first) / (times[last] - times[first])


def whole_lines(path: Path) -> list[str]:
    return path.read_text().split("\n")[:-1]


def family(pid: int) -> list[int]:
    return [pid, *map(int, run("pgrep", "-P", str(pid)).split())]


def closed_loop(options: Options, stage: Stage, pid: int,
                question: str) -> Load:
    log = stage.folder / "answers"
    stage.start("sh", "-c", 'exec "$@" >"$0"', log,
                options.build("closed_loop.c"), str(stage.port), question)
    return Load([pid], lambda: list(map(int, whole_lines(log))),
                ANSWERS_A_LINE)


@contextmanager
def redis(options: Options, stage: Stage) -> Iterator[Load]:
    pid = stage.listening(stage.port, "redis-server", "--bind", "127.0.0.1",
                          "--port", str(stage.port), "--save", "",
                          "--logfile", "log")
    yield closed_loop(options, stage, pid, "INCR hits\r\n")


@contextmanager
def nginx(options: Options, stage: Stage) -> Iterator[Load]:
    (stage.folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; keepalive_requests 4000000000;
            keepalive_time {A_DAY}s;
            server {{ listen 127.0.0.1:{stage.port}; return 200 ok; }} }}""")
    pid = stage.listening(stage.port, program("nginx"), "-e", "stderr", "-p",
                          stage.folder, "-c", "nginx.conf")
    yield closed_loop(options, stage, pid, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")


@contextmanager
def postgres(options: Options, stage: Stage) -> Iterator[Load]:
    def read_times() -> list[int]:
        log, = stage.folder.glob("pgbench_log.*")
        return sorted(int(words[4]) * 1_000_000 + int(words[5])
                      for words in map(str.split, whole_lines(log)))

    cluster = Postgres(options.scratch)
    command: list[Word] = [
        *cluster.as_user, cluster.bin / "pgbench", "-h", cluster.folder, "-c",
        "8", "-T", A_DAY, "--log", "postgres"]
    with cluster.serving() as server:
        client = stage.start(*command)
        stage.wait_until(client, lambda: any(
            log.stat().st_size for log in stage.folder.glob("pgbench_log.*")))
        yield Load(family(server.pid), read_times)
        stage.stop(client)


LOADS = {"PostgreSQL": postgres, "Redis": redis, "nginx": nginx}
