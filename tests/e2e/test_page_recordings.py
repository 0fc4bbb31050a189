# SPDX-License-Identifier: GPL-2.0
"""The pages of real programs' recordings, used by clicks and keys."""

import re

import pytest
from selenium.webdriver import Keys

from harness import ROOT
from harness.page import parse_times
from harness.recordings import HOSTILE, MS, problem, report
from harness.served import CALL, QUEUE, RUNNING, Part, Served

# make -j2 of main.c, quick.c and slow.cc, which includes <regex>.
BUILD = ROOT / "tests/fixtures/build.rec"
ROW_LOCK = "waiting for a row lock at heap_update()"


@pytest.fixture
def show(visit, host, tmp_path):
    """Takes a problem's name or a path; with two, it opens their diff."""
    def open_page(*names):
        paths = [problem(name) if isinstance(name, str) else name
                 for name in names]
        host.run([host.sleepprof, "report" if len(paths) == 1 else "diff",
                  "-o", tmp_path / "page.html", *paths], check=True)
        return visit(tmp_path / "page.html")

    return open_page


def near(ns):
    """The page prints three digits."""
    return pytest.approx(ns, rel=0.01)


def parts(page):
    """By its text, each part's time in each column."""
    cells, width = page.texts("#parts td"), len(page.boxes("#parts th"))
    return {cells[at]: [sum(parse_times(cell))
                        for cell in cells[at + 1:at + width]]
            for at in range(0, len(cells), width)}


def means(page):
    return parse_times(" ".join(page.texts("#parts th b")))


def with_text(page, selector, text):
    return next(box for box in page.boxes(selector) if text in box["text"])


def within(box, across, down):
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def test_the_slow_requests_beside_the_usual_one(show, host):
    [listener] = report(host, problem("stall_postgres"))["endpoints"]
    page = show("stall_postgres")
    [chart] = page.boxes(".listener svg")
    assert chart["bottom"] < 600 and len(page.boxes(".bin")) > 5
    assert parse_times(page.text(".figure")) == [near(listener["p99_ns"])]
    assert parts(page)[ROW_LOCK] == [
        near(listener["parts"][0]["share"] * listener["mean_ns"])]

    page.click("#slow-requests")
    slow, usual = parts(page)[ROW_LOCK]
    slow_mean, usual_mean = means(page)
    assert slow / slow_mean == near(listener["slow_parts"][0]["share"])
    assert usual < usual_mean < MS

    # The histogram's top bar is the requests that met one of the stalls.
    page.click(page.boxes(".bin")[0])
    assert 0.95 * listener["max_ns"] < means(page)[0] < listener["max_ns"]
    page.press(Keys.ESCAPE)
    assert len(page.boxes("#parts th")) == 2


def test_a_stretch_of_time(show, host):
    page = show("stall_postgres")
    [course] = page.boxes(".course")
    page.drag(within(course, 0.48, 0.5), within(course, 0.62, 0.5))
    assert "ended from 0.9 s to 1.3 s" in page.text("#chosen-requests")
    [listener] = report(host, "--from=0.9s", "--until=1.3s",
                        problem("stall_postgres"))["endpoints"]
    assert page.text("#chosen-requests").startswith(
        f"About {listener['timed']} of ")
    assert parts(page)[ROW_LOCK][0] == pytest.approx(
        listener["parts"][0]["share"] * listener["mean_ns"], rel=0.1)
    assert page.text("#selection").endswith("(400 ms)")

    page.drag(within(course, 0.27, 0.5), within(course, 0.43, 0.5))
    assert max(parts(page).get(ROW_LOCK, [0])) < MS


def test_a_waterfall_opens_to_stacks_and_wakers(show, host):
    slowest = report(host, problem("java_lock"))["requests"][0]
    page = show("java_lock")
    page.click("#request-list button")
    assert parse_times(page.text("#request-title")) == [
        near(slowest["time_ns"])]
    assert sum(parse_times(" ".join(page.texts(".step .time")))) == near(
        slowest["time_ns"])
    queue, lock, timer = page.boxes(".step i")[:3]
    assert queue["left"] < lock["left"] < lock["right"] <= timer["left"] + 1

    page.click(with_text(page, "button.step", "a lock at Store.pay()"))
    own, _, holder, _ = page.texts(".step-details p")
    waiter, waker = re.findall(r"pool-2-thread-\d \d+", own)
    assert f"Woken by {waker}" in own and waker != waiter
    assert "sleeping on a timer at Store.think()" in holder
    assert page.texts(".stack b")[:2] == ["Store.serve (Store.java:95)",
                                          "Store.pay (Store.java:45)"]
    page.click(page.boxes(".stack button")[1])
    assert "ReentrantLock.lock" in page.text(".stack")

    page.click(".step-details > button")
    assert page.text("#sleep-facts").startswith(f"{waiter}: 183 ms of lock")


def test_a_waterfall_crosses_processes_and_is_kept_in_the_address(show):
    page = show("three_tier_all")
    page.click(with_text(page, ".listener button", "haproxy"))
    page.press("]")
    assert [re.search(r"\((.*)\)", text)[1]
            for text in page.texts(".process .label")] == [
                "apache2", "php-fpm8.2", "mariadbd"]
    page.click(with_text(page, "button.step", "ha_index_read_map"))
    seen = page.text("#waterfall")
    assert "Item_func_sleep" in seen

    page.driver.refresh()
    assert page.text("#waterfall") == seen
    assert "haproxy" in page.text(".listener.chosen")
    page.driver.back()
    page.until(lambda: not page.boxes(".step-details"))
    page.driver.back()
    page.until(lambda: not page.boxes("#waterfall"))


def test_a_dot_opens_its_request_and_keys_go_on_from_there(show):
    page = show("unseen_starman_slow_tail")
    [course] = page.boxes(".course")
    *_, dot = (box for box in page.boxes(".dot:not(.open)")
               if box["y"] < within(course, 0, 0.1)[1])
    page.drag(within(dot, 0.5, 0.5), within(dot, 0.5, 0.5))
    first = page.text("#waterfall")
    assert "waiting for a child" in first
    page.press("]")
    assert page.text("#waterfall") != first
    page.press("[")
    assert page.text("#waterfall") == first
    page.tab_to("button.step")
    page.press(Keys.SPACE)
    assert "from the request's arrival" in page.text(".step-details")


def test_one_goroutines_wait_is_not_guessed(show):
    """They wait for a mutex, and go on when its holder's timer runs out."""
    page = show("go_mutex")
    page.press("]")
    assert "timer" not in page.text("#steps")
    page.click(with_text(page, "button.step", "unknown"))
    assert "suspended task" in page.text(".step-details")


def test_a_hang_opens_a_request_that_is_stuck(show):
    page = show("postgres_lost_standby")
    page.click("#findings li")
    assert "still open" in page.text("#request-title")
    page.click("button.step")
    assert "SyncRepWaitForLSN" in page.texts(".stack b")


def test_own_functions_are_marked_and_the_rest_can_be_hidden(show):
    page = show("java_lock")
    assert all(text.startswith("Store.") for text in page.frames(".own"))
    assert any("ReentrantLock" in text for text in page.frames(".foreign"))
    page.scroll_to("#flame-panel")
    page.click(with_text(page, "#flame > .own", "Store.think"))
    status = page.text("#status")
    page.click("#own")
    assert not page.frames(".foreign") and "futex()" in page.frames()
    assert page.text("#status") == status
    page.driver.refresh()
    assert not page.frames(".foreign")
    page.press("o")
    assert page.frames(".foreign") and page.text("#status") == status


def test_a_finding_shows_all_the_sites_of_its_lock(show, host):
    [finding] = report(host, problem("lock_at_two_sites"))["findings"]
    page = show("lock_at_two_sites")
    page.click("#findings li")
    assert parse_times(page.text("#status"))[0] == near(finding["time_ns"])
    frames = " ".join(page.frames())
    assert "look_up" in frames and "insert" in frames
    assert "nanosleep" not in frames
    page.click("#close-finding")
    assert "nanosleep" in " ".join(page.frames())


def test_a_finding_shows_its_goroutines(show, host):
    page = show("go_mutex")
    page.click("#findings li")
    assert page.text("#parts .found").startswith("waiting for a mutex")
    assert parse_times(page.text("#status"))[0] == near(sum(
        task["time_ns"] for task in report(host, problem("go_mutex"))["tasks"]
        if task["wait"] == "mutex"))
    assert "main.restock" in " ".join(page.frames())


def test_search_takes_a_findings_words_and_back_undoes_each(show):
    page = show("java_lock")
    matches = []
    for name in "Store.pay() (Store.java:45)", "Store.think()":
        assert name in page.text("#findings li")
        page.press("/", name, Keys.ENTER)
        matches.append(page.text("#matches"))
    assert matches == ["7.09 s match, 78.2%", "1.97 s match, 21.7%"]
    for expected in matches[0], "":
        page.driver.back()
        page.until(lambda: page.text("#matches") != matches[-1])
        matches.append(page.text("#matches"))
        assert matches[-1] == expected


def test_invert_keeps_the_zoom(show):
    page = show("lock_at_two_sites")
    page.click(with_text(page, "#flame > div", "insert"))
    status, frames = page.text("#status"), page.frames().keys()
    page.click("#invert")
    assert page.text("#status") == f"within {status}".replace(
        re.search(r"[\d.]+% of all", status)[0], "100% of all")
    assert "look_up" not in " ".join(page.frames())
    page.click("#copy")
    page.click("#invert")
    assert (page.text("#status"), page.frames().keys()) == (status, frames)
    assert page.pasted() == ["writer", "repeat", "insert"]


def test_a_java_diff(show):
    page = show("java_healthy", "java_lock")
    assert ("+180 ms0 ns180 ms↳ of the mean: waiting for a lock at Store.pay()"
            in page.texts("#latency-changes tr"))
    assert "Store.serve → Store.pay → …" in page.text("#changes tr")
    assert all("idle" in text for text in page.texts("#changes .idle"))
    assert "GC Thread" in " ".join(page.texts("#changes .idle"))
    assert hues(page, "#changes .idle") == hues(page, "#scale li")[2:3] * 3
    page.tab_to("#changes tr")
    page.press(Keys.SPACE)
    assert page.text("#status").endswith("0 ns before, 7.09 s after")

    page = show("java_lock", "java_lock")
    assert set(hues(page, "tr")) == set(hues(page, "#scale li")[2:3])


def hues(page, selector):
    return page.driver.execute_script("""
        return [...document.querySelectorAll(arguments[0])].map(swatch =>
            getComputedStyle(swatch, "::before").backgroundColor)""",
                                      f"{selector}.swatch, {selector} .swatch")


def test_a_builds_lanes_name_their_source(show):
    page = show(BUILD)
    page.press("/", "slow.cc")
    assert re.fullmatch(r"2\.60 s match, .*; 2 in the timeline",
                        page.text("#matches"))
    page.press(Keys.ENTER)
    lane = page.boxes("#timeline")[0]["x"] + 20, page.on_timeline(0, 2)[1]
    page.drag(lane, lane)
    assert page.text("#selection") == "cc1plus slow.cc 3653"
    page.click("#clear")
    page.click("#findings li")
    assert page.text("#selection") == "cc1plus slow.cc 3653"
    assert "--wall" in page.text("#finding-note")


def test_results_come_into_sight_on_a_phone(show):
    page = show("stall_postgres")
    with page.as_on_a_phone() as (_, height):
        page.tab_to("#stalls li")
        page.press(Keys.SPACE)
        for box in page.boxes("#timeline") + page.boxes("#sleep-facts"):
            assert 0 <= box["top"] < box["bottom"] <= height
        page.click("#request-list button")
        page.click(with_text(page, "button.step", ROW_LOCK))
        assert 0 <= page.boxes(".step-details p")[0]["top"] < height
        assert page.too_wide("svg, td, .step *") == []


@pytest.mark.parametrize("keys", ["", "t"], ids=["light", "dark"])
def test_contrast(show, keys):
    page = show("java_lock")
    page.press(keys + "l]")
    page.click(with_text(page, "button.step", "a lock"))
    ratio, element = page.worst_contrast()
    assert ratio >= 4.5, element


def test_a_thinned_sample_keeps_the_slowest_and_the_shares(show, tmp_path):
    recording, ns = Served(window=2000 * MS), 50 * MS
    where = {"address": f"</script><img>{HOSTILE}"}
    for n in range(6000):
        recording.request(n * MS // 4, [Part(RUNNING if n % 3 else QUEUE, MS)],
                          **where)
    recording.request(0, [Part(CALL, ns, upstream="<img>")], **where)
    recording.answer(0, [MS] * 6000 + [ns], **where)
    page = show(recording.write(tmp_path / "many.rec"))
    assert 1000 <= page.driver.execute_script(
        "return document.querySelectorAll('.dot').length") <= 2000
    [course] = page.boxes(".course")
    page.drag(within(course, 0.01, 0.5), within(course, 0.99, 0.5))
    assert parts(page)["running"][0] == pytest.approx(2 / 3 * MS, rel=0.1)
    page.press("]")
    assert page.texts("#steps .label") == ["waiting for a call to <img>"]
    assert not page.boxes("img")
