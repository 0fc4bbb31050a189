# SPDX-License-Identifier: GPL-2.0
"""Estimates on the page: they are right, and those of `report` and `diff`."""

import re

import pytest

from harness.page import Page, parse_times
from harness.recordings import AGGREGATE, MS, S, report
from harness.samples import Server
from harness.simulation import STORM, error
from harness.timing import total


@pytest.fixture
def show(driver, host, tmp_path):
    path = tmp_path / "page.html"

    def open_page(*command, from_ms=0, until_ms=0):
        host.run([host.sleepprof, *command, "-o", path], check=True)
        driver.get("about:blank")
        driver.get(f"{path.as_uri()}#idle=1"
                   f"&range={from_ms * MS}-{until_ms * MS}")
        return Page(driver)

    yield open_page
    assert driver.get_log("browser") == []


@pytest.fixture
def select(show, host):
    """Gives a range's time and error, which page and report must agree on."""
    def run(path, from_ms, until_ms):
        stacks = report(host, f"--from={from_ms}ms", f"--until={until_ms}ms",
                        path)["stacks"]
        status = show("report", path, from_ms=from_ms,
                      until_ms=until_ms).text("#status")
        assert re.match(r"all: ~[^,]* ± ", status)
        # The page prints three digits.
        assert parse_times(status)[:2] == pytest.approx(
            [total(stacks), error(stacks)], rel=0.005)
        return total(stacks), error(stacks)
    return run


def sampled_pool():
    """200 threads that always sleep. Each has one sample a second."""
    r = Server(window=3 * S)
    stack = r.call(["main", "step"], "fsync")
    for index in range(200):
        r.thread(f"worker-{index}").sleep(
            stack, MS, at=index * 5 * MS, times=3, gap=999 * MS, weight=1000,
            error_ns=S)
    r.progress["threshold_ns"] = S
    return r


def test_a_sample_stands_for_the_threads_that_have_none(select, tmp_path):
    path = sampled_pool().write(tmp_path / "a.rec")
    assert select(path, 1500, 1600) == (200 * 100 * MS,
                                        pytest.approx(20**0.5 * S))


def test_a_range_with_no_sample_is_not_called_empty(show, host, tmp_path):
    path = sampled_pool().write(tmp_path / "a.rec")
    page = show("report", path, from_ms=1502, until_ms=1504)
    done = host.run([host.sleepprof, "report", "--from=1502ms",
                     "--until=1504ms", path])
    for text in page.text("#status"), " ".join(done.stdout.split()):
        assert "under 1.00 s were sampled, and may be there" in text


@pytest.mark.parametrize("members, time_ms, error_ms", [
    ({"weight": 10, "error_ns": 900 * MS}, 250, 225),
    ({"flags": AGGREGATE}, 25, 12.5),
    ({"flags": AGGREGATE, "weight": 10, "error_ns": MS}, 250, 250)],
    ids=["sample", "sum", "share of a sum"])
def test_an_edge_that_cuts_through(select, tmp_path, members, time_ms,
                                   error_ms):
    r = Server()
    r.thread().sleep(r.call(["main"], "fsync"), 100 * MS, at=S, **members)
    assert select(r.write(tmp_path / "a.rec"), 1075, 2000) == (
        time_ms * MS, error_ms * MS)


def test_ranges_of_a_storm_are_true_within_their_errors(simulate, select,
                                                        host, tmp_path):
    """Its sites sleep evenly, and have some 70 samples in each range."""
    _, truth = simulate(STORM[:2], "record", output="a.rec", length_ns=3 * S)
    expected = total(truth["sites"]) / 30
    select(tmp_path / "a.rec", 1500, 1600)
    misses = 0
    for from_ms in range(1000, 3000, 100):
        stacks = report(host, f"--from={from_ms}ms",
                        f"--until={from_ms + 100}ms",
                        tmp_path / "a.rec")["stacks"]
        misses += abs(total(stacks) - expected) > 2 * error(stacks)
    assert misses <= 3


def test_a_diff_tells_growth_from_noise(show, host, tmp_path):
    def run(name, error_ms, **lengths_ms):
        r = Server()
        for function, ms in lengths_ms.items():
            r.sleep(r.call(["main", function], "fsync"), ms * MS,
                    error_ns=error_ms * MS)
        return r.write(tmp_path / name)

    paths = (run("before", 30, steady=1000, slower=100),
             run("after", 40, steady=1090, slower=300))
    page = show("diff", *paths)
    assert page.text("#status").startswith("all: ~+290 ms ± 70.7 ms (26.4%)")
    grown, noise = page.boxes("#changes td:first-child")
    assert (grown["text"], noise["text"]) == ("~+200 ms ± 50.0 ms",
                                              "~+90.0 ms ± 50.0 ms")
    frames = page.frames()
    page.click(frames["steady"])
    assert "~+90.0 ms ± 50.0 ms (within the error)" in page.text("#status")
    unchanged = show("diff", paths[0], paths[0]).frames()["steady"]
    assert (frames["slower"]["colour"] != frames["steady"]["colour"]
            == unchanged["colour"])

    text = " ".join(host.run([host.sleepprof, "diff", *paths]).stdout.split())
    assert "WAIT ~+290 ms 70.7 ms +26.4% " in text
    assert re.search(r"Grew ~\+200 ms 50.0 ms [^~]* slower [^~]* nothing "
                     r"Within the error of sampling ~\+90.0 ms 50.0 ms 1.00 s",
                     text)
