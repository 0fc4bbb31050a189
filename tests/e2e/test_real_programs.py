# SPDX-License-Identifier: GPL-2.0
"""The findings lead to the cause in PostgreSQL, Redis and make."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from harness.attach import attach

pytestmark = pytest.mark.full

AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"


@pytest.fixture
def folder():
    """On a disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def report_of(host, folder, script):
    """The script's sleepprof writes a report to standard output."""
    return host.run(f"set -e; sleepprof={host.sleepprof}\n{script}",
                    cwd=folder, check=True).stdout


def first_finding(report):
    """A busy host adds one about the CPUs."""
    return next(each for each in report["findings"] if each["kind"] != "cpus")


def test_postgres_waits_for_row_locks_held_over_the_log_sync(host, folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    text = report_of(host, folder, f"""
        pg() {{ name=$1; shift; {AS_NOBODY} {programs}/$name "$@" >&2; }}
        pg initdb --no-sync --auth=trust data
        pg pg_ctl -D data -l log -o "-c listen_addresses= -k $PWD" start
        trap 'pg pg_ctl -D data -m immediate stop' EXIT
        pg pgbench -h "$PWD" -i -s 1 postgres
        mkfifo progress
        pg pgbench -h "$PWD" -c 8 -T 600 -P 1 postgres 2>progress &
        exec 3<progress
        # The first line of progress comes when every client has connected.
        grep -q ^progress <&3
        parent=$(head -1 data/postmaster.pid)
        $sleepprof -p $parent --duration 5s \\
            --format json""")
    report = json.loads(text)
    finding = first_finding(report)
    assert re.match(r"Requests to \S+ \(postgres\) spend .* waiting for a "
                    r"row lock.* released by postgres", finding["text"])
    assert finding["threads"] == 8
    # On a fast disk it is not among the two causes that the sentence names.
    assert any(step["wait"] == "sync" and "/pg_wal/" in (step["object"] or "")
               for chain in report["chains"] for step in chain["steps"][1:])


def test_redis_names_its_log_across_a_rewrite(icount_guest):
    """Which finding comes first is a matter of times, so not on the host."""
    folder = icount_guest.run(["mktemp", "-d", "-p", icount_guest.disk],
                              check=True).stdout.strip()
    icount_guest.run("redis-benchmark --version; redis-cli --version")
    socket = f"{folder}/redis.sock"
    load = f"redis-benchmark -s {socket} -t set -c 8 -n 2000 >/dev/null"
    report = attach(
        icount_guest.using("bpf"),
        ["redis-server", "--port", "0", "--unixsocket", socket, "--dir",
         folder, "--save", "", "--appendonly", "yes", "--appendfsync",
         "always"],
        during=f"""
            {load}
            redis-cli -s {socket} bgrewriteaof >/dev/null
            await "rewrite finished"
            {load}
            kill -INT $tool""").report
    finding = report["findings"][0]["text"]
    assert "in fdatasync on" in finding
    assert "appendonly.aof.1.incr.aof" in finding
    assert "appendonly.aof.2.incr.aof" in finding


def test_make_names_the_slow_source_file(host, folder):
    for name in "abcd":
        (folder / f"{name}.cc").write_text(f"int {name}() {{ return 0; }}\n")
    (folder / "slow.cc").write_text(
        '#include <regex>\nint main() { std::regex("a+"); }\n')
    (folder / "Makefile").write_text(
        "app: a.o b.o slow.o c.o d.o\n\t$(CXX) -o $@ $^\n")
    finding = first_finding(json.loads(report_of(
        host, folder, "$sleepprof --format json -- make -s -j2")))
    assert "one child process, cc1plus slow.cc" in finding["text"]
