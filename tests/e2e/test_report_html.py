# SPDX-License-Identifier: GPL-2.0
"""The HTML report, used in Chromium as a person would use it."""

import re

import pytest
from selenium.webdriver import Keys

from harness.goroutines import GoRecording
from harness.page import Page, new_requests
from harness.recordings import MS, US, Recording
from harness.samples import (HOSTILE_NAMES, Server, add_idle_pool, hostile,
                             many_stacks, server)


@pytest.fixture
def show(driver, sleepprof, tmp_path):
    """Opens a recording's page, which must then neither fail nor fetch."""
    path = tmp_path / "page.html"

    def open_page(recording, *options, scheme="light"):
        if recording:
            recording.run(sleepprof, "-o", path, *options)
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [
            {"name": "prefers-color-scheme", "value": scheme}]})
        driver.get(path.as_uri())
        return Page(driver)

    yield open_page
    # The logs have exceptions, and what the page's policy refused.
    errors, requests = driver.get_log("browser"), new_requests(driver)
    # This, like every other command, fails if a dialog is open.
    driver.get("about:blank")
    assert errors == []
    assert requests == [path.as_uri()]


def share(page, text):
    shown = page.frames()
    return pytest.approx(shown[text]["width"] / shown["all"]["width"],
                         abs=0.005)


def test_first_sight(show):
    page = show(server())
    assert page.text("h1") == "./server"
    assert "cache_lock" in page.text("#findings li")
    assert share(page, "futex()") == 0.8 and share(page, "fsync()") == 0.2
    shown = page.frames()
    assert shown["futex()"]["colour"] != shown["fsync()"]["colour"]
    page.hover(shown["fsync()"])
    assert "1.00 s, 20.0% of all" in page.text("#tip")
    assert "50 sleeps, mean 20.0 ms" in page.text("#tip")


def test_click_zooms(show):
    page = show(server())
    page.click(page.frames()["flusher"])
    assert share(page, "fsync()") == 1 and "futex()" not in page.frames()
    page.click(*page.boxes("#reset"))
    assert share(page, "fsync()") == 0.2


def test_search(show):
    page = show(server())
    page.press("/", "WAL.log")
    assert list(page.frames(".match")) == ["on /var/wal.log"]
    assert page.text("#matches") == "1.00 s match, 20.0%"
    page.press(Keys.ESCAPE, "/", "^f(sync|utex)\\(")
    assert page.text("#matches") == "5.00 s match, 100%"
    page.press(Keys.ESCAPE, "/", "[")
    assert page.text("#matches") == "No match"
    page.press(Keys.ESCAPE)
    page.click(page.boxes("#findings li")[0])
    assert page.text("#status").startswith("all: 4.00 s")


def test_keyboard(show):
    page = show(server())
    page.press(Keys.DOWN, Keys.RIGHT)
    assert page.text("#status").startswith("flusher: 1.00 s")
    page.press(Keys.ENTER)
    assert share(page, "fsync()") == 1
    page.press(Keys.ESCAPE, Keys.DOWN, Keys.DOWN, Keys.UP)
    assert page.text("#status").startswith("handler: 4.00 s")


def test_toggles(show):
    page = show(add_idle_pool(server(), workers=2), "--wakers")
    assert {"woken by flusher", "main → flush → pthread_mutex_unlock",
            "main → serve → lookup", "ext4_sync_file"} <= page.frames().keys()
    page.press("w", "k", "c")
    assert "serve" in page.frames()
    assert not {"woken by flusher", "ext4_sync_file"} & page.frames().keys()

    page.click(*page.boxes("#invert"))
    shown = page.frames()
    assert shown["futex()"]["y"] < shown["lookup"]["y"] < shown["handler"]["y"]
    assert "accept4()" not in shown
    page.click(*page.boxes("#idle"))
    assert share(page, "accept4()") == 20 / 25


def test_timeline_narrows_the_graph(show):
    page = show(server())
    page.drag(page.on_timeline(0.4), page.on_timeline(0.7))
    assert share(page, "futex()") == 0.8 / (0.8 + 0.4)
    page.drag(page.on_timeline(0.5, lane=1), page.on_timeline(0.5, lane=1))
    assert re.match(r"flusher 101, 4.00 s to (6.99|7.00) s",
                    page.text("#selection"))
    assert share(page, "fsync()") == 1
    page.click(*page.boxes("#clear"))
    assert page.text("#status").startswith("all: 5.00 s")


def test_long_timeline_keeps_its_time(show):
    r = Server()
    thread = r.thread()
    for name in "early", "late":
        thread.sleep(r.call([name], "fsync"), 10 * US, times=250_000,
                     gap=10 * US)
    page = show(r)
    page.drag(page.on_timeline(0.2), page.on_timeline(0.6))
    assert share(page, "early") == 0.75
    assert re.match(r"all: (1.99|2.0[01]) s", page.text("#status"))


def test_light_and_dark(show):
    def brightness():
        return int(re.search(r"\d+", page.boxes("body")[0]["colour"])[0])

    page = show(server(), scheme="dark")
    assert brightness() < 50
    page.click(*page.boxes("#theme"))
    assert brightness() > 200


def test_hostile_names_stay_text(show):
    page = show(hostile(), "--wakers")
    for text in HOSTILE_NAMES.values():
        assert {text, f"on {text}", f"woken by {text}"} <= page.frames().keys()
    assert page.text("h1") == " ".join(HOSTILE_NAMES.values())
    page.hover(page.frames()[next(iter(HOSTILE_NAMES.values()))])
    assert (len(page.boxes("script")), page.boxes("img")) == (2, [])


def test_empty_page_says_why(show):
    page = show(server(), "--min", "1s")
    assert "no sleep matches" in page.text("#warning")


def test_comparison(show, host, sleepprof, tmp_path):
    for name, ms in ("before", 100), ("after", 500):
        Recording().sleep(["main"], ms * MS, comm="sleep").write(
            tmp_path / name)
    host.run([sleepprof, "diff", "-o", tmp_path / "page.html",
              tmp_path / "before", tmp_path / "after"], check=True)
    page = show(None)
    page.click(page.frames()["sleep"])
    assert page.text("#status") == (
        "sleep: +400 ms (400%); 100 ms before, 500 ms after")
    red, _, blue = map(float, re.findall(r"[\d.]+",
                                         page.frames()["sleep"]["colour"]))
    assert red > blue


@pytest.mark.full
def test_many_stacks(show):
    page = show(many_stacks())
    assert page.text("#status").startswith("all: 1250 s")
    page.press("/", "leaf_49999")
    assert page.text("#matches").startswith("50.0 ms match")


def test_goroutines(show):
    page = show(GoRecording().park("chan send", ["main.run", "</script>"])
                .park("select", ["main.work"]))
    text = page.text("#task-tree")
    assert re.search(r"10\.0 s .* 1\.0 .*</script> . \[chan send\]", text)
    assert "Idle tasks: 10.0 s" in text
