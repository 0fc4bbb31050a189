# SPDX-License-Identifier: GPL-2.0
"""What people come to the page to do, in Chromium and in Firefox."""

import re

import pytest
from selenium.webdriver import Keys

from harness.recordings import MS, S, US
from harness.samples import Pool, Server, add_idle_pool, rare_stall, server


@pytest.fixture
def show(visit, sleepprof, tmp_path):
    path = tmp_path / "page.html"

    def open_page(recording, *options):
        if recording:
            recording.run(sleepprof, "-o", path, *options)
        return visit(path)

    return open_page


def ticks(page):
    return [box["text"] for box in page.boxes("#axis span")]


def crowded_pool():
    """One of 24 workers stalls, among 96,000 sleeps."""
    pool = Pool(workers=24)
    pool.serve_until(6 * S)
    pool.workers[17].sleep(pool.call(["serve", "reload"], "nanosleep"),
                           500 * MS, waker="timer")
    return pool.finish()


def test_a_stall_is_marked_and_one_click_isolates_it(show):
    page = show(crowded_pool())
    [mark] = page.boxes("#marks i")
    assert mark["x"] == pytest.approx(page.on_timeline(0.6)[0], abs=1)
    assert "stalled for 500 ms" in page.text("#stalls li")
    page.click(mark)
    assert page.text("#selection") == (
        "worker-17 117, 6.000 s to 6.500 s (500 ms)")
    assert page.text("#status").startswith("all: 500 ms")
    assert "serve → reload" in page.text("#sleep-stack")

    # Any selection around it holds it whole.
    page.click("#clear")
    page.drag(page.on_timeline(0.05), page.on_timeline(0.95))
    page.press("/", "reload")
    assert page.text("#matches").startswith("500 ms match")


def test_zoom_and_pan_down_to_one_sleep(show):
    page = show(rare_stall())
    page.drag(page.on_timeline(0.2), page.on_timeline(0.21))
    page.click("#fit")
    page.click("#closer")
    page.click("#clear")
    seen = ticks(page)
    assert all(re.fullmatch(r"2\.\d\d\d? s", tick) for tick in seen)

    page.scroll(page.on_timeline(0.5), 0, -200, held=Keys.CONTROL)
    page.until(lambda: ticks(page) != seen)
    seen = ticks(page)
    [axis] = page.boxes("#axis")
    page.drag(*((page.on_timeline(at)[0], axis["y"] + 9) for at in (0.8, 0.3)))
    assert float(ticks(page)[0].split()[0]) > float(seen[0].split()[0])

    page.drag(page.on_timeline(0.5), page.on_timeline(0.5))
    assert re.match(r"worker-0 100: (3\.90 ms of accept|1\.00 ms of timer) "
                    r"from 2\.\d{5} s", page.text("#sleep-facts"))
    page.click("#whole")
    assert ticks(page)[0] == "0"


def test_a_sleep_shows_its_stack_and_its_waker(show):
    page = show(server(), "--wakers")
    page.drag(page.on_timeline(0.102), page.on_timeline(0.102))
    assert page.text("#sleep-facts") == (
        "handler 100: 40.0 ms of mutex from 1.0000 s, in state S. "
        "Woken by flusher 101.")
    own, _, waker = page.text("#sleep-stack").splitlines()
    assert own == ("main → serve → lookup → pthread_mutex_lock → futex() → "
                   "on cache_lock")
    assert waker == "woken by flusher → main → flush → pthread_mutex_unlock"
    page.click("#copy-sleep")
    assert page.pasted()[:4] == ["handler", "main", "serve", "lookup"]


def test_a_selection_cuts_sleeps_at_its_edges(show):
    page = show(rare_stall())
    page.click("#stalls li")
    page.press("+", "+", "s")
    # The four workers and the holder are in the middle of the stall.
    assert page.text("#selection").endswith("(113 ms)")
    assert page.text("#status").startswith("all: 563 ms,")


def test_a_selection_through_summed_sleeps_says_so(show):
    r = Server()
    r.thread().sleep(r.call(["main"], "fsync"), 4 * US, times=1_000_000,
                     gap=6 * US)
    page = show(r)
    page.drag(page.on_timeline(0.2), page.on_timeline(0.7))
    assert page.text("#status").startswith("all: ~")


def state(page):
    return (page.text("#selection"), ticks(page), list(page.frames()),
            page.text("#matches"), page.text("#sleep-facts"),
            page.boxes("body")[0]["colour"])


def test_the_address_holds_the_view(show):
    page = show(rare_stall())
    driver = page.driver
    first = driver.current_url
    page.click("#stalls li")
    page.press("i", "t")
    page.click(page.frames()["futex()"])
    page.press("/", "look_up&#%")
    page.press(*[Keys.BACKSPACE] * 3)
    page.until(lambda: driver.current_url.endswith("search=look_up"))
    view, address = state(page), driver.current_url

    driver.refresh()
    assert state(page) == view
    driver.back()
    page.until(lambda: not page.text("#matches"))
    assert page.boxes("#reset")
    driver.back()
    page.until(lambda: not page.boxes("#reset"))
    driver.get("about:blank")
    driver.get(address)
    assert state(page) == view

    driver.get("about:blank")
    driver.get(first + "#range=9-x&threads=99.length&sleep=-1&zoom=1e9&dark=2")
    assert page.text("#status").startswith("all: ")
    assert not page.boxes("#clear")


def test_copy_a_stack(show):
    page = show(server())
    page.click(page.frames()["fsync()"])
    page.click("#copy")
    assert page.pasted() == ["flusher", "main", "flush", "fsync()"]


def test_search_takes_any_text_and_outlasts_the_view(show):
    r = Server()
    thread = r.thread()
    for name, seconds in ("Job::operator()", 1), ("operator new[]", 3):
        thread.sleep(r.call(["main", name], "fsync", kernel=[f"k{seconds}"]),
                     seconds * S)
    page = show(r)
    for text, found in (("operator()", "1.00 s match, 25.0%"),
                        ("new[]", "3.00 s match, 75.0%"),
                        ("operator|", "No match"),
                        ("k3()", "3.00 s match, 75.0%"),
                        ("mai()", "No match"),
                        ("k1", "1.00 s match, 25.0%")):
        page.press("/", text)
        assert page.text("#matches") == found
        page.press(Keys.ENTER)
    page.click("#invert")
    assert page.text("#matches") == "1.00 s match, 25.0%"
    page.click(page.frames()["operator new[] ← main"])
    assert page.text("#matches") == "1.00 s match, 25.0%; 0 ns in the zoom"


def test_a_comparison_matches_what_is_stable(show, host, sleepprof, tmp_path):
    for name, heap, ms in ("before", "0x1000", 10), ("after", "0x2000", 60):
        r = Server(window=3 * S, command_pid=100)
        r.thread("main").sleep(r.call(["main"], "nanosleep"), 3 * S)
        # Only the longer sleeps are judged idle.
        r.thread("uploader").sleep(r.call(["upload"], "nanosleep"), ms * MS,
                                   times=20)
        r.thread(f"waiter-{ms}").sleep(
            r.call(["take"], "pthread_mutex_lock", "futex", [f"path_{ms}"]),
            800 * MS, object=f"[heap] {heap}")
        r.write(tmp_path / name)
    host.run([sleepprof, "diff", "-o", tmp_path / "page.html",
              tmp_path / "before", tmp_path / "after"], check=True)
    page = show(None)
    assert [box["text"] for box in page.boxes("#changes td")] == [
        "+1.00 s", "200 ms", "1.20 s", "uploader: upload → nanosleep()",
        "+0 ns", "3.00 s", "3.00 s", "main: main → nanosleep()",
        "+0 ns", "800 ms", "800 ms",
        "waiter-*: take → pthread_mutex_lock → futex()"]
    for frame in page.frames().values():
        page.hover(frame)
        assert not re.search("new|gone", page.text("#tip"))
    page.click("#changes td")
    assert page.text("#status").endswith("200 ms before, 1.20 s after")


def test_by_keyboard_alone(show):
    page = show(rare_stall())
    page.tab_to("#stalls li")
    page.press(Keys.ENTER)
    assert page.text("#selection").startswith("5 threads, 6.000 s to 6.300 s")
    page.press(Keys.ESCAPE, Keys.ESCAPE, Keys.ESCAPE)
    assert not page.boxes("#clear") and ticks(page)[0] == "0"
    page.press("n", Keys.ESCAPE)
    page.tab_to("#lanes")
    seen = ticks(page)
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert ticks(page) != seen
    page.press(Keys.DOWN, ".")
    assert "Woken by reloader 104" in page.text("#sleep-facts")
    page.press(".", ".", "y")
    assert page.text("#sleep-facts").startswith("worker-1 101: 1.00 ms")
    assert page.pasted()[1:3] == ["serve", "query"]


def test_at_480_pixels(show):
    page = show(add_idle_pool(rare_stall(), workers=2), "--wakers")
    with page.as_on_a_phone() as (width, _):
        page.click("#stalls li")
        assert page.too_wide("#thread-times *, #timeline, #flame > *, "
                             "#marks i") == []
        [mark] = page.boxes("#marks i")
        assert mark["width"] > width / 3


@pytest.mark.parametrize("keys", ["", "t"], ids=["light", "dark"])
def test_contrast(show, keys):
    r = rare_stall()
    for call in "fsync", "connect", "wait4", "read", "epoll_wait":
        r.thread(call).sleep(r.call(["main"], call, kernel=["path"]), 9 * S,
                             waker=r.reloader)
    page = show(r, "--wakers", "--idle")
    for step in keys + "c", "/main", Keys.ESCAPE + "n":
        page.press(step)
        ratio, element = page.worst_contrast()
        assert ratio >= 4.5, element
