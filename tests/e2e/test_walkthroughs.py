# SPDX-License-Identifier: GPL-2.0
"""The commands of docs/walkthroughs.md, run as they stand there."""

import re
import socket

import pytest

from harness import ROOT

pytestmark = pytest.mark.full

# The tests run as root, which needs no sudo and which PostgreSQL refuses.
PRELUDE = """
set -e
trap 'set +e; kill -KILL $load $shop $prices
      [ -z "$PGDATA" ] || { pg_ctl stop -m immediate; rm -r $PGDATA; }
      exit 1' ERR
sudo() { "$@"; }
as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }
initdb() { as_nobody initdb "$@"; }
pg_ctl() { as_nobody pg_ctl "$@"; }
export PGUSER=nobody
unset PGDATA
"""

# What the text of each walk-through tells the reader to look for.
EXPECTED = {
    "Slow requests": [
        r"waiting for a lock at buy\(\) \(shop.py:\d+\), released by shop.py",
        r"The server, prices.py \(pid \d+\), is not profiled: add --follow",
        r"\(prices.py\) spend .* sleeping on a timer at look_up_price\(\)",
        r"BEFORE AFTER CHANGE rate .* median "],
    "A bad p99": [
        r"Requests to \S+ \(postgres\): ",
        r"Stalls.* waiting for a row lock.* released by postgres.* "
        r"pg_sleep\(\).* UTC: --from \S+ --until "],
    "A hang": [
        r"\(shop.py\): none answered in \S+ s. 3 are open",
        r"Calls to \S+ \(prices.py, pid \d+\): none answered",
        r"have been stuck for .* Stack: .*buy \(shop.py:\d+\)"],
    "A slow build or test run": [
        r"one child process, cc1plus search.cc",
        r"Critical path: .* cc1plus search.cc",
        r"sleeping on a timer at wait_until\(\) in Sessions.test_expiry\(\)"],
}


def commands(title):
    manual = (ROOT / "docs/walkthroughs.md").read_text()
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", manual, re.M))
    assert sections.keys() == EXPECTED.keys()
    return "".join(re.findall(r"^```sh\n(.*?)^```", sections[title],
                              re.M | re.S))


def two_free_ports():
    with (socket.create_server(("127.0.0.1", 0)) as first,
          socket.create_server(("127.0.0.1", 0)) as second):
        return [str(each.getsockname()[1]) for each in (first, second)]


@pytest.mark.parametrize("title", EXPECTED)
def test_the_commands_lead_to_the_cause(host, tmp_path, title):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/sleepprof").symlink_to(host.sleepprof)
    shop, prices = two_free_ports()
    script = PRELUDE + commands(title).replace(":8080/", f":{shop}/")
    # A tall screen, so that a finding about a busy host crowds nothing out.
    output = host.run(["bash", "-c", script], cwd=tmp_path, check=True, env={
        "SHOP_PORT": shop, "PRICES_PORT": prices, "LINES": "100",
        "PATH": "/usr/sbin:/usr/bin"}).stdout
    prose = " ".join(output.split())
    assert [pattern for pattern in EXPECTED[title]
            if not re.search(pattern, prose)] == [], output
