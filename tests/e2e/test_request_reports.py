# SPDX-License-Identifier: GPL-2.0
"""Requests in every kind of report, from recordings that are written here."""

import json
import re
from pathlib import Path

import pytest

from harness.metrics import Metrics
from harness.recordings import entry, report
from harness.served import QUEUE, SLICE, Part, Served, endpoint, packed
from harness.timing import MS

FIXTURES = Path(__file__).parent.parent / "fixtures"
SECOND = 1000 * MS
# By enum tally.
IRREGULAR, OVERLAP, CONTROL = 9, 11, 14


class Accepting(Served):
    def __init__(self, **options):
        super().__init__(window=10 * SECOND, **options)
        self.sleep(["main", "accept"], SECOND)

    def chosen(self, at, ns, **members):
        return self.request(at, [Part(QUEUE, ns)], **members)


def shop(slow=200 * MS, **where):
    """Quick for five seconds, and then slow."""
    return (Accepting()
            .answer(1 * SECOND, [10 * MS] * 600, queued=MS, **where)
            .gauge(2 * SECOND, 1, **where)
            .answer(6 * SECOND, [slow] * 400, queued=6 * MS, **where)
            .answer(6 * SECOND, [2 * MS] * 3000, address="127.0.0.1:5432",
                    upstream=True, peer="postgres")
            .gauge(10 * SECOND, 4, oldest=3 * SECOND, **where))


def within_a_bucket(ns):
    return pytest.approx(ns, rel=0.008)


def test_json(sleepprof):
    result = shop().json(sleepprof)
    listener, = result["endpoints"]
    upstream, = result["upstreams"]
    wanted = {"address": "127.0.0.1:80", "name": "shop", "requests": 1000,
              "open": 4, "mean_ns": 86 * MS, "max_ns": 200 * MS,
              "p50_ns": within_a_bucket(10 * MS), "queued_ns": 3 * MS,
              "p99_ns": within_a_bucket(200 * MS), "withheld": None}
    assert {name: listener[name] for name in wanted} == wanted
    assert upstream["peer"] == {"name": "postgres", "pid": 7}
    assert (upstream["calls"], upstream["calls_per_request"]) == (3000, 3)


def test_calls_to_a_program_of_the_same_name(sleepprof):
    """The callee's own requests are not among its caller's."""
    result = (Accepting().answer(SECOND, [10 * MS] * 100)
              .answer(SECOND, [8 * MS] * 100, address="127.0.0.1:81", pid=7)
              .answer(SECOND, [9 * MS] * 100, address="127.0.0.1:81",
                      upstream=True, peer="shop").json(sleepprof))
    upstream, = result["upstreams"]
    assert upstream["calls_per_request"] == 1


def test_the_text_opens_with_the_listeners(sleepprof):
    assert shop().tree(sleepprof, COLUMNS="200").split("\n")[:2] == [
        "Requests to 127.0.0.1:80 (shop): 100 a second; median 10.0 ms, "
        "p99 200 ms, longest 200 ms, mean 86.0 ms with 3.00 ms queued. "
        "4 are open, the oldest for 3.00 s.",
        "Calls to 127.0.0.1:5432 (postgres, pid 7): 3 for each request; "
        "median 2.00 ms, p99 2.00 ms, longest 2.00 ms, mean 2.00 ms."]


def test_a_hung_server_and_a_hostile_name(sleepprof):
    text = Accepting().gauge(10 * SECOND, 2, 5 * SECOND,
                             address="/a\x1b[2J\nb").tree(sleepprof)
    assert text.startswith("Requests to /a?[2J?b (shop): none answered in "
                           "10.0 s. 2 are open, the oldest for 5.00 s.\n")


@pytest.mark.parametrize("options, count, median, still_open, seconds", [
    (["--until", "5s"], 600, 10 * MS, 1, 5),
    (["--from", "5s"], 400, 200 * MS, 4, 5),
    (["--from", "6s", "--until", "6100ms"], 400, 200 * MS, 1, 0.1)])
def test_a_range_of_time(sleepprof, options, count, median, still_open,
                         seconds):
    listener, = shop().json(sleepprof, *options)["endpoints"]
    assert (listener["requests"], listener["open"]) == (count, still_open)
    assert listener["p50_ns"] == within_a_bucket(median)
    assert listener["watched_ns"] == seconds * SECOND


def test_filters_choose_by_the_process(sleepprof):
    recording = shop().answer(0, [MS], address="/run/b", name="b", pid=200)
    result = recording.json(sleepprof, "--only-process", "200")
    assert [each["address"] for each in result["endpoints"]] == ["/run/b"]
    assert not result["upstreams"]


@pytest.mark.parametrize("sign, irregular, is_withheld", [
    (OVERLAP, 20, False), (OVERLAP, 40, True),
    (CONTROL, 2, False), (CONTROL, 3, True)])
def test_a_few_odd_connections_leave_the_rest_timed(sleepprof, sign, irregular,
                                                    is_withheld):
    recording = Accepting().answer(0, [MS] * 100, tallies={
        IRREGULAR: irregular, sign: irregular}).chosen(0, MS)
    result = recording.json(sleepprof)
    listener, = result["endpoints"]
    metrics = Metrics(recording.run(sleepprof, "--format=prometheus").stdout)
    assert bool(listener["withheld"]) == is_withheld
    assert (listener["p50_ns"] is None) == is_withheld
    assert bool(result["requests"]) != is_withheld
    assert bool(metrics.sum("request_duration_seconds_count")) != is_withheld
    assert listener["requests"] == 100 + irregular * is_withheld
    assert ("withheld" if is_withheld else f"{irregular} exchanges left out"
            ) in recording.tree(sleepprof, COLUMNS="400")


def test_the_slowest_come_once_and_in_order(sleepprof):
    recording = Accepting().answer(0, [MS])
    recording.chosen(0, 500 * MS, unfinished=True)
    for length in 3, 12, 1, 7, 9, 2, 11, 5, 4, 10, 8, 6:
        recording.chosen(length * MS, length * MS)
    slowest = recording.chosen(0, 900 * MS).json(sleepprof)["requests"]
    assert [each["time_ns"] // MS for each in slowest] == [
        900, *range(12, 3, -1)]
    assert not any(each["unfinished"] for each in slowest)


def test_recordings_add_up(host, tmp_path):
    paths = [shop().write(tmp_path / "a.rec"),
             Accepting(realtime_ns=2**61).answer(0, [MS] * 50)
             .gauge(10 * SECOND, 0).write(tmp_path / "b.rec")]
    listener, = report(host, *paths)["endpoints"]
    assert (listener["requests"], listener["open"]) == (1050, 0)
    assert report(host, "--from", "10s", *paths)["endpoints"][0][
        "requests"] == 50


def test_diff_matches_a_listener_that_changed_its_port(host, tmp_path):
    paths = [shop().write(tmp_path / "a.rec"),
             shop(400 * MS, address="127.0.0.1:81").write(tmp_path / "b.rec")]
    text = host.run([host.sleepprof, "diff", *paths], check=True).stdout
    assert text.count("Requests to") == text.count("Calls to") == 1
    assert re.search(r"p99 +200 ms +400 ms +\+200 ms \(\+100%\)", text), text


def test_metrics(sleepprof):
    metrics = Metrics(shop().run(sleepprof, "--format=prometheus").stdout)
    labels = {"workload": "shop", "port": "80"}
    assert [metrics.sum("request_duration_seconds_bucket", le=bound, **labels)
            for bound in ("0.005", "0.025", "0.1", "0.25", "+Inf")] == [
                0, 600, 600, 1000, 1000]
    assert metrics.sum("request_duration_seconds_sum", **labels) == 86
    assert metrics.sum("request_queued_seconds_total", **labels) == 3
    assert metrics.sum("open_requests", **labels) == 4


def test_series_and_rows_are_bounded(sleepprof):
    recording = Accepting()
    for port in range(1, 5001):
        recording.answer(0, [MS], address=f"127.0.0.1:{port}")
    metrics = Metrics(recording.run(sleepprof, "--format=prometheus").stdout)
    assert len([key for key in metrics if key[0] == "open_requests"]) == 101
    assert metrics.sum("requests_total") == 5000
    listeners = recording.json(sleepprof)["endpoints"]
    assert len(listeners) == 4097
    assert sum(each["requests"] for each in listeners) == 5000


def test_no_arguments_shortens_a_token_in_a_path(sleepprof):
    path = "/run/k3j9x7q2m5v8b1n4c6z0/s"
    recording = Accepting(arguments_left_out=False).answer(
        0, [MS], address=path, name="db: alice").chosen(0, MS, address=path)
    assert path in recording.run(sleepprof, "--format=json").stdout
    text = recording.run(sleepprof, "--format=json", "--no-arguments").stdout
    assert "/run/k3j9~" in text and path not in text and "alice" not in text


@pytest.mark.parametrize("fields", [
    {2: 5}, {1: endpoint(), 2: 5, 3: 6}, {1: endpoint(), 6: packed([1])},
    {1: endpoint(), 6: packed([10**6]), 7: packed([1])}])
def test_a_malformed_entry_is_refused(sleepprof, fields):
    recording = Accepting()
    recording.entries.append(entry(SLICE, fields))
    assert "about requests is malformed" in recording.run(
        sleepprof, status=125).stderr


def test_a_recording_of_a_real_run_still_opens(host):
    """The JSON beside it is the live report's."""
    result = report(host, FIXTURES / "requests.rec")
    for member, rows in json.loads(
            (FIXTURES / "requests.json").read_text()).items():
        assert rows and len(result[member]) == len(rows)
        for row, wanted in zip(result[member], rows):
            assert {name: row[name] for name in wanted} == wanted
